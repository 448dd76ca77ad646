//! Groups of nodes. A simulated release 9 is one whose groups have been converted to rules.

use drover_schema::Release;
use serde_json::{Value, json};

use super::sections;
use crate::api::object;
use crate::call::Call;
use crate::cluster::ha::{Section, field};
use crate::params::Param;
use crate::refusal::{Outcome, fail};
use crate::route::Route;

const OPTIONS: &[&str] = &["comment", "nodes", "nofailback", "restricted"];

pub(super) fn routes() -> Vec<Route> {
    let (all, one) = ("/cluster/ha/groups", "/cluster/ha/groups/{group}");
    let options = || [sections::comment(), Param::boolean("nofailback"), Param::boolean("restricted")];
    let named = [
        Route::new("POST", all, create)
            .params(options())
            .params([sections::nodes().required(), Param::choice("type", ["group"])]),
        Route::new("GET", one, read),
        Route::new("PUT", one, update).params(options()).params([sections::nodes()]).params(sections::update_params()),
        Route::new("DELETE", one, delete),
    ];
    let named = named.map(|route| route.params([Param::formatted("group", "pve-configid").required()]));
    named.into_iter().chain([Route::new("GET", all, list)]).collect()
}

pub(super) fn require_groups(call: &Call, attempt: &str) -> Outcome {
    if call.since(Release::V9) {
        fail!("{attempt}: ha groups have been migrated to rules");
    }
    Ok(())
}

fn row(id: &str, group: &Section, digest: &str) -> Value {
    object([sections::shown(group), json!({ "group": id, "type": "group", "digest": digest })])
}

async fn list(call: Call) -> Outcome<Value> {
    require_groups(&call, "cannot index groups")?;
    let groups = &call.scope().ha.groups;
    let digest = sections::digest(groups);
    Ok(groups.iter().map(|(id, group)| row(id, group, &digest)).collect())
}

async fn read(call: Call) -> Outcome<Value> {
    require_groups(&call, "cannot read group")?;
    let (groups, id) = (&call.scope().ha.groups, call.params.text("group"));
    let Some(group) = groups.get(id) else { fail!("no such ha group '{id}'") };
    Ok(row(id, group, &sections::digest(groups)))
}

async fn create(call: Call) -> Outcome {
    require_groups(&call, "cannot create group")?;
    let id = call.params.text("group");
    sections::edit_placement(&call, "create ha group", |scope| {
        if scope.ha.groups.contains_key(id) {
            fail!("ha group ID '{id}' already defined");
        }
        scope.ha.groups.insert(id.to_owned(), sections::fill(&call, Section::new(), OPTIONS)?);
        Ok(())
    })
}

async fn update(call: Call) -> Outcome {
    require_groups(&call, "cannot update group")?;
    let id = call.params.text("group");
    sections::edit_placement(&call, "update ha group", |scope| {
        sections::require_digest(&call, &scope.ha.groups)?;
        let Some(group) = scope.ha.groups.get_mut(id) else { fail!("no such ha group '{id}'") };
        *group = sections::fill(&call, group.clone(), OPTIONS)?;
        Ok(())
    })
}

async fn delete(call: Call) -> Outcome {
    require_groups(&call, "cannot delete group")?;
    let id = call.params.text("group");
    sections::edit_placement(&call, "delete ha group", |scope| {
        if let Some((sid, _)) = scope.ha.resources.iter().find(|(_, resource)| field(resource, "group") == id) {
            fail!("ha group is used by service '{sid}'");
        }
        scope.ha.groups.remove(id);
        Ok(())
    })
}
