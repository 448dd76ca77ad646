//! What released versions have stored and printed. The samples in `frozen/` are never edited: a new format adds one.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::Value;

use crate::manual::assert_current;
use crate::support::{Lab, User, columns};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/drover/frozen");

fn sample(name: &str) -> String {
    fs::read_to_string(format!("{FOLDER}/{name}")).unwrap()
}

/// The simulator's state holds the marks, tags and VMIDs that the fleet file led to.
#[tokio::test]
async fn a_fleet_file_still_owns_the_guests_of_a_stored_simulator() {
    let mut user = User::new();
    user.write_fleet(&sample("fleet-1.yaml"));
    fs::write(user.path("sim.json"), sample("sim-3.json")).unwrap();
    user.set("DROVER_SIM_DIR", &user.path("").display().to_string());
    let plan = user.run("plan --sim --json --exit-code").await.exits(0).json();
    assert_eq!(
        columns(&plan["plan"]["guests"], &["key", "action"]),
        ["web-1 unchanged", "web-2 unchanged", "db unchanged"]
    );
    assert_eq!(user.run("show web-1 --sim --json").await.json()["mark"]["vmid"], 29207);
}

#[tokio::test]
async fn saved_clusters_still_open() {
    let user = User::new();
    let path = user.path(".config/drover/clusters.json");
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(&path, sample("clusters-1.json")).unwrap();
    fs::set_permissions(&path, fs::Permissions::from_mode(0o600)).unwrap();
    assert_eq!(
        columns(&user.run("clusters --json").await.exits(0).json(), &["name", "default", "token"]),
        ["lab true root@pam!drover"]
    );
}

/// The types that each field has, by its path.
fn shape(value: &Value, path: &str, found: &mut BTreeMap<String, BTreeSet<&'static str>>) {
    let kind = match value {
        Value::Object(fields) => {
            fields.iter().map(|(name, it)| shape(it, &format!("{path}.{name}"), found)).fold("object", |kind, ()| kind)
        }
        Value::Array(items) => {
            items.iter().map(|it| shape(it, &format!("{path}[]"), found)).fold("array", |kind, ()| kind)
        }
        Value::String(_) => "text",
        Value::Number(_) => "number",
        Value::Bool(_) => "boolean",
        Value::Null => "null",
    };
    // These have a key for each option or host.
    if ![".config.", ".guests.", ".hostvars."].iter().any(|it| path.contains(it)) {
        found.entry(path.to_owned()).or_default().insert(kind);
    }
}

#[tokio::test]
async fn each_json_output_still_has_its_fields() {
    let lab = Lab::new(&sample("fleet-1.yaml")).await;
    let login = format!("login {} --cluster lab", lab.server.url());
    let commands = [
        "validate --var cores=many",
        "plan --privileges",
        "plan",
        "apply --yes",
        "show web-1",
        "list --addresses",
        "export",
        "snapshot db --name first",
        "snapshots",
        "tasks --limit 1",
        "exec web-1 --via agent -- true",
        "inventory",
        "nodes",
        "images",
        "rebuild web-2 --yes",
        "adopt",
        "destroy --yes",
        "explain agent",
        &login,
        "clusters",
        "init -f new.yaml",
    ];
    let mut page = "# JSON\n\nThe fields that each command printed in a test; [Commands](../commands.md#json) says what they mean.\n".to_owned();
    for command in commands {
        let (words, rest) = command.split_once(' ').unwrap_or((command, ""));
        let name = if rest == "--privileges" { "plan-privileges" } else { words };
        let (printed, path) =
            (lab.run(&format!("{words} --json {rest}")).await.json(), format!("{FOLDER}/{name}.json"));
        if std::env::var_os("DROVER_TEST_WRITE").is_some() && !fs::exists(&path).unwrap() {
            fs::write(&path, format!("{printed}\n")).unwrap();
        }
        let [mut now, mut frozen] = [BTreeMap::new(), BTreeMap::new()];
        shape(&printed, "", &mut now);
        shape(&serde_json::from_str(&sample(&format!("{name}.json"))).unwrap(), "", &mut frozen);
        for (field, kinds) in frozen {
            assert!(
                now.get(&field).is_some_and(|now| kinds.iter().all(|it| now.contains(it) || *it == "null")),
                "`{name}` has lost {field}: {kinds:?}"
            );
        }
        let lines = now
            .iter()
            .filter(|(_, kinds)| !kinds.contains("object"))
            .map(|(field, kinds)| (field.trim_start_matches('.'), Vec::from_iter(kinds.iter().copied()).join(" or ")));
        let lines: Vec<String> =
            lines.filter(|(field, _)| !field.is_empty()).map(|(field, kinds)| format!("{field}: {kinds}\n")).collect();
        page += &format!("\n## `{}`\n\n```text\n{}```\n", name.replace('-', " --"), lines.concat());
    }
    assert_current("json.md", &page);
}
