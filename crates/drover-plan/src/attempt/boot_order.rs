//! Keeps a VM's boot order as it is meant to be.
//!
//! Proxmox adds each CD-ROM drive that is written, and takes out each device that is removed. Both times it starts
//! from the order in effect, and so overwrites one that is pending.

use std::collections::BTreeMap;

use drover_schema::split_list;

use super::{Decision, Turn};
use crate::config::Config;
use crate::job::Convergence;

/// The config that these writes should lead to, if Proxmox may meddle with its boot order.
pub(super) fn meant(writes: &BTreeMap<String, String>, config: &Config) -> Option<Config> {
    let invites = |(key, text): (&String, &String)| text.contains("media=cdrom") || text.is_empty() && key != "boot";
    writes.iter().any(invites).then(|| config.after(writes))
}

impl Turn<'_> {
    pub(super) fn restore_boot_order(self, work: &Convergence) -> Option<Decision> {
        let meant = self.progress.meant_for_boot.as_ref()?;
        let (order, present) = (meant.boot_order(), self.config.boot_order().unwrap_or_default());
        let devices = split_list(order.as_deref().unwrap_or_default());
        let devices: Vec<&str> = devices.filter(|device| self.config.get(device).is_some()).collect();
        let is_whole = order.is_some() || meant.get("boot").is_some() == self.config.get("boot").is_some();
        // An order that still lists a device which is missing for another reason is not this run's doing.
        if is_whole && (devices.iter().copied().eq(split_list(&present)) || order.as_ref() == Some(&present)) {
            return None;
        }
        let text = match order {
            Some(_) if devices.is_empty() => String::new(),
            Some(_) => format!("order={}", devices.join(";")),
            None => meant.get("boot").unwrap_or_default().trim().to_owned(),
        };
        let is_written_anyway = self.due_writes(work, &self.edit(work)).contains_key("boot");
        (!is_written_anyway).then(|| self.configure([("boot", text)]).into())
    }
}
