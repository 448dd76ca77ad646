//! Where Ansible looks for collections, in its own words.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use serde_json::Value;

const USUAL_PATHS: &str = "~/.ansible/collections:/usr/share/ansible/collections";

/// The folders that hold an `ansible_collections`, in the order in which they count.
pub struct Survey {
    pub(super) configured: Vec<PathBuf>,
    /// Those on Python's own path, which come last.
    packaged: Vec<PathBuf>,
    /// Whether an Ansible was there to ask.
    pub has_ansible: bool,
}

fn ask(program: &str, arguments: &[&str]) -> Option<String> {
    let output = Command::new(program).args(arguments).stdin(Stdio::null()).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into_owned())
}

impl Survey {
    /// Asks the Ansible on the `PATH`, which takes a second or two.
    pub fn take(environment: &BTreeMap<String, String>) -> Self {
        let version = ask("ansible", &["--version"]);
        let told = version
            .iter()
            .flat_map(|it| it.lines())
            .find_map(|line| line.trim().strip_prefix("ansible collection location = "));
        let paths = told.or(environment.get("ANSIBLE_COLLECTIONS_PATH").map(String::as_str)).unwrap_or(USUAL_PATHS);
        let folder = |path: PathBuf| {
            let home = environment.get("HOME").zip(path.strip_prefix("~").ok());
            let path = home.map(|(home, rest)| PathBuf::from(home).join(rest)).unwrap_or(path);
            std::path::absolute(path.parent().filter(|_| path.ends_with("ansible_collections")).unwrap_or(&path)).ok()
        };
        let list = ask("ansible-galaxy", &["collection", "list", "--format", "json"]);
        let listed: BTreeMap<String, Value> =
            list.and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default();
        Self {
            configured: std::env::split_paths(paths).filter_map(folder).collect(),
            packaged: listed.into_keys().map(PathBuf::from).filter_map(folder).collect(),
            has_ansible: version.is_some(),
        }
    }

    pub(super) fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.configured.iter().chain(&self.packaged)
    }
}
