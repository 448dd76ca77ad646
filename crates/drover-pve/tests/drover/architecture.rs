//! The crates use each other only as `ARCHITECTURE.md` says.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use crate::manual::ROOT;

#[test]
fn each_crate_uses_what_its_row_names() {
    let page = fs::read_to_string(format!("{ROOT}/ARCHITECTURE.md")).unwrap();
    let row = |line: &str| {
        let (name, rest) = line.strip_prefix("| `drover-")?.split_once('`')?;
        let uses = rest.rsplit('|').nth(1)?.split(',').map(str::trim).filter(|it| !it.is_empty());
        Some((name.to_owned(), uses.map(str::to_owned).collect()))
    };
    let mut told: BTreeMap<String, BTreeSet<String>> = page.lines().filter_map(row).collect();
    let all = told.keys().filter(|name| *name != "pve").cloned().collect();
    assert_eq!(told.insert("pve".to_owned(), all), Some(["all".to_owned()].into()));

    let found = fs::read_dir(format!("{ROOT}/crates")).unwrap().map(|entry| {
        let entry = entry.unwrap();
        let manifest = fs::read_to_string(entry.path().join("Cargo.toml")).unwrap();
        let lines = manifest.lines().take_while(|line| *line != "[dev-dependencies]");
        let uses = lines.filter_map(|line| Some(line.strip_prefix("drover-")?.split(['.', ' ']).next()?.to_owned()));
        (entry.file_name().to_str().unwrap().replace("drover-", ""), uses.collect())
    });
    assert_eq!(found.collect::<BTreeMap<_, _>>(), told);
}
