//! The commands that tell of drover itself, and need no cluster.

use std::path::Path;
use std::{fs, io};

use drover_fleet::internal::FILE_KEYS;
use drover_plan::internal::GUEST_KEYS;
use drover_plan::nearest;

use crate::context::Context;
use crate::failure::Failure;
use crate::{arguments, view};

pub(super) fn explain(option: &str, context: &Context) -> Result<(), Failure> {
    let name = option.split('.').next().unwrap_or(option);
    for (keys, place) in [(GUEST_KEYS, "of a guest"), (FILE_KEYS, "at the top of a fleet file")] {
        if let Some(key) = keys.iter().find(|key| key.name == name) {
            return context.print(&[key], |[key]| view::own_key(key, place));
        }
    }
    let unknown = |problem: Box<drover_plan::Diagnostic>| {
        Failure::bad_input(problem.code, problem.summary).help(
            problem
                .help
                .or(nearest(name, FILE_KEYS.iter().map(|key| key.name)).map(|key| format!("did you mean `{key}`?")))
                .unwrap_or("it explains the keys and options of a fleet file".to_owned()),
        )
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
