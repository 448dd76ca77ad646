//! What the handlers need to know of guest options, on top of their schema.

use drover_schema::{GuestKind, OptionSpec, Properties, Release, Role, ValueType, lookup};
use serde_json::Value;

use crate::disk::is_unused_key;
use crate::params::is_digits;
use crate::raw_lines;
use crate::refusal::{Outcome, Refusal, fail};

const DEFAULT_MEMORY: u64 = 512;

/// The option, if create and update take it.
pub(crate) fn settable(kind: GuestKind, key: &str, release: Release) -> Option<&'static OptionSpec> {
    lookup(kind, key)
        .filter(|option| option.exists_in(release) && (option.role() == Role::Config || is_unused_key(key)))
}

/// Whether `delete` and `revert` know the key.
pub(crate) fn exists(kind: GuestKind, key: &str, release: Release) -> bool {
    let is_stored = |option: &OptionSpec| match key {
        "digest" | raw_lines::KEY => false,
        "vmstate" => true,
        _ => matches!(option.role(), Role::Config | Role::Managed),
    };
    lookup(kind, key).is_some_and(|option| option.exists_in(release) && is_stored(option))
}

pub(crate) fn type_name(option: &OptionSpec) -> &'static str {
    match option.value().value_type() {
        ValueType::Boolean => "boolean",
        ValueType::Integer => "integer",
        ValueType::Number => "number",
        _ => "string",
    }
}

pub(crate) fn list(text: &str) -> Vec<String> {
    drover_schema::split_list(text).map(str::to_owned).collect()
}

/// Whether the key is `family` followed by a number.
pub(crate) fn is_in(key: &str, family: &str) -> bool {
    key.strip_prefix(family).is_some_and(is_digits)
}

/// The key with `#` in place of its number, if it ends in one.
pub(crate) fn family(key: &str) -> String {
    let stem = key.trim_end_matches(|c: char| c.is_ascii_digit());
    if stem == key { key.to_owned() } else { format!("{stem}#") }
}

/// What Proxmox's parser for the option makes of a value.
pub(crate) fn interpret(kind: GuestKind, key: &str, text: &str) -> Outcome<Properties> {
    let Some(option) = lookup(kind, key) else { fail!("unknown setting '{key}'") };
    option.interpret(key, text).map_err(|invalid| Refusal::failure(invalid.to_string()))
}

/// None, for a value that is absent or makes no sense.
pub(crate) fn properties(kind: GuestKind, key: &str, text: Option<&str>) -> Properties {
    text.and_then(|text| interpret(kind, key, text).ok()).unwrap_or_default()
}

pub(crate) fn reprint(kind: GuestKind, key: &str, properties: &Properties) -> String {
    lookup(kind, key).map(|option| option.reprint(properties)).unwrap_or_default()
}

pub(crate) fn with_property(kind: GuestKind, key: &str, text: &str, name: &str, value: String) -> Outcome<String> {
    let mut properties = interpret(kind, key, text)?;
    properties.set(name, value);
    Ok(reprint(kind, key, &properties))
}

/// A stored value as a read shows it.
pub(crate) fn shown(kind: GuestKind, key: &str, text: &str) -> Value {
    let is_whole = lookup(kind, key).is_some_and(|option| matches!(type_name(option), "boolean" | "integer"));
    match text.parse::<i64>() {
        _ if key == "cipassword" => crate::request_log::MASK.into(),
        _ if key == raw_lines::KEY => raw_lines::shown(text),
        Ok(number) if is_whole || key == "snaptime" => number.into(),
        _ => text.into(),
    }
}

/// In MiB, for either type of guest.
pub(crate) fn memory(text: Option<&str>) -> u64 {
    properties(GuestKind::Qemu, "memory", text)
        .get("current")
        .and_then(|size| size.parse().ok())
        .unwrap_or(DEFAULT_MEMORY)
}

pub(crate) fn boot_order(boot: &str) -> Vec<String> {
    list(properties(GuestKind::Qemu, "boot", Some(boot)).get("order").unwrap_or_default())
}

pub(crate) fn print_boot_order(devices: &[String]) -> String {
    if devices.is_empty() { String::new() } else { format!("order={}", devices.join(";")) }
}

/// Keeps `cpuunits` within what cgroup v2 allows.
pub(crate) fn clamp_cpu_units(text: &str) -> String {
    text.parse::<u64>().map_or_else(|_| text.to_owned(), |units| units.clamp(1, 10_000).to_string())
}

pub(crate) fn qemu_version(release: Release) -> &'static str {
    if release >= Release::V9 { "10.1" } else { "9.2" }
}

/// The value of `meta`.
pub(crate) fn creation_record(release: Release, now: u64) -> String {
    format!("creation-qemu={}.0,ctime={now}", qemu_version(release))
}
