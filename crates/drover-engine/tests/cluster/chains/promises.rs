//! What must hold of any apply, judged by what the simulator held before and after it.

use std::collections::BTreeSet;
use std::fmt;

use drover_engine::Report;
use drover_plan::{Change, Effect, Goal, Plan};
use drover_schema::{DiskSize, GuestKind, lookup, split_list};

use super::file::{File, Parts, WHOLE};
use super::view::{View, volume_of};
use crate::lab::changes;

/// The error says which promise was broken.
pub(super) type Verdict = Result<(), String>;

macro_rules! ensure {
    ($holds:expr, $($words:tt)+) => {
        match $holds {
            true => {}
            false => return Err(format!($($words)+)),
        }
    };
}
pub(super) use ensure;

pub(super) fn errors(plan: &Plan) -> Vec<String> {
    let errors = plan.diagnostics.iter().filter(|it| it.is_error());
    errors.map(|it| format!("{}: {}", it.summary, it.labels.first().map_or("", |label| &label.text))).collect()
}

pub(super) struct Applied<'a> {
    pub(super) kind: GuestKind,
    pub(super) file: &'a File,
    pub(super) goal: Goal,
    pub(super) plan: Plan,
    pub(super) report: Report,
    pub(super) writes: Vec<String>,
    pub(super) before: View,
    pub(super) after: View,
    /// The plan for the same file and goal afterwards.
    pub(super) replan: Plan,
}

impl Applied<'_> {
    pub(super) fn check(&self) -> Verdict {
        if self.plan.has_errors() {
            ensure!(self.writes.is_empty() && self.before == self.after, "a refused plan wrote {:?}", self.writes);
            return Ok(());
        }
        let guest = &self.report.guests[0];
        ensure!(self.report.is_success(), "the apply failed: {:?} {:?} {:?}", guest.step, guest.reason, guest.error);
        self.keeps_data()?;
        self.settles()?;
        self.stores_what_is_named()?;
        if self.before.exists {
            self.keeps_addresses()?;
            self.touches_only_what_is_named_and_shown()?;
            self.restarts_and_moves_only_as_shown()?;
            self.labels_truly()?;
        }
        Ok(())
    }

    fn changes_to<'a>(&'a self, key: &'a str) -> impl Iterator<Item = &'a Change> {
        self.plan.guests[0].changes.iter().filter(move |change| change.option == key)
    }

    fn wrote(&self, verbs: &[&str]) -> bool {
        self.writes.iter().any(|write| verbs.iter().any(|verb| write.ends_with(verb)))
    }

    fn settles(&self) -> Verdict {
        let (plan, guest) = (&self.replan, &self.replan.guests[0]);
        // A pending value keeps a running VM's disk from moving, and this apply may have taken that value back.
        let was_stuck = |change: &Change| {
            change.property.as_deref() == Some("storage")
                && self.before.pending.contains(&change.option)
                && self.plan.guests[0].misplaced.iter().any(|it| it.option == change.option)
        };
        let is_done = !plan.has_work() || !guest.changes.is_empty() && guest.changes.iter().all(was_stuck);
        ensure!(!plan.has_errors() && is_done, "not settled: {:?} {:?}", changes(plan), errors(plan));
        let shown: BTreeSet<_> = guest.pending.iter().map(|it| it.option.clone()).collect();
        ensure!(shown == self.after.pending, "{:?} are pending, and {shown:?} shown", self.after.pending);
        let had_leave = self.goal.restart && self.after.is_running;
        ensure!(!had_leave || shown.is_empty(), "{shown:?} stay pending despite leave to restart");
        let stay = &guest.misplaced;
        ensure!(!(self.goal.restart && self.goal.migrate) || stay.is_empty(), "{stay:?} stay despite leave to move");
        Ok(())
    }

    fn stores_what_is_named(&self) -> Verdict {
        let waits = |code: &str| self.replan.diagnostics.iter().any(|it| it.code == code);
        for path in self.file.unset.iter().filter(|path| !path.starts_with("unused")) {
            let stored = match path.split_once('.') {
                Some((key, name)) => self.after.get(key, name).is_some(),
                None => self.after.next.contains_key(path) && !matches!(path.as_str(), "description" | "tags"),
            };
            ensure!(!stored, "`{path}` is still set");
        }
        for (key, parts) in self.file.options.iter().filter(|_| !waits("waits-for-restart")) {
            let spec = lookup(self.kind, key).unwrap();
            for (name, wanted) in parts {
                let value = spec.format().and_then(|it| it.property(name)).map_or(spec.value(), |it| it.value());
                let (stored, disk) = (self.after.get(key, name).or(value.default()), self.after.disk(key));
                let items = |text| split_list(text).filter(|it| !it.starts_with("drover")).collect::<BTreeSet<_>>();
                let is_stored = match (key.as_str(), name.as_str()) {
                    ("efidisk0" | "tpmstate0", "size") | (_, "format" | "import-from") => true,
                    (_, "size") if spec.is_volume() => {
                        let bytes = DiskSize::parse(wanted).unwrap().bytes();
                        waits("grows-later") || disk.is_none_or(|disk| disk.size == bytes)
                    }
                    (_, "storage") => {
                        !self.plan.guests[0].misplaced.is_empty() || disk.is_none_or(|it| it.volid.starts_with(wanted))
                    }
                    // A volume's name changes when it moves, so `keeps_data` judges these.
                    (_, "file" | "volume") if wanted == "cloudinit" || wanted.contains("-disk-") => stored.is_some(),
                    // Proxmox has its own spelling for these.
                    ("cipassword" | "sshkeys" | "vmgenid" | "hotplug" | "cpuunits", _) => stored.is_some(),
                    ("bootdisk", _) if self.after.get("boot", "order").is_some() => true,
                    ("machine", "type") => stored.is_some_and(|stored| stored.contains(wanted)),
                    ("tags", _) => stored.map(items) == Some(items(wanted)),
                    _ => stored == Some(wanted),
                };
                ensure!(is_stored, "`{key}.{name}` is {stored:?}, and not {wanted}");
            }
        }
        Ok(())
    }

    fn keeps_data(&self) -> Verdict {
        let (before, after) = (&self.before, &self.after);
        for volume in &before.volumes {
            let frees = |change: &Change| {
                change.effect == Effect::Destructive
                    && change.old.as_deref().and_then(|old| old.split(' ').next()) == Some(&volume.volid)
                    && self.file.unset.contains(&change.option)
            };
            let is_doomed = self.goal.delete_disks && self.plan.guests[0].changes.iter().any(frees);
            ensure!(after.holds(volume.content) != is_doomed, "{} was to be freed: {is_doomed}", volume.volid);
        }
        let shows_loss = self.plan.guests[0].changes.iter().any(|change| change.effect == Effect::Destructive);
        ensure!(self.goal.delete_disks || !shows_loss, "a loss of data was planned without leave");
        for key in before.next.keys().filter(|key| !key.starts_with("unused") && !self.file.unset.contains(*key)) {
            let [old, new] = [before, after].map(|view| view.disk(key).map(|disk| disk.content));
            ensure!(old.is_none() || old == new, "`{key}` has other data");
        }
        for (key, parts) in &self.file.options {
            let owed = volume_of(parts).and_then(|volid| before.named(volid)).or(before.active_disk(key));
            let is_other = owed.zip(after.disk(key)).is_some_and(|(owed, disk)| owed.content != disk.content);
            ensure!(!is_other, "`{key}` was not given its data back");
        }
        for volume in &after.volumes {
            let mut options = after.active.values().chain(after.next.values());
            ensure!(options.any(|parts| volume_of(parts) == Some(&volume.volid)), "{} is orphaned", volume.volid);
        }
        Ok(())
    }

    fn keeps_addresses(&self) -> Verdict {
        let name = if self.kind == GuestKind::Qemu { "macaddr" } else { "hwaddr" };
        for (key, parts) in self.before.active.iter().chain(&self.before.next) {
            let old = self.before.get(key, name).or(parts.get(name).map(String::as_str));
            let (new, asked) = (self.after.get(key, name), self.file.get(key, name));
            ensure!(old.is_none() || new.is_none() || new == asked.or(old), "`{key}` went from {old:?} to {new:?}");
        }
        Ok(())
    }

    /// The parts of an option that the apply changed, with a volume spelled as its storage and size.
    fn changed_parts(&self, key: &str) -> BTreeSet<String> {
        let [old, new] = [&self.before, &self.after].map(|view| {
            let mut parts = view.next.get(key).cloned().unwrap_or_default();
            let volume = volume_of(&parts).and_then(|it| it.split_once(':')).map(|(a, b)| (a.to_owned(), b.to_owned()));
            if let Some((storage, name)) = volume.filter(|(_, name)| !name.starts_with("iso/")) {
                parts.retain(|name, _| name != "file" && name != "volume");
                parts.insert("storage".to_owned(), storage);
                parts.extend(DiskSize::parse(&format!("{name}G")).map(|size| ("size".to_owned(), size.to_string())));
            }
            // Proxmox decides the size of these.
            if parts.contains_key("media") || key == "efidisk0" || key == "tpmstate0" {
                parts.remove("size");
            }
            parts
        });
        let names = |parts: &Parts| parts.keys().cloned().collect::<Vec<_>>();
        [names(&old), names(&new)].concat().into_iter().filter(|name| old.get(name) != new.get(name)).collect()
    }

    fn touches_only_what_is_named_and_shown(&self) -> Verdict {
        let keys = self.before.next.keys().chain(self.after.next.keys()).filter(|key| !key.starts_with("unused"));
        for key in keys {
            let is_whole = !self.before.next.contains_key(key) || !self.after.next.contains_key(key);
            for name in self.changed_parts(key) {
                let [old, new] = [&self.before, &self.after].map(|view| view.get(key, &name));
                let is_named = self.file.get(key, &name).is_some()
                    || self.file.unset.contains(key)
                    || self.file.unset.contains(&format!("{key}.{name}"))
                    || is_whole && self.file.options.contains_key(key);
                ensure!(is_named || self.follows(key, &name), "`{key}.{name}` is not named: {old:?} -> {new:?}");
                let shows = |change: &Change| is_whole || change.property.as_ref().is_none_or(|it| *it == name);
                ensure!(self.changes_to(key).any(shows), "`{key}.{name}` was not shown: {old:?} -> {new:?}");
            }
        }
        let is_option = |change: &&Change| {
            change.option != "state"
                && change.effect != Effect::Destructive
                && change.old.is_some() | change.new.is_some()
        };
        for Change { option, .. } in self.plan.guests[0].changes.iter().filter(is_option) {
            let is_whole = self.before.next.contains_key(option) != self.after.next.contains_key(option);
            ensure!(is_whole || !self.changed_parts(option).is_empty(), "`{option}` was shown to change, and did not");
        }
        Ok(())
    }

    /// Whether this part cannot stay as it is beside what the file names.
    fn follows(&self, key: &str, name: &str) -> bool {
        let names = |name| self.file.get(key, name).is_some();
        let is_cloud_init = |view: &View| view.get(key, "file").is_some_and(|file| file.contains("cloudinit"));
        match (key, name) {
            ("boot", "order") => names("legacy") || !self.file.unset.is_empty(),
            ("boot", "legacy") | ("bootdisk", WHOLE) => self.changes_to("boot").next().is_some(),
            ("machine", "type") => self.after.get("ostype", WHOLE).is_some_and(|it| it.starts_with('w')),
            (_, "gw") => names("ip"),
            (_, "gw6") => names("ip6"),
            (_, "host") => names("mapping"),
            (_, "mapping") => names("host"),
            (_, "storage") => names("file") || names("volume") || is_cloud_init(&self.after),
            _ => !self.before.next.contains_key(key) && is_cloud_init(&self.after),
        }
    }

    fn restarts_and_moves_only_as_shown(&self) -> Verdict {
        let guest = &self.plan.guests[0];
        let should_run = self.file.state.map_or(self.before.is_running, |state| state == "running");
        ensure!(self.after.is_running == should_run, "it should run: {should_run}");
        let shows_state = self.changes_to("state").next().is_some();
        ensure!(shows_state == (should_run != self.before.is_running), "a change of state was shown: {shows_state}");
        let restarted = !shows_state && self.wrote(&["shutdown", "stop", "start", "reboot"]);
        ensure!(restarted == guest.restarts, "it was restarted: {restarted}, against the plan");
        let shows_move = guest.changes.iter().any(|change| change.property.as_deref() == Some("storage"));
        ensure!(!self.wrote(&["move_disk", "move_volume"]) || shows_move, "a move was not shown");
        ensure!(!shows_move || self.goal.migrate, "a disk moved without leave");
        let has_leave = self.goal.restart || shows_move && self.kind == GuestKind::Lxc;
        ensure!(!restarted || has_leave, "it was restarted without leave");
        Ok(())
    }

    fn labels_truly(&self) -> Verdict {
        if !self.before.is_running || !self.after.is_running || self.plan.guests[0].restarts {
            return Ok(());
        }
        for key in self.after.pending.difference(&self.before.pending) {
            ensure!(self.changes_to(key).any(|it| it.effect == Effect::Restart), "`{key}` is pending, unannounced");
        }
        for change in &self.plan.guests[0].changes {
            let is_its_own_step =
                matches!(change.property.as_deref(), Some("size" | "storage" | "volume")) || change.old == change.new;
            let is_true = (change.effect == Effect::Restart) == self.after.pending.contains(&change.option);
            ensure!(is_true || is_its_own_step, "`{}` is labelled {:?}", change.path(), change.effect);
        }
        Ok(())
    }
}

impl fmt::Display for Applied<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Goal { restart, migrate, delete_disks, .. } = self.goal;
        writeln!(formatter, "{}", self.file)?;
        writeln!(formatter, "  running: {}, pending: {:?}", self.before.is_running, self.before.pending)?;
        writeln!(formatter, "  restart: {restart}, migrate: {migrate}, delete_disks: {delete_disks}")?;
        match self.plan.has_errors() {
            true => write!(formatter, "  refused: {:?}", errors(&self.plan)),
            false => write!(formatter, "  plan: {:?}\n  writes: {:?}", changes(&self.plan), self.writes),
        }
    }
}
