//! Programs on this machine.

use std::io;
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};

use drover_engine::Setback;
use tokio::io::{AsyncRead, AsyncReadExt};

use crate::lines::{AFTERMATH, Lines};
use crate::{OnLine, judge};

/// Where a program has printed a line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stream {
    /// Its standard output.
    Out,
    /// Its standard error.
    Error,
}

/// Runs a program with no input, and passes on each line that it prints. Dropping the future kills it.
pub async fn run_printing(command: Command, on_line: &(dyn Fn(Stream, &str) + Sync)) -> io::Result<ExitStatus> {
    let mut command = tokio::process::Command::from(command);
    let mut child =
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true).spawn()?;
    let (stdout, stderr) = (child.stdout.take(), child.stderr.take());
    let mut reading = std::pin::pin!(async {
        tokio::join!(read(stdout, Stream::Out, on_line), read(stderr, Stream::Error, on_line))
    });
    tokio::select! {
        _ = &mut reading => child.wait().await,
        status = child.wait() => {
            tokio::time::timeout(AFTERMATH, reading).await.ok();
            status
        }
    }
}

async fn read(pipe: Option<impl AsyncRead + Unpin>, stream: Stream, on_line: &(dyn Fn(Stream, &str) + Sync)) {
    let Some(mut pipe) = pipe else { return };
    let (mut lines, mut piece) = (Lines::default(), Vec::with_capacity(8 << 10));
    while pipe.read_buf(&mut piece).await.is_ok_and(|length| length > 0) {
        lines.take(&piece, &|line| on_line(stream, line));
        piece.clear();
    }
    lines.finish(&|line| on_line(stream, line));
}

pub(crate) async fn run_step(
    words: &[String],
    directory: &Path,
    environment: impl Iterator<Item = &(String, String)>,
    on_line: OnLine<'_>,
) -> Result<(), Setback> {
    let mut command = Command::new(words.first().map_or("", String::as_str));
    command.args(words.iter().skip(1)).current_dir(directory).envs(environment.cloned());
    let status = run_printing(command, &|_, line| on_line(line)).await;
    let status = status.map_err(|error| Setback::Final(format!("its program cannot be run: {error}")))?;
    judge(status.code().map(i32::cast_unsigned))
}
