//! Adding users, tokens, roles and ACLs: enough to set up a login with few rights.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::access::normal_path;
use crate::call::Call;
use crate::cluster::{Token, User, all_privileges, built_in_roles};
use crate::params::Param;
use crate::refusal::{Outcome, Refusal, fail};
use crate::route::Route;
use crate::secrets;

pub(super) fn routes() -> Vec<Route> {
    let user = || Param::text("userid").length(0, 64).pattern(is_user_id).required();
    let (comment, expire) = (|| Param::text("comment"), || Param::integer("expire").min(0));
    vec![
        Route::new("POST", "/access/users", add_user)
            .params([user(), Param::text("password").length(8, 64), Param::boolean("enable"), comment(), expire()])
            .guard(|scope, params| {
                let realm = params.get("userid").and_then(|user| user.rsplit('@').next()).unwrap_or_default();
                scope.require(&format!("/access/realm/{realm}"), "Realm.AllocateUser")
            })
            .needs("/access/groups", &["User.Modify"]),
        Route::new("POST", "/access/users/{userid}/token/{tokenid}", add_token)
            .params([user(), Param::text("tokenid").pattern(is_name), Param::boolean("privsep"), comment(), expire()])
            .guard(|scope, params| match params.get("userid") {
                Some(user) if user == scope.user => Ok(()),
                _ => scope.require("/access/groups", "User.Modify"),
            }),
        Route::new("POST", "/access/roles", add_role)
            .params([Param::text("roleid").pattern(is_name).required(), Param::text("privs")])
            .needs("/access", &["Sys.Modify"]),
        Route::new("PUT", "/access/acl", edit_acl)
            .params([Param::text("path").required(), Param::text("roles").required()])
            .params([
                Param::text("users"),
                Param::text("tokens"),
                Param::boolean("propagate"),
                Param::boolean("delete"),
            ])
            .guard(|scope, params| scope.require_control_of(&normal_path(params.get("path").unwrap_or_default()))),
    ]
}

fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
}

fn is_user_id(text: &str) -> bool {
    let is_plain = |name: &str| !name.is_empty() && !name.contains(|c: char| c.is_whitespace() || ":/!".contains(c));
    text.rsplit_once('@').is_some_and(|(name, realm)| is_plain(name) && is_name(realm))
}

async fn add_user(call: Call) -> Outcome {
    let id = call.params.text("userid");
    let user = User {
        password: call.params.get("password").map(str::to_owned),
        enabled: call.params.flag_or("enable", true),
        expires: call.params.number("expire").unwrap_or_default(),
        tokens: BTreeMap::new(),
    };
    call.edit_user_config("create user failed", |scope| {
        if scope.access.users.contains_key(id) {
            fail!("user '{id}' already exists");
        }
        scope.access.users.insert(id.to_owned(), user);
        Ok(())
    })
    .await
}

async fn add_token(call: Call) -> Outcome<Value> {
    let (id, name) = (call.params.text("userid"), call.params.text("tokenid"));
    let token = Token {
        secret: secrets::new_token_secret(),
        separated: call.params.flag_or("privsep", true),
        expires: call.params.number("expire").unwrap_or_default(),
    };
    let info = json!({ "privsep": u8::from(token.separated), "expire": token.expires });
    let answer = json!({ "full-tokenid": format!("{id}!{name}"), "value": token.secret, "info": info });
    call.edit_user_config("generating token failed", |scope| {
        let Some(user) = scope.access.users.get_mut(id) else { fail!("no such user ('{id}')") };
        if user.tokens.insert(name.to_owned(), token).is_some() {
            return Err(Refusal::parameter("tokenid", "Token already exists."));
        }
        Ok(answer)
    })
    .await
}

async fn add_role(call: Call) -> Outcome {
    let (role, privileges) = (call.params.text("roleid"), call.params.list("privs"));
    let release = call.backend.release;
    if let Some(unknown) = privileges.iter().find(|name| !all_privileges(release).any(|known| known == *name)) {
        return Err(Refusal::parameter("privs", format!("invalid format - invalid privilege '{unknown}'\n")));
    }
    if role.to_ascii_uppercase().starts_with("PVE") {
        let reason = "cannot use role ID starting with the (case-insensitive) 'PVE' namespace";
        return Err(Refusal::parameter("roleid", reason));
    }
    call.edit_user_config("create role failed", |scope| {
        let replaced = scope.access.roles.insert(role.to_owned(), privileges.into_iter().collect());
        if replaced.is_some() || built_in_roles(release).contains_key(role) {
            fail!("role '{role}' already exists");
        }
        Ok(())
    })
    .await
}

async fn edit_acl(call: Call) -> Outcome {
    let params = &call.params;
    let (path, users, tokens) = (normal_path(params.text("path")), params.list("users"), params.list("tokens"));
    if users.is_empty() && tokens.is_empty() {
        return Err(Refusal::parameter("users", "either 'users', 'groups' or 'tokens' is required."));
    }
    call.edit_user_config("ACL update failed", |scope| {
        if let Some(user) = users.iter().find(|user| !scope.access.users.contains_key(*user)) {
            fail!("user '{user}' does not exist");
        }
        if let Some(token) = tokens.iter().find(|token| scope.access.token(token).is_none()) {
            fail!("no such token '{token}'");
        }
        let roles = params.list("roles");
        let held = scope.privileges(&path);
        for role in &roles {
            let Some(privileges) = scope.access.privileges_of_role(role, scope.release) else {
                fail!("role '{role}' does not exist")
            };
            // Without `Permissions.Modify`, a caller can only pass on what it has.
            if privileges.is_empty() || privileges.iter().any(|privilege| !held.contains_key(privilege)) {
                scope.require(&path, "Permissions.Modify")?;
            }
        }
        for subject in users.iter().chain(&tokens) {
            let granted = scope.access.acl.entry(path.clone()).or_default().entry(subject.clone()).or_default();
            granted.retain(|role, _| !roles.contains(role));
            if !params.flag("delete") {
                granted.extend(roles.iter().map(|role| (role.clone(), params.flag_or("propagate", true))));
            }
        }
        Ok(())
    })
    .await
}
