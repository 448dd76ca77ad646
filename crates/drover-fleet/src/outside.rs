//! Gets text from outside the fleet file: other files, and commands.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use drover_plan::{Diagnostic, Origin};

use crate::limits::MAX_VALUE_BYTES;

/// Why there is no text. One failure may concern several places, so it has none of its own.
#[derive(Clone)]
pub(crate) struct Failure {
    diagnostic: Diagnostic,
    /// The last line that a command wrote to its standard error, which may hold a secret.
    pub(crate) complaint: Option<String>,
}

impl Failure {
    fn new(code: &'static str, summary: String, help: &str) -> Box<Self> {
        Box::new(Self { diagnostic: Diagnostic::error(code, summary).help(help), complaint: None })
    }

    pub(crate) fn at(self, origin: Origin) -> Diagnostic {
        match self.complaint {
            _ if origin == Origin::NONE => self.diagnostic,
            Some(complaint) => self.diagnostic.at(origin, format!("it said: {complaint}")),
            None => self.diagnostic.at(origin, "named here"),
        }
    }
}

pub(crate) type Fetched = Result<String, Box<Failure>>;

/// What `written` means in a file of `directory`. There is no answer for `~` without a home.
pub(crate) fn resolve(written: &str, directory: &Path, home: Option<&Path>) -> Option<PathBuf> {
    match Path::new(written).strip_prefix("~") {
        Ok(rest) => home.map(|home| home.join(rest)),
        Err(_) => Some(directory.join(written)),
    }
}

pub(crate) fn read_file(path: &Path, limit: usize) -> Fetched {
    let name = format!("`{}`", path.display());
    let bytes = File::open(path).and_then(|file| read_past(file, limit)).map_err(|error| {
        let help = "check the path; one in a fleet file is relative to that file";
        Failure::new("unreadable-file", format!("cannot read {name}: {}", reason(&error)), help)
    })?;
    decode(&bytes, limit, &name)
}

/// The command line that has the system's shell run `script`.
pub(crate) fn in_shell(script: &str) -> Vec<String> {
    let [shell, flag] = if cfg!(windows) { ["cmd", "/C"] } else { ["/bin/sh", "-c"] };
    [shell, flag, script].map(str::to_owned).into()
}

/// Runs a command for what it prints. No message names it, because it may spell out a secret.
pub(crate) fn run(command_line: &[String], directory: &Path, environment: &BTreeMap<String, String>) -> Fetched {
    let failure = |summary| Failure::new("command-failed", summary, "run it by hand, in the directory of this file");
    let not_run = |error: io::Error| failure(format!("cannot run the command: {}", reason(&error)));
    let (program, arguments) = command_line.split_first().ok_or_else(|| failure("the command is empty".to_owned()))?;
    let mut child = Command::new(program)
        .args(arguments)
        .current_dir(Path::new(".").join(directory))
        .env_clear()
        .envs(environment)
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .map_err(not_run)?;

    // The thread is joined only after a failure: an agent that the command starts may hold this pipe open for good.
    let complaints = child.stderr.take().map(|pipe| std::thread::Builder::new().spawn(|| last_line(pipe)));
    let output = child.stdout.take().map_or(Ok(Vec::new()), |pipe| read_past(pipe, MAX_VALUE_BYTES));
    let is_whole = output.as_ref().is_ok_and(|bytes| bytes.len() <= MAX_VALUE_BYTES);
    if !is_whole {
        _ = child.kill();
    }
    let status = child.wait().map_err(not_run)?;
    if is_whole && !status.success() {
        let mut failure = failure(format!("the command failed ({status})"));
        failure.complaint = complaints.and_then(|thread| thread.ok()?.join().ok()?);
        return Err(failure);
    }
    decode(&output.map_err(not_run)?, MAX_VALUE_BYTES, "the command's output")
}

fn last_line(mut pipe: impl Read) -> Option<String> {
    const LONGEST: usize = 300;
    let bytes = read_past(&mut pipe, MAX_VALUE_BYTES).ok()?;
    io::copy(&mut pipe, &mut io::sink()).ok()?;
    let text = String::from_utf8_lossy(&bytes);
    Some(text.trim().lines().last()?.chars().filter(|character| !character.is_control()).take(LONGEST).collect())
}

/// Reads to the end, or just far enough to show that there is more than `limit`.
fn read_past(source: impl Read, limit: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn decode(bytes: &[u8], limit: usize, name: &str) -> Fetched {
    if bytes.len() > limit {
        return Err(Failure::new("limit", format!("{name} is larger than {} MiB", limit >> 20), "make it smaller"));
    }
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    if is_malformed {
        let line = text.lines().position(|line| line.contains(char::REPLACEMENT_CHARACTER)).unwrap_or_default() + 1;
        return Err(Failure::new("not-utf-8", format!("line {line} of {name} is not UTF-8"), "save it as UTF-8"));
    }
    Ok(text.into_owned())
}

pub(crate) fn reason(error: &io::Error) -> String {
    match error.kind() {
        io::ErrorKind::NotFound => "no such file".to_owned(),
        io::ErrorKind::PermissionDenied | io::ErrorKind::IsADirectory => error.kind().to_string(),
        _ => error.to_string(),
    }
}
