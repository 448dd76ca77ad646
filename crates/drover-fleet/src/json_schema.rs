//! A JSON Schema of the fleet file, for editors. It knows shapes and ranges; `drover validate` has the last word.

use drover_plan::internal::{GUEST_KEYS, HA_OPTIONS, Key, added_properties};
use drover_schema::{GuestKind, OptionSpec, Role, VMIDS, ValueSpec, ValueType, options};
use serde_json::{Map, Value, json};

use crate::declarations::FILE_KEYS;
use crate::evaluate::REFERENCE_KEYS;
use crate::images::IMAGE_KEYS;
use crate::readiness::{CONNECTION_KEYS, WAIT_KEYS};

const TEMPLATE: &str = r"\{[{%]";

/// The schema, in draft 7, which editors support best.
pub fn json_schema() -> Value {
    let source = |name: &str| json!({"type": "object", "required": [name], "maxProperties": 1});
    let elsewhere = [json!({"type": "null"}), json!({"type": "string", "pattern": TEMPLATE})]
        .into_iter()
        .chain(REFERENCE_KEYS.map(source));
    json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "A fleet file of drover's",
        "type": "object",
        "additionalProperties": false,
        "patternProperties": {"^x-": {}},
        "properties": described_keys(FILE_KEYS, file_key).collect::<Map<_, _>>(),
        "definitions": {"guest": guest_schema(), "elsewhere": {"anyOf": Vec::from_iter(elsewhere)}},
    })
}

/// Any value may also be null, a template, or come from elsewhere.
fn one_of(forms: impl IntoIterator<Item = Value>) -> Value {
    json!({"anyOf": Vec::from_iter(forms.into_iter().chain([json!({"$ref": "#/definitions/elsewhere"})]))})
}

fn described(description: &str, mut schema: Value) -> Value {
    schema.as_object_mut().into_iter().for_each(|it| _ = it.insert("description".to_owned(), description.into()));
    schema
}

fn closed(properties: Map<String, Value>, mut patterns: Map<String, Value>) -> Value {
    patterns.insert(format!("^<<$|{TEMPLATE}"), json!({}));
    json!({"type": "object", "properties": properties, "patternProperties": patterns, "additionalProperties": false})
}

fn record(keys: &[&str]) -> Value {
    one_of([closed(keys.iter().map(|key| ((*key).to_owned(), json!({}))).collect(), Map::new())])
}

fn described_keys(keys: &'static [Key], schema: fn(&str) -> Value) -> impl Iterator<Item = (String, Value)> {
    keys.iter().map(move |key| (key.name.to_owned(), described(key.description, schema(key.name))))
}

fn file_key(name: &str) -> Value {
    let guest = json!({"$ref": "#/definitions/guest"});
    let by_name = |entry: Value| json!({"type": ["object", "null"], "additionalProperties": entry});
    match name {
        "fleet" => json!({"type": ["string", "integer", "object"]}),
        "guests" | "profiles" => by_name(guest),
        "defaults" => guest,
        "images" => by_name(record(IMAGE_KEYS)),
        "vars" => by_name(json!({})),
        "include" => json!({"type": ["string", "array", "null"]}),
        "version" => json!({"enum": [1, "1"]}),
        _ => json!({}),
    }
}

fn guest_key(name: &str) -> Value {
    let or_word = |record: Value| one_of([json!({"type": ["string", "boolean"]}), record]);
    match name {
        "type" => one_of([json!({"enum": ["qemu", "lxc"]})]),
        "state" => one_of([json!({"enum": ["running", "stopped", "absent"]})]),
        "vmid" => one_of([json!({"type": "integer", "minimum": VMIDS.start(), "maximum": VMIDS.end()}), digits()]),
        "ha" => or_word(record(&HA_OPTIONS)),
        "wait" => or_word(record(&WAIT_KEYS)),
        "connection" => record(&CONNECTION_KEYS),
        _ => json!({}),
    }
}

fn digits() -> Value {
    json!({"type": "string", "pattern": r"^\s*-?[0-9.]+\s*$"})
}

fn settable(kind: GuestKind) -> impl Iterator<Item = &'static OptionSpec> {
    options(kind).filter(|spec| spec.role() != Role::Action)
}

fn guest_schema() -> Value {
    let mut forms: std::collections::BTreeMap<String, (&str, Vec<Value>)> = Default::default();
    for spec in settable(GuestKind::Qemu).chain(settable(GuestKind::Lxc)) {
        let key = if spec.slots().is_some() { format!("^{}[0-9]+$", spec.name()) } else { spec.name().to_owned() };
        forms.entry(key).or_insert((spec.description(), Vec::new())).1.extend(option(spec));
    }
    let schemas = forms.into_iter().map(|(key, (description, forms))| (key, described(description, one_of(forms))));
    let (mut patterns, mut properties): (Map<_, _>, Map<_, _>) = schemas.partition(|(key, _)| key.starts_with('^'));
    // An editor offers only what has a name.
    for (pattern, schema) in &patterns {
        properties.insert(
            pattern.replace("[0-9]+$", "0").replace('^', ""),
            json!({"description": schema.get("description")}),
        );
    }
    properties.extend(described_keys(GUEST_KEYS, guest_key));
    patterns.insert(r"^lxc\.".to_owned(), json!({}));
    let is_of_vms_alone =
        |spec: &&OptionSpec| spec.slots().is_none() && settable(GuestKind::Lxc).all(|it| it.name() != spec.name());
    let unfit: Map<_, _> = settable(GuestKind::Qemu)
        .filter(is_of_vms_alone)
        .map(|it| (it.name().to_owned(), json!({"type": "null"})))
        .collect();
    let is_container = json!({"anyOf": [{"required": ["ostemplate"], "properties": {"ostemplate": {"type": "string"}}}, {"required": ["type"], "properties": {"type": {"const": "lxc"}}}]});
    let mut schema = closed(properties, patterns);
    let more =
        [("type", json!(["object", "null", "string"])), ("if", is_container), ("then", json!({"properties": unfit}))];
    schema
        .as_object_mut()
        .into_iter()
        .for_each(|it| it.extend(more.clone().map(|(key, value)| (key.to_owned(), value))));
    schema
}

fn option(spec: &OptionSpec) -> Vec<Value> {
    let Some(format) = spec.format() else { return value(spec.name(), spec.value()) };
    let mut properties = Map::new();
    for property in format.properties() {
        let schema = described(property.description(), one_of(value(property.name(), property.value())));
        let words = if let ValueType::Choice(words) = property.value().value_type() { words } else { &[] };
        properties
            .extend(words.iter().filter(|it| format.key_alias(it).is_some()).map(|it| ((*it).to_owned(), json!({}))));
        properties.extend(property.aliases().chain([property.name()]).map(|name| (name.to_owned(), schema.clone())));
    }
    properties.extend(described_keys(added_properties(spec), |_| json!({})));
    vec![json!({"type": ["string", "number", "boolean", "array"]}), closed(properties, Map::new())]
}

fn value(name: &str, spec: &ValueSpec) -> Vec<Value> {
    let size = json!({"type": "string", "pattern": r"^\s*[0-9.]+\s*[KMGTkmgt]([Ii]?[Bb])?\s*$"});
    let number = |kind: &str| {
        let limits = [("minimum", spec.minimum()), ("maximum", spec.maximum())]
            .into_iter()
            .filter_map(|(key, it)| Some((key, Value::from(it?))));
        let is_memory = drover_plan::internal::is_mebibytes(name);
        [limits.chain([("type", kind.into())]).collect(), digits()]
            .into_iter()
            .chain(is_memory.then(|| size.clone()))
            .collect()
    };
    match spec.value_type() {
        ValueType::Boolean => {
            vec![json!({"enum": [true, false, 0, 1, "0", "1", "true", "false", "yes", "no", "on", "off"]})]
        }
        ValueType::Integer => number("integer"),
        ValueType::Number => number("number"),
        ValueType::DiskSize => vec![size],
        // YAML takes `on` for a boolean, and `2` for a number.
        ValueType::Choice(words) => vec![json!({"enum": words}), json!({"type": ["boolean", "number"]})],
        _ => vec![json!({"type": ["string", "number", "boolean", "array"]})],
    }
}
