//! What makes a started guest ready: a wait, and the steps of its bootstrap.

mod addresses;
pub(crate) mod planning;

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use sha2::{Digest, Sha256};

pub use self::addresses::{AddressChoice, Protocol, Reported, is_reachable};
use crate::Sourced;

/// All that follows a guest's start.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Readiness {
    /// What is waited for, each time that drover has started or moved the guest.
    pub wait: Option<Sourced<Wait>>,
    /// What is done once, after its first boot.
    pub steps: Vec<Sourced<BootstrapStep>>,
    /// How drover gets into it.
    pub access: Access,
}

impl Readiness {
    /// Tells whether the first `count` steps are still those that an earlier run did. Labels hold no secret, but may
    /// be alike, so the number of all steps counts too.
    pub(crate) fn digest(&self, count: usize) -> String {
        let labels: Vec<&str> = self.steps.iter().take(count).map(|step| step.value.label.as_str()).collect();
        hex::encode(Sha256::digest(format!("{}\0{}", self.steps.len(), labels.join("\0")))).chars().take(8).collect()
    }
}

/// A wait for a guest.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Wait {
    /// What ends it.
    pub condition: Condition,
    /// How long it may take.
    pub timeout: Duration,
    /// Which of the guest's addresses counts, also for its bootstrap.
    pub choice: AddressChoice,
}

impl Wait {
    /// A wait of up to five minutes, with any address.
    pub fn new(condition: Condition) -> Self {
        Self { condition, timeout: Duration::from_secs(300), choice: AddressChoice::default() }
    }
}

/// What a guest is waited for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Condition {
    /// It has an address.
    Address,
    /// Its SSH server answers.
    Ssh,
    /// Its cloud-init has finished.
    CloudInit,
    /// It takes a connection on this TCP port.
    Port(u16),
}

impl fmt::Display for Condition {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Address => formatter.write_str("an address"),
            Self::Ssh => formatter.write_str("SSH"),
            Self::CloudInit => formatter.write_str("cloud-init"),
            Self::Port(port) => write!(formatter, "port {port}"),
        }
    }
}

/// The way into a guest.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Access {
    /// Whether commands go through a VM's agent, and not over SSH.
    pub is_by_agent: bool,
    /// Whether anything at all is said of it. If not, a single command may as well go through the agent.
    pub is_stated: bool,
    /// A name or address to use in the place of the guest's own.
    pub host: Option<String>,
    /// The SSH port, if not 22.
    pub port: Option<u16>,
    /// Who logs in, if not `ciuser` or else root.
    pub user: Option<String>,
    /// A private key, in the place of the user's usual ones.
    pub key: Option<PathBuf>,
    /// The password for the login and for `sudo`.
    pub password: Option<String>,
    /// Whether steps run through `sudo`, unless they say otherwise.
    pub sudo: bool,
    /// The host through which the guest is reached.
    pub jump: Option<Jump>,
    /// The private key for the jump host, if not [`Self::key`].
    pub jump_key: Option<PathBuf>,
    /// The password for `sudo`, if not [`Self::password`].
    pub sudo_password: Option<String>,
}

impl fmt::Debug for Access {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Access").field("user", &self.user).finish_non_exhaustive()
    }
}

/// A jump host. It displays as `ssh -J` takes it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Jump {
    /// Who logs in there, if not this machine's user.
    pub user: Option<String>,
    /// Its name or address.
    pub host: String,
    /// Its SSH port.
    pub port: u16,
}

impl Jump {
    /// Reads `[user@]host[:port]`, with an IPv6 address in brackets.
    pub fn parse(text: &str) -> Option<Self> {
        let (user, place) = text.rsplit_once('@').map_or((None, text), |(user, place)| (Some(user), place));
        let (host, port) = match place.rsplit_once(':').filter(|_| !place.ends_with(']')) {
            Some((host, port)) => (host, port.parse().ok().filter(|port| *port > 0)?),
            None => (place, 22),
        };
        let bare = host.strip_prefix('[').and_then(|host| host.strip_suffix(']'));
        let is_sound = bare.map_or(is_plain_word(host), |bare| bare.parse::<std::net::Ipv6Addr>().is_ok());
        let host = bare.unwrap_or(host).to_owned();
        (is_sound && user.is_none_or(is_plain_word)).then(|| Self { user: user.map(Into::into), host, port })
    }
}

impl fmt::Display for Jump {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let user = self.user.as_ref().map(|user| format!("{user}@")).unwrap_or_default();
        let (opening, closing) = if self.host.contains(':') { ("[", "]") } else { ("", "") };
        write!(formatter, "{user}{opening}{}{closing}:{}", self.host, self.port)
    }
}

/// Whether a user's or host's name means nothing else to a shell, to `ssh` or in its config.
pub fn is_plain_word(text: &str) -> bool {
    let is_plain = |character: char| character.is_ascii_alphanumeric() || "._-@".contains(character);
    !text.is_empty() && !text.starts_with('-') && text.chars().all(is_plain)
}

/// One step of a bootstrap.
#[derive(Clone)]
#[non_exhaustive]
pub struct BootstrapStep {
    /// What it is called in a plan and in progress. It must hold no secret.
    pub label: String,
    /// What it does.
    pub act: Act,
    /// Variables for its command.
    pub environment: Vec<(String, String)>,
    /// Whether it runs through `sudo`, if not as [`Access::sudo`] says.
    pub sudo: Option<bool>,
    /// How long it may take.
    pub timeout: Duration,
    /// Texts that are masked in its output.
    pub secrets: Vec<String>,
}

impl BootstrapStep {
    /// A step that may take half an hour.
    pub fn new(label: String, act: Act) -> Self {
        let timeout = Duration::from_secs(1800);
        Self { label, act, environment: Vec::new(), sudo: None, timeout, secrets: Vec::new() }
    }

    /// Whether it is carried out in the guest.
    pub fn is_remote(&self) -> bool {
        !matches!(self.act, Act::Local { .. })
    }
}

impl fmt::Debug for BootstrapStep {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("BootstrapStep").field("label", &self.label).finish_non_exhaustive()
    }
}

/// What a step does.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Act {
    /// Runs a script in the guest.
    Run {
        /// For the program that its `#!` names, or else for `sh -e`.
        script: String,
        /// What the script gets as `$1` and so on.
        arguments: Vec<String>,
    },
    /// Puts a file in the guest.
    Upload {
        /// What it holds.
        content: Payload,
        /// Its path there, from the user's home unless it is absolute.
        to: String,
        /// Its permissions.
        mode: u32,
    },
    /// Runs a program on this machine.
    Local {
        /// The program and its arguments.
        command: Vec<String>,
        /// Where it runs.
        directory: PathBuf,
    },
}

/// What is uploaded.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Payload {
    /// A file of this machine, as it is when its step comes.
    File(PathBuf),
    /// This text.
    Text(String),
}

#[cfg(test)]
mod tests {
    use super::Jump;

    #[test]
    fn a_jump_host_is_read_as_ssh_reads_it() {
        for (text, shown) in [("gate", "gate:22"), ("a@b@gate:2", "a@b@gate:2"), ("[2001:db8::1]", "[2001:db8::1]:22")]
        {
            assert_eq!(Jump::parse(text).unwrap().to_string(), shown);
        }
        for text in ["", "-oProxyCommand=x", "a b", "gate:0", "gate:x", "2001:db8::1", "$(id)@gate"] {
            assert_eq!(Jump::parse(text), None, "{text}");
        }
    }
}
