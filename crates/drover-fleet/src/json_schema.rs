//! A JSON Schema of the fleet file, for editors. It knows shapes and ranges; `drover validate` has the last word.

use drover_schema::{GuestKind, OptionSpec, Role, ValueSpec, ValueType, options};
use serde_json::{Map, Value, json};

const TEMPLATE: &str = r"\{[{%]";

/// Drover's own guest keys, and what each is for.
pub const OWN_KEYS: [(&str, &str); 21] = [
    ("after", "Keys, or globs of keys, that must be done before this guest starts"),
    ("bootstrap", "Steps that are run once, after its first boot: `run`, `script`, `upload` and `local`"),
    ("clone", "A guest of this file, else a template by name or VMID"),
    ("connection", "How drover gets into it"),
    ("each", "A list, or a file of one, that gives one guest for each item"),
    ("extends", "A profile or a list of profiles"),
    ("full", "Whether a clone is a full copy"),
    ("ha", "`true` for the HA manager to look after it, or a map of its options, such as `nodes`"),
    ("image", "An entry of `images`, or a volume, that it is made from"),
    ("node", "A node or a list of nodes; any when left out"),
    ("pool", "Its pool, which is created if missing"),
    ("raw", "Options that drover does not know, sent unchecked"),
    ("renamed_from", "Its former key"),
    ("spread", "A group whose members go on different nodes"),
    ("state", "`running`, `stopped`, or `absent` to destroy it"),
    ("storage", "The default storage for new volumes"),
    ("type", "`qemu` for a VM or `lxc` for a container; inferred where it is clear"),
    ("unset", "Options and properties to remove"),
    ("user_data", "Cloud-init user data"),
    ("vmid", "A fixed id"),
    ("wait", "What is waited for after a start: `address`, `ssh`, `cloud-init` or `port:N`"),
];

/// The schema, in draft 7, which editors support best.
pub fn json_schema() -> Value {
    let (any, guest) = (json!({}), json!({"$ref": "#/definitions/guest"}));
    let by_name = |description: &str, entry: &Value| json!({"description": description, "type": ["object", "null"], "additionalProperties": entry});
    let source = |name: &str| json!({"type": "object", "required": [name], "maxProperties": 1});
    let elsewhere = [json!({"type": "null"}), json!({"type": "string", "pattern": TEMPLATE})]
        .into_iter()
        .chain(["from_file", "from_env", "from_command"].map(source));
    json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "A fleet file of drover's",
        "type": "object",
        "additionalProperties": false,
        "patternProperties": {"^x-": any},
        "properties": {
            "fleet": {"description": "The name by which drover knows its own guests", "type": ["string", "integer", "object"]},
            "guests": by_name("Guests by key. `web-(1..3)` is three", &guest),
            "profiles": by_name("Named settings, for `extends`", &guest),
            "defaults": guest,
            "images": by_name("Images by name", &record(&["url", "file", "checksum", "storage"])),
            "vars": by_name("Variables for templates", &any),
            "include": {"description": "Further files", "type": ["string", "array", "null"]},
            "cluster": {"description": "The saved cluster to use"},
            "vmid_range": {"description": "Where guests with no `vmid` get theirs, as in 2000-2999"},
            "version": {"enum": [1, "1"]},
        },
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

fn own_key(name: &str) -> Value {
    let or_word = |record: Value| one_of([json!({"type": ["string", "boolean"]}), record]);
    match name {
        "type" => one_of([json!({"enum": ["qemu", "lxc"]})]),
        "state" => one_of([json!({"enum": ["running", "stopped", "absent"]})]),
        "vmid" => one_of([json!({"type": "integer", "minimum": 100, "maximum": 999_999_999}), digits()]),
        "ha" => or_word(record(&[
            "comment",
            "failback",
            "group",
            "max_relocate",
            "max_restart",
            "nodes",
            "state",
            "strict",
        ])),
        "wait" => or_word(record(&["for", "timeout", "cidr", "ignore_cidr", "protocol"])),
        "connection" => record(&["via", "user", "key", "password", "sudo", "host", "port", "jump"]),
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
    properties.extend(OWN_KEYS.map(|(name, description)| (name.to_owned(), described(description, own_key(name)))));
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
    properties
        .extend(["storage", "image"].into_iter().filter(|_| spec.is_volume()).map(|name| (name.to_owned(), json!({}))));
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
