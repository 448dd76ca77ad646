//! `salt-cloud`, and `convert salt`.

use std::cell::Cell;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anstream::ColorChoice;
use drover_api::{Connection, ErrorKind};
use drover_bootstrap::{Caller, Pretender};
use drover_engine::orders::Orders;
use drover_engine::{Engine, Event, Report, Visitor};
use drover_fleet::Sources;
use drover_plan::{Diagnostic, Plan};
use drover_salt::{Cloud, Command, Host, Inputs, Options, Verdict};

use crate::arguments::{Convert, Form, Level, SaltCloud};
use crate::context::Context;
use crate::failure::{Exit, Failure, Problem};
use crate::view::{self, Progress};
use crate::{cluster, connection, session, simulated};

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
    Ok(converted.text.map(|text| context.console.data(&text)).map_or(Exit::BadInput, |()| Exit::Done))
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

struct Terminal<'a> {
    context: &'a Context,
    sources: Sources,
    caller: Caller,
    level: Level,
    assumes_yes: bool,
    /// With `--sim`, the cluster of every provider.
    simulated: Option<Connection>,
    has_written: Cell<bool>,
}

impl<'a> Terminal<'a> {
    fn new(context: &'a Context, caller: Caller) -> Self {
        let (sources, assumes_yes, simulated, has_written) = Default::default();
        Self { context, sources, caller, level: Level::Warning, assumes_yes, simulated, has_written }
    }

    async fn load(&mut self, folder: Option<PathBuf>, map: Option<PathBuf>) -> Result<Option<Cloud>, Failure> {
        let inputs = Inputs { folder, map, environment: connection::environment() };
        let loaded = self.context.blocking(move || drover_salt::load(&inputs)).await?;
        self.sources = loaded.sources;
        self.tell(loaded.diagnostics);
        Ok(loaded.cloud)
    }

    fn show(&self, problem: &Problem) {
        if problem.diagnostic.is_error() || self.level >= Level::Warning {
            self.context.console.say(&view::problem(problem, Some(&self.sources)));
        }
    }

    async fn watching(&self, progress: &Progress<'_>, work: impl Future<Output = Report>) -> Report {
        self.has_written.set(true);
        if self.level >= Level::Warning { progress.while_drawing(work).await } else { work.await }
    }
}

impl Host for Terminal<'_> {
    fn connect(&self, connection: Connection) -> Result<Engine, Diagnostic> {
        let client = session::observed(self.simulated.clone().unwrap_or(connection), self.context);
        client.map(Engine::new).map_err(|failure| failure.problem.diagnostic)
    }

    fn visitor(&self, uses_agent: bool) -> Arc<dyn Visitor> {
        let mut caller = self.caller.clone();
        caller.agent.take_if(|_| !uses_agent);
        if self.simulated.is_some() { Arc::new(Pretender::default()) } else { Arc::new(caller) }
    }

    fn tell(&self, problems: Vec<Diagnostic>) {
        let mut problems = Diagnostic::merged(problems);
        problems.sort_by_key(|problem| problem.labels.first().map(|label| label.origin));
        problems.into_iter().for_each(|problem| self.show(&problem.into()));
    }

    fn blame(&self, provider: &str, error: &drover_api::Error) {
        let failure = Failure::from(error.clone()).notes([format!("the provider is `{provider}`")]);
        self.show(&match (error.kind(), error.fingerprint()) {
            (ErrorKind::Unauthenticated, _) => failure.help("check its user, with the realm, and its password or token"),
            (_, Some(fingerprint)) => failure.help(format!(
                "compare it with the one under the node's System > Certificates, and if they match, give the provider\n\
                 fingerprint: {fingerprint}\nor set REQUESTS_CA_BUNDLE to a copy of the cluster's /etc/pve/pve-root-ca.pem"
            )),
            _ => failure,
        }.problem);
    }

    fn announce(&self, sentence: &str) {
        self.context.console.data(sentence);
    }

    /// As in Salt, the answer may come through a pipe.
    async fn confirm(&self, lines: &[String]) -> Option<bool> {
        if self.assumes_yes {
            return Some(true);
        }
        self.context.console.say(&view::listed(lines));
        let answer = self.context.answer("\nProceed? [N/y] ").await;
        let unanswered = |()| {
            self.show(
                &Failure::bad_input("declined", "no answer; nothing was changed")
                    .help("-y goes ahead without asking")
                    .problem,
            )
        };
        answer
            .inspect_err(|_| {
                if !self.context.interruption.is_cancelled() {
                    unanswered(())
                }
            })
            .ok()
            .map(|answer| answer.trim_start().starts_with(['y', 'Y']))
    }

    async fn apply(&self, engine: &Engine, plan: &Plan, on_event: &(dyn Fn(&Event) + Sync)) -> Report {
        let (progress, is_shown) = (Progress::of_plan(plan, &self.context.console), self.level >= Level::Warning);
        let on_event = |event: Event| {
            on_event(&event);
            is_shown.then(|| progress.show(&event));
        };
        let report = self.watching(&progress, engine.apply(plan, &self.context.interruption, &on_event)).await;
        view::problems_of_run(plan, &report).iter().for_each(|problem| self.show(problem));
        report
    }

    async fn carry_out(&self, engine: &Engine, orders: &Orders) -> Report {
        let keys = orders.entries.iter().map(|entry| entry.key.as_str()).collect();
        let (progress, is_shown) = (Progress::new(keys, &self.context.console), self.level >= Level::Warning);
        let on_event = |event: Event| _ = is_shown.then(|| progress.show(&event));
        let report = self.watching(&progress, engine.carry_out(orders, &self.context.interruption, &on_event)).await;
        view::problems_of_report(&report).iter().for_each(|problem| self.show(problem));
        report
    }
}
