//! `ssh` and `exec`.

use std::process::Command;
use std::sync::{Mutex, PoisonError};

use drover_api::Client;
use drover_bootstrap::{Stream, run_printing};
use drover_engine::inventory;
use drover_plan::{Diagnostic, Selector};
use futures_util::{StreamExt, stream};
use serde::Serialize;

use super::doors::with_entrances;
use super::inventory::select;
use crate::arguments::{Exec, Reach};
use crate::context::Context;
use crate::entrance::Entrance;
use crate::failure::{Exit, Failure};
use crate::view;

/// A jump host's sshd drops connections when more than ten are logging in.
const GUESTS_AT_ONCE: usize = 10;

pub(super) async fn ssh(guest: String, words: &[String], reach: &Reach, context: &Context) -> Result<Exit, Failure> {
    let one = async |client: &Client| {
        let vmid = inventory::guest(client, &Selector::new(&guest)).await?.guest.vmid;
        select(client, &[vmid.to_string()]).await
    };
    let entrances = with_entrances(reach, one, context, async |_, entrances| Ok(entrances)).await?;
    let command = entrances.first().map_or_else(|| Err("it is gone".to_owned()), |entrance| entrance.ssh(&[]));
    let mut command =
        command.map_err(|why| Failure::failed("no-way-in", format!("`{guest}` cannot be reached: {why}")))?;
    command.args(words);
    if context.options.sim {
        context.remark(Diagnostic::note("simulated", format!("nothing is run; it would be {}", spelled(&command))));
        return Ok(Exit::Done);
    }
    Err(Failure::system("cannot run `ssh`", &become_process(command)))
}

/// Returns only if that fails. From then on the signals and the exit code are those of `ssh`.
#[cfg(unix)]
fn become_process(mut command: Command) -> std::io::Error {
    std::os::unix::process::CommandExt::exec(&mut command)
}

#[cfg(not(unix))]
fn become_process(mut command: Command) -> std::io::Error {
    command.status().map_or_else(|error| error, |status| std::process::exit(status.code().unwrap_or(1)))
}

fn spelled(command: &Command) -> String {
    let words: Vec<_> =
        [command.get_program()].into_iter().chain(command.get_args()).map(|it| it.to_string_lossy()).collect();
    shlex::try_join(words.iter().map(AsRef::as_ref)).unwrap_or_default()
}

/// How the command went in one guest.
#[derive(Serialize)]
struct Execution {
    name: String,
    vmid: u32,
    status: Option<u32>,
    stdout: String,
    stderr: String,
    error: Option<String>,
}

pub(super) async fn exec(options: &Exec, context: &Context) -> Result<Exit, Failure> {
    let guests = async |client: &Client| select(client, &options.targets.guests).await;
    let all: Vec<Execution> = with_entrances(&options.reach, guests, context, async |client, entrances| {
        let each = stream::iter(&entrances).map(|entrance| execute(client, entrance, options, context));
        let all =
            context.interruption.run_until_cancelled(each.buffer_unordered(GUESTS_AT_ONCE).collect::<Vec<_>>()).await;
        let mut all =
            all.ok_or_else(|| Failure::failed("interrupted", "interrupted; the command may go on in some guests"))?;
        all.sort_by_key(|execution| execution.vmid);
        Ok(all)
    })
    .await?;
    for Execution { name, status, error, .. } in all.iter().filter(|it| it.status != Some(0)) {
        let why = error.clone().or(status.map(|status| format!("the command ended with status {status}")));
        let why = why.unwrap_or_else(|| "a signal ended the command".to_owned());
        context.remark(Diagnostic::error("guest-failed", format!("`{name}`: {why}")));
    }
    if context.options.json {
        context.console.data(&view::json(&all)?);
    }
    Ok(if all.iter().all(|execution| execution.status == Some(0)) { Exit::Done } else { Exit::Failed })
}

async fn execute(client: &Client, entrance: &Entrance, options: &Exec, context: &Context) -> Execution {
    let kept = Mutex::new([String::new(), String::new()]);
    let on_line = |stream: Stream, line: &str| match (context.options.json, stream) {
        (true, _) => {
            let [stdout, stderr] = &mut *kept.lock().unwrap_or_else(PoisonError::into_inner);
            (if stream == Stream::Out { stdout } else { stderr }).extend([line, "\n"]);
        }
        (false, Stream::Out) => context.console.data(&view::output_line(Some(&entrance.alias), line)),
        (false, _) => context.console.say(&view::output_line(Some(&entrance.alias), line)),
    };
    let is_by_agent = options.via.as_ref().map_or(entrance.prefers_agent, |via| via == "agent");
    let outcome = match is_by_agent {
        true if !entrance.door.has_agent => Err("it runs with no agent".to_owned()),
        true => by_agent(client, entrance, &options.command, context.options.sim, &on_line).await,
        false => by_ssh(entrance, &options.command, context.options.sim, &on_line).await,
    };
    let [stdout, stderr] = kept.into_inner().unwrap_or_else(PoisonError::into_inner);
    let (status, error) = outcome.map_or_else(|error| (None, Some(error)), |status| (status, None));
    Execution { name: entrance.alias.clone(), vmid: entrance.door.guest.vmid, status, stdout, stderr, error }
}

type OnLine<'a> = &'a (dyn Fn(Stream, &str) + Sync);

async fn by_agent(
    client: &Client,
    entrance: &Entrance,
    words: &[String],
    is_simulated: bool,
    on_line: OnLine<'_>,
) -> Result<Option<u32>, String> {
    let guest = entrance.door.guest.reference();
    let output = async { client.agent_wait(&guest, client.agent_begin(&guest, words, "").await?).await };
    let output = output.await.map_err(|error| error.to_string())?;
    output.stdout.lines().for_each(|line| on_line(Stream::Out, line));
    output
        .stderr
        .lines()
        .chain(is_simulated.then_some("simulated: nothing is run"))
        .for_each(|line| on_line(Stream::Error, line));
    Ok(output.status)
}

async fn by_ssh(
    entrance: &Entrance,
    words: &[String],
    is_simulated: bool,
    on_line: OnLine<'_>,
) -> Result<Option<u32>, String> {
    // Several at once cannot ask their user anything.
    let mut command = entrance.ssh(&["-oBatchMode=yes", "-oConnectTimeout=15"])?;
    command.arg(shlex::try_join(words.iter().map(String::as_str)).map_err(|error| error.to_string())?);
    if is_simulated {
        on_line(Stream::Error, &format!("simulated: nothing is run; it would be {}", spelled(&command)));
        return Ok(Some(0));
    }
    let status = run_printing(command, on_line).await.map_err(|error| format!("cannot run `ssh`: {error}"))?;
    Ok(status.code().map(i32::cast_unsigned))
}
