//! Reads Proxmox's reference files.

use std::collections::BTreeMap;
use std::path::Path;

use drover_schema::{GuestKind, Release};
use serde_json::Value;

pub(crate) const KINDS: [GuestKind; 2] = [GuestKind::Qemu, GuestKind::Lxc];
pub(crate) const RELEASES: [Release; 2] = [Release::V8, Release::V9];

pub(crate) fn read(name: &str) -> String {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/proxmox").join(name);
    std::fs::read_to_string(&path).unwrap_or_else(|error| panic!("cannot read {}: {error}", path.display()))
}

pub(crate) fn schema(release: Release) -> Value {
    serde_json::from_str(&read(&format!("schema-{}.json", release.major()))).unwrap()
}

pub(crate) fn formats() -> Value {
    serde_json::from_str(&read("formats-9.json")).unwrap()
}

/// One key of a guest, as the schema describes it.
pub(crate) struct Published {
    /// For release 9, a format that the schema only names has its `properties` filled in.
    pub(crate) rules: Value,
    /// Whether create or update takes it. The others are only ever read.
    pub(crate) is_parameter: bool,
}

/// Every key that creating, updating or reading a guest mentions. A family is named like `net[n]`.
pub(crate) fn options(kind: GuestKind, release: Release) -> BTreeMap<String, Published> {
    let (schema, formats) = (schema(release), formats());
    let create = calls(&schema, &format!("/nodes/{{node}}/{kind}")).unwrap();
    let config = calls(&schema, &format!("/nodes/{{node}}/{kind}/{{vmid}}/config")).unwrap();
    let sources = [
        (&config["GET"]["returns"], false),
        (&create["POST"]["parameters"], true),
        (&config["PUT"]["parameters"], true),
        (&config["POST"]["parameters"], true),
    ];
    let mut options = BTreeMap::new();
    for (source, is_parameter) in sources {
        for (name, rules) in source["properties"].as_object().into_iter().flatten() {
            let mut rules = rules.clone();
            rules["properties"] = match &rules["format"] {
                Value::String(format) if release == Release::V9 => formats["formats"][format].clone(),
                inline @ Value::Object(_) => inline.clone(),
                _ => Value::Null,
            };
            options.insert(name.clone(), Published { rules, is_parameter });
        }
    }
    options.retain(|name, _| !matches!(name.as_str(), "node" | "vmid"));
    options
}

fn calls<'a>(tree: &'a Value, path: &str) -> Option<&'a Value> {
    let below =
        |node: &'a Value| if node["path"] == path { Some(&node["info"]) } else { calls(&node["children"], path) };
    tree.as_array()?.iter().find_map(below)
}
