//! Gives a value its argument's type, as Ansible does for a module in Python. No message repeats a value.

use drover_plan::nearest;
use serde_json::{Map, Value};

use crate::table::{Argument, Type};

pub(crate) type Values = Map<String, Value>;

/// Converts what is written, and adds a fault for all that is wrong. `path` is that of the map itself.
pub(crate) fn convert_all(table: &[Argument], written: &Values, path: &str, faults: &mut Vec<String>) -> Values {
    let mut values = Values::new();
    for (name, value) in written.iter().filter(|(name, _)| !name.starts_with("_ansible_")) {
        let Some(argument) = table.iter().find(|argument| argument.name == name) else {
            faults.push(format!("Unsupported parameter `{path}{name}`{}", hint(table, name)));
            continue;
        };
        if is_unset(argument, value) {
            continue;
        }
        match convert(argument, value, &format!("{path}{name}"), faults) {
            Ok(value) => drop(values.insert(name.clone(), value)),
            Err(expected) => faults.push(format!("`{path}{name}` {expected}")),
        }
    }
    let is_missing = |it: &&Argument| it.is_required && written.get(it.name).is_none_or(|value| is_unset(it, value));
    faults.extend(table.iter().filter(is_missing).map(|it| format!("missing required argument `{path}{}`", it.name)));
    values
}

pub(crate) fn add_defaults(table: &[Argument], values: &mut Values) {
    for argument in table {
        let default = argument.default.and_then(|text| convert(argument, &text.into(), "", &mut Vec::new()).ok());
        default.into_iter().for_each(|value| _ = values.entry(argument.name).or_insert(value));
    }
}

fn hint(table: &[Argument], name: &str) -> String {
    let family = name.trim_end_matches(|character: char| character.is_ascii_digit());
    match table.iter().find(|it| it.option.is_some_and(|option| option == name || option == family)) {
        Some(Argument { name: meant, kind: Type::Slots(_), .. }) => format!("; it goes inside `{meant}`"),
        meant => (meant.map(|it| it.name).or_else(|| nearest(name, table.iter().map(|it| it.name))))
            .map_or_else(String::new, |meant| format!("; did you mean `{meant}`?")),
    }
}

/// `default([])` and `default('')` are written where `omit` is meant. Tags and notes can really be empty, and an
/// empty `vmid` must not make a task go by name.
fn is_unset(argument: &Argument, value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Array(items) => items.is_empty() && argument.name != "tags",
        Value::String(text) => text.is_empty() && !["description", "tags", "vmid"].contains(&argument.name),
        _ => false,
    }
}

fn convert(argument: &Argument, value: &Value, path: &str, faults: &mut Vec<String>) -> Result<Value, String> {
    let mut record = |table, value: &Value| {
        let mut values = convert_all(table, &map(value, None)?, &format!("{path}."), faults);
        add_defaults(table, &mut values);
        Ok::<Value, String>(values.into())
    };
    let value = match argument.kind {
        Type::Text | Type::Path => text(value)?.into(),
        Type::Loose => loose(value)?.into(),
        Type::Integer => integer(value).ok_or("must be a whole number")?.into(),
        Type::Switch => switch(value).ok_or("must be true or false")?.into(),
        Type::Texts => match value {
            Value::Array(items) => items.iter().map(text).collect::<Result<_, _>>()?,
            _ => text(value)?.split(',').filter(|item| !item.trim().is_empty()).collect(),
        },
        Type::Slots(family) => slots(family, &map(value, Some(family))?)?.into(),
        Type::Properties => {
            map(value, None)?.iter().map(|(key, it)| Ok((key.clone(), loose(it)?))).collect::<Result<_, String>>()?
        }
        Type::Record(table) => record(table, value)?,
        Type::Records(table) => value
            .as_array()
            .map_or(std::slice::from_ref(value), Vec::as_slice)
            .iter()
            .map(|item| record(table, item))
            .collect::<Result<_, _>>()?,
    };
    match argument.choices {
        choices if choices.is_empty() || choices.iter().any(|choice| value == *choice) => Ok(value),
        choices => Err(format!("must be one of: {}", choices.join(", "))),
    }
}

/// YAML has lost how a boolean or a fraction was written: `no` and `24.10` arrive as false and 24.1.
fn text(value: &Value) -> Result<String, String> {
    match value {
        Value::Bool(_) => Err("must be text, and YAML has read it as a boolean; put it in quotes".to_owned()),
        Value::Number(number) if number.is_f64() => {
            Err("must be text, and YAML has read it as a number; put it in quotes".to_owned())
        }
        _ => loose(value),
    }
}

fn loose(value: &Value) -> Result<String, String> {
    match value {
        Value::String(text) => Ok(text.clone()),
        Value::Bool(is_on) => Ok(u8::from(*is_on).to_string()),
        Value::Number(number) => Ok(number.to_string()),
        _ => Err("must be text".to_owned()),
    }
}

fn integer(value: &Value) -> Option<i64> {
    let text = loose(value).ok().filter(|_| !value.is_boolean())?;
    let (whole, fraction) = text.trim().split_once('.').unwrap_or((text.trim(), ""));
    whole.parse().ok().filter(|_| fraction.bytes().all(|digit| digit == b'0'))
}

fn switch(value: &Value) -> Option<bool> {
    match loose(value).ok()?.trim().to_ascii_lowercase().as_str() {
        "1" | "1.0" | "true" | "yes" | "on" | "y" | "t" => Some(true),
        "0" | "0.0" | "false" | "no" | "off" | "n" | "f" => Some(false),
        _ => None,
    }
}

fn map(value: &Value, family: Option<&str>) -> Result<Values, String> {
    let parsed = match value {
        Value::Object(fields) => Some(fields.clone()),
        // JSON is YAML, and so is a Python literal.
        Value::String(text) if text.trim_start().starts_with('{') => {
            drover_yaml::parse(text).ok().and_then(|it| it.root).and_then(|root| from_yaml(&root).as_object().cloned())
        }
        Value::String(text) => assignments(text, family),
        _ => None,
    };
    parsed.ok_or_else(|| "must be a map, or text that holds one".to_owned())
}

fn from_yaml(node: &drover_yaml::Node) -> Value {
    match node.value() {
        drover_yaml::Value::Map(entries) => {
            entries.iter().map(|it| (it.name().to_owned(), from_yaml(&it.value))).collect()
        }
        drover_yaml::Value::List(items) => items.iter().map(from_yaml).collect(),
        drover_yaml::Value::Plain(text) if text == "None" => Value::Null,
        _ => node.text().into(),
    }
}

/// `a=1, b=2`. Among slots only a slot's name begins an entry, since each value has commas of its own.
fn assignments(text: &str, family: Option<&str>) -> Option<Values> {
    let mut entries: Vec<(&str, String)> = Vec::new();
    for part in text.split([',', ' ']).filter(|part| !part.is_empty()) {
        let begins = |(name, _): &(&str, &str)| {
            family.is_none_or(|it| name.strip_prefix(it).is_some_and(|it| it.parse::<u8>().is_ok()))
        };
        match part.split_once('=').filter(begins) {
            Some((name, value)) => entries.push((name, value.to_owned())),
            None => entries.last_mut().filter(|_| family.is_some())?.1.push_str(&format!(",{part}")),
        }
    }
    Some(entries.into_iter().map(|(name, value)| (name.to_owned(), value.trim_matches(['"', '\'']).into())).collect())
}

fn slots(family: &str, written: &Values) -> Result<Values, String> {
    let slot = |(name, value): (&String, &Value)| match name.parse::<u32>() {
        Ok(number) => Err(format!("has the slot `{number}`; write `{family}{number}`")),
        Err(_) => Ok((name.clone(), text(value).map_err(|why| format!("has a `{name}` that {why}"))?.into())),
    };
    written.iter().filter(|(_, value)| !value.is_null()).map(slot).collect()
}
