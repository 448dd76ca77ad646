//! Logging in, and asking what a login may do.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::call::Call;
use crate::params::Param;
use crate::refusal::{Outcome, Refusal};
use crate::route::Route;

const TOP_PATHS: [&str; 8] = ["/", "/access", "/access/groups", "/nodes", "/pool", "/sdn", "/storage", "/vms"];

pub(super) fn routes() -> Vec<Route> {
    vec![
        Route::new("POST", "/access/ticket", log_in).params([
            Param::text("username").length(0, 64).required(),
            Param::text("password").required(),
            Param::text("realm").length(0, 32),
            Param::boolean("new-format"),
        ]),
        Route::new("GET", "/access/permissions", permissions).params([Param::text("path"), Param::text("userid")]),
    ]
}

async fn log_in(call: Call) -> Outcome<Value> {
    let (name, password) = (call.params.text("username"), call.params.text("password"));
    let user = match call.params.given("realm") {
        Some(realm) if !name.contains('@') => format!("{name}@{realm}"),
        _ => name.to_owned(),
    };
    let scope = call.scope();
    let (signer, now) = (&scope.state.signer, scope.clock.unix_time());
    let renews = signer.ticket_holder(password, now) == Some(user.as_str());
    if !scope.access.is_active(&user, now) || !(renews || scope.access.password(&user) == Some(password)) {
        return Err(Refusal::new(401, "authentication failure"));
    }
    Ok(json!({
        "username": user,
        "ticket": signer.ticket(&user, now),
        "CSRFPreventionToken": signer.csrf_token(&user, now),
        "clustername": "simulated",
    }))
}

async fn permissions(call: Call) -> Outcome<Value> {
    let scope = call.scope();
    let subject = call.params.get("userid").unwrap_or(&call.user);
    if subject != call.user && subject.split_once('!').is_none_or(|(user, _)| user != call.user) {
        scope.require("/access", "Sys.Audit")?;
    }
    let held_at = |path: &str| -> serde_json::Map<String, Value> {
        let held = scope.access.privileges(subject, &normal_path(path), scope.release).into_iter();
        held.map(|(privilege, propagates)| (privilege.to_owned(), u8::from(propagates).into())).collect()
    };
    if let Some(path) = call.params.given("path") {
        return Ok(json!({ path: held_at(path) }));
    }
    let mut paths: BTreeSet<String> = TOP_PATHS.map(str::to_owned).into();
    for path in scope.access.acl.keys() {
        let parents = path.match_indices('/').filter_map(|(end, _)| path.get(..end.max(1)));
        paths.extend(parents.chain([path.as_str()]).map(str::to_owned));
    }
    for pool in scope.access.pools.values() {
        paths.extend(pool.guests.iter().map(|vmid| format!("/vms/{vmid}")));
        paths.extend(pool.storages.iter().map(|storage| format!("/storage/{storage}")));
    }
    Ok(paths.iter().map(|path| (path, held_at(path))).filter(|(_, held)| !held.is_empty()).collect())
}

/// With one slash before each part and none at the end.
pub(super) fn normal_path(path: &str) -> String {
    format!("/{}", path.split('/').filter(|part| !part.is_empty()).collect::<Vec<_>>().join("/"))
}
