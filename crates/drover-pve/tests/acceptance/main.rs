//! Black-box checks of the binary, for a real cluster or the simulator. `docs/testing.md` says how to run them.

#![cfg(test)]

mod assumptions;
mod bench;
mod drover;
mod promises;
mod report;
mod safeguards;
mod site;
mod suite;

use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;

use drover_sim::Release;

use crate::safeguards::Simulated;

#[test]
fn on_the_named_cluster_or_else_the_simulator() {
    let given: BTreeMap<String, String> = std::env::vars()
        .filter_map(|(name, value)| Some((name.strip_prefix("DROVER_TEST_")?.to_owned(), value)))
        .filter(|(_, value)| !value.is_empty())
        .collect();
    if !given.contains_key("URL") {
        for release in [Release::V8, Release::V9] {
            Simulated::new(release).assert_passes();
        }
        return;
    }
    // Straight to the terminal, since the test runner holds back what is printed and a real cluster takes minutes.
    let say = |text: &str| writeln!(std::io::stderr(), "{text}").unwrap();
    let report = suite::run(&given, &suite::checks(), &say);
    let file = given.get("REPORT").map_or(Path::new(env!("CARGO_TARGET_TMPDIR")).join("cluster-report.md"), Into::into);
    std::fs::write(&file, report.to_markdown()).unwrap();
    say(&format!("\n{}\nThe report is in {}", report.summary(), file.display()));
    assert!(report.is_success(), "see the report");
}
