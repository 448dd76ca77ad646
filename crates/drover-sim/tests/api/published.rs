//! Holds the simulator's parameters and answers to Proxmox's published schema, which is kept beside the repository.

use std::collections::BTreeSet;
use std::path::Path;

use drover_sim::Release;
use serde_json::Value;

use crate::support::*;

/// Parameters that Proxmox has and the simulator refuses, after the end of the path that they belong to.
const LEFT_OUT: [(&str, &str); 9] = [
    ("/access/ticket", "otp path privs tfa-challenge"),
    ("/access/users", "email firstname groups keys lastname"),
    ("/access/acl", "groups"),
    ("/storage", "format"),
    ("/log", "download"),
    ("/qemu", "live-restore"),
    (
        "/status/start",
        "force-cpu machine migratedfrom migration_network migration_type nets-host-mtu stateuri targetstorage",
    ),
    ("/status/start", "with-conntrack-state"),
    ("/status/stop", "migratedfrom"),
];

/// Every method of every path, with its description.
fn endpoints(release: Release) -> Vec<(String, String, Value)> {
    let file =
        Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../../../shared/proxmox/schema-{}.json", release.major()));
    let text = std::fs::read_to_string(&file).unwrap_or_else(|error| panic!("cannot read {}: {error}", file.display()));
    let (mut nodes, mut found) = (serde_json::from_str::<Vec<Value>>(&text).unwrap(), Vec::new());
    while let Some(node) = nodes.pop() {
        for (method, info) in node["info"].as_object().into_iter().flatten() {
            found.push((method.clone(), node["path"].as_str().unwrap().to_owned(), info.clone()));
        }
        nodes.extend(node["children"].as_array().into_iter().flatten().cloned());
    }
    found
}

fn filled_in(path: &str, upid: &str) -> String {
    let vmid = if path.contains("/lxc/") { "200" } else { "100" };
    let values = [
        ("{node}", "pve1"),
        ("{vmid}", vmid),
        ("{storage}", "local"),
        ("{volume}", IMAGE),
        ("{poolid}", "a"),
        ("{upid}", upid),
    ];
    values.iter().fold(path.to_owned(), |path, (name, value)| path.replace(name, value))
}

fn parameter_names(info: &Value) -> BTreeSet<String> {
    info["parameters"]["properties"]
        .as_object()
        .into_iter()
        .flatten()
        .map(|(name, _)| name.replace("[n]", "0"))
        .collect()
}

#[tokio::test]
#[ignore = "needs ../shared"]
async fn each_call_takes_the_published_parameters() {
    let (mut wrong, mut simulated) = (Vec::new(), 0);
    for release in [Release::V8, Release::V9] {
        let (cluster, endpoints) = (Cluster::of(release), endpoints(release));
        let every_name: BTreeSet<String> = endpoints.iter().flat_map(|(_, _, info)| parameter_names(info)).collect();
        // Only a few of the cluster's options are simulated.
        for (method, path, info) in endpoints.iter().filter(|(_, path, _)| path != "/cluster/options") {
            let names = every_name.iter().filter(|name| !path.contains(&format!("{{{name}}}")));
            let params: Vec<(&str, &str)> = names.map(|name| (name.as_str(), "1")).collect();
            let refusal = cluster.0.call(method, &filled_in(path, "x"), &params).await.unwrap_err();
            if refusal.status == 501 {
                continue;
            }
            simulated += 1;
            let published = parameter_names(info);
            for (name, _) in params {
                let is_known = !refusal.errors.get(name).is_some_and(|reason| reason.contains("not defined in schema"));
                let is_left_out =
                    LEFT_OUT.iter().any(|(end, names)| path.ends_with(end) && names.split(' ').any(|it| it == name));
                if is_known != (published.contains(name) && !is_left_out) {
                    wrong.push(format!("{release:?} {method} {path}: {name} is known: {is_known}"));
                }
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
    assert!(simulated > 100, "{simulated}");
}

/// Adds each place where `value` lacks a field that `schema` requires, or is of another type.
fn compare(value: &Value, schema: &Value, place: &str, wrong: &mut BTreeSet<String>) {
    let fits = match schema["type"].as_str() {
        Some("array") => value.is_array(),
        Some("object") => value.is_object(),
        // Proxmox passes a config's numbers on as they are, whatever the schema says.
        Some("string") if place.ends_with("/pending value") => value.is_string() || value.is_number(),
        Some("string") => value.is_string(),
        // Proxmox itself gives some numbers as text.
        Some("boolean" | "integer" | "number") => {
            value.is_number() || value.as_str().is_some_and(|text| text.parse::<f64>().is_ok())
        }
        _ => true,
    };
    if !fits {
        wrong.insert(format!("{place} is {value}"));
    }
    value.as_array().into_iter().flatten().for_each(|item| compare(item, &schema["items"], place, wrong));
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        if value.get(name).is_some() || field.get("optional").is_none_or(|optional| optional == 0) {
            compare(&value[name], field, &format!("{place} {name}"), wrong);
        }
    }
}

#[tokio::test]
#[ignore = "needs ../shared"]
async fn each_answer_has_the_published_shape() {
    let (mut wrong, mut answered) = (BTreeSet::new(), 0);
    for release in [Release::V8, Release::V9] {
        let cluster = Cluster::of(release);
        ok!(cluster, "POST /pools poolid=a");
        ok!(cluster, "POST {QEMU}/9000/clone newid=100 pool=a");
        let upid = ok!(cluster, "POST {LXC} vmid=200 {OSTEMPLATE} storage=shared start=1");
        for (_, path, info) in endpoints(release).iter().filter(|(method, ..)| method == "GET") {
            match cluster.0.call("GET", &filled_in(path, upid.as_str().unwrap()), &[]).await {
                Ok(answer) => compare(&answer, &info["returns"], &format!("{release:?} {path}"), &mut wrong),
                Err(refusal) if refusal.status == 501 => continue,
                Err(refusal) => panic!("{path}: {refusal}"),
            }
            answered += 1;
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
    assert!(answered > 40, "{answered}");
}
