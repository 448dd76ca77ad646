//! The cluster as one caller sees it from one node, for one uninterrupted moment.

use std::ops::{Deref, DerefMut};
use std::sync::MutexGuard;

use drover_schema::GuestKind;

use crate::backend::{Backend, State, lock};
use crate::clock::Clock;
use crate::cluster::{Cluster, Config, Guest, Privileges, ROOT, Sample, Unfinished, Vmid, noun};
use crate::options;
use crate::refusal::{Outcome, Refusal, fail};

pub(crate) struct Scope<'a> {
    pub(crate) state: MutexGuard<'a, State>,
    pub(crate) clock: &'a Clock,
    pub(crate) user: &'a str,
    pub(crate) node: &'a str,
}

impl Deref for Scope<'_> {
    type Target = Cluster;

    fn deref(&self) -> &Cluster {
        &self.state.cluster
    }
}

impl DerefMut for Scope<'_> {
    fn deref_mut(&mut self) -> &mut Cluster {
        &mut self.state.cluster
    }
}

impl<'a> Scope<'a> {
    pub(crate) fn new(backend: &'a Backend, user: &'a str, node: &'a str) -> Self {
        Self { state: lock(&backend.state), clock: &backend.clock, user, node }
    }

    pub(crate) fn new_uuid(&mut self) -> String {
        crate::secrets::uuid(self.state.random.u128(..))
    }

    pub(crate) fn new_mac(&mut self) -> String {
        let prefix = self.datacenter.mac_prefix().to_uppercase();
        let given = prefix.split(':').filter(|byte| !byte.is_empty()).map(str::to_owned);
        let random = std::iter::repeat_with(|| format!("{:02X}", self.state.random.u8(..)));
        given.chain(random).take(6).collect::<Vec<_>>().join(":")
    }
}

/// The caller's privileges.
impl Scope<'_> {
    /// The test is on the exact name, so root's own tokens fail it.
    pub(crate) fn is_root(&self) -> bool {
        self.user == ROOT
    }

    pub(crate) fn privileges(&self, path: &str) -> Privileges<'_> {
        self.access.privileges(self.user, path, self.release)
    }

    pub(crate) fn may(&self, path: &str, privilege: &str) -> bool {
        self.access.is_almighty(self.user) || self.privileges(path).contains_key(privilege)
    }

    pub(crate) fn require(&self, path: &str, privilege: &str) -> Outcome {
        self.require_any(path, &[privilege])
    }

    pub(crate) fn require_any(&self, path: &str, privileges: &[&str]) -> Outcome {
        if privileges.iter().any(|privilege| self.may(path, privilege)) {
            return Ok(());
        }
        Err(Refusal::denied(format_args!("{path}, {}", privileges.join("|"))))
    }

    /// Requires one of `privileges` on a guest, or on the pool that it is about to join.
    pub(crate) fn require_on_guest(&self, vmid: Vmid, pool: Option<&str>, privileges: &[&str]) -> Outcome {
        if pool.is_some_and(|pool| self.require_any(&format!("/pool/{pool}"), privileges).is_ok()) {
            return Ok(());
        }
        self.require_any(&format!("/vms/{vmid}"), privileges)
    }

    pub(crate) fn require_space_on(&self, storage: &str) -> Outcome {
        self.require(&format!("/storage/{storage}"), "Datastore.AllocateSpace")
    }

    /// The right to grant rights on `path`, which is also the right to put it in a pool.
    pub(crate) fn require_control_of(&self, path: &str) -> Outcome {
        let owners = [("/storage/", "Datastore.Allocate"), ("/vms/", "VM.Allocate"), ("/pool/", "Pool.Allocate")];
        let owner = owners.iter().find(|(prefix, _)| path.starts_with(prefix)).map(|(_, privilege)| *privilege);
        self.require_any(path, &["Permissions.Modify"].into_iter().chain(owner).collect::<Vec<_>>())
    }

    pub(crate) fn require_pool(&self, pool: Option<&str>) -> Outcome {
        match pool.filter(|pool| !self.access.pools.contains_key(*pool)) {
            Some(pool) => Err(Refusal::denied(format_args!("pool '{pool}' does not exist"))),
            None => Ok(()),
        }
    }
}

/// Guests. Every change passes through here, so that their statistics can lag behind it.
impl Scope<'_> {
    /// The guest, if it is on this node and of this type.
    pub(crate) fn guest(&self, kind: GuestKind, vmid: Vmid) -> Outcome<&Guest> {
        self.guests.get(&vmid).filter(|guest| guest.kind == kind && guest.node == self.node).ok_or_else(|| {
            Refusal::failure(format!("Configuration file '{}' does not exist", self.config_path(kind, vmid)))
        })
    }

    fn config_path(&self, kind: GuestKind, vmid: Vmid) -> String {
        let folder = if kind == GuestKind::Qemu { "qemu-server" } else { "lxc" };
        format!("nodes/{}/{folder}/{vmid}.conf", self.node)
    }

    pub(crate) fn config(&self, kind: GuestKind, vmid: Vmid) -> Outcome<Config> {
        Ok(self.guest(kind, vmid)?.config.clone())
    }

    pub(crate) fn is_running(&self, kind: GuestKind, vmid: Vmid) -> bool {
        self.guest(kind, vmid).is_ok_and(|guest| guest.running_since.is_some())
    }

    /// Fails if this node lacks a bridge that one of the config's network cards names.
    pub(crate) fn require_bridges_of(&self, kind: GuestKind, config: &Config) -> Outcome {
        config.values.iter().filter(|(key, _)| options::is_in(key, "net")).try_for_each(|(key, text)| {
            let card = options::properties(kind, key, Some(text));
            card.get("bridge").map_or(Ok(()), |bridge| self.require_bridge(self.node, bridge))
        })
    }

    pub(crate) fn require_free_vmid(&self, vmid: Vmid) -> Outcome {
        match self.guests.get(&vmid) {
            Some(guest) => fail!("{} {vmid} already exists on node '{}'", noun(guest.kind), guest.node),
            None => Ok(()),
        }
    }

    /// Writes a config file on this node. The cluster file system refuses a second one for a VMID.
    pub(crate) fn write_config(&mut self, kind: GuestKind, vmid: Vmid, config: &Config) -> Outcome {
        if !self.has_quorum() {
            self.cut_short += 1;
            // The cluster file system is read-only. The number stands for the writer's process id.
            fail!("unable to open file '/etc/pve/{}.tmp.1000' - Permission denied", self.config_path(kind, vmid));
        }
        if self.guests.contains_key(&vmid) && self.guest(kind, vmid).is_err() {
            fail!("close (rename) atomic file '/etc/pve/{}' failed: File exists", self.config_path(kind, vmid));
        }
        let config = config.as_written(kind)?;
        let node = self.node;
        for volume in config.volumes(kind) {
            if let Some(volume) = self.volume_mut(node, &volume) {
                volume.provisional = false;
            }
        }
        self.before_change(vmid);
        self.guests.entry(vmid).or_insert_with(|| Guest::new(kind, node)).config = config;
        Ok(())
    }

    pub(crate) fn edit_config(&mut self, kind: GuestKind, vmid: Vmid, edit: impl FnOnce(&mut Config)) -> Outcome {
        let mut config = self.config(kind, vmid)?;
        edit(&mut config);
        self.write_config(kind, vmid, &config)
    }

    pub(crate) fn set_running(&mut self, vmid: Vmid, running: bool) {
        let since = running.then(|| self.clock.unix_time());
        self.change(vmid, |guest| guest.running_since = since);
    }

    pub(crate) fn move_guest(&mut self, vmid: Vmid, node: &str) {
        self.change(vmid, |guest| node.clone_into(&mut guest.node));
    }

    pub(crate) fn set_unfinished(&mut self, vmid: Vmid, unfinished: Option<Unfinished>) {
        self.change(vmid, |guest| guest.unfinished = unfinished);
    }

    pub(crate) fn remove_guest(&mut self, vmid: Vmid) {
        self.before_change(vmid);
        self.guests.remove(&vmid);
    }

    fn change(&mut self, vmid: Vmid, change: impl FnOnce(&mut Guest)) {
        self.before_change(vmid);
        self.guests.get_mut(&vmid).map(change);
    }

    fn before_change(&mut self, vmid: Vmid) {
        let State { cluster, statistics, .. } = &mut *self.state;
        statistics.before_change(vmid, cluster.guests.get(&vmid), self.clock);
    }

    /// What the statistics daemon last said of a guest.
    pub(crate) fn sample(&self, vmid: Vmid, guest: &Guest) -> Option<Sample> {
        self.state.statistics.sample(vmid, Some(guest), self.clock).filter(|_| self.has_statistics(&guest.node))
    }

    pub(crate) fn has_statistics(&self, node: &str) -> bool {
        self.nodes.get(node).is_some_and(|node| node.has_statistics(self.clock))
    }
}
