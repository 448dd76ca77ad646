//! The `drover` command. It translates: arguments and the environment go in, and text, JSON and an exit code come out.

mod advice;
mod arguments;
mod cluster;
mod commands;
mod connection;
mod console;
mod context;
mod entrance;
mod environment;
mod failure;
mod prompt;
mod saved;
mod session;
mod simulated;
mod target;
mod view;

use std::process::ExitCode;

use clap::FromArgMatches;

use crate::arguments::{Arguments, Command, Level};
use crate::console::Console;
use crate::context::Context;
use crate::failure::{Exit, Failure};

fn main() -> ExitCode {
    let console = Console::new();
    let outcome = match arguments::command()
        .try_get_matches_from(arguments::words())
        .and_then(|it| Arguments::from_arg_matches(&it))
    {
        Ok(arguments) => run(arguments, &console),
        Err(request) if !request.use_stderr() => {
            console.data(&request.render().ansi().to_string());
            Ok(Exit::Done)
        }
        Err(mistake) => {
            console.say(&view::usage_mistake(&mistake));
            Ok(Exit::BadInput)
        }
    };
    let report = |failure: Failure| {
        console.say(&view::problem(&failure.problem, None));
        failure.exit
    };
    let exit = outcome.unwrap_or_else(report);
    let lost_output = console.take_write_error().map(|error| Failure::system("cannot write the output", &error));
    lost_output.map_or(exit, report).into()
}

fn run(mut arguments: Arguments, console: &Console) -> Result<Exit, Failure> {
    arguments.common.verbose |= matches!(&arguments.command, Command::SaltCloud(it) if it.log_level >= Level::Debug);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(|error| Failure::system("cannot start", &error))?;
    let outcome = runtime.block_on(async {
        let context = Context::new(arguments.common, console.clone())?;
        commands::run(arguments.command, &context).await
    });
    // After Ctrl-C a thread may still be waiting for an answer or a file.
    runtime.shutdown_background();
    outcome
}
