//! The data behind Proxmox's API viewer, from which some clients learn a call's parameters.

use drover_schema::Release;
use serde_json::{Value, json};

use crate::route::{self, Route};

pub(super) const PATH: &str = "/pve-docs/api-viewer/apidoc.js";

/// Clients cut the tree out of the script by its layout, so that is kept: the first line, and the lone `;`.
pub(super) fn script(release: Release) -> String {
    let routes: Vec<(&[String], &Route)> = route::all(release).map(|route| (route.segments(), route)).collect();
    format!("const apiSchema = {:#}\n;\n\n", Value::from(children("", &routes, release)))
}

/// Each route comes with what is left of its path below `parent`.
fn children(parent: &str, routes: &[(&[String], &Route)], release: Release) -> Vec<Value> {
    let names: std::collections::BTreeSet<&String> = routes.iter().filter_map(|(rest, _)| rest.first()).collect();
    let entry = |name: &String| {
        let path = format!("{parent}/{name}");
        let below =
            routes.iter().filter_map(|(rest, route)| Some((rest.strip_prefix(std::slice::from_ref(name))?, *route)));
        let below: Vec<_> = below.collect();
        let calls = below.iter().filter(|(rest, _)| rest.is_empty());
        let info: Value = calls.map(|(_, route)| (route.method, route.describe(release))).collect();
        let children = children(&path, &below, release);
        json!({ "path": path, "text": name, "leaf": u8::from(children.is_empty()), "info": info, "children": children })
    };
    names.into_iter().map(entry).collect()
}
