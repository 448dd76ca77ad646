//! The arguments of the two guests, with bpg's defaults and the options that they stand for.

mod container;
mod vm;
mod vm_drives;

use std::collections::BTreeSet;

use drover_schema::{GuestKind, split_list};

use crate::schema::{Attribute, Block, Spelling, integer, list, several, single, switch, text};
use crate::value::Value;

const MOST_MEMORY: i32 = 268_435_456;

pub(super) fn schema(kind: GuestKind) -> Block {
    let mut block = if kind == GuestKind::Qemu { vm::schema() } else { container::schema() };
    block.attributes.extend([
        text("id").computed(),
        integer("vm_id").computed().compared(|_, wanted| *wanted == (-1).into()),
        text("node_name").required(),
        text("pool_id").or("").sticky().compared(|_, wanted| wanted.is_zero()),
        text("description").or("").to("description").spelled(Spelling::Notes).compared(same_lines),
        text("hook_script_file_id").or("").to("hookscript"),
        list("tags").to("tags").spelled(Spelling::Joined(';')).compared(same_set),
        switch("protection").or(false).to("protection"),
        switch("template").or(false),
        switch("started").or(true).only_if(|guest| !guest.is_on("template")),
        integer("timeout_clone").or(1800),
        integer("timeout_create").or(1800),
    ]);
    let step = |name, target| integer(name).or(-1).to(target);
    block.blocks.push(single(
        "startup",
        [step("order", "startup.order"), step("up_delay", "startup.up"), step("down_delay", "startup.down")],
    ));
    block
}

fn cloning(more: impl IntoIterator<Item = Attribute>) -> Block {
    let own =
        [text("datastore_id").or(""), switch("full").or(true), text("node_name").or(""), integer("vm_id").required()];
    single("clone", Vec::from_iter(own.into_iter().chain(more)))
}

/// `targets` are the address and the gateway of each family.
fn ip_config(most: usize, targets: [[&'static str; 2]; 2]) -> Block {
    let family = |name, [address, gateway]: [&'static str; 2]| {
        single(name, [text("address").or("").to(address), text("gateway").or("").to(gateway)])
    };
    let [v4, v6] = targets;
    several("ip_config", most, []).holding([family("ipv4", v4), family("ipv6", v6)])
}

fn words(value: &Value) -> impl Iterator<Item = &str> {
    value.items().iter().chain([value]).flat_map(|it| split_list(it.as_str()))
}

fn same_set(stored: &Value, wanted: &Value) -> bool {
    let [stored, wanted] = [stored, wanted].map(|it| words(it).map(str::to_lowercase).collect::<BTreeSet<_>>());
    stored == wanted
}

fn same_words(stored: &Value, wanted: &Value) -> bool {
    words(stored).eq(words(wanted))
}

fn same_lines(stored: &Value, wanted: &Value) -> bool {
    fn lines(value: &Value) -> impl Iterator<Item = &str> {
        value.items().iter().chain([value]).flat_map(|it| it.as_str().trim().lines()).map(str::trim_end)
    }
    lines(stored).eq(lines(wanted))
}

/// Proxmox drops blank lines and comments among keys.
fn same_keys(stored: &Value, wanted: &Value) -> bool {
    fn keys(value: &Value) -> impl Iterator<Item = &str> {
        value
            .items()
            .iter()
            .flat_map(|it| it.as_str().lines())
            .map(str::trim)
            .filter(|it| !it.is_empty() && !it.starts_with('#'))
    }
    keys(stored).eq(keys(wanted))
}

/// An empty one asks Proxmox to draw it.
fn same_id(stored: &Value, wanted: &Value) -> bool {
    wanted.is_zero() || stored.as_str().eq_ignore_ascii_case(wanted.as_str())
}
