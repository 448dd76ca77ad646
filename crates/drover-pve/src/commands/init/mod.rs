//! `drover init`. Each guest that it might write is planned first, so that the file applies as written.

mod drafts;
mod survey;

use std::io::{self, Write};
use std::path::Path;

use drover_engine::Engine;
use drover_fleet::Inputs;
use drover_plan::{Diagnostic, Goal};

use self::drafts::{Draft, fleet_file};
use self::survey::Survey;
use crate::arguments::Init;
use crate::cluster::{Demands, with_cluster_meeting};
use crate::context::Context;
use crate::failure::Failure;
use crate::view::{self, Started};

pub(super) async fn run(options: &Init, context: &Context) -> Result<(), Failure> {
    let path = &options.file;
    if path.symlink_metadata().is_ok() {
        return Err(exists(path));
    }
    if options.fleet.as_ref().is_some_and(|name| !drover_fleet::is_fleet_name(name) || !drafts::is_plain(name)) {
        let failure = Failure::bad_input("bad-value", "--fleet is given no name that `init` can write");
        return Err(failure.help("use a short one such as `shop`, of letters, digits, `.`, `_` and `-`"));
    }
    let started = with_cluster_meeting(Demands::default(), context, async |engine, cluster| {
        let survey = context.interruptible(Survey::take(engine.client())).await??;
        let fleet = options.fleet.clone().unwrap_or_else(|| survey.unused_fleet_name(&name_of_folder(path)));
        let guests = context.interruptible(choose(&fleet, &survey, engine)).await??;
        write_new(path, &fleet_file(&fleet, cluster, &guests))?;
        Ok(Started {
            simulated: context.options.sim,
            file: path.display().to_string(),
            fleet,
            cluster: cluster.map(str::to_owned),
            guests: guests.iter().map(|guest| guest.key.clone()).collect(),
            summaries: guests.into_iter().map(|guest| guest.summary).collect(),
        })
    });
    context.print(&started.await?, view::started)
}

/// A VM and a container from what the cluster has, as far as they can be made; else the first last resort that can.
async fn choose(fleet: &str, survey: &Survey, engine: &Engine) -> Result<Vec<Draft>, Failure> {
    let (mut chosen, mut obstacles) = (Vec::new(), Vec::new());
    for (drafts, is_last_resort) in
        [(drafts::vms(survey), false), (drafts::containers(survey), false), (drafts::last_resorts(survey), true)]
    {
        if is_last_resort && !chosen.is_empty() {
            break;
        }
        for draft in drafts {
            chosen.push(draft);
            obstacles = obstacles_to(&fleet_file(fleet, None, &chosen), engine).await?;
            if obstacles.is_empty() {
                break;
            }
            chosen.pop();
        }
    }
    if chosen.is_empty() {
        let lack = obstacles.is_empty().then(|| "it sees no storage for disks on any node that is up".to_owned());
        let failure = Failure::bad_input("nothing-suits", "this login can make no guest here; no file was written");
        let help =
            "`drover nodes` shows the storages that it may use; one needs the content type `images` or `rootdir`";
        return Err(failure.notes(obstacles).notes(lack).help(help));
    }
    Ok(chosen)
}

/// Why this fleet file would not just create its guests.
async fn obstacles_to(text: &str, engine: &Engine) -> Result<Vec<String>, Failure> {
    let file = tempfile::NamedTempFile::new().and_then(|mut file| file.write_all(text.as_bytes()).map(|()| file));
    let file = file.map_err(|error| Failure::system("cannot write a temporary file", &error))?;
    let mut inputs = Inputs::default();
    inputs.home = std::env::home_dir();
    let loaded = drover_fleet::load(file.path(), &inputs);
    let mut diagnostics = loaded.diagnostics;
    if let Some(wanted) = &loaded.wanted {
        let plan = engine.plan(wanted, &Goal::apply()).await?;
        if plan.is_blocked() {
            diagnostics.push(Diagnostic::error("blocked", "a node that the plan needs cannot be reached"));
        }
        diagnostics.extend(plan.diagnostics);
    }
    Ok(diagnostics.into_iter().filter(Diagnostic::is_error).map(|error| error.summary).collect())
}

fn name_of_folder(file: &Path) -> String {
    let file = std::path::absolute(file).unwrap_or_default();
    let name = file.parent().and_then(Path::file_name).unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    let words: Vec<_> = name.split(|it: char| !it.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let is_name = |name: &String| drover_fleet::is_fleet_name(name) && drafts::is_plain(name);
    Some(words.join("-")).filter(is_name).unwrap_or_else(|| "main".to_owned())
}

fn write_new(path: &Path, text: &str) -> Result<(), Failure> {
    let written = std::fs::File::create_new(path).and_then(|mut file| {
        // Half a file would keep the next `init` from writing a whole one.
        file.write_all(text.as_bytes()).inspect_err(|_| _ = std::fs::remove_file(path))
    });
    written.map_err(|error| match error.kind() {
        io::ErrorKind::AlreadyExists => exists(path),
        _ => Failure::bad_input("unwritable-file", format!("cannot write {}: {error}", path.display())),
    })
}

fn exists(path: &Path) -> Failure {
    Failure::bad_input("file-exists", format!("{} exists already, and is left as it is", path.display()))
        .help("name another with -f FILE")
}
