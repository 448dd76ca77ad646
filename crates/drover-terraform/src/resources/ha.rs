//! The HA manager's resources and rules.

use async_trait::async_trait;
use drover_api::{Method, Request};
use drover_schema::split_list;

use crate::call::{Call, Resource};
use crate::problem::{Outcome, Problem, unless_missing};
use crate::schema::{Block, Proposal, Type, integer, of, root, switch, text};
use crate::value::Value;

const OF_A_RESOURCE: [&str; 6] = ["comment", "failback", "group", "max_relocate", "max_restart", "state"];

pub(crate) struct HaResource;
pub(crate) struct HaRule;

fn entry(method: Method, list: &str, id: &str) -> Request {
    Request::new(method, ["cluster", "ha", list, id])
}

/// `[list, key, id]` say which entry it is. An option that it had, and is to have no more, is deleted.
async fn send(
    call: &Call<'_>,
    [list, key, id]: [&str; 3],
    before: Option<Vec<(&str, String)>>,
    after: Vec<(&str, String)>,
) -> Outcome {
    let is_set = |(_, text): &&(&str, String)| !text.is_empty();
    let gone = before
        .iter()
        .flatten()
        .filter(is_set)
        .map(|(name, _)| *name)
        .filter(|name| !after.iter().filter(is_set).any(|it| it.0 == *name));
    let gone = gone.collect::<Vec<_>>().join(",");
    let request = if before.is_some() {
        entry(Method::Put, list, id)
    } else {
        Request::new(Method::Post, ["cluster", "ha", list]).with(key, id)
    };
    let request =
        request.with_all(after.iter().filter(is_set).cloned()).with_all((!gone.is_empty()).then_some(("delete", gone)));
    Ok(call.client()?.call(&request).await.map(drop)?)
}

async fn remove(call: &Call<'_>, list: &str, state: &Value) -> Outcome {
    if call.fetch(&entry(Method::Get, list, state.text("id"))).await?.is_some() {
        unless_missing(call.client()?.call(&entry(Method::Delete, list, state.text("id"))).await)?;
    }
    Ok(())
}

/// Proxmox trims a comment, and drops an empty one.
fn comment(state: &Value, row: &Value) -> Value {
    if state.text("comment").trim() == row.text("comment").trim() { state } else { row }.get("comment").clone()
}

#[async_trait(?Send)]
impl Resource for HaResource {
    fn schema(&self) -> Block {
        root([
            text("id").result(),
            text("resource_id").required().replacing(),
            text("type").computed().among("vm ct"),
            text("state").computed().or("started").among("started stopped disabled ignored enabled"),
            text("comment"),
            switch("failback"),
            text("group"),
            integer("max_relocate").within(0, 10),
            integer("max_restart").within(0, 10),
        ])
    }

    fn is_legacy(&self) -> bool {
        false
    }

    fn import(&self, id: &str) -> Outcome<Value> {
        Ok(Value::object([("id", id.into())]))
    }

    async fn read(&self, call: &Call, state: &Value) -> Outcome<Option<Value>> {
        let Some(row) = call.fetch(&entry(Method::Get, "resources", state.text("id"))).await? else { return Ok(None) };
        let found =
            OF_A_RESOURCE.into_iter().fold(state.clone(), |found, name| found.with(name, row.get(name).clone()));
        let wanted = match row.text("state") {
            "" | "started" if state.text("state") == "enabled" => "enabled",
            "" => "started",
            other => other,
        };
        let id = row.text("sid");
        Ok(Some(
            found
                .with("id", id)
                .with("resource_id", id)
                .with("type", id.split(':').next())
                .with("state", wanted)
                .with("comment", comment(state, &row)),
        ))
    }

    async fn review(&self, _: &Call, _: &Value, config: &Value, _: &mut Proposal) -> Outcome {
        let Value::Text(id) = config.get("resource_id") else { return Ok(()) };
        let is_sound =
            id.split_once(':').is_some_and(|(kind, vmid)| ["vm", "ct"].contains(&kind) && vmid.parse::<u32>().is_ok());
        is_sound.then_some(()).ok_or_else(|| {
            Problem::error("Invalid value for `resource_id`", "Write vm:VMID or ct:VMID.").at("resource_id")
        })
    }

    async fn write(&self, call: &Call, prior: &Value, planned: &Value) -> Outcome<Value> {
        let options = |value: &Value| OF_A_RESOURCE.map(|name| (name, value.get(name).spelled())).to_vec();
        let id = planned.text("resource_id");
        send(call, ["resources", "sid", id], (!prior.is_null()).then(|| options(prior)), options(planned)).await?;
        Ok(Value::object([("id", id.into()), ("type", id.split(':').next().into())]))
    }

    async fn remove(&self, call: &Call, state: &Value) -> Outcome {
        remove(call, "resources", state).await
    }
}

#[async_trait(?Send)]
impl Resource for HaRule {
    fn schema(&self) -> Block {
        root([
            text("id").result(),
            text("rule").required().replacing(),
            text("type").required().among("node-affinity resource-affinity").replacing(),
            of("resources", Type::Text.set()).required(),
            of("nodes", Type::Map(Type::Number.into())),
            text("affinity").among("positive negative"),
            text("comment"),
            switch("disable").computed().or(false),
            switch("strict").computed().or(false),
        ])
    }

    fn is_legacy(&self) -> bool {
        false
    }

    fn import(&self, id: &str) -> Outcome<Value> {
        Ok(Value::object([("id", id.into())]))
    }

    async fn read(&self, call: &Call, state: &Value) -> Outcome<Option<Value>> {
        let Some(row) = call.fetch(&entry(Method::Get, "rules", state.text("id"))).await? else { return Ok(None) };
        let node = |text: &str| {
            text.split_once(':')
                .map_or((text.to_owned(), Value::Null), |(node, priority)| (node.to_owned(), priority.into()))
        };
        let is_of_nodes = row.text("type") == "node-affinity";
        let found = Value::object([
            ("id", state.text("id").into()),
            ("rule", state.text("id").into()),
            ("type", row.text("type").into()),
            ("resources", split_list(row.text("resources")).collect()),
            ("nodes", is_of_nodes.then(|| Value::Map(split_list(row.text("nodes")).map(node).collect())).into()),
            ("affinity", (!is_of_nodes).then(|| row.text("affinity")).into()),
            ("comment", comment(state, &row)),
        ]);
        Ok(Some(found.with("disable", row.count("disable").is_some()).with("strict", row.count("strict").is_some())))
    }

    async fn write(&self, call: &Call, prior: &Value, planned: &Value) -> Outcome<Value> {
        let options = |rule: &Value| {
            let node = |(name, priority): (&String, &Value)| {
                if priority.is_null() { name.clone() } else { format!("{name}:{}", priority.spelled()) }
            };
            let mut options = ["type", "affinity", "comment"].map(|name| (name, rule.text(name).to_owned())).to_vec();
            options.extend(
                ["disable", "strict"].into_iter().filter(|name| rule.is_on(name)).map(|name| (name, "1".to_owned())),
            );
            let nodes = rule.get("nodes").fields().map(node).collect::<Vec<_>>().join(",");
            [options, vec![("resources", rule.texts("resources").join(",")), ("nodes", nodes)]].concat()
        };
        send(
            call,
            ["rules", "rule", planned.text("rule")],
            (!prior.is_null()).then(|| options(prior)),
            options(planned),
        )
        .await?;
        Ok(Value::object([("id", planned.text("rule").into())]))
    }

    async fn remove(&self, call: &Call, state: &Value) -> Outcome {
        remove(call, "rules", state).await
    }
}
