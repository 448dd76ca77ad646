//! The data sources for nodes, storages, files and the version.

use drover_api::{Method, Request};
use drover_schema::split_list;

use crate::call::Call;
use crate::problem::{Outcome, Problem};
use crate::resources::files;
use crate::schema::{Block, Type, integer, number, of, root, switch, text};
use crate::value::Value;

/// Each result, with its type and Proxmox's field.
const OF_NODES: [(&str, Type, &str); 9] = [
    ("names", Type::Text, "node"),
    ("online", Type::Switch, "status"),
    ("cpu_count", Type::Number, "maxcpu"),
    ("cpu_utilization", Type::Number, "cpu"),
    ("memory_available", Type::Number, "maxmem"),
    ("memory_used", Type::Number, "mem"),
    ("ssl_fingerprints", Type::Text, "ssl_fingerprint"),
    ("support_levels", Type::Text, "level"),
    ("uptime", Type::Number, "uptime"),
];

async fn get(call: &Call<'_>, request: Request) -> Outcome<Value> {
    Ok(Value::from_json(&call.client()?.call(&request).await?))
}

/// Proxmox's own order changes from call to call.
fn sorted<'a>(rows: &'a Value, field: &str) -> Vec<&'a Value> {
    let mut rows: Vec<&Value> = rows.items().iter().collect();
    rows.sort_by_key(|row| row.text(field));
    rows
}

pub(super) fn nodes_schema() -> Block {
    root(Vec::from_iter(
        OF_NODES.into_iter().map(|(name, kind, _)| of(name, kind.list()).result()).chain([text("id").computed()]),
    ))
}

pub(super) async fn nodes(call: &Call<'_>) -> Outcome<Value> {
    let rows = get(call, Request::new(Method::Get, ["nodes"])).await?;
    let column = |(name, kind, field): (&str, Type, &str)| {
        let cell = |row: &Value| match (&kind, kind.conformed(row.get(field))) {
            (Type::Switch, _) => (row.text(field) == "online").into(),
            (_, Value::Number(number)) => ((number * 100.0).round() / 100.0).into(),
            (Type::Number, _) => 0.into(),
            (_, text) => Value::from(text.as_str()),
        };
        (name.to_owned(), sorted(&rows, "node").into_iter().map(cell).collect())
    };
    Ok(Value::Map(OF_NODES.into_iter().map(column).collect()).with("id", "nodes"))
}

pub(super) fn datastores_schema() -> Block {
    let datastore = vec![
        text("id").required(),
        text("node_name").required(),
        text("type").required(),
        of("content_types", Type::Text.set()).result(),
        switch("active"),
        switch("enabled"),
        switch("shared"),
        integer("space_available"),
        integer("space_total"),
        integer("space_used"),
        number("space_used_fraction"),
    ];
    let filters = vec![of("content_types", Type::Text.set()), text("id"), text("target")];
    root([
        text("node_name").required(),
        of("datastores", Type::Object(datastore).list()).nested(),
        of("filters", Type::Object(filters)).nested(),
    ])
}

pub(super) async fn datastores(call: &Call<'_>, config: Value) -> Outcome<Value> {
    let content = config.texts("filters.content_types").join(",");
    let filters = [
        ("content", content.as_str()),
        ("storage", config.text("filters.id")),
        ("target", config.text("filters.target")),
    ];
    let request = Request::new(Method::Get, ["nodes", config.text("node_name"), "storage"]);
    let rows = get(call, request.with_all(filters.into_iter().filter(|(_, text)| !text.is_empty()))).await?;
    let datastore = |row: &Value| {
        let renamed = [
            ("id", "storage"),
            ("space_available", "avail"),
            ("space_total", "total"),
            ("space_used", "used"),
            ("space_used_fraction", "used_fraction"),
        ];
        let row = renamed.into_iter().fold(row.clone(), |it, (name, field)| it.with(name, row.get(field).clone()));
        row.clone()
            .with("node_name", config.text("node_name"))
            .with("content_types", split_list(row.text("content")).collect::<Value>())
    };
    Ok(config.clone().with("datastores", sorted(&rows, "storage").into_iter().map(datastore).collect::<Value>()))
}

pub(super) fn file_schema() -> Block {
    root([
        text("node_name").required(),
        text("datastore_id").required(),
        text("content_type").required().among("backup images import iso rootdir snippets vztmpl"),
        text("file_name").required(),
        text("id").result(),
        text("file_format").result(),
        integer("file_size").result(),
        integer("vmid").result(),
    ])
}

pub(super) async fn file(call: &Call<'_>, config: Value) -> Outcome<Value> {
    let (rows, name) = (files(call, &config).await?, config.text("file_name"));
    let row = rows.items().iter().find(|row| row.text("volid").rsplit(['/', ':']).next() == Some(name));
    let detail = || {
        format!(
            "{} on {} has no such {}.",
            config.text("datastore_id"),
            config.text("node_name"),
            config.text("content_type")
        )
    };
    let row = row.ok_or_else(|| Problem::error(format!("`{name}` was not found"), detail()).at("file_name"))?;
    let results = [("id", "volid"), ("file_format", "format"), ("file_size", "size"), ("vmid", "vmid")];
    Ok(results.into_iter().fold(config.clone(), |it, (name, field)| it.with(name, row.get(field).clone())))
}

pub(super) fn version_schema() -> Block {
    root(["id", "release", "repository_id", "version"].map(|name| text(name).result()))
}

pub(super) async fn version(call: &Call<'_>) -> Outcome<Value> {
    let row = get(call, Request::new(Method::Get, ["version"])).await?;
    Ok(row.clone().with("id", "version").with("repository_id", row.text("repoid")))
}
