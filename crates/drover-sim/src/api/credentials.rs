//! Changing a password, and adding a second factor. Tokens may do neither.

use serde_json::{Value, json};
use url::Url;

use super::users::{manager, named, self_or_manager, user_id};
use crate::call::Call;
use crate::cluster::{ROOT, Totp};
use crate::params::Param;
use crate::refusal::{Outcome, Refusal, fail};
use crate::route::Route;
use crate::secrets;

const RECOVERY_KEYS: usize = 10;

pub(super) fn routes() -> Vec<Route> {
    vec![
        Route::new("PUT", "/access/password", change_password)
            .params([user_id(), Param::text("password").length(8, 64).required()])
            .params([Param::text("confirmation-password").length(5, 64)])
            .closed_to_tokens()
            .guard(self_or_manager),
        Route::new("POST", "/access/tfa/{userid}", add_factor)
            .params([user_id(), Param::choice("type", ["totp", "u2f", "webauthn", "recovery", "yubico"]).required()])
            .params([Param::text("description").length(0, 255), Param::text("password").length(5, 64)])
            .params(["totp", "value", "challenge"].map(Param::text))
            .closed_to_tokens()
            .guard(self_or_manager),
        Route::new("PUT", "/access/users/{userid}/unlock-tfa", unlock).params([user_id()]).guard(manager),
    ]
}

/// All but root confirm the change with their own password.
fn confirm(call: &Call, parameter: &str) -> Outcome {
    match call.params.get(parameter) {
        _ if call.user == ROOT => Ok(()),
        _ if call.params.text("userid") == ROOT => Err(Refusal::denied_without_detail()),
        None => Err(Refusal::parameter(parameter, "password is required to modify user")),
        given if given == call.scope().access.password(&call.user) => Ok(()),
        Some(_) => fail!("invalid credentials"),
    }
}

async fn change_password(call: Call) -> Outcome {
    confirm(&call, "confirmation-password")?;
    named(&mut call.scope().access, &call.params)?.password = call.params.get("password").map(str::to_owned);
    Ok(())
}

async fn add_factor(call: Call) -> Outcome<Value> {
    confirm(&call, "password")?;
    let (mut scope, params) = (call.scope(), &call.params);
    let (now, id) = (scope.clock.unix_time(), scope.new_uuid());
    let factor = &mut named(&mut scope.access, params)?.second_factor;
    match params.text("type") {
        "recovery" if !factor.recovery_keys.is_empty() => fail!("user already has recovery keys"),
        "recovery" => {
            factor.recovery_keys = (0..RECOVERY_KEYS).map(|number| (number, secrets::new_recovery_key())).collect();
            Ok(json!({ "id": "recovery", "recovery": Vec::from_iter(factor.recovery_keys.values()) }))
        }
        "totp" if factor.totp.is_some() => Err(Refusal::not_simulated("a second TOTP secret")),
        "totp" => {
            let Some(totp) = totp_of(params.text("totp")) else { fail!("invalid totp uri") };
            if totp.period_of(params.text("value"), now).is_none() {
                fail!("failed to verify TOTP challenge");
            }
            factor.totp = Some(totp);
            Ok(json!({ "id": format!("totp-{id}") }))
        }
        other => Err(Refusal::not_simulated(other)),
    }
}

fn totp_of(uri: &str) -> Option<Totp> {
    let uri = Url::parse(uri).ok().filter(|uri| uri.scheme() == "otpauth")?;
    Totp::from_base32(&uri.query_pairs().find(|(name, _)| name == "secret")?.1)
}

/// Answers whether it was locked.
async fn unlock(call: Call) -> Outcome<Value> {
    let mut scope = call.scope();
    let factor = &mut named(&mut scope.access, &call.params)?.second_factor;
    let was_locked = factor.is_locked();
    factor.unlock();
    Ok(u8::from(was_locked).into())
}
