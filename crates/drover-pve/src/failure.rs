//! Why a command ends early, and the one place where exit codes are chosen for that.

use std::process::ExitCode;

use drover_api::ErrorKind;
use drover_plan::{Diagnostic, Origin};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Exit {
    Done = 0,
    /// The cluster failed or refused, or the run was interrupted.
    Failed = 1,
    /// The user can put it right, and nothing was written.
    BadInput = 2,
    Differs = 3,
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}

/// A diagnostic, and the further lines that explain it, such as the end of a task's log.
#[derive(Debug)]
pub(crate) struct Problem {
    pub(crate) diagnostic: Diagnostic,
    pub(crate) notes: Vec<String>,
}

impl From<Diagnostic> for Problem {
    fn from(diagnostic: Diagnostic) -> Self {
        Self { diagnostic, notes: Vec::new() }
    }
}

#[derive(Debug)]
pub(crate) struct Failure {
    pub(crate) exit: Exit,
    pub(crate) problem: Box<Problem>,
}

impl Failure {
    pub(crate) fn bad_input(code: &'static str, summary: impl Into<String>) -> Self {
        Self { exit: Exit::BadInput, problem: Box::new(Diagnostic::error(code, summary).into()) }
    }

    pub(crate) fn failed(code: &'static str, summary: impl Into<String>) -> Self {
        Self { exit: Exit::Failed, ..Self::bad_input(code, summary) }
    }

    /// This machine, not the cluster, let the command down.
    pub(crate) fn system(what: &str, cause: &dyn std::error::Error) -> Self {
        Self::failed("system", format!("{what}: {cause}"))
    }

    pub(crate) fn help(mut self, help: impl Into<String>) -> Self {
        self.problem.diagnostic.help = Some(help.into());
        self
    }

    pub(crate) fn at(mut self, origin: Origin, text: &str) -> Self {
        self.problem.diagnostic = self.problem.diagnostic.at(origin, text);
        self
    }

    pub(crate) fn notes(mut self, notes: impl IntoIterator<Item = String>) -> Self {
        self.problem.notes.extend(notes);
        self
    }
}

impl From<drover_api::Error> for Failure {
    fn from(error: drover_api::Error) -> Self {
        let headline = error.message().lines().next().unwrap_or_default();
        let rest_of_message = error.message().lines().skip(1).map(str::to_owned);
        let failure = match (error.kind(), error.fingerprint()) {
            (ErrorKind::Certificate, Some(fingerprint)) => {
                let help = format!(
                    "compare it with the one under the node's System > Certificates, and if they match:\n\
                     export DROVER_FINGERPRINT={fingerprint}\n\
                     or set DROVER_CA to a copy of the cluster's /etc/pve/pve-root-ca.pem"
                );
                let notes = ["no credential was sent".to_owned(), format!("its SHA-256 fingerprint is {fingerprint}")];
                return Self::bad_input("certificate", headline).notes(notes).notes(rest_of_message).help(help);
            }
            (ErrorKind::Unreachable, _) => {
                return Self::failed("unreachable", headline).notes(rest_of_message).help(
                    "check the address, and that the node is up\n\
                     the port is 8006 unless another is given: for a reverse proxy, add :443",
                );
            }
            (ErrorKind::Unauthenticated, _) => Self::bad_input("login", format!("the login was refused: {headline}"))
                .help("it may have expired or been revoked while the command ran"),
            (ErrorKind::SecondFactor, _) => Self::bad_input("login", headline)
                .help("run the command again, or use an API token, which needs no second factor"),
            _ => Self::failed("cluster", headline),
        };
        let parameters = error.parameters().iter().map(|(name, reason)| format!("{name}: {reason}"));
        failure.notes(rest_of_message).notes(parameters).notes(circumstances(&error))
    }
}

/// The call that failed, and what its task logged.
pub(crate) fn circumstances(error: &drover_api::Error) -> Vec<String> {
    let request = match error.status() {
        Some(status) => format!("{} was answered with status {status}", error.request()),
        None => format!("the request was {}", error.request()),
    };
    let task = error.task().map(|task| match error.log() {
        [] => format!("its task is {task}"),
        log => format!("the log of {task} ends:\n{}", log.join("\n")),
    });
    [request].into_iter().chain(task).collect()
}
