//! Reads YAML through the public interface.
#![cfg(test)]

use drover_yaml::{ErrorKind, MAX_BYTES, MAX_DEPTH, Node, Value, parse};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

fn root(text: &str) -> Node {
    parse(text).unwrap().root.unwrap()
}

fn outline(node: &Node) -> String {
    match node.value() {
        Value::Null => "~".to_owned(),
        Value::Plain(text) => text.clone(),
        Value::Quoted(text) => format!("<{text}>"),
        Value::List(items) => format!("[{}]", items.iter().map(outline).collect::<Vec<_>>().join("|")),
        Value::Map(entries) => {
            let entries = entries.iter().map(|entry| format!("{}={}", entry.name(), outline(&entry.value)));
            format!("({})", entries.collect::<Vec<_>>().join("|"))
        }
    }
}

#[test]
fn scalars_stay_as_written() {
    let text = "[0123, 1.10, no, 52:54:00:10:20:30, '1', !!str null, null, ~]";
    assert_eq!(outline(&root(text)), "[0123|1.10|no|52:54:00:10:20:30|<1>|<null>|~|~]");
}

#[test]
fn spans_count_bytes_and_a_missing_value_points_at_its_key() {
    let text = "é: ü\r\nquoted: 'a'\r\nlist: [1, 2]\r\nblank:\r\n";
    let written = ["é", "quoted", "list", "blank"].map(|key| &text[root(text).get(key).unwrap().span()]);
    assert_eq!(written, ["ü", "'a'", "[1, 2]", "blank"]);
}

#[test]
fn keys_in_place_win_over_merged_ones_and_earlier_merges_over_later() {
    let merged = root("a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc: {<<: [*a, *b], x: 3}").get("c").unwrap().clone();
    assert_eq!(outline(&merged), "(y=1|z=2|x=3)");
    let Value::Map(entries) = merged.value() else { panic!() };
    assert_eq!(entries.iter().map(|entry| entry.is_borrowed).collect::<Vec<_>>(), [true, true, false]);
}

#[test]
fn a_repeated_key_is_kept_with_both_places() {
    let document = parse("a: 1\n'a': 2").unwrap();
    let [duplicate] = &document.duplicates[..] else { panic!() };
    assert_eq!((&*duplicate.key, &duplicate.first, &duplicate.again), ("a", &(0..1), &(5..8)));
    assert_eq!(outline(&document.root.unwrap()), "(a=1|a=2)");
}

#[test]
fn unquoted_templates_and_masks_are_text() {
    for (text, expected) in [
        ("a: {{ b }}", "(a={{ b }})"),
        ("{{ k }}: [{{ b | f(1, 'c: #') }}, d]", "({{ k }}=[{{ b | f(1, 'c: #') }}|d])"),
        ("a: {% if é %}x\n  y{% endif %}", "(a={% if é %}x y{% endif %})"),
        ("a: '{{ f(''b'') }}'", "(a=<{{ f('b') }}>)"),
        ("a: {b: {c: d}}", "(a=(b=(c=d)))"),
        ("a: **********\nb: ' **********'", "(a=**********|b=< **********>)"),
    ] {
        assert_eq!(outline(&root(text)), expected);
    }
}

#[test]
fn an_empty_document_loses_nothing() {
    assert!(parse("# Nothing.\n").unwrap().root.is_none());
    assert_eq!(outline(&root("---\na: 1\n---\n")), "(a=1)");
}

#[test]
fn mistakes_have_a_kind_and_a_line() {
    for (text, kind) in [
        ("a:\n\tb: 1", ErrorKind::Tab),
        ("a: 1\n--- b", ErrorKind::SeveralDocuments),
        ("a: 1\nb: !vault x", ErrorKind::UnknownTag),
        ("a: 1\nb: *c", ErrorKind::UnknownAlias),
        ("a: &a\n- *a", ErrorKind::UnknownAlias),
        ("a: 1\n[b]: 2", ErrorKind::ComplexKey),
        ("a: 1\n<<: 2", ErrorKind::BadMerge),
    ] {
        let error = parse(text).unwrap_err();
        assert_eq!((error.kind, text[..error.span.start].matches('\n').count()), (kind, 1), "{text}");
    }
}

#[test]
fn limits_hold_through_aliases_too() {
    let refusal = |text: &str| parse(text).err().map(|error| error.kind);
    let nested = |depth: usize, inside: &str| format!("{}{inside}{}", "[".repeat(depth), "]".repeat(depth));
    assert_eq!(refusal(&nested(MAX_DEPTH, "")), None);
    assert_eq!(refusal(&nested(MAX_DEPTH + 1, "")), Some(ErrorKind::TooDeep));
    assert_eq!(refusal(&nested(100_000, "")), Some(ErrorKind::TooDeep));
    assert_eq!(refusal(&format!("- &a {}\n- {}", nested(40, ""), nested(40, "*a"))), Some(ErrorKind::TooDeep));
    assert_eq!(refusal(&"#".repeat(MAX_BYTES + 1)), Some(ErrorKind::TooLarge));

    let doubling: String = (0..40).map(|level| format!("- &a{} [*a{level}, *a{level}]\n", level + 1)).collect();
    assert_eq!(refusal(&format!("- &a0 x\n{doubling}")), Some(ErrorKind::TooManyValues));
    assert_eq!(refusal(&format!("- &a {{b: 1, c: 2}}\n{}", "- <<: *a\n".repeat(10_000))), None);
}

const PIECES: &[&str] = &[
    "a",
    "é",
    " ",
    "\n",
    "\n  ",
    "\r",
    "\t",
    ": ",
    "- ",
    "? ",
    ",",
    "[",
    "]",
    "{",
    "}",
    "{{",
    "}}",
    "{%",
    "%}",
    "'",
    "\"",
    "\\",
    " #",
    "|",
    ">",
    "&a ",
    "*a",
    "<<",
    "!!str ",
    "---",
    "\u{feff}",
    "\u{85}",
    " **********",
];

fn check_spans(node: &Node, text: &str) {
    assert!(text.get(node.span()).is_some(), "{:?}", node.span());
    match node.value() {
        Value::List(items) => items.iter().for_each(|item| check_spans(item, text)),
        Value::Map(entries) => {
            entries.iter().flat_map(|entry| [&entry.key, &entry.value]).for_each(|node| check_spans(node, text));
        }
        // No piece has the letter that stands in for hidden text.
        _ => assert!(!node.text().unwrap_or_default().contains(['x', char::REPLACEMENT_CHARACTER])),
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 10_000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_text_gives_a_tree_or_an_error_that_points_into_it(pieces in prop::collection::vec(select(PIECES), 0..10)) {
        let text = pieces.concat();
        match parse(&text) {
            Ok(document) => document.root.iter().for_each(|root| check_spans(root, &text)),
            Err(error) => prop_assert!(text.get(error.span).is_some()),
        }
    }
}
