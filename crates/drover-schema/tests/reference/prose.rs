//! Proxmox's descriptions are under its own licence, so ours must be in our own words.

use std::collections::HashSet;

use drover_schema::options;
use serde_json::Value;

use crate::published::{self, KINDS, RELEASES};

/// Shorter runs of words coincide by chance.
const COPIED_RUN: usize = 6;
/// A whole description shorter than this is a name for the thing, such as "Network card".
const SHORTEST_SENTENCE: usize = 4;

fn words(text: &str) -> Vec<String> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
}

fn collect_prose<'a>(value: &'a Value, prose: &mut HashSet<&'a str>) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| collect_prose(item, prose)),
        Value::Object(fields) => {
            prose.extend(["description", "verbose_description"].iter().filter_map(|key| fields.get(*key)?.as_str()));
            fields.values().for_each(|field| collect_prose(field, prose));
        }
        _ => {}
    }
}

#[test]
#[ignore = "needs ../shared"]
fn no_description_is_copied_from_the_schema() {
    let schemas = RELEASES.map(published::schema);
    let mut prose = HashSet::new();
    schemas.iter().for_each(|schema| collect_prose(schema, &mut prose));
    let prose: Vec<_> = prose.into_iter().map(words).collect();
    let runs: HashSet<&[String]> =
        (SHORTEST_SENTENCE..=COPIED_RUN).flat_map(|length| prose.iter().flat_map(move |p| p.windows(length))).collect();
    let is_copied = |text: &str| {
        let words = words(text);
        words.windows(words.len().clamp(1, COPIED_RUN)).any(|run| runs.contains(run))
    };
    let theirs = &published::options(KINDS[0], RELEASES[1])["onboot"];
    assert!(is_copied(theirs.rules["description"].as_str().unwrap()), "a copy goes unnoticed");

    let ours = KINDS.into_iter().flat_map(options).flat_map(|option| {
        let properties = option.format().into_iter().flat_map(|format| format.properties());
        properties.map(|property| property.description()).chain([option.description()])
    });
    assert_eq!(ours.filter(|text| is_copied(text)).collect::<HashSet<_>>(), HashSet::new());
}
