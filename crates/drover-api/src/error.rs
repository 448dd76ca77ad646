//! Failures, and the one classification of them.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;

use crate::signs::Sign;
use crate::{Fingerprint, Upid};

/// What Proxmox says of a task whose worker died.
pub(crate) const NO_EXIT_STATUS: &str = "unexpected status";

/// Connection settings that cannot work. The text that was given is not repeated, since it may hold a secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SetupError {
    /// The address has a scheme other than `https`.
    #[error("Proxmox's API is served over HTTPS only; start the address with https://")]
    NotHttps,
    /// The address cannot be read.
    #[error("this is not an address; write it like https://pve.example.org:8006")]
    MalformedAddress,
    /// The address holds a user or password.
    #[error("the address may not hold a user or password")]
    LoginInAddress,
    /// The token lacks a part.
    #[error("a token has the form user@realm!name=secret")]
    MalformedToken,
    /// The user has no realm.
    #[error("a user needs its realm, as in root@pam or ops@pve")]
    MissingRealm,
    /// The fingerprint is not 32 bytes of hex.
    #[error("a fingerprint is the certificate's SHA-256: 32 pairs of hex digits, as in AB:12:...")]
    MalformedFingerprint,
    /// The certificate authority cannot be used.
    #[error("this is not a certificate in PEM form")]
    MalformedAuthority,
    /// The TLS or HTTP library refused its settings.
    #[error("HTTPS could not be set up: {0}")]
    Library(String),
}

/// What a failure means to a caller.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ErrorKind {
    /// The server's certificate is not trusted. No credential was sent.
    Certificate,
    /// No connection could be made, so the request was not delivered.
    Unreachable,
    /// The node that the request is for could not be reached from the one that took it. It was not delivered.
    NodeUnreachable,
    /// The answer was lost: the request may have run.
    OutcomeUnknown,
    /// The token or password is wrong.
    Unauthenticated,
    /// The password is right, but the user has a second factor, and no answer to it or a wrong one was given.
    SecondFactor,
    /// This login may not do that.
    Forbidden,
    /// A parameter was refused; see [`Error::parameters`].
    Parameter,
    /// The thing is not there. For a guest this means only "not on that node, as that type".
    Missing,
    /// The id or name is taken.
    AlreadyExists,
    /// The guest was already running, stopped, a template or on that node, or its volume had that size or storage.
    AlreadyInState,
    /// The guest's config has a `lock`.
    Locked,
    /// A lock was held by other work for too long, or no worker could be started.
    Busy,
    /// The cluster has no quorum.
    NoQuorum,
    /// The config changed after it was read.
    StaleDigest,
    /// The answer is not one that Proxmox VE 8 or later gives.
    BadAnswer,
    /// The file to upload cannot be read, or changed while it was read. Nothing was stored.
    Unreadable,
    /// Any other refusal.
    Refused,
}

impl ErrorKind {
    /// Classifies an HTTP answer.
    pub(crate) fn of_answer(status: u16, message: &str) -> Self {
        match status {
            400 => Self::Parameter,
            401 => Self::Unauthenticated,
            403 => Self::Forbidden,
            500 => Self::of_message(message),
            501 => Self::Refused,
            595 => Self::NodeUnreachable,
            // A reverse proxy says with 502-504 what Proxmox says with 596-599.
            502..=504 | 596..=599 => Self::OutcomeUnknown,
            _ => Self::BadAnswer,
        }
    }

    /// Classifies the reason for a refused parameter, if it means more than that.
    pub(crate) fn of_parameter(reason: &str) -> Option<Self> {
        reason.starts_with("target is local node").then_some(Self::AlreadyInState)
    }

    /// Classifies the text of a plain failure, which is the same in a 500 and in a task's exit status.
    pub(crate) fn of_message(message: &str) -> Self {
        let has = |text: &str| message.contains(text);
        // Without a quorum the cluster's file system is read-only, and a config write says no more than that.
        if has("no quorum") || (has("unable to open file '/etc/pve/") && has("Permission denied")) {
            Self::NoQuorum
        } else if (has("can't lock file") && has("got timeout"))
            || has("got lock request timeout")
            || has("no worker upid")
        {
            Self::Busy
        } else if has("is locked (") {
            Self::Locked
        } else if has("by other user?") {
            Self::StaleDigest
        } else if has("already exists")
            || (has("atomic file") && has("File exists"))
            || has("refusing to override existing file")
            || has("already a pool member")
            || has("' already defined")
        {
            Self::AlreadyExists
        } else if has("only root can") || has("Permission check failed") {
            Self::Forbidden
        } else if message.ends_with("already running")
            || has("disk is already at specified size")
            || has("can't convert a template to a template")
            || has("can't move to the same storage with same format")
            || (message.starts_with("CT ") && message.ends_with("not running"))
        {
            Self::AlreadyInState
        } else if has("does not exist") || has("no such resource '") || has("no such ha ") || has("not HA managed") {
            Self::Missing
        } else if message == NO_EXIT_STATUS {
            Self::OutcomeUnknown
        } else {
            Self::Refused
        }
    }

    /// Whether the same wish may succeed later with nothing else changed. Read before writing again: only
    /// `Unreachable` and `NodeUnreachable` are sure to have changed nothing.
    pub fn is_transient(self) -> bool {
        use ErrorKind::{Busy, Locked, NoQuorum, NodeUnreachable, OutcomeUnknown, StaleDigest, Unreachable};
        matches!(self, Unreachable | NodeUnreachable | OutcomeUnknown | Locked | Busy | NoQuorum | StaleDigest)
    }
}

/// A failed call, with all that Proxmox said about it. Secrets are masked.
#[derive(Clone, Debug, Serialize)]
pub struct Error(pub(crate) Box<Failure>);

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Failure {
    pub(crate) kind: ErrorKind,
    pub(crate) request: String,
    pub(crate) status: Option<u16>,
    pub(crate) message: String,
    pub(crate) parameters: BTreeMap<String, String>,
    pub(crate) task: Option<Upid>,
    pub(crate) log: Vec<String>,
    pub(crate) fingerprint: Option<Fingerprint>,
    #[serde(skip)]
    pub(crate) sign: Option<Sign>,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, request: &impl fmt::Display, message: impl Into<String>) -> Self {
        Self(Box::new(Failure {
            kind,
            request: request.to_string(),
            status: None,
            message: message.into(),
            parameters: BTreeMap::new(),
            task: None,
            log: Vec::new(),
            fingerprint: None,
            sign: None,
        }))
    }

    /// What it means.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The method and path that failed.
    pub fn request(&self) -> &str {
        &self.0.request
    }

    /// The HTTP status, when the failure was an answer.
    pub fn status(&self) -> Option<u16> {
        self.0.status
    }

    /// The reason, in Proxmox's words when it gave one.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// Proxmox's reason for each parameter that it refused.
    pub fn parameters(&self) -> &BTreeMap<String, String> {
        &self.0.parameters
    }

    /// The task that failed, or that could no longer be watched.
    pub fn task(&self) -> Option<&Upid> {
        self.0.task.as_ref()
    }

    /// The end of the failed task's log, after any earlier lines that tell of a fault.
    pub fn log(&self) -> &[String] {
        &self.0.log
    }

    /// The fingerprint of the certificate that was not trusted.
    pub fn fingerprint(&self) -> Option<&Fingerprint> {
        self.0.fingerprint.as_ref()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.message())?;
        self.parameters().iter().try_for_each(|(name, reason)| write!(formatter, "\n{name}: {reason}"))
    }
}

impl std::error::Error for Error {}

#[cfg(test)]
mod tests {
    use super::ErrorKind::{self, *};

    #[test]
    fn classifies_proxmox_texts() {
        for (message, kind) in [
            ("can't lock file '/var/lock/qemu-server/lock-100.conf' - got timeout", Busy),
            ("clone failed: cfs-lock 'storage-nfs' error: got lock request timeout", Busy),
            ("got no worker upid - start worker failed", Busy),
            ("VM quit/powerdown failed - got timeout", Refused),
            ("cfs-lock 'file-user_cfg' error: no quorum!", NoQuorum),
            ("CT is locked (disk)", Locked),
            ("checksum missmatch (file change by other user?)", StaleDigest),
            ("detected modified configuration - file changed by other user? Try again.", StaleDigest),
            ("unable to create VM 100 - VM 100 already exists on node 'pve2'", AlreadyExists),
            ("close (rename) atomic file '/etc/pve/nodes/a/qemu-server/100.conf' failed: File exists", AlreadyExists),
            ("only root can set 'args' config", Forbidden),
            ("VM 100 already running", AlreadyInState),
            ("CT 100 not running", AlreadyInState),
            ("QEMU guest agent is not running", Refused),
            ("Configuration file 'nodes/pve1/qemu-server/100.conf' does not exist", Missing),
            ("create resource failed: resource ID 'vm:100' already defined", AlreadyExists),
            ("create ha rule failed: HA rule 'web' already defined", AlreadyExists),
            ("create group failed: ha group ID 'web' already defined", AlreadyExists),
            ("update resource failed: no such resource 'vm:100'", Missing),
            ("no such resource type 'pod'", Refused),
            ("no such ha rule 'web'", Missing),
            ("no such ha group 'web'", Missing),
            ("cannot delete service 'vm:100', not HA managed!", Missing),
            ("create resource failed: cfs-lock 'domain-ha' error: got lock request timeout", Busy),
            ("update HA rules failed: detected modified configuration - file changed by other user?", StaleDigest),
            ("you can't convert a template to a template", AlreadyInState),
            ("you can't move to the same storage with same format", AlreadyInState),
            ("unexpected status", OutcomeUnknown),
        ] {
            assert_eq!(ErrorKind::of_answer(500, message), kind, "{message}");
        }
    }

    #[test]
    fn tells_an_undelivered_request_from_a_lost_answer() {
        assert_eq!(ErrorKind::of_answer(595, "No route to host"), NodeUnreachable);
        assert_eq!(ErrorKind::of_answer(596, "Connection timed out"), OutcomeUnknown);
    }
}
