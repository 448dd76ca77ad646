//! The modules, run as Ansible runs them. `conformance/peers` runs them under Ansible itself, beside the originals.

mod containers;
mod forms;
mod vms;

use std::fs;
use std::sync::atomic::{AtomicUsize, Ordering};

use drover_schema::Release;
use serde_json::{Value, json};

use crate::support::{Lab, OS_TEMPLATE, text};

const CT: &str = "proxmox.proxmox1";
const VM: &str = "proxmox_kvm.proxmox1";

struct Play {
    lab: Lab,
    tasks: AtomicUsize,
}

fn with(mut base: Value, more: Value) -> Value {
    base.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    base
}

/// A container called `web`, with more arguments.
fn web(more: Value) -> Value {
    with(
        json!({"node": "pve1", "hostname": "web", "ostemplate": OS_TEMPLATE, "disk": "local-lvm:2", "features": "nesting=1"}),
        more,
    )
}

/// A VM called `db`.
fn db(more: Value) -> Value {
    with(json!({"node": "pve1", "name": "db"}), more)
}

impl Play {
    async fn new() -> Self {
        Self { lab: Lab::of(Release::V9, None).await, tasks: AtomicUsize::new(0) }
    }

    fn login(&self) -> Value {
        json!({"api_host": self.lab.server.url().trim_start_matches("https://"), "api_user": "root@pam", "api_password": self.lab.cluster.password()})
    }

    async fn run(&self, module: &str, arguments: Value) -> Value {
        let file = format!("arguments-{}", self.tasks.fetch_add(1, Ordering::Relaxed));
        fs::write(self.lab.user.path(&file), with(self.login(), arguments).to_string()).unwrap();
        let ended = self.lab.run(&format!("ansible module {module} {file}")).await;
        let result = ended.json();
        assert!(ended.exits((result["failed"] == true).into()).stderr.is_empty());
        result
    }

    /// Asserts that check mode foresees a change and makes no write, and that the task then makes one.
    async fn changes(&self, module: &str, arguments: Value) -> Value {
        self.lab.cluster.record_requests();
        let foreseen = self.run(module, with(arguments.clone(), json!({"_ansible_check_mode": true}))).await;
        assert_eq!(
            (&foreseen["changed"], &foreseen["failed"], self.lab.writes()),
            (&json!(true), &Value::Null, vec![]),
            "{foreseen}"
        );
        let result = self.run(module, with(arguments, json!({"_ansible_diff": true}))).await;
        assert!(result["changed"] == true && result["failed"].is_null() && !self.lab.writes().is_empty(), "{result}");
        result
    }

    async fn keeps(&self, module: &str, arguments: Value) -> Value {
        self.lab.cluster.record_requests();
        let result = self.run(module, arguments).await;
        assert_eq!(
            (&result["changed"], &result["failed"], self.lab.writes()),
            (&json!(false), &Value::Null, vec![]),
            "{result}"
        );
        result
    }

    /// A change, after which the same task has nothing to do.
    async fn settles(&self, module: &str, arguments: Value) -> Value {
        let result = self.changes(module, arguments.clone()).await;
        self.keeps(module, arguments).await;
        result
    }

    async fn refuses(&self, module: &str, arguments: Value, words: &str) {
        self.lab.cluster.record_requests();
        let result = self.run(module, arguments).await;
        assert!(result["failed"] == true && text(&result["msg"]).contains(words), "no `{words}` in {result}");
        assert_eq!((&result["changed"], self.lab.writes()), (&json!(false), vec![]));
    }

    async fn option(&self, name: &str, key: &str) -> String {
        text(&self.lab.config(name).await[key])
    }
}

#[track_caller]
fn assert_warns(result: &Value, words: &str) {
    assert!(result["warnings"].to_string().contains(words), "no `{words}` in {result}");
}
