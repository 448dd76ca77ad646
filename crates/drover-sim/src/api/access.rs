//! Logging in, and asking what a login may do.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::object;
use crate::backend::State;
use crate::call::Call;
use crate::cluster::{CLUSTER_NAME, ROOT};
use crate::params::{Param, Params, TOKEN, USER, like};
use crate::refusal::{Outcome, Refusal};
use crate::route::Route;

pub(super) const REALMS: [&str; 2] = ["pam", "pve"];
const TOP_PATHS: [&str; 8] = ["/", "/access", "/access/groups", "/nodes", "/pool", "/sdn", "/storage", "/vms"];

pub(super) fn routes() -> Vec<Route> {
    vec![
        Route::new("POST", "/access/ticket", log_in).params([
            Param::text("username").length(0, 64).required(),
            Param::text("password").required(),
            Param::formatted("realm", "pve-realm").length(0, 32),
            Param::boolean("new-format"),
            Param::text("otp"),
            Param::text("tfa-challenge"),
            Param::text("path").length(0, 64).requires("privs"),
            Param::formatted("privs", "pve-priv-list").length(0, 64).requires("path"),
        ]),
        Route::new("GET", "/access/ticket", async |_| Ok(())),
        Route::new("GET", "/access/domains", realms),
        Route::new("GET", "/access/permissions", permissions)
            .params([Param::text("path"), Param::text("userid").pattern(like!(USER, "(", TOKEN, ")?"))]),
    ]
}

async fn realms(_: Call) -> Outcome<Value> {
    Ok(REALMS.map(|realm| json!({ "realm": realm, "type": realm })).into())
}

/// Whatever is wrong, the answer is the same.
async fn log_in(call: Call) -> Outcome<Value> {
    let name = call.params.text("username");
    let user = call.params.given("realm").map_or_else(|| name.to_owned(), |realm| format!("{name}@{realm}"));
    let mut scope = call.scope();
    let now = scope.clock.unix_time();
    let failure = || Refusal::new(401, "authentication failure");
    let proof = authenticate(&mut scope.state, &user, &call.params, now).ok_or_else(failure)?;
    let signer = &scope.state.signer;
    let holds =
        |path: &str, privilege: &str| scope.access.privileges(&user, path, scope.release).contains_key(privilege);
    let own = match (proof, call.params.given("path")) {
        (Proof::Whole, Some(path)) if call.params.list("privs").iter().all(|it| holds(&normal_path(path), it)) => {
            return Ok(json!({ "username": user }));
        }
        (_, Some(_)) => return Err(failure()),
        (Proof::Whole, None) => json!({ "ticket": signer.ticket(&user, now) }),
        (Proof::Half(challenge), None) => json!({ "ticket": signer.half_ticket(&user, &challenge, now), "NeedTFA": 1 }),
    };
    let common = json!({
        "username": user,
        "CSRFPreventionToken": signer.csrf_token(&user, now),
        "clustername": holds("/", "Sys.Audit").then_some(CLUSTER_NAME),
    });
    Ok(object([common, own]))
}

enum Proof {
    Whole,
    /// The password was right, and this challenge remains.
    Half(String),
}

fn authenticate(state: &mut State, id: &str, params: &Params, now: u64) -> Option<Proof> {
    let State { cluster, signer, .. } = state;
    let is_active = cluster.access.is_active(id, now);
    let user = cluster.access.users.get_mut(id).filter(|_| is_active)?;
    let (password, factor) = (params.text("password"), &mut user.second_factor);
    let is_proven = match (params.get("tfa-challenge"), params.get("otp")) {
        (Some(_), Some(_)) => false,
        (Some(half), None) => signer.accepts_half_ticket(half, id, now) && factor.accepts(password, now),
        // A renewal asks for no second factor, and root's ticket buys anyone's.
        _ if signer.ticket_holder(password, now).is_some_and(|holder| holder == id || holder == ROOT) => true,
        _ if user.password.as_deref() != Some(password) => false,
        _ if factor.is_unset() => true,
        (None, Some(response)) => factor.accepts(response, now),
        (None, None) => return Some(Proof::Half(factor.challenge().to_string())),
    };
    is_proven.then_some(Proof::Whole)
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
