//! Reads one value as people write it, and spells it as Proxmox wants it.

use drover_schema::{DiskSize, ValueSpec, ValueType, split_list};

const MIB: u64 = 1 << 20;

/// Proxmox's spelling of `text`, or the text itself where no kinder reading applies. `name` is the option or property.
pub(crate) fn respell(name: &str, spec: &ValueSpec, text: &str) -> String {
    let trimmed = text.trim();
    let respelled = match spec.value_type() {
        ValueType::Boolean => boolean(trimmed).map(digit),
        ValueType::Integer | ValueType::Number if is_mebibytes(name) => mebibytes(trimmed).or_else(|| integer(trimmed)),
        ValueType::Integer | ValueType::Number => integer(trimmed),
        ValueType::DiskSize => size_with_unit(trimmed).map(|size| size.to_string()),
        ValueType::Choice(choices) => choice(choices, trimmed),
        ValueType::List => Some(join(name, split_list(trimmed))),
        _ if name == "hotplug" => Some(boolean(trimmed).map_or_else(|| join(name, split_list(trimmed)), digit)),
        _ if name == "description" => Some(text.trim_end().to_owned()),
        // A password may end in a space, but not in the newline that its file ends with.
        _ if name.ends_with("password") => Some(text.trim_end_matches(['\r', '\n']).to_owned()),
        _ => None,
    };
    let respelled = respelled.unwrap_or_else(|| trimmed.to_owned());
    if name == "host" { respelled.to_lowercase() } else { respelled }
}

/// Joins the items of a list as this option or property has them, if it is one.
pub(crate) fn join_list<'a>(name: &str, spec: &ValueSpec, items: impl Iterator<Item = &'a str>) -> Option<String> {
    let is_list = spec.value_type() == ValueType::List
        || matches!(name, "hotplug" | "searchdomain" | "affinity" | "env" | "sshkeys" | "ssh-public-keys");
    is_list.then(|| join(name, items))
}

fn join<'a>(name: &str, items: impl Iterator<Item = &'a str>) -> String {
    let separator = match name {
        "nameserver" | "searchdomain" => " ",
        "hotplug" | "affinity" => ",",
        "sshkeys" | "ssh-public-keys" => "\n",
        "env" => "\0",
        _ => ";",
    };
    items.map(str::trim).collect::<Vec<_>>().join(separator)
}

/// A switch as people write it.
pub fn boolean(text: &str) -> Option<bool> {
    match text.to_ascii_lowercase().as_str() {
        "1" | "true" | "yes" | "on" | "y" | "t" => Some(true),
        "0" | "false" | "no" | "off" | "n" | "f" => Some(false),
        _ => None,
    }
}

fn digit(value: bool) -> String {
    u8::from(value).to_string()
}

/// Drops leading zeros, which YAML 1.1 would take for octal.
fn integer(text: &str) -> Option<String> {
    text.parse::<i64>().ok().map(|number| number.to_string())
}

fn choice(choices: &[&str], text: &str) -> Option<String> {
    let text = match (choices, boolean(text)) {
        (["ignore", "on"], Some(true)) => "on",
        (["ignore", "on"], Some(false)) => "ignore",
        _ => text,
    };
    choices.iter().find(|choice| choice.eq_ignore_ascii_case(text)).map(|choice| (*choice).to_owned())
}

/// Whether an option or property counts MiB, and so may be written as `2G`.
pub fn is_mebibytes(name: &str) -> bool {
    matches!(name, "memory" | "current" | "balloon" | "swap")
}

fn mebibytes(text: &str) -> Option<String> {
    size_with_unit(text).filter(|size| size.bytes() % MIB == 0).map(|size| (size.bytes() / MIB).to_string())
}

/// Reads `8G`, `8g`, `8GB` and `8 GiB` alike. Every unit is binary, as in Proxmox.
pub(crate) fn size_with_unit(text: &str) -> Option<DiskSize> {
    let upper = text.to_ascii_uppercase();
    let short = upper.strip_suffix("IB").or_else(|| upper.strip_suffix('B')).unwrap_or(&upper);
    let number = short.strip_suffix(['K', 'M', 'G', 'T'])?;
    DiskSize::parse(&format!("{}{}", number.trim_end(), short.strip_prefix(number)?))
}
