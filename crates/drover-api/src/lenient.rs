//! Proxmox does not check its answers against their schema: any number may be text, and any text a number.

use serde::{Deserialize, Deserializer};
use serde_json::Value;

pub(crate) fn as_text(value: Value) -> Option<String> {
    match value {
        Value::Null => None,
        Value::String(text) => Some(text),
        Value::Bool(flag) => Some(u8::from(flag).to_string()),
        other => Some(other.to_string()),
    }
}

pub(crate) fn optional_text<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    Value::deserialize(deserializer).map(as_text)
}

pub(crate) fn text<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    optional_text(deserializer).map(Option::unwrap_or_default)
}

pub(crate) fn optional_number<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<u64>, D::Error> {
    // Perl prints a large size as a float.
    let parse = |text: String| text.parse().ok().or_else(|| text.parse::<f64>().ok().map(|number| number as u64));
    optional_text(deserializer).map(|text| text.and_then(parse))
}

pub(crate) fn vmid<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u32, D::Error> {
    text(deserializer)?.parse().map_err(|_| serde::de::Error::custom("a VMID is not a number"))
}

pub(crate) fn optional_flag<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<bool>, D::Error> {
    optional_text(deserializer).map(|text| text.map(|text| !matches!(text.as_str(), "" | "0")))
}

pub(crate) fn flag<'de, D: Deserializer<'de>>(deserializer: D) -> Result<bool, D::Error> {
    optional_flag(deserializer).map(Option::unwrap_or_default)
}

pub(crate) fn list<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    text(deserializer).map(|text| drover_schema::split_list(&text).map(str::to_owned).collect())
}
