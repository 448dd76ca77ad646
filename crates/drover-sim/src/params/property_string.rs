//! Parameters of the form `key=value,key=value` that are not a guest's options. None has aliases or a default key.

use std::collections::BTreeMap;

use drover_schema::Release;

use super::{MISSING, Param, UNKNOWN};

pub(crate) fn split(text: &str) -> Result<BTreeMap<&str, &str>, String> {
    let mut properties = BTreeMap::new();
    for part in text.split(',').filter(|part| !part.trim().is_empty()) {
        match part.split_once('=') {
            None => return Err("value without key, but schema does not define a default key".to_owned()),
            Some(("", _) | (_, "")) => return Err("missing key in comma-separated list property".to_owned()),
            Some((key, value)) if properties.insert(key, value).is_some() => {
                return Err(format!("duplicate key in comma-separated list property: {key}"));
            }
            Some(_) => {}
        }
    }
    Ok(properties)
}

/// Inside a property string, a boolean may be a word.
pub(crate) fn as_digit(value: &str) -> &str {
    match value.to_ascii_lowercase().as_str() {
        "on" | "yes" | "true" => "1",
        "off" | "no" | "false" => "0",
        _ => value,
    }
}

/// `place` names the parameter in the message.
pub(super) fn check(place: &str, keys: &[Param], text: &str, release: Release) -> Result<(), String> {
    let properties = split(text).map_err(|reason| format!("invalid format - {reason}\n"))?;
    let missing = keys.iter().filter(|key| key.required && !properties.contains_key(key.name));
    let mut errors: BTreeMap<&str, String> = missing.map(|key| (key.name, MISSING.to_owned())).collect();
    for (name, value) in properties {
        let checked = match keys.iter().find(|key| key.name == name) {
            Some(key) => key.check(name, if key.type_name == "boolean" { as_digit(value) } else { value }, release),
            None => Err(UNKNOWN.to_owned()),
        };
        errors.extend(checked.err().map(|reason| (name, reason)));
    }
    if errors.is_empty() {
        return Ok(());
    }
    let lines: String = errors.iter().map(|(name, reason)| format!("{place}.{name}: {reason}\n")).collect();
    Err(format!("invalid format - format error\n{lines}"))
}
