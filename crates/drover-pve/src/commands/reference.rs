//! The commands that tell of drover itself, and need no cluster.

use std::path::Path;
use std::{fs, io};

use drover_fleet::internal::OWN_KEYS;
use serde_json::json;

use crate::context::Context;
use crate::failure::Failure;
use crate::{arguments, view};

pub(super) fn explain(option: &str, context: &Context) -> Result<(), Failure> {
    let name = option.split('.').next().unwrap_or(option);
    if let Some((name, description)) = OWN_KEYS.into_iter().find(|(own, _)| *own == name) {
        let text = format!("{name}: a key of drover's own\n  {description}");
        context.console.data(&if context.options.json {
            view::json(&json!([{"name": name, "description": description}]))?
        } else {
            text
        });
        return Ok(());
    }
    let unknown = |problem: Box<drover_plan::Diagnostic>| {
        Failure::bad_input(problem.code, problem.summary)
            .help(problem.help.unwrap_or("it explains what a guest can have in a fleet file".to_owned()))
    };
    context.print(drover_plan::explain(option).map_err(unknown)?.as_slice(), view::explanations)
}

pub(super) fn schema(context: &Context) -> Result<(), Failure> {
    view::json(&drover_fleet::json_schema()).map(|text| context.console.data(&text))
}

pub(super) fn completions(shell: clap_complete::Shell, context: &Context) -> Result<(), Failure> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut arguments::command(), "drover", &mut script);
    context.console.data(&String::from_utf8_lossy(&script));
    Ok(())
}

pub(super) fn manual(folder: &Path) -> Result<(), Failure> {
    let write = || -> io::Result<()> {
        fs::create_dir_all(folder.join("man"))?;
        clap_mangen::generate_to(arguments::command(), folder.join("man"))?;
        fs::write(folder.join("commands.md"), view::command_reference(arguments::command()))?;
        fs::write(folder.join("options.md"), view::option_reference())
    };
    write().map_err(|error| Failure::system("cannot write the manual", &error))
}
