//! The tables against the schema, in both directions.

use std::collections::{BTreeMap, BTreeSet};

use drover_schema::{GuestKind, Release, check_format, lookup, options};
use regex::Regex;

use crate::departures::DEPARTURES;
use crate::facts::{self, Aspects};
use crate::published::{self, KINDS, RELEASES};

/// What our side says where the two differ, one line for each difference.
fn differences(subject: &str, theirs: Option<&Aspects>, ours: Option<&Aspects>) -> Vec<String> {
    let (Some(theirs), Some(ours)) = (theirs, ours) else {
        return vec![format!("{subject}: {}", if ours.is_some() { "only here" } else { "missing" })];
    };
    let aspects: BTreeSet<_> = theirs.keys().chain(ours.keys()).collect();
    let describe = |aspect: &&str| match (theirs.get(aspect), ours.get(aspect)) {
        (Some(theirs), Some(ours)) if *aspect == "choices" => {
            let lacking = |a: &str, b: &str, sign: char| -> String {
                let others: Vec<_> = b.split(' ').collect();
                a.split(' ').filter(|word| !others.contains(word)).map(|word| format!(" {sign}{word}")).collect()
            };
            format!("{subject}: choices{}{}", lacking(ours, theirs, '+'), lacking(theirs, ours, '-'))
        }
        (_, Some(ours)) => format!("{subject}: {aspect} {ours}"),
        (_, None) => format!("{subject}: no {aspect}"),
    };
    aspects.into_iter().filter(|aspect| theirs.get(*aspect) != ours.get(*aspect)).map(describe).collect()
}

#[test]
#[ignore = "needs ../shared"]
fn the_tables_differ_from_the_schema_only_on_purpose() {
    let (mut found, mut subjects) = (BTreeSet::new(), 0);
    for (kind, release) in KINDS.into_iter().flat_map(|kind| RELEASES.map(|release| (kind, release))) {
        let (theirs, ours) = (facts::of_proxmox(kind, release), facts::of_tables(kind, release));
        subjects += theirs.len();
        for subject in theirs.keys().chain(ours.keys()) {
            let lines = differences(subject, theirs.get(subject), ours.get(subject));
            found.extend(lines.into_iter().map(|line| format!("{} {line}", release.major())));
        }
    }
    let listed: BTreeMap<String, &str> = DEPARTURES.iter().flat_map(|departure| departure.lines()).collect();
    let unexplained: Vec<_> = found.iter().filter(|line| !listed.contains_key(*line)).collect();
    let outdated: Vec<_> = listed.iter().filter(|(line, _)| !found.contains(*line)).collect();
    assert!(unexplained.is_empty() && outdated.is_empty(), "unexplained: {unexplained:#?}\noutdated: {outdated:#?}");
    assert_eq!(subjects, 926, "the number of options and properties that the two schemas have");
}

/// The sizes that the schema does not give, from the constants in qemu-server and pve-container.
const SLOTS_IN_SOURCE: [(GuestKind, &str, u32); 11] = [
    (GuestKind::Qemu, "hostpci", 16),
    (GuestKind::Qemu, "ipconfig", 32),
    (GuestKind::Qemu, "net", 32),
    (GuestKind::Qemu, "numa", 8),
    (GuestKind::Qemu, "unused", 256),
    // The schema says "up to 14", which is their number and not the last index.
    (GuestKind::Qemu, "usb", 14),
    (GuestKind::Qemu, "virtiofs", 10),
    (GuestKind::Lxc, "dev", 256),
    (GuestKind::Lxc, "mp", 256),
    (GuestKind::Lxc, "net", 32),
    (GuestKind::Lxc, "unused", 256),
];

#[test]
#[ignore = "needs ../shared"]
fn every_family_ends_at_its_last_slot() {
    let last_slot = Regex::new(r"\(n is 0 to (\d+)\)").unwrap();
    for (kind, release) in KINDS.into_iter().flat_map(|kind| RELEASES.map(|release| (kind, release))) {
        for (name, option) in published::options(kind, release) {
            let Some(family) = name.strip_suffix("[n]") else { continue };
            let in_prose = last_slot.captures(option.rules["description"].as_str().unwrap());
            let in_prose = in_prose.map(|found| found[1].parse::<u32>().unwrap() + 1);
            let in_source = SLOTS_IN_SOURCE.iter().find(|row| (row.0, row.1) == (kind, family)).map(|row| row.2);
            let slots = in_prose.or(in_source).expect(&name);
            assert_eq!(lookup(kind, &format!("{family}{}", slots - 1)).expect(&name).slots(), Some(slots));
            assert!(lookup(kind, &format!("{family}{slots}")).is_none(), "{kind} {name}");
        }
    }
}

#[test]
#[ignore = "needs ../shared"]
fn every_named_format_is_known() {
    let formats = published::formats();
    for name in formats["code_formats"].as_array().unwrap() {
        let refusal = check_format(name.as_str().unwrap(), "").err().map(|why| why.to_string());
        assert!(!refusal.unwrap_or_default().contains("undefined format"), "{name}");
    }
    for name in formats["formats"].as_object().unwrap().keys() {
        let mut options = options(GuestKind::Qemu).filter(|option| option.exists_in(Release::V9));
        assert!(options.any(|o| o.value().format_name() == Some(name) && o.format().is_some()), "{name}");
    }
}
