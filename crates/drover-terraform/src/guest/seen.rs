//! A guest as the cluster has it.

use std::collections::BTreeMap;

use drover_api::Method;
use drover_engine::inventory::Guest;
use drover_schema::{DiskSize, GuestKind, Properties, lookup};

use crate::call::Call;
use crate::problem::{Outcome, Problem};
use crate::value::Value;

/// The list may be older than a move, and a move may be under way.
const MOST_LOOKS: usize = 3;

pub(super) enum Sight {
    Guest(Guest, Seen),
    Gone,
    OutOfReach(Problem),
}

/// Its options, as they are once the pending changes are in effect.
#[derive(Clone)]
pub(super) struct Seen {
    pub(super) kind: GuestKind,
    options: BTreeMap<String, String>,
    pub(super) id_maps: Vec<String>,
}

/// One request, besides the list that all guests share.
pub(super) async fn look(call: &Call<'_>, kind: GuestKind, vmid: u32) -> Outcome<Sight> {
    for _ in 0..MOST_LOOKS {
        let listing = call.provider.guests().await?;
        match listing.items.iter().find(|it| it.vmid == vmid) {
            None if !call.client()?.is_vmid_taken(vmid).await? => return Ok(Sight::Gone),
            None => {}
            Some(guest) if guest.kind != kind => return Ok(Sight::Gone),
            Some(guest) => {
                if let Some(gap) = listing.gaps.iter().find(|gap| gap.node == guest.node) {
                    return Ok(Sight::OutOfReach(Problem::error(
                        format!("Guest {vmid} cannot be reached"),
                        gap.to_string(),
                    )));
                }
                if let Some(config) = call.fetch(&guest.reference().request(Method::Get, &["config"])).await? {
                    return Ok(Sight::Guest(guest.clone(), Seen::new(kind, &config)));
                }
            }
        }
        call.provider.forget_guests();
    }
    Err(Problem::error(
        format!("Guest {vmid} exists, and cannot be read"),
        format!("This login may lack VM.Audit on /vms/{vmid}."),
    ))
}

impl Sight {
    pub(super) fn needed(self, vmid: u32) -> Outcome<(Guest, Seen)> {
        match self {
            Self::Guest(guest, seen) => Ok((guest, seen)),
            Self::Gone => Err(Problem::error(format!("Guest {vmid} does not exist"), "Plan again.")),
            Self::OutOfReach(problem) => Err(problem),
        }
    }
}

impl Seen {
    pub(super) fn new(kind: GuestKind, config: &Value) -> Self {
        let options = config
            .fields()
            .map(|(key, value)| (key.clone(), value.spelled()))
            .filter(|(_, text)| !text.trim().is_empty());
        let id_maps = config.get("lxc").items().iter().filter_map(|line| match line.items() {
            [key, text] if key.as_str() == "lxc.idmap" => Some(text.spelled()),
            _ => None,
        });
        Self { kind, options: options.collect(), id_maps: id_maps.collect() }
    }

    pub(super) fn has(&self, option: &str) -> bool {
        self.options.contains_key(option)
    }

    /// An option, or `option.property`.
    pub(super) fn get(&self, target: &str) -> Option<String> {
        match target.split_once('.') {
            Some((option, property)) => self.properties(option)?.remove(property),
            None => self.options.get(target).cloned(),
        }
    }

    fn properties(&self, option: &str) -> Option<Properties> {
        lookup(self.kind, option)?.format()?.split(self.options.get(option)?).ok()
    }

    /// The numbers of the options that it has of a family, in order.
    pub(super) fn numbers(&self, family: &str) -> Vec<u32> {
        let mut numbers: Vec<u32> =
            self.options.keys().filter_map(|key| key.strip_prefix(family)?.parse().ok()).collect();
        numbers.sort_unstable();
        numbers
    }

    /// What a slot holds: a volume, a path of the node, or a CD.
    pub(super) fn volume(&self, slot: &str) -> Option<String> {
        lookup(self.kind, slot).filter(|spec| spec.is_volume())?;
        self.properties(slot)?.remove(if self.kind == GuestKind::Qemu { "file" } else { "volume" })
    }

    pub(super) fn size(&self, slot: &str) -> Option<DiskSize> {
        DiskSize::parse(&self.get(&format!("{slot}.size"))?)
    }

    pub(super) fn is_drive(&self, slot: &str) -> bool {
        self.get(&format!("{slot}.media")).is_some_and(|media| media == "cdrom") || self.cloud_init() == Some(slot)
    }

    pub(super) fn cloud_init(&self) -> Option<&str> {
        let is_it = |volume: String| drover_plan::internal::is_cloud_init(&volume);
        self.options
            .iter()
            .find(|(slot, text)| text.contains("cloudinit") && self.volume(slot).is_some_and(is_it))
            .map(|(slot, _)| slot.as_str())
    }

    /// Each volume that would go with the guest, in words.
    pub(super) fn volumes(&self) -> Vec<String> {
        let line = |(slot, text): (&String, &String)| {
            let volume = if slot.starts_with("unused") {
                text.clone()
            } else {
                self.volume(slot).filter(|_| !self.is_drive(slot))?
            };
            let size = self.size(slot).map(|size| format!(" ({size})")).unwrap_or_default();
            (!volume.starts_with('/')).then(|| format!("{slot}: {volume}{size}"))
        };
        self.options.iter().filter_map(line).collect()
    }

    pub(super) fn macs(&self) -> Vec<String> {
        let property = if self.kind == GuestKind::Qemu { "macaddr" } else { "hwaddr" };
        self.numbers("net").into_iter().filter_map(|number| self.get(&format!("net{number}.{property}"))).collect()
    }

    pub(super) fn name(&self) -> String {
        self.get("name").or(self.get("hostname")).unwrap_or_default()
    }

    /// What Proxmox draws for each guest, and keeps through a move or a restore.
    pub(super) fn identity(&self) -> String {
        self.get("smbios1.uuid").or(self.macs().into_iter().next()).unwrap_or_default()
    }

    pub(super) fn without(mut self, slots: &[String]) -> Self {
        self.options.retain(|key, _| !slots.contains(key));
        self
    }
}
