//! A pool, and one member's place in it.

use async_trait::async_trait;
use drover_api::{Method, Request};

use crate::call::{Call, Resource};
use crate::problem::{Outcome, Problem, unless_missing};
use crate::schema::{Block, Proposal, Type, integer, of, root, text};
use crate::value::Value;

pub(crate) struct Pool;
pub(crate) struct Membership;

async fn pool(call: &Call<'_>, state: &Value) -> Outcome<Option<Value>> {
    call.fetch(&Request::for_pool(Method::Get, state.text("pool_id"))).await
}

#[async_trait(?Send)]
impl Resource for Pool {
    fn schema(&self) -> Block {
        let member = vec![text("datastore_id"), text("id"), text("node_name"), text("type"), integer("vm_id")];
        root([
            text("id").computed(),
            text("pool_id").required().replacing(),
            text("comment").or(""),
            of("members", Type::Object(member).list()).result(),
        ])
    }

    fn is_legacy(&self) -> bool {
        true
    }

    fn import(&self, id: &str) -> Outcome<Value> {
        Ok(Value::object([("pool_id", id.into())]))
    }

    async fn read(&self, call: &Call, state: &Value) -> Outcome<Option<Value>> {
        let Some(pool) = pool(call, state).await? else { return Ok(None) };
        let member = |row: &Value| {
            let texts = [("datastore_id", "storage"), ("id", "id"), ("node_name", "node"), ("type", "type")];
            Value::object(texts.map(|(name, field)| (name, row.text(field).into())))
                .with("vm_id", row.count("vmid").unwrap_or_default())
        };
        let comment = if state.text("comment").trim() == pool.text("comment").trim() {
            state.text("comment")
        } else {
            pool.text("comment")
        };
        let members: Value = pool.get("members").items().iter().map(member).collect();
        Ok(Some(state.clone().with("id", state.text("pool_id")).with("comment", comment).with("members", members)))
    }

    async fn review(&self, call: &Call, _: &Value, config: &Value, _: &mut Proposal) -> Outcome {
        call.provider.foreseen.borrow_mut().insert(config.text("pool_id").to_owned());
        Ok(())
    }

    async fn write(&self, call: &Call, prior: &Value, planned: &Value) -> Outcome<Value> {
        let name = planned.text("pool_id");
        let request = if prior.is_null() {
            Request::new(Method::Post, ["pools"]).with("poolid", name)
        } else {
            Request::for_pool(Method::Put, name)
        };
        call.client()?.call(&request.with("comment", planned.text("comment"))).await?;
        Ok(Value::object([("id", name.into()), ("members", Value::List(Vec::new()))]))
    }

    async fn remove(&self, call: &Call, state: &Value) -> Outcome {
        unless_missing(call.client()?.call(&Request::for_pool(Method::Delete, state.text("pool_id"))).await).map(drop)
    }
}

/// Its type, its id, and the parameter that names it.
fn member(state: &Value) -> (&'static str, String, &'static str) {
    match state.get("vm_id") {
        Value::Null => ("storage", state.text("storage_id").to_owned(), "storage"),
        vmid => ("vm", vmid.spelled(), "vms"),
    }
}

fn named(state: &Value) -> Value {
    let (kind, id, _) = member(state);
    state.clone().with("id", format!("{}/{kind}/{id}", state.text("pool_id"))).with("type", kind)
}

#[async_trait(?Send)]
impl Resource for Membership {
    fn schema(&self) -> Block {
        root([
            text("id").result(),
            text("type").result(),
            text("pool_id").required().replacing(),
            text("storage_id").replacing(),
            integer("vm_id").replacing(),
        ])
    }

    fn is_legacy(&self) -> bool {
        false
    }

    fn import(&self, id: &str) -> Outcome<Value> {
        match id.rsplitn(3, '/').collect::<Vec<_>>().as_slice() {
            [vmid, "vm", pool] if vmid.parse::<u32>().is_ok() => {
                Ok(Value::object([("pool_id", (*pool).into()), ("vm_id", (*vmid).into())]))
            }
            [storage, "storage", pool] => {
                Ok(Value::object([("pool_id", (*pool).into()), ("storage_id", (*storage).into())]))
            }
            _ => Err(Problem::error("Invalid id", "Write POOL/vm/VMID or POOL/storage/NAME.")),
        }
    }

    async fn read(&self, call: &Call, state: &Value) -> Outcome<Option<Value>> {
        call.memory.borrow_mut().is_imported = false;
        let ((kind, id, _), pool) = (member(state), pool(call, state).await?.unwrap_or_default());
        let is_it = |row: &Value| row.get(if kind == "vm" { "vmid" } else { "storage" }).spelled() == id;
        Ok(pool.get("members").items().iter().any(is_it).then(|| named(state)))
    }

    async fn review(&self, _: &Call, _: &Value, config: &Value, _: &mut Proposal) -> Outcome {
        let is_unclear = !config.is_null()
            && config.get("vm_id").is_null() == config.get("storage_id").is_null()
            && !config.is_unknown();
        if is_unclear {
            Err(Problem::error("A membership is of one member", "Set either `vm_id` or `storage_id`."))
        } else {
            Ok(())
        }
    }

    async fn write(&self, call: &Call, _: &Value, planned: &Value) -> Outcome<Value> {
        let (kind, id, parameter) = member(planned);
        if self.read(call, planned).await?.is_none() {
            let request = Request::for_pool(Method::Put, planned.text("pool_id")).with(parameter, id);
            call.client()?.call(&request.with_all((kind == "vm").then_some(("allow-move", 1)))).await?;
        }
        Ok(named(planned))
    }

    async fn remove(&self, call: &Call, state: &Value) -> Outcome {
        let (_, id, parameter) = member(state);
        if self.read(call, state).await?.is_some() {
            call.client()?
                .call(&Request::for_pool(Method::Put, state.text("pool_id")).with(parameter, id).with("delete", 1))
                .await?;
        }
        Ok(())
    }
}
