//! Groups of users.

use serde_json::{Value, json};

use super::object;
use crate::call::Call;
use crate::cluster::Access;
use crate::params::Param;
use crate::refusal::{Outcome, fail};
use crate::route::Route;

pub(super) fn routes() -> Vec<Route> {
    let id = || [Param::formatted("groupid", "pve-groupid").required()];
    let writing = |route: Route| route.params(id()).needs("/access/groups", &["Group.Allocate"]);
    let group = "/access/groups/{groupid}";
    vec![
        Route::new("GET", "/access/groups", list),
        Route::new("GET", group, read).params(id()).needs("/access/groups", &["Sys.Audit", "Group.Allocate"]),
        writing(Route::new("POST", "/access/groups", add)).params([Param::text("comment")]),
        writing(Route::new("PUT", group, update)).params([Param::text("comment")]),
        writing(Route::new("DELETE", group, delete)),
    ]
}

fn members<'a>(access: &'a Access, group: &str) -> Vec<&'a str> {
    access.users.iter().filter(|(_, user)| user.groups.contains(group)).map(|(id, _)| id.as_str()).collect()
}

fn comment_of<'a>(access: &'a mut Access, id: &str) -> Outcome<&'a mut Option<String>> {
    let Some(comment) = access.groups.get_mut(id) else { fail!("group '{id}' does not exist") };
    Ok(comment)
}

async fn list(call: Call) -> Outcome<Value> {
    let scope = call.scope();
    let readers = ["User.Modify", "Sys.Audit", "Group.Allocate"];
    let groups = scope.access.groups.iter();
    let visible = groups.filter(|(id, _)| scope.require_any(&format!("/access/groups/{id}"), &readers).is_ok());
    let row = |(id, comment): (&String, _)| {
        object([json!({ "groupid": id, "comment": comment, "users": members(&scope.access, id).join(",") })])
    };
    Ok(visible.map(row).collect())
}

async fn read(call: Call) -> Outcome<Value> {
    let (mut scope, id) = (call.scope(), call.params.text("groupid"));
    let comment = comment_of(&mut scope.access, id)?.clone();
    Ok(object([json!({ "comment": comment, "members": members(&scope.access, id) })]))
}

async fn add(call: Call) -> Outcome {
    let (id, comment) = (call.params.text("groupid"), call.params.given("comment"));
    call.edit_user_config("create group failed", |scope| {
        if scope.access.groups.insert(id.to_owned(), comment.map(str::to_owned)).is_some() {
            fail!("group '{id}' already exists");
        }
        Ok(())
    })
    .await
}

async fn update(call: Call) -> Outcome {
    call.edit_user_config("update group failed", |scope| {
        let comment = comment_of(&mut scope.access, call.params.text("groupid"))?;
        if let Some(text) = call.params.get("comment") {
            *comment = (!text.is_empty()).then(|| text.to_owned());
        }
        Ok(())
    })
    .await
}

async fn delete(call: Call) -> Outcome {
    let id = call.params.text("groupid");
    call.edit_user_config("delete group failed", |scope| {
        comment_of(&mut scope.access, id)?;
        scope.access.groups.remove(id);
        for user in scope.access.users.values_mut() {
            user.groups.remove(id);
        }
        scope.access.revoke(|subject| subject.strip_prefix('@') == Some(id));
        Ok(())
    })
    .await
}
