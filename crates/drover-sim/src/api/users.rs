//! Users and their API tokens.

use drover_schema::Release;
use serde_json::{Value, json};

use super::access::REALMS;
use super::object;
use crate::call::Call;
use crate::cluster::{Access, Token, User, is_token_name, is_user_id};
use crate::options;
use crate::params::{Param, Params};
use crate::refusal::{Outcome, Refusal, fail};
use crate::route::{Route, Unchecked};
use crate::scope::Scope;
use crate::secrets;

/// Each with its greatest length.
const DETAILS: [(&str, usize); 4] = [("comment", 2048), ("email", 254), ("firstname", 1024), ("lastname", 1024)];
const AUDITORS: &[&str] = &["User.Modify", "Sys.Audit"];

pub(super) fn user_id() -> Param {
    Param::formatted("userid", "pve-userid").length(0, 64).required()
}

pub(super) fn routes() -> Vec<Route> {
    let expire = || Param::integer("expire").min(0);
    let editing = |route: Route| {
        let details = DETAILS.map(|(name, longest)| {
            if name == "email" { Param::formatted(name, "email-opt") } else { Param::text(name) }.length(0, longest)
        });
        route
            .params([user_id(), Param::boolean("enable"), expire(), Param::formatted("groups", "pve-groupid-list")])
            .params(details)
    };
    let of_token = |route: Route| {
        route.params([user_id(), Param::text("tokenid").pattern(is_token_name).required()]).guard(self_or_manager)
    };
    let token_options = || [Param::boolean("privsep"), Param::text("comment"), expire()];
    let (user, token) = ("/access/users/{userid}", "/access/users/{userid}/token/{tokenid}");
    vec![
        Route::new("GET", "/access/users", list).params(["enabled", "full"].map(Param::boolean)),
        editing(Route::new("POST", "/access/users", add))
            .params([Param::text("password").length(8, 64)])
            .guard(realm_allocator)
            .guard(|scope, params| manager_of_groups(scope, params.get("groups").unwrap_or_default())),
        Route::new("GET", user, read).params([user_id()]).guard(|scope, params| over_user(scope, params, AUDITORS)),
        editing(Route::new("PUT", user, update))
            .params([Param::boolean("append").requires("groups")])
            .guard(manager)
            .guard(|scope, params| params.get("groups").map_or(Ok(()), |groups| manager_of_groups(scope, groups))),
        Route::new("DELETE", user, delete).params([user_id()]).guard(realm_allocator).guard(manager),
        Route::new("GET", "/access/users/{userid}/token", list_tokens).params([user_id()]).guard(self_or_manager),
        of_token(Route::new("GET", token, read_token)),
        of_token(Route::new("POST", token, add_token)).params(token_options()),
        of_token(Route::new("PUT", token, update_token)).params(token_options()).params([Param::formatted(
            "delete",
            "pve-configid-list",
        )
        .since(Release::V9)]),
        of_token(Route::new("DELETE", token, delete_token)),
    ]
}

fn realm_of(user: &str) -> &str {
    user.rsplit('@').next().unwrap_or_default()
}

fn realm_allocator(scope: &Scope<'_>, params: &Unchecked<'_>) -> Outcome {
    scope
        .require(&format!("/access/realm/{}", realm_of(params.get("userid").unwrap_or_default())), "Realm.AllocateUser")
}

fn manager_of_groups(scope: &Scope<'_>, groups: &str) -> Outcome {
    let groups = options::list(groups);
    if groups.is_empty() || scope.may("/access/groups", "User.Modify") {
        return scope.require("/access/groups", "User.Modify");
    }
    groups.iter().try_for_each(|group| scope.require(&format!("/access/groups/{group}"), "User.Modify"))
}

/// A right over a user is held on all groups, or on one of the user's.
fn has_right_over(scope: &Scope<'_>, user: &str, privileges: &[&str]) -> bool {
    let groups = scope.access.users.get(user).into_iter().flat_map(|user| &user.groups);
    let paths = groups.map(|group| format!("/access/groups/{group}"));
    paths.chain(["/access/groups".to_owned()]).any(|path| scope.require_any(&path, privileges).is_ok())
}

fn over_user(scope: &Scope<'_>, params: &Unchecked<'_>, privileges: &[&str]) -> Outcome {
    let has_right = has_right_over(scope, params.get("userid").unwrap_or_default(), privileges);
    if has_right { Ok(()) } else { Err(Refusal::denied_without_detail()) }
}

pub(super) fn manager(scope: &Scope<'_>, params: &Unchecked<'_>) -> Outcome {
    over_user(scope, params, &["User.Modify"])
}

pub(super) fn self_or_manager(scope: &Scope<'_>, params: &Unchecked<'_>) -> Outcome {
    if params.get("userid") == Some(scope.user) { Ok(()) } else { manager(scope, params) }
}

pub(super) fn named<'a>(access: &'a mut Access, params: &Params) -> Outcome<&'a mut User> {
    let id = params.text("userid");
    access.users.get_mut(id).ok_or_else(|| Refusal::failure(format!("no such user ('{id}')")))
}

fn named_token<'a>(access: &'a mut Access, params: &Params) -> Outcome<&'a mut Token> {
    let (id, name) = (params.text("userid"), params.text("tokenid"));
    let token = named(access, params)?.tokens.get_mut(name);
    token.ok_or_else(|| Refusal::failure(format!("no such token '{name}' for user '{id}'")))
}

fn describe(user: &User) -> Value {
    object([json!(user.details), json!({ "enable": u8::from(user.enabled), "expire": user.expires })])
}

fn describe_token(token: &Token) -> Value {
    object([json!({ "privsep": u8::from(token.separated), "expire": token.expires, "comment": token.comment })])
}

fn token_rows(user: &User) -> Value {
    user.tokens.iter().map(|(name, token)| object([describe_token(token), json!({ "tokenid": name })])).collect()
}

async fn list(call: Call) -> Outcome<Value> {
    let (scope, params) = (call.scope(), &call.params);
    let wanted = scope.access.users.iter().filter(|(id, user)| {
        (**id == call.user || has_right_over(&scope, id, AUDITORS))
            && params.flag_or("enabled", user.enabled) == user.enabled
    });
    let row = |(id, user): (&String, &User)| {
        let locked = user.second_factor.is_locked().then_some(1);
        let own = json!({ "userid": id, "realm-type": realm_of(id), "totp-locked": locked });
        let full = json!({
            "groups": Vec::from_iter(user.groups.iter().cloned()).join(","),
            "tokens": (!user.tokens.is_empty()).then(|| token_rows(user)),
        });
        object([describe(user), own].into_iter().chain(params.flag("full").then_some(full)))
    };
    Ok(wanted.map(row).collect())
}

async fn read(call: Call) -> Outcome<Value> {
    let mut scope = call.scope();
    let user = named(&mut scope.access, &call.params)?;
    let tokens: Value = user.tokens.iter().map(|(name, token)| (name, describe_token(token))).collect();
    Ok(object([
        describe(user),
        json!({ "groups": user.groups, "tokens": (!user.tokens.is_empty()).then_some(tokens) }),
    ]))
}

fn edit(access: &mut Access, params: &Params) -> Outcome {
    let groups = params.list("groups");
    if let Some(group) = groups.iter().find(|group| !access.groups.contains_key(*group)) {
        fail!("no such group '{group}'");
    }
    let user = named(access, params)?;
    user.enabled = params.flag_or("enable", user.enabled);
    user.expires = params.number("expire").unwrap_or(user.expires);
    if params.get("groups").is_some() && !params.flag("append") {
        user.groups.clear();
    }
    user.groups.extend(groups);
    user.details.extend(DETAILS.iter().filter_map(|&(name, _)| Some((name.to_owned(), params.get(name)?.to_owned()))));
    user.details.retain(|_, value| !value.is_empty());
    Ok(())
}

async fn add(call: Call) -> Outcome {
    if !is_user_id(call.params.text("userid")) {
        return Err(Refusal::not_simulated("a user whose name has a '!' or a line break"));
    }
    let (id, password) = (call.params.text("userid"), call.params.get("password"));
    call.edit_user_config("create user failed", |scope| {
        if scope.access.users.insert(id.to_owned(), User::new(password.map(str::to_owned))).is_some() {
            fail!("user '{id}' already exists");
        }
        if password.is_some() && !REALMS.contains(&realm_of(id)) {
            fail!("auth domain '{}' does not exist", realm_of(id));
        }
        edit(&mut scope.access, &call.params)
    })
    .await
}

async fn update(call: Call) -> Outcome {
    call.edit_user_config("update user failed", |scope| edit(&mut scope.access, &call.params)).await
}

async fn delete(call: Call) -> Outcome {
    let id = call.params.text("userid");
    call.edit_user_config("delete user failed", |scope| {
        scope.access.users.remove(id);
        scope.access.revoke(|subject| subject.split('!').next() == Some(id));
        Ok(())
    })
    .await
}

async fn list_tokens(call: Call) -> Outcome<Value> {
    Ok(token_rows(named(&mut call.scope().access, &call.params)?))
}

async fn read_token(call: Call) -> Outcome<Value> {
    Ok(describe_token(named_token(&mut call.scope().access, &call.params)?))
}

fn edit_token(token: &mut Token, params: &Params) -> Value {
    token.separated = params.flag_or("privsep", token.separated);
    token.expires = params.number("expire").unwrap_or(token.expires);
    token.comment = params.given("comment").map(str::to_owned).or(token.comment.take());
    describe_token(token)
}

async fn add_token(call: Call) -> Outcome<Value> {
    let (params, name) = (&call.params, call.params.text("tokenid"));
    let is_taken = named(&mut call.scope().access, params)?.tokens.contains_key(name);
    if is_taken {
        return Err(Refusal::parameter("tokenid", "Token already exists."));
    }
    call.edit_user_config("generating token failed", |scope| {
        let user = named(&mut scope.access, params)?;
        let secret = secrets::new_token_secret();
        let mut token = Token { secret: secret.clone(), separated: true, expires: 0, comment: None };
        let info = edit_token(&mut token, params);
        if user.tokens.insert(name.to_owned(), token).is_some() {
            fail!("Token already exists.");
        }
        Ok(json!({ "full-tokenid": format!("{}!{name}", params.text("userid")), "value": secret, "info": info }))
    })
    .await
}

async fn update_token(call: Call) -> Outcome<Value> {
    let params = &call.params;
    named_token(&mut call.scope().access, params)?;
    let edit = |scope: &mut Scope<'_>| {
        let token = named_token(&mut scope.access, params)?;
        for name in params.list("delete") {
            if name != "comment" {
                return Err(Refusal::parameter("delete", format!("unknown option '{name}'")));
            }
            token.comment = None;
        }
        Ok(edit_token(token, params))
    };
    call.edit_user_config("updating token info failed", edit).await
}

async fn delete_token(call: Call) -> Outcome {
    let (params, name) = (&call.params, call.params.text("tokenid"));
    named_token(&mut call.scope().access, params)?;
    call.edit_user_config("deleting token failed", |scope| {
        named(&mut scope.access, params)?.tokens.remove(name);
        scope.access.revoke(|subject| subject.split_once('!') == Some((params.text("userid"), name)));
        Ok(())
    })
    .await
}
