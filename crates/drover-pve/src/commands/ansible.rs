//! `drover ansible`.

use std::io::Read;
use std::path::{Path, PathBuf};

use drover_ansible::overlay::{self, Recipe, Survey};
use drover_ansible::{Identity, Surroundings};
use drover_plan::Diagnostic;
use serde_json::{Value, json};

use crate::arguments::Ansible;
use crate::context::Context;
use crate::failure::{Exit, Failure};
use crate::{connection, view};

const MOST_ARGUMENT_BYTES: u64 = 16 << 20;

pub(super) async fn run(command: Ansible, context: &Context) -> Result<Exit, Failure> {
    match command {
        Ansible::Module { identity, arguments } => module(identity, &arguments, context).await,
        Ansible::Install { folder, local, like, .. } => {
            let recipe = Recipe { program: program()?, is_local: local, like };
            let installed = overlay::install(&folder, &recipe, &survey(context).await?);
            let (value, lines) = installed
                .map_err(|error| Failure::bad_input("overlay", format!("cannot set the folder up: {error}")))?;
            lines.into_iter().for_each(|line| context.remark(Diagnostic::note("overlay", line)));
            context.print(&value, |value| view::plain(value)).map(|()| Exit::Done)
        }
        Ansible::Check { playbooks } => {
            let faults = overlay::check(&playbooks, &program()?, &survey(context).await?);
            let faults = faults.map_err(|error| Failure::system("cannot read the collections", &error))?;
            if context.options.json {
                context.console.data(&view::json(&json!({"in_effect": faults.is_empty(), "faults": faults}))?);
            } else if faults.is_empty() {
                context.console.data("Playbooks here run this drover for `proxmox` and `proxmox_kvm`.");
            }
            let help = "export ANSIBLE_COLLECTIONS_PATH=\"$(drover ansible install DIR)\"\n\
                and move away what is beside the playbooks, since that always comes first";
            let failure = |faults| {
                Failure::failed("overlay", "playbooks here would not run this drover").notes(faults).help(help)
            };
            if faults.is_empty() { Ok(Exit::Done) } else { Err(failure(faults)) }
        }
    }
}

pub(super) fn program() -> Result<PathBuf, Failure> {
    std::env::current_exe().map_err(|error| Failure::system("cannot tell where drover is", &error))
}

async fn survey(context: &Context) -> Result<Survey, Failure> {
    let survey = context.blocking(|| Survey::take(&crate::environment::all())).await?;
    if !survey.has_ansible {
        let warning = Diagnostic::warning(
            "no-ansible",
            "no Ansible is on the PATH, so the collections that come with it are unknown",
        );
        context.remark(warning.help("run this again where `ansible` works, or their other modules are hidden"));
    }
    Ok(survey)
}

async fn module(identity: Identity, file: &Path, context: &Context) -> Result<Exit, Failure> {
    let surroundings = Surroundings {
        environment: crate::environment::all(),
        trust: connection::python_trust().map_err(|failure| failure.problem.diagnostic.summary),
        interruption: context.interruption.clone(),
    };
    let input = std::fs::File::open(file).map(|file| std::io::BufReader::new(file.take(MOST_ARGUMENT_BYTES)));
    let result = match input.map_err(serde_json::Error::io).and_then(serde_json::from_reader::<_, Value>) {
        Ok(input) => drover_ansible::run(identity, &input, &surroundings).await,
        Err(error) => drover_ansible::failure(format!("the arguments cannot be read: {error}")),
    };
    context.console.data(&view::json(&result)?);
    Ok(if result.get("failed").is_some() { Exit::Failed } else { Exit::Done })
}
