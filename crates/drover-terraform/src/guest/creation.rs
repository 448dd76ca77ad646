//! A new guest. It is made stopped, and then finished as any guest is changed.

use drover_engine::inventory;
use drover_engine::orders::Order;
use drover_plan::{Goal, Presence, Source, State, WantedGuest, Written};
use drover_schema::GuestKind;

use super::changes::Changes;
use super::job::{Job, name_of, vmid_at};
use super::seen::{Seen, Sight, look};
use crate::problem::{Outcome, Problem};
use crate::value::{NULL, Value};

const MOST_DRAWS: usize = 1000;

impl Job<'_> {
    /// All that the first step can do, and whether anything had to be left out for being unknown.
    pub(super) async fn newborn(&self, presence: Presence, vmid: Option<u32>) -> Outcome<(WantedGuest, bool)> {
        let (planned, origins) = (self.value, &self.origins);
        let text = |path: &str| {
            Some(planned.text(path))
                .filter(|it| !it.is_empty())
                .map(|it| origins.at(path.replace('.', ".0.").as_str(), it.to_owned()))
        };
        let (mut guest, source) = (self.wanted(presence, vmid), vmid_at(planned, "clone.vm_id"));
        let sight = if let Some(source) = source { look(self.call, self.kind, source).await? } else { Sight::Gone };
        let seen = if let Sight::Guest(_, seen) = sight { seen } else { Seen::new(self.kind, &NULL) };
        let changes = Changes::of_new(&self.schema, &seen, planned, true).possible_at_birth();
        (guest.options, guest.maker) = (changes.written(origins), Some(crate::MAKER));
        (guest.nodes, guest.pool) = (Vec::from_iter(text("node_name")), text("pool_id"));
        guest.state = Some(origins.at("started", State::Stopped));
        if let Some(source) = source {
            guest.source = Some(origins.at("clone.0.vm_id", Source::Clone(source.to_string())));
            (guest.full, guest.storage) =
                (Some(origins.at("clone.0.full", planned.is_on("clone.full"))), text("clone.datastore_id"));
        } else if self.kind == GuestKind::Lxc {
            guest.storage = Some(origins.at("disk", "local".to_owned())).filter(|_| planned.get("disk").is_zero());
        }
        let keys =
            Some(planned.texts("initialization.user_account.keys").join("\n")).filter(|it| !it.trim().is_empty());
        let once = [
            ("ostemplate", text("operating_system.template_file_id").filter(|_| source.is_none())),
            ("password", text("initialization.user_account.password")),
            ("ssh-public-keys", keys.map(|keys| origins.at("initialization.0.user_account.0.keys", keys))),
        ];
        for (key, text) in
            once.into_iter().filter(|_| self.kind == GuestKind::Lxc).filter_map(|(key, text)| Some((key, text?)))
        {
            let option = origins.option(origins.path(text.origin), key, Written::Text(text.value));
            match source {
                None => guest.options.push(option),
                Some(_) => self.call.say(
                    Problem::warning(
                        "A clone keeps its source's login",
                        "Proxmox can set keys and a password only when it unpacks a template.",
                    )
                    .at(origins.path(text.origin)),
                ),
            }
        }
        Ok((guest, !changes.doubtful.is_empty()))
    }

    pub(super) async fn create(&self) -> Outcome<Value> {
        self.refuse_without_ssh(&NULL)?;
        let (presence, vmid) = self.claim().await?;
        let (mut guest, _) = self.newborn(presence, vmid).await?;
        // Only now that it is to be applied: the checks at planning should see it start.
        guest.state = guest.state.filter(|_| presence == Presence::New);
        let plan = self.plan(&guest, &Goal::apply()).await?;
        let report = self.attempt(&plan).await?;
        let made = report.vmid.filter(|_| report.exists == Some(true));
        let planned = self.value.clone().with("id", made.map(|it| it.to_string())).with("vm_id", made);
        self.call.provider.resumed.borrow_mut().extend(made.filter(|_| presence == Presence::Resumed));
        self.call.partial.replace(made.map(|_| planned.clone()));
        self.judge(plan.guests.first(), &report)?;

        let (vmid, planned) = (made.unwrap_or_default(), with_boot_order(planned));
        let job = Job::new(self.call, self.kind, &planned);
        let (guest, seen) = job.look_again(vmid).await?;
        self.call.memory.borrow_mut().identity = Some(seen.identity());
        job.converge(&NULL, guest, seen).await?;
        if planned.is_on("reboot") && planned.is_on("started") && !planned.is_on("template") {
            job.order(&job.look_again(vmid).await?.0, Order::Reboot).await?;
        }
        job.conclude(vmid).await
    }

    /// The VMID to ask for. A guest that an interrupted run began is finished, and not made again.
    async fn claim(&self) -> Outcome<(Presence, Option<u32>)> {
        let (provider, pinned, name) = (self.call.provider, vmid_at(self.value, "vm_id"), name_of(self.value));
        let mut begun = provider.begun.lock().await;
        let listing = provider.guests().await?;
        let is_first = begun.insert(pinned.map_or(format!("name {name}"), |it| it.to_string()));
        let is_meant = |it: &&inventory::Guest| {
            let is_named = it.name.as_deref() == Some(name) || pinned.is_some() && name.is_empty();
            is_first
                && is_named
                && it.kind == self.kind
                && pinned.map_or(!begun.contains(&it.vmid.to_string()), |vmid| vmid == it.vmid)
        };
        for guest in listing.items.iter().filter(is_meant) {
            if inventory::details(self.call.client()?, guest)
                .await
                .is_ok_and(|it| it.is_unfinished_work_of(crate::MAKER))
            {
                self.call.say(Problem::warning(
                    format!("Guest {} is finished, and not made anew", guest.vmid),
                    "An earlier apply began to make it.",
                ));
                return Ok((Presence::Resumed, Some(guest.vmid)));
            }
        }
        let settings = provider.settings()?;
        if pinned.is_some() || !settings.is_on("random_vm_ids") {
            return Ok((Presence::New, pinned));
        }
        let range = vmid_at(settings, "random_vm_id_start").unwrap_or(10_000)
            ..=vmid_at(settings, "random_vm_id_end").unwrap_or(99_999);
        let draws =
            std::iter::repeat_with(|| fastrand::u32(range.clone())).take(if range.is_empty() { 0 } else { MOST_DRAWS });
        let free = draws
            .into_iter()
            .find(|vmid| listing.items.iter().all(|it| it.vmid != *vmid) && begun.insert(vmid.to_string()));
        let advice = "Widen the provider's `random_vm_id_start` and `random_vm_id_end`.";
        Ok((Presence::New, Some(free.ok_or_else(|| Problem::error("No free VMID was found", advice))?)))
    }
}

/// bpg's order for a VM that is no clone and names none.
fn with_boot_order(planned: Value) -> Value {
    if !planned.get("clone").is_zero() || planned.texts("boot_order").iter().any(|it| !it.is_empty()) {
        return planned;
    }
    let has_disk = |slot: &&str| planned.get("disk").items().iter().any(|disk| disk.text("interface") == *slot);
    let disks = ["ide0", "sata0", "scsi0", "virtio0"].into_iter().filter(has_disk);
    let card = planned.is_on("network_device.enabled").then_some("net0");
    let order: Value =
        [planned.text("cdrom.interface")].into_iter().filter(|it| !it.is_empty()).chain(disks).chain(card).collect();
    if order.is_zero() { planned } else { planned.with("boot_order", order) }
}
