//! A container's raw `lxc.*` lines, which the API reads and cannot write.
//!
//! A config keeps them all under one key, as Proxmox does, so snapshots, clones and backups carry them like any value.

use serde_json::{Value, json};

pub(crate) const KEY: &str = "lxc";

pub(crate) fn shown(lines: &str) -> Value {
    lines.lines().filter_map(|line| line.split_once(':')).map(|(key, value)| json!([key, value.trim()])).collect()
}
