//! The shapes of `--json`. Scripts rely on them: a field may be added here, but none may go or change.

use std::collections::BTreeSet;

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::support::{Lab, ONE_VM, User, columns};

/// The names of an object's fields.
fn fields(object: &Value) -> String {
    let names: BTreeSet<&str> = object.as_object().unwrap().keys().map(String::as_str).collect();
    Vec::from_iter(names).join(" ")
}

#[tokio::test]
async fn plan() {
    let lab = Lab::applied(ONE_VM).await;
    lab.user.write_fleet(&ONE_VM.replace("vmid:", "net0: {tag: 30}, vmid:"));
    assert_snapshot!(lab.run("plan --json --exit-code").await.exits(3), @r#"
    --- stdout
    {
      "simulated": false,
      "diagnostics": [],
      "plan": {
        "version": 1,
        "fleet": "lab",
        "guests": [
          {
            "key": "app",
            "action": "update",
            "type": "qemu",
            "vmid": 200,
            "node": "pve1",
            "source": null,
            "reason": null,
            "changes": [
              {
                "option": "net0",
                "property": "tag",
                "old": null,
                "new": "30",
                "effect": "live"
              }
            ],
            "pending": [],
            "misplaced": [],
            "by_hand": [],
            "restarts": false,
            "outdated": false,
            "after": []
          }
        ],
        "prerequisites": [],
        "strays": []
      },
      "report": null
    }
    --- stderr
    "#);
}

#[tokio::test]
async fn apply_and_destroy() {
    let lab = Lab::new(ONE_VM).await;
    let applied = lab.run("apply --json --yes").await.exits(0).json();
    assert_eq!(fields(&applied), "diagnostics plan report simulated");
    assert_eq!(applied["plan"]["guests"][0]["action"], "create");
    assert_snapshot!(format!("{:#}", applied["report"]), @r#"
    {
      "guests": [
        {
          "error": null,
          "exists": true,
          "key": "app",
          "node": "pve1",
          "outcome": "created",
          "pending": [],
          "reason": null,
          "step": null,
          "type": "qemu",
          "vmid": 200,
          "warnings": []
        }
      ],
      "interrupted": false
    }
    "#);

    for (arguments, outcome) in [("apply --json", "unchanged true"), ("destroy --json --yes", "destroyed false")] {
        let report = lab.run(arguments).await.exits(0).json()["report"].take();
        assert_eq!(columns(&report["guests"], &["outcome", "exists"]), [outcome]);
    }
}

#[tokio::test]
async fn a_refusal_by_proxmox() {
    let lab = Lab::new(ONE_VM).await;
    lab.cluster.refuse_next("POST", "/clone", 400, "Parameter verification failed.", &[("name", "not this one")]);
    let failed = lab.run("apply --json --yes").await.exits(1).json();
    assert_eq!(columns(&failed["diagnostics"], &["code", "guests"]), [r#"guest-failed ["app"]"#]);
    assert_snapshot!(format!("{:#}", failed["report"]["guests"][0]["error"]), @r#"
    {
      "fingerprint": null,
      "kind": "parameter",
      "log": [],
      "message": "Parameter verification failed.",
      "parameters": {
        "name": "not this one"
      },
      "request": "POST /nodes/pve1/qemu/9000/clone",
      "status": 400,
      "task": null
    }
    "#);
}

#[tokio::test]
async fn diagnostics() {
    let user = User::new();
    user.write_fleet(ONE_VM);
    let valid = json!({"simulated": false, "diagnostics": [], "plan": null, "report": null});
    assert_eq!(user.run("validate --json").await.exits(0).json(), valid);

    user.write_fleet(&ONE_VM.replace("vmid:", "memroy: 2G, vmid:"));
    assert_snapshot!(user.run("validate --json").await.exits(2).stdout, @r#"
    {
      "simulated": false,
      "diagnostics": [
        {
          "severity": "error",
          "code": "unknown-option",
          "summary": "unknown option `memroy`",
          "guests": [
            "app"
          ],
          "labels": [
            {
              "file": "fleet.yaml",
              "line": 3,
              "column": 27,
              "text": "a VM has no such option"
            }
          ],
          "notes": [],
          "help": "did you mean `memory`?"
        }
      ],
      "plan": null,
      "report": null
    }
    "#);
}

#[tokio::test]
async fn a_run_that_ends_early_still_prints_one_document() {
    let user = User::new();
    user.write_fleet(ONE_VM);
    let unconnected = user.run("plan --json").await.exits(2).json();
    assert_eq!(columns(&unconnected["diagnostics"], &["severity", "code"]), ["error connection"]);

    let unasked = user.run("apply --json --sim").await.exits(2).json();
    assert_eq!(columns(&unasked["diagnostics"], &["severity", "code"]), ["error no-terminal"]);
    assert!(unasked["simulated"] == true && unasked["plan"].is_object() && unasked["report"].is_null(), "{unasked}");
}

#[tokio::test]
async fn list_and_show() {
    let lab = Lab::applied(ONE_VM).await;
    let listed = json!({
        "vmid": 200, "name": "app", "type": "qemu", "node": "pve1", "status": "running", "template": false,
        "memory": 1 << 30, "pool": null, "tags": ["drover-lab"], "lock": null,
    });
    assert_eq!(lab.run("list --json").await.exits(0).json()[0], listed);

    lab.by_hand("PUT", "/nodes/pve1/qemu/200/config", &[("cores", "4")]).await;
    let shown = lab.run("show app --json").await.exits(0).json();
    assert_eq!(fields(&shown), "config lock mark memory name node pending pool status tags template type vmid");
    assert_eq!(fields(&shown["mark"]), "born fleet from guest todo vmid");
    assert_eq!(shown["config"]["cores"], "1");
    assert_eq!(shown["pending"], json!([{"option": "cores", "old": "1", "new": "4"}]));
}

#[tokio::test]
async fn nodes_and_images() {
    let lab = Lab::new("").await;
    let node = lab.run("nodes --json").await.exits(0).json()[0].take();
    assert_eq!(fields(&node), "bridges cpus guests memory memory_used name status storages");
    assert_eq!(fields(&node["storages"][0]), "active content free name shared type");

    let images = lab.run("images --json").await.exits(0).json();
    let template = json!({"type": "qemu-template", "name": "debian-13", "vmid": 9000, "size": null, "nodes": ["pve1"]});
    assert_eq!(images[0], template);
    assert_eq!(columns(&images, &["type"]), ["qemu-template", "ostemplate", "disk"]);
}
