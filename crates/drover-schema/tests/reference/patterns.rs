//! Our patterns are written afresh, so they are compared with Proxmox's by what they accept.

use std::collections::{BTreeMap, BTreeSet};

use drover_schema::{Release, ValueSpec, ValueType, options};
use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::TestRunner;
use regex::Regex;
use serde_json::Value;

use crate::departures::NARROWED_PATTERNS;
use crate::facts::name_and_key;
use crate::published::{self, KINDS, RELEASES};

const SAMPLES: usize = 40;
const STRAY_CHARACTERS: &str = "09afgzAFZ_-+.:;,=/ \t\0";

/// Perl's syntax in Rust's. Classes are narrowed to ASCII, which is all that the samples should hold.
fn translate(perl: &str) -> String {
    let is_verbose = perl.contains("(?^x:");
    let bare = |line: &str| line.split(" #").next().unwrap().split_whitespace().collect::<String>();
    let text = if is_verbose { perl.lines().map(bare).collect() } else { perl.to_owned() };
    let text = Regex::new(r"\(\?\^[xu]?:|\(\?<\w+>|\(\?>").unwrap().replace_all(&text, "(?:").into_owned();
    [("(?^i:", "(?i:"), ("{,", "{0,"), (r"\0", r"\x00"), (r"\d", "[0-9]"), (r"\w", "[0-9A-Za-z_]"), (r"\s", r"[ \t]")]
        .iter()
        .fold(text, |text, (from, to)| text.replace(from, to))
}

/// Texts that match the pattern, and texts that are one slip away from those.
fn samples(pattern: &str) -> BTreeSet<String> {
    let mut runner = TestRunner::deterministic();
    let short = pattern.replace(r"\+", r"\x2b").replace("]+", "]{1,3}").replace(")+", "){1,2}").replace(")*", "){0,2}");
    let anchors = Regex::new(r"(\A|[:(|])\^|\$([)|]|\z)").unwrap();
    let short = anchors.replace_all(&short, "$1$2");
    let matching = proptest::string::string_regex(&short).expect(pattern);
    let mut samples = BTreeSet::new();
    for round in 0..SAMPLES {
        let text = matching.new_tree(&mut runner).unwrap().current().replace(|c: char| !c.is_ascii() || c == '\n', "x");
        for cut in [0, round % (text.len() + 1), text.len()] {
            let (before, after) = text.split_at(cut);
            let rest = after.get(1..).unwrap_or_default();
            samples.insert(format!("{before}{rest}"));
            samples.extend(STRAY_CHARACTERS.chars().map(|stray| format!("{before}{stray}{after}")));
            samples.extend(STRAY_CHARACTERS.chars().map(|stray| format!("{before}{stray}{rest}")));
        }
        samples.insert(text);
    }
    samples
}

/// A text on which the two disagree.
fn disagreement(perl: &str, ours: &ValueSpec, release: Release) -> Option<String> {
    let pattern = translate(perl);
    // Proxmox adds the anchors without brackets.
    let theirs = Regex::new(&format!("^{pattern}$")).expect(perl);
    samples(&pattern).into_iter().find(|text| match ours.validate(text, release) {
        Ok(()) => !theirs.is_match(text),
        Err(why) => why.to_string().contains("regex pattern") && theirs.is_match(text),
    })
}

#[test]
#[ignore = "needs ../shared"]
fn patterns_accept_what_the_schema_accepts() {
    let (mut compared, mut disagreements) = (0, BTreeMap::new());
    for (kind, release) in KINDS.into_iter().flat_map(|kind| RELEASES.map(|release| (kind, release))) {
        let published = published::options(kind, release);
        for option in options(kind) {
            let (name, _) = name_and_key(option);
            let rules = published.get(&name).map_or(&Value::Null, |option| &option.rules);
            let properties = option.format().into_iter().flat_map(|format| format.properties());
            let values =
                properties.map(|p| (format!("{name}.{}", p.name()), &rules["properties"][p.name()], p.value()));
            for (subject, rules, value) in values.chain([(name.clone(), rules, option.value())]) {
                let Some(perl) = rules["pattern"].as_str() else { continue };
                if value.value_type() == ValueType::PropertyString {
                    continue;
                }
                compared += 1;
                let subject = format!("{} {kind} {subject}", release.major());
                disagreements.extend(disagreement(perl, value, release).map(|text| (subject, text)));
            }
        }
    }
    assert!(disagreements.keys().eq(NARROWED_PATTERNS), "{disagreements:#?}");
    assert_eq!(compared, 70, "the number of patterns that the two schemas have");
}
