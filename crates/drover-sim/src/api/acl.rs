//! Roles, and the ACL that grants them.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::access::normal_path;
use crate::call::Call;
use crate::cluster::{built_in_roles, is_acl_path};
use crate::params::{Param, Params};
use crate::refusal::{Outcome, Refusal, fail};
use crate::route::Route;
use crate::scope::Scope;

const SUBJECTS: [&str; 3] = ["users", "groups", "tokens"];

pub(super) fn routes() -> Vec<Route> {
    let id = || [Param::formatted("roleid", "pve-roleid").required()];
    let writing = |route: Route| route.params(id()).needs("/access", &["Sys.Modify"]);
    let privileges = || Param::formatted("privs", "pve-priv-list");
    let role = "/access/roles/{roleid}";
    vec![
        Route::new("GET", "/access/roles", list_roles),
        Route::new("GET", role, read_role).params(id()),
        writing(Route::new("POST", "/access/roles", add_role)).params([privileges()]),
        writing(Route::new("PUT", role, update_role))
            .params([privileges(), Param::boolean("append").requires("privs")]),
        writing(Route::new("DELETE", role, delete_role)),
        Route::new("GET", "/access/acl", list_acl),
        Route::new("PUT", "/access/acl", edit_acl)
            .params([Param::text("path").required(), Param::formatted("roles", "pve-roleid-list").required()])
            .params([Param::formatted("users", "pve-userid-list"), Param::formatted("groups", "pve-groupid-list")])
            .params([Param::formatted("tokens", "pve-tokenid-list")])
            .params(["propagate", "delete"].map(Param::boolean))
            .guard(|scope, params| scope.require_control_of(&normal_path(params.get("path").unwrap_or_default()))),
    ]
}

fn no_such_role(role: &str) -> Refusal {
    Refusal::failure(format!("role '{role}' does not exist"))
}

async fn list_roles(call: Call) -> Outcome<Value> {
    let scope = call.scope();
    let built_in = built_in_roles(scope.release).keys().map(|role| (role, 1));
    let row = |(role, special): (&String, u8)| {
        let privileges = scope.access.privileges_of_role(role, scope.release).unwrap_or_default();
        json!({ "roleid": role, "privs": privileges.join(","), "special": special })
    };
    Ok(built_in.chain(scope.access.roles.keys().map(|role| (role, 0))).map(row).collect())
}

async fn read_role(call: Call) -> Outcome<Value> {
    let (scope, role) = (call.scope(), call.params.text("roleid"));
    let privileges = scope.access.privileges_of_role(role, scope.release).ok_or_else(|| no_such_role(role))?;
    Ok(privileges.into_iter().map(|privilege| (privilege, 1)).collect())
}

async fn add_role(call: Call) -> Outcome {
    let (role, privileges) = (call.params.text("roleid"), BTreeSet::from_iter(call.params.list("privs")));
    if role.to_ascii_uppercase().starts_with("PVE") {
        let reason = "cannot use role ID starting with the (case-insensitive) 'PVE' namespace";
        return Err(Refusal::parameter("roleid", reason));
    }
    call.edit_user_config("create role failed", |scope| {
        let replaced = scope.access.roles.insert(role.to_owned(), privileges);
        if replaced.is_some() || built_in_roles(scope.release).contains_key(role) {
            fail!("role '{role}' already exists");
        }
        Ok(())
    })
    .await
}

fn custom_role<'a>(call: &'a Call, change: &str) -> Outcome<&'a str> {
    let role = call.params.text("roleid");
    if built_in_roles(call.backend.release).contains_key(role) {
        fail!("auto-generated role '{role}' cannot be {change}");
    }
    Ok(role)
}

async fn update_role(call: Call) -> Outcome {
    let (privileges, role) = (BTreeSet::from_iter(call.params.list("privs")), custom_role(&call, "modified")?);
    call.edit_user_config("update role failed", |scope| {
        let held = scope.access.roles.get_mut(role).ok_or_else(|| no_such_role(role))?;
        if !call.params.flag("append") {
            held.clear();
        }
        held.extend(privileges);
        Ok(())
    })
    .await
}

async fn delete_role(call: Call) -> Outcome {
    let role = custom_role(&call, "deleted")?;
    call.edit_user_config("delete role failed", |scope| {
        scope.access.roles.remove(role).ok_or_else(|| no_such_role(role))?;
        for granted in scope.access.acl.values_mut().flat_map(|entries| entries.values_mut()) {
            granted.remove(role);
        }
        Ok(())
    })
    .await
}

async fn list_acl(call: Call) -> Outcome<Value> {
    let scope = call.scope();
    let audits = scope.may("/access", "Sys.Audit");
    let mut rows = Vec::new();
    for (path, entries) in scope.access.acl.iter().filter(|(path, _)| audits || scope.require_control_of(path).is_ok())
    {
        for (subject, roles) in entries {
            let (kind, id) = match subject.strip_prefix('@') {
                Some(group) => ("group", group),
                None => (if subject.contains('!') { "token" } else { "user" }, subject.as_str()),
            };
            rows.extend(roles.iter().map(|(role, propagates)| {
                json!({ "path": path, "type": kind, "ugid": id, "roleid": role, "propagate": u8::from(*propagates) })
            }));
        }
    }
    Ok(rows.into())
}

async fn edit_acl(call: Call) -> Outcome {
    let params = &call.params;
    if !SUBJECTS.iter().any(|name| params.flag(name)) {
        let reason = "either 'users', 'groups' or 'tokens' is required.";
        return Refusal::unless_empty(SUBJECTS.map(|name| (name.to_owned(), reason.to_owned())).into());
    }
    let (path, roles) = (normal_path(params.text("path")), params.list("roles"));
    if !params.flag("delete") && !is_acl_path(&path) {
        return Err(Refusal::parameter("path", format!("invalid ACL path '{}'", params.text("path"))));
    }
    call.edit_user_config("ACL update failed", |scope| {
        roles.iter().try_for_each(|role| require_right_to_grant(scope, &path, role, params))?;
        for subject in subjects(scope, params)? {
            let granted = scope.access.acl.entry(path.clone()).or_default().entry(subject).or_default();
            granted.retain(|role, _| !roles.contains(role));
            if !params.flag("delete") {
                granted.extend(roles.iter().map(|role| (role.clone(), params.flag_or("propagate", true))));
            }
        }
        Ok(())
    })
    .await
}

/// Without `Permissions.Modify`, a caller can only pass on what it has.
fn require_right_to_grant(scope: &Scope<'_>, path: &str, role: &str, params: &Params) -> Outcome {
    let privileges = scope.access.privileges_of_role(role, scope.release).ok_or_else(|| no_such_role(role))?;
    let (held, removes) = (scope.privileges(path), params.flag("delete"));
    let lacks = if held.contains_key("Permissions.Modify") {
        return Ok(());
    } else if privileges.iter().any(|privilege| !held.contains_key(privilege)) {
        " - requires 'Permissions.Modify' or superset of privileges."
    } else if !removes && params.flag_or("propagate", true) && privileges.iter().any(|it| held.get(it) != Some(&true)) {
        " with propagation - requires 'Permissions.Modify' or propagated superset of privileges."
    } else if role == "NoAccess" {
        " - requires 'Permissions.Modify'"
    } else {
        return Ok(());
    };
    Err(Refusal::parameter("role", format!("Cannot {} role '{role}'{lacks}", if removes { "remove" } else { "add" })))
}

fn subjects(scope: &Scope<'_>, params: &Params) -> Outcome<Vec<String>> {
    let [users, groups, tokens] = SUBJECTS.map(|name| params.list(name));
    if let Some(group) = groups.iter().find(|group| !scope.access.groups.contains_key(*group)) {
        fail!("group '{group}' does not exist");
    }
    if let Some(user) = users.iter().find(|user| !scope.access.users.contains_key(*user)) {
        fail!("user '{user}' does not exist");
    }
    if let Some(token) = tokens.iter().find(|token| scope.access.token(token).is_none()) {
        let (user, name) = token.split_once('!').unwrap_or((token, ""));
        fail!("no such token '{name}' for user '{user}'");
    }
    Ok(groups.iter().map(|group| format!("@{group}")).chain(users).chain(tokens).collect())
}
