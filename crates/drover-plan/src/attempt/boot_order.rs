//! Keeps a VM's boot order as it is meant to be.
//!
//! Proxmox adds each CD-ROM drive that is written, and takes out each device that is removed. Both times it starts
//! from the order in effect, and so overwrites one that is pending.

use std::collections::BTreeMap;

use drover_schema::split_list;

use super::{Decision, Turn};
use crate::config::Config;
use crate::job::Convergence;

/// What a write should make of `boot`.
pub(super) struct Meant {
    config: Config,
    removed: Vec<String>,
}

/// `None` for writes that leave the order alone.
pub(super) fn meant(writes: &BTreeMap<String, String>, config: &Config) -> Option<Meant> {
    let removed = writes.iter().filter(|(key, text)| text.is_empty() && *key != "boot").map(|(key, _)| key.clone());
    let removed: Vec<String> = removed.collect();
    let meddles = !removed.is_empty() || writes.values().any(|text| text.contains("media=cdrom"));
    meddles.then(|| Meant { config: config.after(writes), removed })
}

impl Turn<'_> {
    pub(super) fn restore_boot_order(self, work: &Convergence) -> Option<Decision> {
        let Meant { config: meant, removed } = self.progress.meant_for_boot.as_ref()?;
        let (order, present) = (meant.boot_order(), self.config.boot_order().unwrap_or_default());
        let listed = || split_list(order.as_deref().unwrap_or_default());
        let exists = |device: &&str| self.config.get(device).is_some();
        let is_whole = order.is_some() || meant.get("boot").is_some() == self.config.get("boot").is_some();
        let stays = |device: &&str| exists(device) || !removed.iter().any(|key| key == device);
        let devices: Vec<&str> = listed().filter(exists).collect();
        // A device that was missing before is no reason to write, but Proxmox takes no order that names one.
        if is_whole
            && (listed().filter(stays).eq(split_list(&present)) || devices.iter().copied().eq(split_list(&present)))
        {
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
