//! The data sources that list guests.

use drover_engine::inventory::Guest;
use drover_schema::GuestKind;
use regex::Regex;

use crate::call::Call;
use crate::problem::{Outcome, Problem};
use crate::schema::{self, Attribute, Block, Type, integer, of, root, several, switch, text};
use crate::value::Value;

fn row_schema() -> Vec<Attribute> {
    vec![
        text("name").result(),
        text("node_name").required(),
        text("status"),
        schema::list("tags").result(),
        switch("template"),
        integer("vm_id").required(),
    ]
}

fn plural(kind: GuestKind) -> &'static str {
    if kind == GuestKind::Qemu { "vms" } else { "containers" }
}

pub(super) fn list_schema(kind: GuestKind) -> Block {
    let filter = [
        text("name").required().among("name template status node_name"),
        switch("regex"),
        schema::list("values").required(),
    ];
    root([
        text("id").computed(),
        text("node_name"),
        schema::list("tags"),
        of(plural(kind), Type::Object(row_schema()).list()).result(),
    ])
    .holding([several("filter", 0, filter)])
}

pub(super) fn vm_schema() -> Block {
    Block { is_deprecated: true, ..root([row_schema(), vec![text("id").computed()]].concat()) }
}

/// As to bpg, a paused VM is running.
fn row(guest: &Guest) -> Value {
    let mut tags = guest.tags.clone();
    tags.sort();
    Value::object([
        ("name", guest.name.as_deref().unwrap_or_default().into()),
        ("node_name", guest.node.as_str().into()),
        ("status", if guest.status == "stopped" { "stopped" } else { "running" }.into()),
        ("tags", tags.into_iter().collect()),
        ("template", guest.template.into()),
        ("vm_id", guest.vmid.into()),
    ])
}

pub(super) async fn list(call: &Call<'_>, kind: GuestKind, config: Value) -> Outcome<Value> {
    let listing = call.provider.guests().await?;
    let is_asked = |node: &str| ["", node].contains(&config.text("node_name"));
    for gap in listing.gaps.iter().filter(|gap| is_asked(&gap.node)) {
        call.say(Problem::warning(format!("The guests of {} are not listed", gap.node), gap.to_string()));
    }
    let mut filters = Vec::new();
    for (filter, position) in config.get("filter").items().iter().zip(0..) {
        let pattern = |text: &str| {
            Regex::new(&if filter.is_on("regex") { text.to_owned() } else { format!("^{}$", regex::escape(text)) })
        };
        let invalid = |error: regex::Error| {
            Problem::error("Invalid value for `values`", error.to_string())
                .at(format!("filter.{position}.values").as_str())
        };
        filters.push((
            filter.text("name"),
            filter.texts("values").into_iter().map(pattern).collect::<Result<Vec<_>, _>>().map_err(invalid)?,
        ));
    }
    let is_wanted = |guest: &&Guest| {
        let field =
            |name: &str| if name == "template" { guest.template.to_string() } else { row(guest).text(name).to_owned() };
        let has_tags = config
            .texts("tags")
            .into_iter()
            .map(str::trim)
            .all(|tag| tag.is_empty() || guest.tags.iter().any(|it| it == tag));
        let passes = filters.iter().all(|(name, patterns)| patterns.iter().any(|it| it.is_match(&field(name))));
        guest.kind == kind && guest.status != "unknown" && is_asked(&guest.node) && has_tags && passes
    };
    let mut guests: Vec<&Guest> = listing.items.iter().filter(is_wanted).collect();
    guests.sort_by_key(|guest| (&guest.node, guest.vmid));
    Ok(config.clone().with("id", plural(kind)).with(plural(kind), guests.into_iter().map(row).collect::<Value>()))
}

pub(super) async fn vm(call: &Call<'_>, config: &Value) -> Outcome<Value> {
    let (listing, vmid) = (call.provider.guests().await?, config.get("vm_id").spelled());
    let guest = listing
        .items
        .iter()
        .find(|it| it.kind == GuestKind::Qemu && it.vmid.to_string() == vmid && it.status != "unknown");
    let guest = guest.ok_or_else(|| {
        Problem::error(format!("VM {vmid} was not found"), "No node that can be reached has it.").at("vm_id")
    })?;
    Ok(row(guest).with("id", vmid))
}
