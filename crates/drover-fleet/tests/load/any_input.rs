//! Properties that hold for any input. The seed is fixed, so every run tries the same cases.

use drover_plan::Origin;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use crate::guests::{SHOP, shop};
use crate::project::{Result, load};

/// There is no `from_command` here: random text must not be run.
const PIECES: &[&str] = &[
    "\n",
    "\n  ",
    "\n    ",
    "\r",
    "\t",
    " ",
    ": ",
    "- ",
    ",",
    "{",
    "}",
    "[",
    "]",
    "'",
    "\"",
    "#",
    "|",
    "{{ ",
    " }}",
    "{% ",
    " %}",
    "&a ",
    "*a",
    "<<: ",
    "!",
    "? ",
    "---",
    "é",
    "\u{feff}",
    "\0",
    "(0..2)",
    "null",
    "each: ",
    "extends: ",
    "item",
    "index",
    "name",
    "password",
    "vars: ",
    "state: absent",
    "from_env: ",
    "://",
    "@",
    " **********",
];

fn config() -> ProptestConfig {
    ProptestConfig { cases: 400, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() }
}

/// Nothing is dropped without an error, and whatever is pointed at can be shown.
fn check(result: &Result) {
    let loaded = &result.loaded;
    let is_whole = loaded
        .wanted
        .as_ref()
        .is_some_and(|wanted| wanted.unreadable.is_empty() && wanted.guests.iter().all(|it| !it.is_incomplete));
    assert!(is_whole || loaded.diagnostics.iter().any(|problem| problem.is_error()));
    let labels = loaded.diagnostics.iter().flat_map(|problem| &problem.labels).map(|label| label.origin);
    let options = loaded.wanted.iter().flat_map(|wanted| &wanted.guests).flat_map(|guest| &guest.options);
    for origin in labels.chain(options.map(|option| option.value.origin)).filter(|origin| *origin != Origin::NONE) {
        let place = loaded.sources.locate(origin).unwrap();
        assert!(place.text.get(place.span).is_some());
    }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn any_bytes_give_a_fleet_or_an_error(bytes: Vec<u8>) {
        check(&shop().load_exactly(bytes));
    }

    #[test]
    fn any_edit_gives_a_fleet_or_an_error(edits in prop::collection::vec((any::<Index>(), 0..6usize, select(PIECES)), 1..4)) {
        let mut text = SHOP.to_owned();
        for (at, length, piece) in edits {
            let start = text.floor_char_boundary(at.index(text.len()));
            text.replace_range(start..text.floor_char_boundary(start + length), piece);
        }
        check(&shop().load_exactly(text));
    }

    #[test]
    fn any_template_gives_a_value_or_an_error(words in prop::collection::vec(select(TEMPLATE_WORDS), 1..6)) {
        check(&load(&format!("vars: {{v: [1, {{a: b}}]}}\nguests:\n  g-(1..1):\n    x: \"{{{{ {} }}}}\"", words.join(" "))));
    }

    #[test]
    fn any_key_gives_guests_or_an_error(pieces in prop::collection::vec(select(KEY_PIECES), 1..8)) {
        check(&load(&format!("guests: {{'{}': }}", pieces.concat())));
    }

    #[test]
    fn a_range_gives_each_number_once(first in prop_oneof![0..120u32, Just(u32::MAX - 3)], more in 0..4u32, width in 1..5usize) {
        let result = load(&format!("guests: {{a({first:0width$}..{:0width$})b: {{x: '{{{{ index }}}}'}}}}", first + more));
        let expected: Vec<_> = (first..=first + more).map(|number| format!("a{number:0width$}b: x={number}")).collect();
        prop_assert_eq!(result.guests(), expected);
    }

    #[test]
    fn no_password_shows(before in prop::collection::vec(select(PIECES), 0..3), after in select(PIECES)) {
        let before: String = before.into_iter().filter(|piece| !piece.contains(['\n', '\r'])).collect();
        let result = load(&format!("guests:\n  g:\n    type: x\n    password: x{before}hunter2{after}"));
        prop_assert!(!result.all_that_shows().contains("hunter"), "{}", result.all_that_shows());
    }

    #[test]
    fn a_quoted_password_comes_through_whole(password in "[ -z|~é]{1,12}") {
        let result = load(&format!("guests: {{g: {{password: '{}'}}}}", password.replace('\'', "''")));
        prop_assert_eq!(result.guests(), [format!("g: password={password}")]);
    }
}

const KEY_PIECES: &[&str] = &[
    "a",
    "é",
    "(",
    ")",
    "..",
    ".",
    "(1..",
    "..2)",
    "(0..1)",
    "0",
    "00",
    "9",
    "-",
    "+",
    " ",
    "4294967295",
    "4294967296",
];

const TEMPLATE_WORDS: &[&str] = &[
    "v",
    "index",
    "name",
    "0",
    "-1",
    "9223372036854775807",
    "1e308",
    "'é'",
    "none",
    "+",
    "*",
    "**",
    "//",
    "%",
    "~",
    "[0]",
    "[::-1]",
    ".a",
    "| int",
    "| first",
    "| tojson",
    "| bool",
    ".split()",
    "if v",
    "range(3)",
];
