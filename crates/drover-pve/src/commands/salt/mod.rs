//! `salt-cloud`, and `convert salt`.

mod terminal;

use std::fs::File;
use std::io::Write;
use std::path::Path;

use anstream::ColorChoice;
use drover_bootstrap::Caller;
use drover_salt::{Command, Host, Options, Verdict};

use self::terminal::Terminal;
use crate::arguments::{Convert, Form, SaltCloud};
use crate::context::Context;
use crate::failure::{Exit, Failure};
use crate::{cluster, connection, simulated, view};

pub(super) async fn run(flags: &SaltCloud, context: &Context) -> Result<Exit, Failure> {
    match (flags.no_color, flags.force_color) {
        (true, _) => ColorChoice::Never.write_global(),
        (_, true) => ColorChoice::Always.write_global(),
        _ => {}
    }
    flags
        .log_file
        .as_deref()
        .map(|path| open(path, true))
        .transpose()?
        .into_iter()
        .for_each(|it| context.console.log_to(it));
    let (command, options) = (command(flags, context)?, options(flags, context)?);
    // Before anything is done, and without emptying it yet.
    flags.out_file.as_deref().map(|path| open(path, true)).transpose()?;
    let mut terminal = Terminal::new(context, cluster::caller()?);
    (terminal.level, terminal.assumes_yes) = (flags.log_level, flags.assume_yes);
    let Some(cloud) = terminal.load(flags.config_dir.clone(), flags.map.clone()).await? else {
        return Ok(Exit::BadInput);
    };
    let work = async |simulated| {
        terminal.simulated = simulated;
        let mut running = std::pin::pin!(cloud.run(&command, options, &terminal));
        // A run that writes stops by itself, and says how far it has got.
        match context.interruptible(&mut running).await {
            Err(_) if terminal.has_written.get() => Ok(running.await),
            answer => answer,
        }
    };
    let answer = match context.options.sim {
        true => simulated::with_connection(context, async |connection| work(Some(connection)).await).await?,
        false => work(None).await?,
    };
    let form = if context.options.json { Form::Json } else { flags.out };
    match (answer.value.map(|value| view::salt_result(&value, form, flags.out_indent)), &flags.out_file) {
        (Some(text), Some(path)) => (open(path, flags.out_file_append)?
            .write_all(anstream::adapter::strip_str(&text).to_string().as_bytes()))
        .map_err(|error| Failure::system("cannot write the output", &error))?,
        (text, _) => context.console.data(&text.unwrap_or_default()),
    }
    Ok(match answer.verdict {
        Verdict::Done => Exit::Done,
        Verdict::Refused if !terminal.has_written.get() => Exit::BadInput,
        _ => Exit::Failed,
    })
}

pub(super) async fn convert(what: Convert, context: &Context) -> Result<Exit, Failure> {
    let Convert::Salt { config_dir, map, provider, fleet } = what;
    if !drover_fleet::is_fleet_name(&fleet) {
        return Err(Failure::bad_input("usage", "--fleet is no name for a fleet"));
    }
    let mut terminal = Terminal::new(context, Caller::default());
    let Some(cloud) = terminal.load(config_dir, map).await? else { return Ok(Exit::BadInput) };
    let converted = cloud.convert(&fleet, provider.as_deref());
    terminal.tell(converted.diagnostics);
    let Some((text, json)) = converted.text.zip(converted.json) else { return Ok(Exit::BadInput) };
    context.console.data(&if context.options.json { view::json(&json)? } else { text });
    Ok(Exit::Done)
}

fn open(path: &Path, appends: bool) -> Result<File, Failure> {
    let file = File::options().create(true).write(true).append(appends).truncate(!appends).open(path);
    file.map_err(|error| Failure::bad_input("usage", format!("cannot write to {}: {error}", path.display())))
}

/// Of several, the one that Salt would take.
fn command(flags: &SaltCloud, context: &Context) -> Result<Command, Failure> {
    let usage = |text: &str| Err(Failure::bad_input("usage", text));
    let (has_names, has_map) = (flags.words.iter().any(|word| !word.contains('=')), flags.map.is_some());
    let queries =
        [(flags.query, "list_nodes"), (flags.full_query, "list_nodes_full"), (flags.select_query, "list_nodes_select")];
    let lists = [
        (&flags.list_locations, "avail_locations"),
        (&flags.list_images, "avail_images"),
        (&flags.list_sizes, "avail_sizes"),
    ];
    let query = (flags.list_providers.then_some(Command::ListProviders))
        .or(flags.list_profiles.clone().map(Command::ListProfiles))
        .or(queries.into_iter().find(|(is_asked, _)| *is_asked).map(|(_, function)| Command::Query(function)))
        .or(lists.into_iter().find_map(|(provider, function)| Some(Command::List(function, provider.clone()?))));
    let has_arguments = flags.words.iter().any(|word| word.contains('='));
    Ok(match (query, &flags.action, flags.function.as_slice(), &flags.profile) {
        _ if flags.update_bootstrap || flags.bootstrap.is_some() || !flags.set_password.is_empty() => {
            return usage("-u, -b and --set-password are not about Proxmox; use Salt's own salt-cloud for them");
        }
        _ if context.options.cluster.is_some() => {
            return usage("--cluster has no effect here: a provider names its cluster");
        }
        (Some(query), ..) => query,
        _ if flags.destroy && has_names && has_map => return usage("-d takes names or a map, and not both"),
        (_, Some(action), ..) if !flags.destroy && (has_names || has_map) => Command::Action(action.clone()),
        (_, None, [_, _], _) if has_names => return usage("what follows a function and its provider must be K=V"),
        (_, None, [function, provider], _) if !flags.destroy => Command::Function(function.clone(), provider.clone()),
        _ if has_arguments => return usage("only an action or a function takes K=V"),
        (.., profile) if flags.destroy && (has_names || has_map) => Command::Destroy(profile.clone()),
        (.., Some(profile)) if has_names => Command::Profile(profile.clone()),
        _ if has_map => Command::Map(flags.hard),
        _ => return usage("nothing was done: give -p PROFILE NAME, -m MAP, -d NAME, -a ACTION NAME, -f or a query"),
    })
}

fn options(flags: &SaltCloud, context: &Context) -> Result<Options, Failure> {
    let pairs = flags.words.iter().filter_map(|word| word.split_once('='));
    Ok(Options {
        names: flags.words.iter().filter(|word| !word.contains('=')).cloned().collect(),
        arguments: pairs.map(|(key, text)| (key.to_owned(), text.to_owned())).collect(),
        no_deploy: flags.no_deploy,
        keeps_uploads: flags.keep_tmp,
        shows_deploy_arguments: flags.show_deploy_args,
        script_arguments: flags.script_args.clone(),
        event_file: flags.event_file.as_deref().map(|path| open(path, true)).transpose()?,
        trust: connection::python_trust()?,
        is_simulated: context.options.sim,
    })
}
