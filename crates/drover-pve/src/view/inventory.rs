//! What a cluster holds and offers.

use drover_engine::inventory::{Door, Guest, GuestDetails, Image, Node, Storage};
use drover_plan::Mark;

use super::text::{BOLD, NOTABLE, cell, column_width, escaped, painted, size, table, transition, whereabouts};

pub(crate) fn guest_table(guests: &[Guest]) -> String {
    table(["VMID", "NAME", "TYPE", "NODE", "STATUS", "MEMORY", "POOL", "TAGS"], guests.iter().map(guest_row))
}

pub(crate) fn door_table(doors: &[Door]) -> String {
    let row = |door: &Door| {
        let [vmid, name, kind, node, status, memory, pool, tags] = guest_row(&door.guest);
        let addresses = door.addresses.iter().map(ToString::to_string).collect::<Vec<_>>().join(",");
        let addresses = if addresses.is_empty() && door.doubt.is_some() { "unknown".to_owned() } else { addresses };
        [vmid, name, kind, node, status, memory, pool, tags, cell(Some(addresses))]
    };
    table(["VMID", "NAME", "TYPE", "NODE", "STATUS", "MEMORY", "POOL", "TAGS", "ADDRESSES"], doors.iter().map(row))
}

fn guest_row(guest: &Guest) -> [String; 8] {
    [
        guest.vmid.to_string(),
        cell(guest.name.as_ref()),
        guest.kind.to_string(),
        guest.node.clone(),
        status(guest),
        cell(guest.memory.map(size)),
        cell(guest.pool.as_ref()),
        cell(Some(guest.tags.join(","))),
    ]
}

fn status(guest: &Guest) -> String {
    let status = if guest.template { "template" } else { &guest.status };
    guest.lock.as_ref().map_or_else(|| status.to_owned(), |lock| format!("{status},lock={lock}"))
}

pub(crate) fn guest_details(details: &GuestDetails) -> String {
    let GuestDetails { guest, mark, config, pending, .. } = details;
    let mut facts = vec![whereabouts(Some(guest.kind), Some(guest.vmid), Some(&guest.node)), status(guest)];
    facts.extend(guest.pool.as_ref().map(|pool| format!("in pool {pool}")));
    facts.extend(mark.as_ref().map(|mark| format!("`{}` of fleet {}", mark.guest, mark.fleet)));
    let mut text = format!("{}: {}\n", painted(BOLD, &cell(guest.name.as_ref())), escaped(&facts.join(", ")));

    let width = column_width(config.keys().chain(pending.iter().map(|difference| &difference.option)));
    let line = |option: &str, value: &str| format!("    {:width$}  {}\n", escaped(option), escaped(value));
    for (option, value) in config {
        let value = if option == "description" { &Mark::notes(value) } else { value };
        let options = [option.as_str()].into_iter().chain(std::iter::repeat(""));
        text.extend(options.zip(value.lines()).map(|(option, value)| line(option, value)));
    }
    if !pending.is_empty() {
        text.push_str(&format!("\n{}\n", painted(NOTABLE, "Pending until its next restart:")));
        text.extend(pending.iter().map(|it| line(&it.option, &transition(it.old.as_deref(), it.new.as_deref()))));
    }
    text
}

pub(crate) fn node_tables(nodes: &[Node]) -> String {
    let node_row = |node: &Node| {
        [
            node.name.clone(),
            node.status.clone(),
            cell(node.cpus),
            cell(node.memory.map(size)),
            cell(node.memory_used.map(size)),
            node.guests.to_string(),
            cell(node.bridges.as_ref().map(|bridges| bridges.join(","))),
        ]
    };
    let storage_row = |node: &Node, storage: &Storage| {
        [
            node.name.clone(),
            storage.name.clone(),
            storage.plugin.clone(),
            if storage.shared { "yes" } else { "no" }.to_owned(),
            if storage.active { cell(storage.free.map(size)) } else { "inactive".to_owned() },
            cell(Some(storage.content.join(","))),
        ]
    };
    let storages = nodes.iter().flat_map(|node| node.storages.iter().flatten().map(|it| storage_row(node, it)));
    let tables = [
        table(["NODE", "STATUS", "CPUS", "MEMORY", "USED", "GUESTS", "BRIDGES"], nodes.iter().map(node_row)),
        table(["NODE", "STORAGE", "TYPE", "SHARED", "FREE", "CONTENT"], storages),
    ];
    tables.join("\n")
}

pub(crate) fn image_table(images: &[Image]) -> String {
    let row = |image: &Image| {
        let name = cell(image.name.as_ref());
        [image.kind.as_str().to_owned(), name, cell(image.vmid), cell(image.size.map(size)), image.nodes.join(",")]
    };
    table(["TYPE", "NAME", "VMID", "SIZE", "NODES"], images.iter().map(row))
}
