//! What the login may do.

use std::collections::BTreeMap;

use crate::snapshot::View;

/// Each path on which the login has privileges, and for each of those whether it reaches the paths below.
pub type RightsByPath = BTreeMap<String, BTreeMap<String, bool>>;

/// Proxmox tests for this very name, so not even its tokens count.
const ROOT: &str = "root@pam";

/// The zone of a node's own bridges.
pub(super) const LOCAL_ZONE: &str = "localnetwork";

#[derive(Clone, Copy)]
pub(crate) struct Held<'a> {
    view: &'a View<'a>,
    /// `None` where nothing need be checked, or nothing can be.
    rights: Option<&'a RightsByPath>,
}

impl<'a> Held<'a> {
    pub(crate) fn of(view: &'a View<'a>) -> Self {
        Self { view, rights: (view.snapshot.login != ROOT).then(|| view.rights(None).known()).flatten() }
    }

    pub(super) fn is_root(self) -> bool {
        self.view.snapshot.login == ROOT
    }

    /// Whether it may look at things, and change none.
    pub(super) fn only_audits(self) -> bool {
        let privileges = || self.rights.into_iter().flatten().flat_map(|(_, privileges)| privileges.keys());
        privileges().next().is_some() && privileges().all(|privilege| privilege.ends_with(".Audit"))
    }

    pub(crate) fn sees_all_storages(self) -> bool {
        self.covers("/storage", &["Datastore.Audit", "Datastore.AllocateSpace"])
    }

    /// Whether it has one of the privileges on whatever is below `path`, so that what it cannot see there is missing.
    pub(crate) fn covers(self, path: &str, privileges: &[&str]) -> bool {
        let Some(rights) = self.rights else { return true };
        let lineage =
            std::iter::once(path).chain(path.rmatch_indices('/').filter_map(|(end, _)| path.get(..end.max(1))));
        let nearest = lineage.filter_map(|path| rights.get(path)).find(|held| held.values().any(|&reaches| reaches));
        nearest.is_some_and(|held| privileges.iter().any(|privilege| held.get(*privilege) == Some(&true)))
    }

    /// A zone in which it could use a bridge of this name, or one of its VLANs. That of the nodes' own comes first.
    pub(super) fn zone_with(self, bridge: &str) -> Option<&'a str> {
        let usable = self.rights?.iter().filter(|(_, held)| held.contains_key("SDN.Use"));
        let zones = usable.filter_map(|(path, _)| {
            let mut parts = path.strip_prefix("/sdn/zones/")?.split('/');
            parts.next().filter(|_| parts.next().is_none_or(|named| named == bridge))
        });
        zones.min_by_key(|zone| *zone != LOCAL_ZONE)
    }

    /// Proxmox lists only some paths. What is inferred for another can be wrong, so a lack is confirmed by asking.
    pub(super) fn has(self, path: &str, privilege: &str) -> bool {
        let is_in = |rights: &RightsByPath| rights.get(path).is_some_and(|held| held.contains_key(privilege));
        match self.rights {
            Some(rights) if rights.contains_key(path) => is_in(rights),
            _ => self.covers(path, &[privilege]) || self.view.rights(Some(path)).known().is_none_or(is_in),
        }
    }

    /// The same, without asking.
    pub(super) fn surely_has(self, path: &str, privilege: &str) -> bool {
        let listed = self.rights.and_then(|rights| rights.get(path));
        listed.map_or_else(|| self.covers(path, &[privilege]), |held| held.contains_key(privilege))
    }
}
