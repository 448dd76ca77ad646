//! Keeps a VM's boot order as it is meant to be.
//!
//! Proxmox adds each CD-ROM drive that is written, and takes out each device that is removed. Both times it starts
//! from the order in effect, and so overwrites one that is pending.

use std::collections::BTreeMap;

use drover_schema::split_list;

use super::{Decision, Turn};
use crate::config::Config;
use crate::job::Convergence;
use crate::mark::Memo;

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

fn is_listed(order: Option<&str>, device: &str) -> bool {
    split_list(order.unwrap_or_default()).any(|listed| listed == device)
}

fn wanted_order(work: &Convergence) -> Option<&str> {
    work.target.settings.get("boot")?.properties.get("order")
}

impl Turn<'_> {
    /// Lets a write tell the mark of the drives that it will put in the order, in case this run gets no further.
    pub(super) fn announce_drives(self, work: &Convergence, writes: &mut BTreeMap<String, String>) -> Option<()> {
        let order = self.config.boot_order()?;
        let drives = writes.iter().filter(|(_, text)| text.contains("media=cdrom") && !text.contains("cloudinit"));
        let is_unmeant = |slot: &&str| !is_listed(Some(&order), slot) && !is_listed(wanted_order(work), slot);
        let drives: Vec<&str> = drives.map(|(slot, _)| slot.as_str()).filter(is_unmeant).collect();
        drives.first()?;
        let mark = self.mark.clone().with(Memo::Unbootable, Some(&drives.join(",")));
        let description = mark.within(writes.get("description").map_or(self.config.description(), String::as_str));
        writes.insert("description".to_owned(), description).map(drop)
    }

    pub(super) fn restore_boot_order(self, work: &Convergence) -> Option<Decision> {
        self.restore_as_meant(work).or_else(|| self.restore_as_marked(work))
    }

    fn restore_as_marked(self, work: &Convergence) -> Option<Decision> {
        let (drives, order) = (self.mark.memo(Memo::Unbootable)?, self.config.boot_order()?);
        let stays = |device: &&str| !is_listed(Some(&drives), device) || is_listed(wanted_order(work), device);
        let devices: Vec<&str> = split_list(&order).filter(stays).filter(|it| self.config.get(it).is_some()).collect();
        let is_due = !devices.is_empty() && !split_list(&order).all(|device| stays(&device));
        is_due.then(|| self.configure([("boot", format!("order={}", devices.join(";")))]).into())
    }

    fn restore_as_meant(self, work: &Convergence) -> Option<Decision> {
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
