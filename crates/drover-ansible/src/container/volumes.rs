//! `disk`, `disk_volume` and `mount_volumes`, in Proxmox's text.

use drover_plan::{Written, WrittenOption};
use serde_json::Value;

use crate::arguments::Arguments;
use crate::task::Refusal;

pub(super) fn options(arguments: &Arguments) -> Result<Vec<WrittenOption>, Refusal> {
    let option = |name, key: &str, text| arguments.option(name, key, Written::Whole(text));
    let mut options = Vec::from_iter(arguments.text("disk").map(|text| option("disk", "rootfs", text.to_owned())));
    if let Some(parts) = arguments.get("disk_volume") {
        options.push(option("disk_volume", "rootfs", text("disk_volume", parts)?));
    }
    for parts in arguments.get("mount_volumes").and_then(Value::as_array).into_iter().flatten() {
        let slot = parts.get("id").and_then(Value::as_str).unwrap_or_default();
        if !slot.starts_with("mp") || options.iter().any(|other| other.key.value == slot) {
            return Err(Refusal("mount_volumes: each `id` is a slot of its own, such as mp0".to_owned()));
        }
        options.push(option("mount_volumes", slot, text("mount_volumes", parts)?));
    }
    Ok(options)
}

fn text(name: &str, parts: &Value) -> Result<String, Refusal> {
    let part = |key| parts.get(key).and_then(Value::as_str);
    let refuse = |why| Err(Refusal(format!("{name}: {why}")));
    let volume = match (part("storage"), part("volume"), parts.get("size"), part("host_path")) {
        (Some(storage), Some(volume), Some(size), None) => format!("{storage}:{volume},size={size}G"),
        (Some(storage), None, Some(size), None) => format!("{storage}:{size}"),
        (None, None, None, Some(path)) => path.to_owned(),
        (.., Some(_)) => return refuse("`host_path` excludes `storage`, `volume` and `size`"),
        _ => return refuse("give `storage` and `size` together, or `host_path`"),
    };
    let options = parts.get("options").and_then(Value::as_object).into_iter().flatten();
    let properties: Vec<_> = options
        .filter_map(|(key, value)| Some((key.as_str(), value.as_str()?)))
        .chain(part("mountpoint").map(|it| ("mp", it)))
        .collect();
    let mut texts = properties
        .iter()
        .map(|(_, value)| *value)
        .chain(["storage", "volume", "host_path"].into_iter().filter_map(part));
    if texts.any(|text| text.contains(',')) {
        return refuse("Proxmox has no way to hold a comma here");
    }
    Ok(properties.iter().fold(volume, |text, (key, value)| format!("{text},{key}={value}")))
}
