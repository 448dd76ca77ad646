//! Users, tokens, roles, pools and ACLs, and the privileges that follow from them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::OnceLock;

use drover_schema::Release;
use serde::{Deserialize, Serialize};

use super::{ROOT, SecondFactor, Vmid, all_privileges, built_in_roles};

/// Each privilege held, and whether it reaches the paths below.
pub(crate) type Privileges<'a> = BTreeMap<&'a str, bool>;
type Roles<'a> = BTreeMap<&'a str, bool>;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Access {
    pub(crate) users: BTreeMap<String, User>,
    /// Without the built-in ones.
    pub(crate) roles: BTreeMap<String, BTreeSet<String>>,
    /// Each with its comment. Users name their groups.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) groups: BTreeMap<String, Option<String>>,
    /// By path, then user, token or `@group`, then role: whether it propagates.
    pub(crate) acl: BTreeMap<String, BTreeMap<String, BTreeMap<String, bool>>>,
    /// Guests join and leave through the methods below.
    pub(crate) pools: BTreeMap<String, Pool>,
    /// The pool of each guest that has one. It is worked out when first needed.
    #[serde(skip)]
    pub(super) membership: OnceLock<BTreeMap<Vmid, String>>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct User {
    pub(crate) password: Option<String>,
    pub(crate) enabled: bool,
    /// 0 is never.
    pub(crate) expires: u64,
    pub(crate) tokens: BTreeMap<String, Token>,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) groups: BTreeSet<String>,
    /// Its comment, names and e-mail address.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) details: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "SecondFactor::is_unset")]
    pub(crate) second_factor: SecondFactor,
}

impl User {
    pub(crate) fn new(password: Option<String>) -> Self {
        Self {
            password,
            enabled: true,
            expires: 0,
            tokens: BTreeMap::new(),
            groups: BTreeSet::new(),
            details: BTreeMap::new(),
            second_factor: SecondFactor::default(),
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Token {
    pub(crate) secret: String,
    /// It has only what is granted both to it and to its user.
    pub(crate) separated: bool,
    pub(crate) expires: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) comment: Option<String>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Pool {
    pub(crate) comment: Option<String>,
    pub(crate) guests: BTreeSet<Vmid>,
    pub(crate) storages: BTreeSet<String>,
}

fn user_of(id: &str) -> &str {
    id.split_once('!').map_or(id, |(user, _)| user)
}

impl Access {
    pub(crate) fn token(&self, id: &str) -> Option<&Token> {
        let (user, name) = id.split_once('!')?;
        self.users.get(user)?.tokens.get(name)
    }

    pub(crate) fn token_secret(&self, id: &str) -> Option<&str> {
        self.token(id).map(|token| token.secret.as_str())
    }

    pub(crate) fn password(&self, user: &str) -> Option<&str> {
        self.users.get(user)?.password.as_deref()
    }

    /// Whether a user or a token may log in.
    pub(crate) fn is_active(&self, id: &str, now: u64) -> bool {
        let is_current = |expires| expires == 0 || now <= expires;
        self.users.get(user_of(id)).is_some_and(|user| user.enabled && is_current(user.expires))
            && self.token(id).is_none_or(|token| is_current(token.expires))
    }

    pub(crate) fn is_almighty(&self, id: &str) -> bool {
        user_of(id) == ROOT && self.token(id).is_none_or(|token| !token.separated)
    }

    pub(crate) fn privileges(&self, id: &str, path: &str, release: Release) -> Privileges<'_> {
        if self.is_almighty(id) {
            return all_privileges(release).map(|privilege| (privilege, true)).collect();
        }
        let Some(token) = self.token(id) else { return self.granted(id, path, release) };
        let of_user = self.privileges(user_of(id), path, release);
        if !token.separated {
            return of_user;
        }
        let own = self.granted(id, path, release).into_iter();
        own.filter_map(|(privilege, propagates)| Some((privilege, *of_user.get(privilege)? && propagates))).collect()
    }

    fn granted(&self, id: &str, path: &str, release: Release) -> Privileges<'_> {
        let mut roles = self.roles_at(id, path);
        let of_guest = path.strip_prefix("/vms/").and_then(|vmid| self.pool_of(vmid.parse().ok()?));
        let of_storage = path.strip_prefix("/storage/").into_iter().flat_map(|id| {
            self.pools.iter().filter(move |(_, pool)| pool.storages.contains(id)).map(|(name, _)| name.as_str())
        });
        for name in of_storage.chain(of_guest) {
            for role in self.roles_at(id, &format!("/pool/{name}")).into_keys() {
                roles.entry(role).or_insert(false);
            }
        }
        let mut privileges = Privileges::new();
        if roles.contains_key("NoAccess") {
            return privileges;
        }
        for (role, propagates) in roles {
            for privilege in self.privileges_of_role(role, release).unwrap_or_default() {
                *privileges.entry(privilege).or_default() |= propagates;
            }
        }
        privileges
    }

    pub(crate) fn privileges_of_role(&self, role: &str, release: Release) -> Option<Vec<&str>> {
        let built_in = built_in_roles(release).get(role).map(|privileges| privileges.iter().copied().collect());
        built_in.or_else(|| Some(self.roles.get(role)?.iter().map(String::as_str).collect()))
    }

    /// The nearest entry at or above `path` replaces all those further up. On one level, a user's own entries replace
    /// those of its groups.
    fn roles_at(&self, id: &str, path: &str) -> Roles<'_> {
        let groups = self.users.get(id).into_iter().flat_map(|user| &user.groups);
        let tiers = [vec![id.to_owned()], groups.map(|group| format!("@{group}")).collect()];
        let parents = path.rmatch_indices('/').filter_map(|(end, _)| path.get(..end.max(1)));
        for level in [path].into_iter().chain(parents) {
            let Some(entries) = self.acl.get(level) else { continue };
            for subjects in &tiers {
                let granted = subjects.iter().filter_map(|subject| entries.get(subject)).flatten();
                let reaching = granted.filter(|(_, propagates)| **propagates || level == path);
                let roles: Roles<'_> = reaching.map(|(role, propagates)| (role.as_str(), *propagates)).collect();
                if !roles.is_empty() {
                    return roles;
                }
            }
        }
        Roles::new()
    }

    /// Drops the ACL entries of the users, tokens or groups that `is_gone` picks.
    pub(crate) fn revoke(&mut self, is_gone: impl Fn(&str) -> bool) {
        self.acl.values_mut().for_each(|entries| entries.retain(|subject, _| !is_gone(subject)));
    }

    pub(crate) fn pool_of(&self, vmid: Vmid) -> Option<&str> {
        let index =
            || self.pools.iter().flat_map(|(id, pool)| pool.guests.iter().map(|it| (*it, id.clone()))).collect();
        self.membership.get_or_init(index).get(&vmid).map(String::as_str)
    }

    /// Moves a guest to a pool, and returns whether there is such a pool.
    pub(crate) fn join_pool(&mut self, id: &str, vmid: Vmid) -> bool {
        self.leave_pool(vmid);
        let Some(pool) = self.pools.get_mut(id) else { return false };
        pool.guests.insert(vmid);
        self.membership.get_mut().map(|membership| membership.insert(vmid, id.to_owned()));
        true
    }

    pub(crate) fn leave_pool(&mut self, vmid: Vmid) {
        let Some(id) = self.pool_of(vmid).map(str::to_owned) else { return };
        self.pools.get_mut(&id).map(|pool| pool.guests.remove(&vmid));
        self.membership.get_mut().map(|membership| membership.remove(&vmid));
    }

    pub(crate) fn forget_guest(&mut self, vmid: Vmid) {
        self.leave_pool(vmid);
        self.acl.remove(&format!("/vms/{vmid}"));
    }
}

pub(crate) fn is_name(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
}

/// The name of a token or a realm.
pub(crate) fn is_token_name(text: &str) -> bool {
    text.len() > 1 && text.starts_with(|c: char| c.is_ascii_alphabetic()) && is_name(text)
}

pub(crate) fn is_user_id(text: &str) -> bool {
    let is_plain = |name: &str| !name.is_empty() && !name.contains(|c: char| c.is_whitespace() || ":/!".contains(c));
    text.rsplit_once('@').is_some_and(|(name, realm)| is_plain(name) && is_token_name(realm))
}

/// Whether rights can be granted on this path.
pub(crate) fn is_acl_path(path: &str) -> bool {
    let Some(parts) = path.strip_prefix('/').map(|rest| rest.split('/').collect::<Vec<_>>()) else { return false };
    let is_number = |text: &str| crate::params::is_digits(text) && !text.starts_with('0');
    let is_known = match *parts.as_slice() {
        ["access"] | ["access", "groups" | "realm"] | ["access", "groups" | "realm", _] => true,
        ["nodes" | "storage" | "vms" | "sdn"] | ["nodes" | "storage", _] => true,
        ["vms", vmid] => is_number(vmid) && vmid.len() >= 3,
        ["pool", ..] | ["sdn", "zones", ..] if parts.len() <= 4 => true,
        ["sdn", "zones", _, _, vlan] => is_number(vlan) && vlan.len() <= 4,
        ["mapping", ..] | ["sdn", "controllers" | "dns" | "fabrics" | "ipams", ..] => parts.len() <= 3,
        _ => false,
    };
    path == "/" || (is_known && parts.into_iter().all(is_name))
}
