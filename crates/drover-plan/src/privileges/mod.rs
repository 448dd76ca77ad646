//! The privileges that a plan needs, beside those that the login has.

mod held;
mod jobs;
mod options;
mod verdict;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::Serialize;

pub(crate) use self::held::Held;
pub use self::held::RightsByPath;
pub(crate) use self::jobs::{of_cloning, of_job, of_keys};
pub(crate) use self::options::{of_edit, of_handling};
pub(crate) use self::verdict::judge;
use crate::Origin;
use crate::draft::Draft;

pub(crate) use self::options::of_any_value;

/// The least rights that carry out a plan.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Privileges {
    /// One for each path, in their order.
    pub grants: Vec<Grant>,
    /// What no grant allows, and takes `root@pam` with a password. Each is a guest's key, a colon and the reason.
    pub root_only: Vec<String>,
}

/// Privileges on one path of Proxmox's permission tree.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Grant {
    /// Such as `/vms/100` or `/storage/local`.
    pub path: String,
    /// Such as `VM.Allocate`, sorted.
    pub privileges: Vec<&'static str>,
    /// Whether the paths below it need them too.
    pub propagates: bool,
}

/// Where a privilege is needed.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Scope {
    /// The guest that the claim is made for, which may not have its VMID yet.
    Own,
    Guest(u32),
    Path(String),
    /// The path and all below it.
    Tree(String),
}

impl Scope {
    pub(crate) fn cluster() -> Self {
        Self::Path("/".to_owned())
    }

    pub(crate) fn storage(id: &str) -> Self {
        Self::Path(format!("/storage/{id}"))
    }

    pub(crate) fn pool(name: &str) -> Self {
        Self::Path(format!("/pool/{name}"))
    }
}

/// What comes of a claim that the login cannot meet.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Weight {
    Refusal,
    /// The run does without, and less well.
    Warning,
    /// The plan has found that out by its own reads.
    Known,
}

/// One thing that needs a privilege.
#[derive(Clone)]
pub(crate) struct Claim {
    /// Any one is enough, and the first is the one to grant. With none, only root may do it.
    pub(crate) choices: Vec<(Scope, &'static str)>,
    /// Such as "`cores`" or "starting it".
    pub(crate) what: String,
    /// `None` for the guest as a whole.
    pub(crate) origin: Option<Origin>,
    pub(crate) weight: Weight,
}

impl Claim {
    pub(crate) fn new(scope: Scope, privilege: &'static str, what: impl Into<String>) -> Self {
        Self { choices: vec![(scope, privilege)], ..Self::of_root(what) }
    }

    pub(crate) fn of_root(what: impl Into<String>) -> Self {
        Self { choices: Vec::new(), what: what.into(), origin: None, weight: Weight::Refusal }
    }

    /// To read a file on a storage, or only to see that storage.
    pub(crate) fn of_reading(storage: &str, what: impl Into<String>) -> Self {
        Self::new(Scope::storage(storage), "Datastore.Audit", what)
            .or(Scope::storage(storage), "Datastore.AllocateSpace")
    }

    pub(crate) fn of_space(storage: &str, what: impl Into<String>) -> Self {
        Self::new(Scope::storage(storage), "Datastore.AllocateSpace", what)
    }

    pub(crate) fn or(mut self, scope: Scope, privilege: &'static str) -> Self {
        self.choices.push((scope, privilege));
        self
    }

    pub(crate) fn at(self, origin: Origin) -> Self {
        Self { origin: self.origin.or(Some(origin)), ..self }
    }

    pub(crate) fn weighing(self, weight: Weight) -> Self {
        Self { weight, ..self }
    }

    /// The same claim, for a guest other than the draft's own.
    pub(crate) fn for_guest(mut self, vmid: u32) -> Self {
        self.choices
            .iter_mut()
            .filter(|(scope, _)| *scope == Scope::Own)
            .for_each(|(scope, _)| *scope = Scope::Guest(vmid));
        self
    }
}

/// The guests whose rights come through the pool that their file names.
struct Pools<'a>(HashMap<u32, &'a str>);

impl<'a> Pools<'a> {
    fn of(drafts: &'a [Draft]) -> Self {
        Self(drafts.iter().flat_map(|draft| &draft.pooled).map(|(vmid, pool)| (*vmid, pool.as_str())).collect())
    }

    /// The paths on which a privilege counts for this scope, the one to grant it on first.
    fn paths(&self, scope: &Scope, draft: &Draft) -> Vec<String> {
        let vmid = match scope {
            Scope::Path(path) | Scope::Tree(path) => return vec![path.clone()],
            Scope::Own => draft.plan.vmid,
            Scope::Guest(vmid) => Some(*vmid),
        };
        let pool = vmid.and_then(|vmid| self.0.get(&vmid)).map(|pool| format!("/pool/{pool}"));
        pool.into_iter().chain(vmid.map(|vmid| format!("/vms/{vmid}"))).collect()
    }
}

impl Privileges {
    pub(crate) fn of(drafts: &[Draft]) -> Self {
        let pools = Pools::of(drafts);
        let mut claims: Vec<(&Draft, &Claim)> =
            drafts.iter().flat_map(|it| it.claims.iter().map(move |claim| (it, claim))).collect();
        // What has a choice may be met by what has none.
        claims.sort_by_key(|(_, claim)| claim.choices.len());
        let mut grants: BTreeMap<String, (BTreeSet<&'static str>, bool)> = BTreeMap::new();
        let mut root_only = BTreeSet::new();
        for (draft, claim) in claims {
            let path = |scope| pools.paths(scope, draft).into_iter().next();
            let is_granted = |(scope, privilege): &(Scope, &str)| {
                pools
                    .paths(scope, draft)
                    .first()
                    .and_then(|it| grants.get(it))
                    .is_some_and(|(held, _)| held.contains(privilege))
            };
            match claim.choices.first() {
                None => drop(root_only.insert(format!("{}: {}", draft.plan.key, claim.what))),
                Some((Scope::Own | Scope::Guest(_) | Scope::Path(_), _)) if claim.choices.iter().any(is_granted) => {}
                Some((scope, privilege)) => {
                    let Some(grant) = path(scope).map(|path| grants.entry(path).or_default()) else { continue };
                    grant.0.insert(privilege);
                    grant.1 |= matches!(scope, Scope::Tree(_));
                }
            }
        }
        let grant =
            |(path, (privileges, propagates))| Grant { path, privileges: Vec::from_iter(privileges), propagates };
        Self { grants: grants.into_iter().map(grant).collect(), root_only: root_only.into_iter().collect() }
    }
}
