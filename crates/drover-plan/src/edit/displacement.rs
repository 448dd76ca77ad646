//! Slots that get something else in the place of what they hold. Proxmox fills only an empty one safely.

use drover_schema::{lookup, split_list};

use super::Editor;
use crate::Origin;
use crate::config::Config;
use crate::target::Target;

impl Target {
    /// Notes what the slots hold, so that what takes its place is never displaced in its turn.
    pub(crate) fn displace(&mut self, slots: &[String], config: &Config) {
        let kind = self.settings.kind;
        self.displaced = slots
            .iter()
            .filter(|slot| self.settings.wants(slot))
            .filter_map(|slot| Some((slot.clone(), config.volume(kind, slot)?)))
            .collect();
        // Proxmox takes an emptied slot out of the order.
        let order = config.boot_order().filter(|order| split_list(order).any(|it| self.displaced.contains_key(it)));
        let staying = order.iter().flat_map(|order| split_list(order));
        let staying: Vec<&str> = staying.filter(|it| config.get(it).is_some() && !self.settings.removes(it)).collect();
        if !staying.is_empty() {
            self.settings.or_default("boot", &format!("order={}", staying.join(";")), Origin::NONE);
        }
    }
}

impl<'a> Editor<'a> {
    /// Gives the slots that must stay as they are for now.
    pub(super) fn displacements(&mut self) -> Vec<&'a str> {
        let mut held_back = Vec::new();
        for (key, seen) in &self.target.displaced {
            let held = self.config.volume(self.kind, key);
            let is_there = held.is_some_and(|held| held.backing == seen.backing && held.storage == seen.storage);
            let Some((spec, origin)) =
                lookup(self.kind, key).zip(self.settings.get(key).map(|it| it.origin)).filter(|_| is_there)
            else {
                continue;
            };
            self.edit.is_held_up |= self.is_running();
            if self.is_running() && !self.leave.restarts {
                self.hold_up(&format!("`{key}` cannot be replaced"), key, origin);
                held_back.push(key.as_str());
            } else {
                self.vacate(key, spec, origin);
                self.foresee_boot_order_without(key);
            }
        }
        held_back
    }

    fn foresee_boot_order_without(&mut self, key: &str) {
        let Some(order) = self.config.boot_order().filter(|order| split_list(order).any(|it| it == key)) else {
            return;
        };
        match split_list(&order).filter(|it| *it != key).collect::<Vec<_>>().join(";") {
            rest if rest.is_empty() => self.config.to_mut().remove("boot"),
            rest => self.config.to_mut().set("boot", &format!("order={rest}")),
        }
    }
}
