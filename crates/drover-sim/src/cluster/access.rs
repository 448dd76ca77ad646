//! Users, tokens, roles, pools and ACLs, and the privileges that follow from them.

use std::collections::{BTreeMap, BTreeSet};

use drover_schema::Release;
use serde::{Deserialize, Serialize};

use super::{ROOT, Vmid, all_privileges, built_in_roles};

/// Each privilege held, and whether it reaches the paths below.
pub(crate) type Privileges<'a> = BTreeMap<&'a str, bool>;
type Roles<'a> = BTreeMap<&'a str, bool>;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Access {
    pub(crate) users: BTreeMap<String, User>,
    /// Without the built-in ones.
    pub(crate) roles: BTreeMap<String, BTreeSet<String>>,
    /// By path, then user or token, then role: whether it propagates.
    pub(crate) acl: BTreeMap<String, BTreeMap<String, BTreeMap<String, bool>>>,
    pub(crate) pools: BTreeMap<String, Pool>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct User {
    pub(crate) password: Option<String>,
    pub(crate) enabled: bool,
    /// 0 is never.
    pub(crate) expires: u64,
    pub(crate) tokens: BTreeMap<String, Token>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Token {
    pub(crate) secret: String,
    /// It has only what is granted both to it and to its user.
    pub(crate) separated: bool,
    pub(crate) expires: u64,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Pool {
    pub(crate) comment: Option<String>,
    pub(crate) guests: BTreeSet<Vmid>,
    pub(crate) storages: BTreeSet<String>,
}

impl Pool {
    fn has_member_at(&self, path: &str) -> bool {
        let guest = path.strip_prefix("/vms/").and_then(|vmid| vmid.parse().ok());
        guest.is_some_and(|vmid| self.guests.contains(&vmid))
            || path.strip_prefix("/storage/").is_some_and(|storage| self.storages.contains(storage))
    }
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
        for (name, _) in self.pools.iter().filter(|(_, pool)| pool.has_member_at(path)) {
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

    /// The nearest entry at or above `path` replaces all those further up.
    fn roles_at(&self, id: &str, path: &str) -> Roles<'_> {
        let parents = path.rmatch_indices('/').filter_map(|(end, _)| path.get(..end.max(1)));
        let mut nearest_first = [path].into_iter().chain(parents).filter_map(|level| {
            let entries = self.acl.get(level)?.get(id)?.iter();
            let reaching = entries.filter(|(_, propagates)| **propagates || level == path);
            Some(reaching.map(|(role, propagates)| (role.as_str(), *propagates)).collect::<Roles<'_>>())
        });
        nearest_first.find(|roles| !roles.is_empty()).unwrap_or_default()
    }

    pub(crate) fn pool_of(&self, vmid: Vmid) -> Option<&str> {
        self.pools.iter().find(|(_, pool)| pool.guests.contains(&vmid)).map(|(name, _)| name.as_str())
    }

    pub(crate) fn leave_pool(&mut self, vmid: Vmid) {
        for pool in self.pools.values_mut() {
            pool.guests.remove(&vmid);
        }
    }

    pub(crate) fn forget_guest(&mut self, vmid: Vmid) {
        self.leave_pool(vmid);
        self.acl.remove(&format!("/vms/{vmid}"));
    }
}
