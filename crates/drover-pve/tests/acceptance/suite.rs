//! Runs the checks in turn, and clears up after each.

use std::collections::BTreeMap;

use crate::bench::Bench;
use crate::drover::{Checked, Drover, text};
use crate::report::Report;
use crate::site::Site;
use crate::{assumptions, promises};

pub(crate) type Check = (&'static str, fn(&Bench) -> Checked);

pub(crate) fn checks() -> Vec<Check> {
    [promises::CHECKS, assumptions::CHECKS].concat()
}

/// `given` holds the `DROVER_TEST_` variables, by the rest of their names.
pub(crate) fn run(given: &BTreeMap<String, String>, checks: &[Check], say: &dyn Fn(&str)) -> Report {
    let drover = Drover::new(given);
    let mut report = Report::new(given);
    let bench = prepare(&drover, given, &mut report);
    let mut note = |name: &str, outcome: Checked| say(&report.add(name, outcome, &drover.take_transcript()));
    let bench = match bench {
        Ok(bench) => bench,
        Err(finding) => {
            note("Setting up", Err(finding));
            return report;
        }
    };
    drover.take_transcript();
    let cleared = checks
        .iter()
        .filter(|(name, _)| given.get("ONLY").is_none_or(|part| name.contains(part)))
        .try_for_each(|(name, check)| {
            note(name, check(&bench));
            // With something left behind, the next check could only mislead.
            bench.clear().map(|()| drop(drover.take_transcript()))
        });
    note("Clearing up", cleared.and_then(|()| bench.release()));
    report
}

fn prepare<'a>(drover: &'a Drover, given: &BTreeMap<String, String>, report: &mut Report) -> Checked<Bench<'a>> {
    report.facts.push(("Proxmox VE", text(&drover.api("GET /version", &[])?["version"])));
    let bench = Bench { drover, site: Site::survey(drover, given)? };
    let Site { storage_type, ostemplate, image, .. } = &bench.site;
    let file =
        |volume: &Option<String>| volume.as_deref().and_then(|it| it.rsplit('/').next()).unwrap_or("none").to_owned();
    report.facts.extend([
        ("Storage type", storage_type.clone()),
        ("Container template", file(ostemplate)),
        ("Image", file(image)),
    ]);
    bench.claim().map(|()| bench)
}
