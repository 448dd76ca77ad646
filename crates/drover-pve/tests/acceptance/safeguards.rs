//! Shows on the simulator that the checks keep to their corner, clear up, and report a failure safely.

use std::collections::BTreeMap;

use drover_sim::{Release, Server, Settings, Simulator};
use serde_json::Value;
use tokio::runtime::{Builder, Runtime};

use crate::drover::{items, text};
use crate::report::Report;
use crate::suite::{self, checks};

pub(crate) struct Simulated {
    given: BTreeMap<String, String>,
    cluster: Simulator,
    _server: Server,
    runtime: Runtime,
}

impl Simulated {
    pub(crate) fn new(release: Release) -> Self {
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let mut settings = Settings::default();
        // Not instant, so that lists lag and tasks overlap as on a real cluster.
        (settings.release, settings.time_scale) = (release, 0.005);
        let cluster = Simulator::new(settings);
        let server = runtime.block_on(cluster.serve(([127, 0, 0, 1], 0).into())).unwrap();
        let given = [("URL", server.url()), ("TOKEN", server.token()), ("FINGERPRINT", server.fingerprint())];
        let given = given.into_iter().map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
        cluster.record_requests();
        Self { given, cluster, _server: server, runtime }
    }

    fn call(&self, method: &str, path: &str, parameters: &[(&str, &str)]) -> Value {
        self.runtime.block_on(self.cluster.call(method, path, parameters)).unwrap()
    }

    fn inventory(&self) -> Vec<String> {
        let resources = self.call("GET", "/cluster/resources", &[]);
        items(&resources).map(|row| text(&row["id"])).collect()
    }

    fn run(&self, only: &str) -> Report {
        let mut given = self.given.clone();
        given.insert("ONLY".to_owned(), only.to_owned());
        suite::run(&given, &checks(), &|_| ())
    }

    pub(crate) fn assert_passes(&self) {
        let before = self.inventory();
        let report = self.run("");
        assert_eq!(
            report.summary(),
            format!("{} passed, 0 failed, 0 not run.", checks().len() + 1),
            "{}",
            report.to_markdown()
        );
        assert_eq!(self.inventory(), before);
        for write in self.cluster.requests().into_iter().filter(|it| it.is_write()) {
            let is_ours = |text: &String| text.contains("9900") || text.contains("drover-test");
            assert!(
                is_ours(&write.path) || ["vmid", "poolid"].iter().any(|it| write.params.get(*it).is_some_and(is_ours)),
                "{write:?}"
            );
        }
    }
}

/// The grants are those of `docs/testing.md`.
#[test]
fn a_token_with_rights_on_the_pool_alone_is_enough() {
    let mut lab = Simulated::new(Release::V9);
    lab.call("POST", "/pools", &[("poolid", "drover-test")]);
    let token = lab.call("POST", "/access/users/root@pam/token/drover-test", &[]);
    let manual = include_str!("../../../../docs/testing.md");
    let grants: Vec<Vec<&str>> =
        manual.lines().filter(|it| it.starts_with("pveum acl")).map(|it| it.split_whitespace().collect()).collect();
    assert_eq!(grants.len(), 3);
    for words in grants {
        lab.call("PUT", "/access/acl", &[("path", words[3]), ("roles", words[5]), ("tokens", "root@pam!drover-test")]);
    }
    lab.given.insert("TOKEN".to_owned(), format!("root@pam!drover-test={}", text(&token["value"])));
    lab.assert_passes();
}

#[test]
fn a_stranger_in_the_range_or_the_pool_stops_the_run_before_any_write() {
    for stranger in [&[("vmid", "990050"), ("name", "drover-test-a")][..], &[("vmid", "100"), ("pool", "drover-test")]]
    {
        let lab = Simulated::new(Release::V9);
        lab.call("POST", "/pools", &[("poolid", "drover-test")]);
        lab.call("POST", "/nodes/pve2/qemu", stranger);
        let report = lab.run("");
        assert!(!report.is_success() && report.to_markdown().contains("is none of these checks'"));
        assert!(!lab.cluster.requests().iter().any(|request| request.is_write()));
    }
}

#[test]
fn what_a_killed_run_left_is_cleared() {
    let lab = Simulated::new(Release::V9);
    lab.call("POST", "/pools", &[("poolid", "drover-test")]);
    let before = lab.inventory();
    lab.call(
        "POST",
        "/nodes/pve1/qemu",
        &[("vmid", "990000"), ("name", "drover-test-base"), ("pool", "drover-test"), ("start", "1")],
    );
    assert!(lab.run("masked").is_success());
    assert_eq!(lab.inventory(), before);
}

#[test]
fn a_failure_is_reported_in_full_without_the_login_and_is_cleared_up() {
    let lab = Simulated::new(Release::V9);
    let before = lab.inventory();
    lab.cluster.fail_next_task("qmstart", &format!("no luck for {} at 127.0.0.1", lab.given["TOKEN"]));
    let report = lab.run("keeps its MAC");
    let text = report.to_markdown();
    assert_eq!(report.summary(), "1 passed, 1 failed, 0 not run.");
    for part in
        ["- Proxmox VE: 9.", "$ drover apply --yes", "extends: vm", "/status/start", "no luck for LOGIN=", "at HOST"]
    {
        assert!(text.contains(part), "no `{part}` in {text}");
    }
    assert!(!text.contains(lab.given["TOKEN"].rsplit('=').next().unwrap()));
    assert_eq!(lab.inventory(), before);
}
