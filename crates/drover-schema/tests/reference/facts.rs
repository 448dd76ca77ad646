//! Puts the schema and the tables in one form, so that they can be compared.

use std::collections::BTreeMap;

use drover_schema::{Format, GuestKind, OptionSpec, Release, ValueSpec, ValueType, options};
use serde_json::{Map, Value};

use crate::departures::RENAMED;
use crate::published;

/// For each subject, such as `qemu net[n].tag`, what is said of each of its aspects, such as `maximum`.
pub(crate) type Facts = BTreeMap<String, Aspects>;
pub(crate) type Aspects = BTreeMap<&'static str, String>;

fn aspects<const N: usize>(pairs: [(&'static str, Option<String>); N]) -> Aspects {
    pairs.into_iter().filter_map(|(aspect, value)| Some((aspect, value?))).collect()
}

fn yes_if(holds: bool) -> Option<String> {
    holds.then(|| "yes".to_owned())
}

fn as_set<'a>(words: impl Iterator<Item = &'a str>) -> Option<String> {
    let mut words: Vec<_> = words.collect();
    words.sort_unstable();
    (!words.is_empty()).then(|| words.join(" "))
}

fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}

pub(crate) fn of_proxmox(kind: GuestKind, release: Release) -> Facts {
    let mut facts = Facts::new();
    for (name, option) in published::options(kind, release) {
        let subject = format!("{kind} {name}");
        let mut own = of_published_value(&option.rules);
        own.extend(aspects([("parameter", yes_if(option.is_parameter))]));
        if let Some(properties) = option.rules["properties"].as_object() {
            facts.extend(of_published_format(&subject, properties));
        }
        facts.insert(subject, own);
    }
    facts
}

fn of_published_format(option: &str, properties: &Map<String, Value>) -> Facts {
    let names_where = |is_wanted: &dyn Fn(&Value) -> bool| {
        as_set(properties.iter().filter(|(_, rules)| is_wanted(rules)).map(|(name, _)| name.as_str()))
    };
    let describe = |(name, rules): (&String, &Value)| {
        let mut own = of_published_value(rules);
        own.extend(aspects([
            ("required", yes_if(rules["optional"] != 1)),
            ("default key", yes_if(rules["default_key"] == 1)),
            ("requires", scalar(&rules["requires"])),
            ("aliases", names_where(&|other| other["alias"] == *name && other["keyAlias"].is_null())),
            ("keys", names_where(&|other| other["keyAlias"] == *name)),
            ("set by keys", names_where(&|other| other["alias"] == *name && !other["keyAlias"].is_null())),
        ]));
        (format!("{option}.{name}"), own)
    };
    properties.iter().filter(|(_, rules)| rules["alias"].is_null()).map(describe).collect()
}

fn of_published_value(rules: &Value) -> Aspects {
    aspects([
        ("type", scalar(&rules["type"])),
        ("format", scalar(&rules["format"])),
        ("pattern", yes_if(rules["pattern"].is_string())),
        ("default", scalar(&rules["default"])),
        ("minimum", scalar(&rules["minimum"])),
        ("maximum", scalar(&rules["maximum"])),
        ("shortest", scalar(&rules["minLength"])),
        ("longest", scalar(&rules["maxLength"])),
        ("choices", as_set(rules["enum"].as_array().into_iter().flatten().filter_map(Value::as_str))),
    ])
}

/// An option's name as the schema writes it, and one of its keys.
pub(crate) fn name_and_key(option: &OptionSpec) -> (String, String) {
    let (mark, slot) = if option.slots().is_some() { ("[n]", "0") } else { ("", "") };
    (format!("{}{mark}", option.name()), format!("{}{slot}", option.name()))
}

pub(crate) fn of_tables(kind: GuestKind, release: Release) -> Facts {
    let mut facts = Facts::new();
    for option in options(kind).filter(|option| option.exists_in(release)) {
        let (name, key) = name_and_key(option);
        let subject = format!("{kind} {name}");
        let refusal = option.validate(&key, "", release).err();
        let is_undefined = refusal.is_some_and(|why| why.to_string().starts_with("property is not defined"));
        let mut own = of_value(option.value(), release);
        own.extend(aspects([("parameter", yes_if(!is_undefined))]));
        // What is behind a format's name is published only for release 9.
        let is_published = release == Release::V9 || option.value().format_name().is_none();
        if let Some(format) = option.format().filter(|_| is_published) {
            facts.extend(of_format(&subject, format, release));
        }
        assert!(facts.insert(subject, own).is_none(), "{kind} {name} is in the tables twice");
    }
    facts
}

fn of_format(option: &str, format: &Format, release: Release) -> Facts {
    let keys: Vec<_> = format
        .properties()
        .flat_map(|property| choices(property.value(), release))
        .filter_map(|key| format.key_alias(key).map(|(owner, target)| (key, owner.name(), target.name())))
        .collect();
    let mut facts = Facts::new();
    for property in format.properties().filter(|property| property.exists_in(release)) {
        let name = property.name();
        let mut own = of_value(property.value(), release);
        own.extend(aspects([
            ("required", yes_if(property.is_required())),
            ("default key", yes_if(format.default_key().is_some_and(|key| key.name() == name))),
            ("requires", property.requires().map(str::to_owned)),
            ("aliases", as_set(property.aliases())),
            ("keys", as_set(keys.iter().filter(|(_, owner, _)| *owner == name).map(|(key, ..)| *key))),
            ("set by keys", as_set(keys.iter().filter(|(.., target)| *target == name).map(|(key, ..)| *key))),
        ]));
        let published_name = RENAMED.iter().find(|(ours, _)| *ours == name).map_or(name, |(_, theirs)| theirs);
        facts.insert(format!("{option}.{published_name}"), own);
    }
    facts
}

fn choices(value: &ValueSpec, release: Release) -> Vec<&'static str> {
    let ValueType::Choice(all) = value.value_type() else { return Vec::new() };
    all.iter().copied().filter(|choice| value.validate(choice, release).is_ok()).collect()
}

fn of_value(value: &ValueSpec, release: Release) -> Aspects {
    let type_name = match value.value_type() {
        ValueType::Boolean => "boolean",
        ValueType::Integer => "integer",
        ValueType::Number => "number",
        _ => "string",
    };
    let refusal = value.validate("\u{1},;/:", release).err();
    aspects([
        ("type", Some(type_name.to_owned())),
        ("format", value.format_name().map(str::to_owned)),
        ("pattern", yes_if(refusal.is_some_and(|why| why.to_string() == "value does not match the regex pattern"))),
        ("default", value.default().map(str::to_owned)),
        ("minimum", value.minimum().map(|limit| limit.to_string())),
        ("maximum", value.maximum().map(|limit| limit.to_string())),
        ("shortest", value.shortest().map(|limit| limit.to_string())),
        ("longest", value.longest().map(|limit| limit.to_string())),
        ("choices", as_set(choices(value, release).into_iter())),
    ])
}
