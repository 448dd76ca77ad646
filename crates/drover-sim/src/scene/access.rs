//! A scene's pools, groups, roles, users and ACL.

use drover_schema::check_format;

use super::reader::{Allowance, Fields, Read, Value, numbered};
use crate::cluster::{
    Access, Cluster, Pool, ROOT, Token, Totp, User, all_privileges, built_in_roles, is_acl_path, is_name,
    is_token_name, is_user_id,
};
use crate::secrets;

/// Of pools, groups, roles and users, each.
const MOST: usize = 1000;
const MOST_GRANTS: usize = 100_000;

pub(super) fn add(scene: &Fields<'_>, cluster: &mut Cluster) -> Read {
    for name in ["groups", "roles", "users"] {
        if let Some(section) = scene.get(name) {
            Allowance::new(MOST, name).spend(section.items().len(), section)?;
        }
    }
    add_pools(scene, cluster)?;
    let (release, access) = (cluster.release, &mut cluster.access);
    for group in scene.items("groups") {
        access.groups.insert(group.text_that(is_short_name, "names such as admins")?.to_owned(), None);
    }
    for role in scene.items("roles") {
        let role = role.fields(&["id", "privileges"])?;
        let is_free = |id: &str| is_short_name(id) && access.privileges_of_role(id, release).is_none();
        let id = role.need("id")?.text_that(is_free, "a name that no other role has")?;
        let privileges = role.names("privileges", |name| all_privileges(release).any(|known| known == name))?;
        access.roles.insert(id.to_owned(), privileges);
    }
    scene.items("users").into_iter().try_for_each(|user| add_user(user, access))?;
    let mut allowance = Allowance::new(MOST_GRANTS, "grants");
    for entry in scene.items("acl") {
        let entry = entry.fields(&["path", "roles", "users", "groups", "tokens", "propagate"])?;
        let path = entry.need("path")?.text_that(is_acl_path, "a path such as /vms or /pool/web")?;
        let is_role = |role: &str| access.roles.contains_key(role) || built_in_roles(release).contains_key(role);
        let roles: Vec<String> = entry.names("roles", is_role)?;
        let mut subjects: Vec<String> = entry.names("groups", |group| access.groups.contains_key(group))?;
        subjects.iter_mut().for_each(|group| group.insert(0, '@'));
        subjects.append(&mut entry.names("users", |user| access.users.contains_key(user))?);
        subjects.append(&mut entry.names("tokens", |token| access.token(token).is_some())?);
        if roles.is_empty() || subjects.is_empty() {
            return entry.whole.mistake("an ACL entry needs `roles`, and `users`, `groups` or `tokens`");
        }
        allowance.spend(roles.len().saturating_mul(subjects.len()), entry.whole)?;
        let propagates = entry.or("propagate", true, Value::flag)?;
        let entries = access.acl.entry(path.to_owned()).or_default();
        for subject in subjects {
            entries.entry(subject).or_default().extend(roles.iter().map(|role| (role.clone(), propagates)));
        }
    }
    Ok(())
}

fn is_short_name(text: &str) -> bool {
    text.len() <= 64 && is_name(text)
}

fn add_pools(scene: &Fields<'_>, cluster: &mut Cluster) -> Read {
    let mut allowance = Allowance::new(MOST, "pools");
    for entry in scene.items("pools") {
        let entry = entry.fields(&["id", "count", "comment", "storages"])?;
        let pattern = entry.need("id")?;
        let comment =
            entry.get("comment").map(|it| it.text_that(|text| text.len() <= 4096, "up to 4096 bytes of text"));
        let storages = entry.names("storages", |id| cluster.storages.contains_key(id))?;
        let pool = Pool { comment: comment.transpose()?.map(str::to_owned), storages, ..Pool::default() };
        for number in 1..=allowance.count(&entry)? {
            let (id, pools) = (numbered(pattern.text()?, number), &mut cluster.access.pools);
            if id.len() > 255 || check_format("pve-poolid", &id).is_err() {
                return pattern.must_be("a name such as web or team/web");
            }
            if let Some((parent, _)) = id.rsplit_once('/').filter(|(parent, _)| !pools.contains_key(*parent)) {
                return pattern.mistake(format!("the pool `{parent}` must come before `{id}`"));
            }
            if pools.insert(id.clone(), pool.clone()).is_some() {
                return pattern.mistake(format!("two pools are named `{id}`"));
            }
        }
    }
    Ok(())
}

/// `root@pam` is always there, and an entry for it adds to it.
fn add_user(entry: Value<'_>, access: &mut Access) -> Read {
    let entry = entry.fields(&["id", "password", "enabled", "groups", "totp", "recovery-keys", "tokens"])?;
    let id = entry.need("id")?.text_that(|id| id.len() <= 64 && is_user_id(id), "a user such as ops@pve")?;
    if id != ROOT && access.users.contains_key(id) {
        return entry.whole.mistake(format!("two users are named `{id}`"));
    }
    let groups = entry.names("groups", |group| access.groups.contains_key(group))?;
    let user = access.users.entry(id.to_owned()).or_insert_with(|| User::new(None));
    user.groups = groups;
    user.password = entry.optional_text("password")?.or(user.password.take());
    user.enabled = entry.or("enabled", true, Value::flag)?;
    if let Some(secret) = entry.get("totp") {
        let Some(totp) = Totp::from_base32(secret.text()?) else { return secret.must_be("a secret in base 32") };
        user.second_factor.totp = Some(totp);
    }
    for (number, key) in entry.items("recovery-keys").into_iter().enumerate() {
        user.second_factor.recovery_keys.insert(number, key.text()?.to_owned());
    }
    for token in entry.items("tokens") {
        let token = token.fields(&["name", "secret", "privsep"])?;
        let is_free = |name: &str| name.len() <= 64 && is_token_name(name) && !user.tokens.contains_key(name);
        let name =
            token.need("name")?.text_that(is_free, "a name of two letters or more that this user has no token of")?;
        let secret = token.get("secret").map(|it| it.text_that(is_name, "letters, digits and hyphens")).transpose()?;
        let secret = secret.map_or_else(secrets::new_token_secret, str::to_owned);
        let separated = token.or("privsep", true, Value::flag)?;
        user.tokens.insert(name.to_owned(), Token { secret, separated, expires: 0, comment: None });
    }
    Ok(())
}
