//! One guest: where it is, its config, and whether it runs.

use std::collections::{BTreeMap, BTreeSet};

use drover_schema::GuestKind;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::Config;

#[derive(Serialize, Deserialize)]
pub(crate) struct Guest {
    #[serde(rename = "type")]
    pub(crate) kind: GuestKind,
    pub(crate) node: String,
    pub(crate) config: Config,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) running_since: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) unfinished: Option<Unfinished>,
    #[serde(default, skip_serializing_if = "Session::is_blank")]
    pub(crate) session: Session,
    /// Those written through the agent. They may be secret, so they are not stored.
    #[serde(skip)]
    pub(crate) files: BTreeMap<String, Vec<u8>>,
}

/// What holds from a guest's start to its stop. It means nothing while the guest is stopped.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Session {
    /// How often the guest has been started.
    pub(crate) number: u32,
    pub(crate) is_paused: bool,
    pub(crate) is_frozen: bool,
    /// The name and the `ipconfig` values in the image that a VM booted with.
    cloud_init: BTreeMap<String, String>,
    /// The agent's commands whose end nobody has asked for yet.
    pub(crate) commands: BTreeSet<u64>,
    commands_started: u64,
    #[serde(skip)]
    pub(crate) booted: Option<Instant>,
}

impl Session {
    fn is_blank(&self) -> bool {
        self.number == 0 && !self.is_paused && !self.is_frozen && self.commands_started == 0
    }

    pub(crate) fn begin(&mut self, config: &Config) {
        let mut cloud_init = if config.has_cloud_init_drive() { config.values.clone() } else { BTreeMap::new() };
        cloud_init.retain(|key, _| key == "name" || key.starts_with("ipconfig"));
        *self = Self {
            number: self.number.wrapping_add(1),
            is_paused: config.flag("freeze"),
            cloud_init,
            ..Self::default()
        };
        self.boot_again();
    }

    pub(crate) fn boot_again(&mut self) {
        self.commands.clear();
        (self.booted, self.is_frozen) = (Some(Instant::now()), false);
    }

    /// Returns its process id.
    pub(crate) fn start_command(&mut self) -> u64 {
        self.commands_started = self.commands_started.wrapping_add(1);
        let pid = self.commands_started.wrapping_add(1000);
        self.commands.insert(pid);
        pid
    }
}

/// What a worker is in the middle of. A `lock:` cannot tell, because root can set one by hand.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Unfinished {
    Making,
    /// A guest has a `lock:` for a task, as a container has while it is cloned.
    Lending,
    /// A VM is flagged as a template, but its disks are not yet converted.
    Converting,
    Destroying,
}

impl Guest {
    pub(crate) fn new(kind: GuestKind, node: &str) -> Self {
        Self {
            kind,
            node: node.to_owned(),
            config: Config::default(),
            running_since: None,
            unfinished: None,
            session: Session::default(),
            files: BTreeMap::new(),
        }
    }

    pub(crate) fn is_paused(&self) -> bool {
        self.running_since.is_some() && self.session.is_paused
    }

    /// Holds a VM's name and `ipconfig` values as it read them. One that began life running has its config's.
    pub(crate) fn booted_with(&self) -> &BTreeMap<String, String> {
        if self.session.number == 0 { &self.config.values } else { &self.session.cloud_init }
    }

    /// Of its process on the node. Each start gives another.
    pub(crate) fn pid(&self, vmid: super::Vmid) -> Option<u32> {
        self.running_since.map(|_| 100_000 + vmid % 100_000 * 32 + self.session.number % 32)
    }
}
