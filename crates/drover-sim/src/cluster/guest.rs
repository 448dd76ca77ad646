//! One guest: where it is, its config, and whether it runs.

use drover_schema::GuestKind;
use serde::{Deserialize, Serialize};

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
}

/// What a worker is in the middle of. A `lock:` cannot tell, because root can set one by hand.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Unfinished {
    Making,
    /// A container is locked as the source of a clone.
    Lending,
    /// A VM is flagged as a template, but its disks are not yet converted.
    Converting,
    Destroying,
}

impl Guest {
    pub(crate) fn new(kind: GuestKind, node: &str) -> Self {
        Self { kind, node: node.to_owned(), config: Config::default(), running_since: None, unfinished: None }
    }
}
