//! What is written is read back as it was.
#![cfg(test)]

use drover_yaml::{Data, Line, Node, Value, parse, write};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn read_back(node: &Node) -> Data {
    match node.value() {
        Value::Plain(text) | Value::Quoted(text) => Data::Text(text.clone()),
        Value::List(items) => Data::List(items.iter().map(read_back).collect()),
        Value::Map(entries) => {
            Data::Map(entries.iter().map(|entry| Line::Entry(entry.name().into(), read_back(&entry.value))).collect())
        }
        _ => Data::Null,
    }
}

fn data() -> impl Strategy<Value = Data> {
    const TEXT: &str = "(a|0|null|<<|---|\\{\\{|\\}\\}|[ \n\n\r\t#:,'\"\\\\*&!|>?é\u{85}\u{feff}\\[\\]-]){0,6}";
    prop_oneof![1 => Just(Data::Null), 9 => TEXT.prop_map(Data::Text)].prop_recursive(3, 20, 4, |inner| {
        let map = prop::collection::btree_map(TEXT, inner.clone(), 0..4);
        prop_oneof![
            prop::collection::vec(inner, 0..4).prop_map(Data::List),
            map.prop_map(|map| Data::Map(map.into_iter().map(|(key, value)| Line::Entry(key, value)).collect())),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_data_is_read_back(data in data(), comment in "[a\n\r\u{85}: ]{0,6}") {
        let entry = Line::Entry("key".into(), data);
        let text = write(&[Line::Comment(comment.clone()), entry.clone(), Line::Gap, Line::Comment(comment)]);
        prop_assert_eq!(read_back(&parse(&text).unwrap().root.unwrap()), Data::Map(vec![entry]), "{}", text);
    }
}

#[test]
fn text_that_yaml_1_1_would_retype_is_quoted() {
    for text in ["no", "On", "y", "~", "0644", "1e3", "1_000", ".inf", "-1", "12:30", "2030-01-01", "=", "<<", ""] {
        assert_eq!(write(&[Line::Entry(text.into(), Data::Text(text.into()))]), format!("'{text}': '{text}'\n"));
    }
}
