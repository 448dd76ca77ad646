//! Values that were put to Proxmox's own code, and what it made of them.

use drover_schema::{GuestKind, OptionSpec, Properties, Release, lookup};
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::published;

#[derive(Debug, Deserialize)]
struct Vector {
    #[serde(rename = "type")]
    kind: GuestKind,
    option: String,
    input: String,
    ok: bool,
    error: Option<String>,
    parsed: Option<Map<String, Value>>,
    printed: Option<String>,
    #[serde(default)]
    parse_failed: bool,
    parse_message: Option<String>,
}

impl Vector {
    fn spec(&self) -> &'static OptionSpec {
        lookup(self.kind, &self.option).unwrap()
    }

    fn name(&self) -> String {
        format!("{} {}: {:?}", self.kind, self.option, self.input)
    }
}

/// Runs `check` on the vectors that `wanted` picks, and makes sure that there are `count` of them.
fn each_vector(count: usize, wanted: fn(&Vector) -> bool, check: fn(&Vector)) {
    let text = published::read("vectors-9.jsonl");
    let vectors: Vec<Vector> = text.lines().map(|line| serde_json::from_str(line).unwrap()).filter(wanted).collect();
    assert_eq!(vectors.len(), count);
    vectors.iter().for_each(check);
}

/// Proxmox takes an id map apart into rows of fields, where we keep its text.
fn as_text(value: &Value) -> String {
    match value {
        Value::Array(items) => {
            let separator = if items.iter().all(Value::is_array) { ";" } else { ":" };
            items.iter().map(as_text).collect::<Vec<_>>().join(separator)
        }
        scalar => scalar.as_str().unwrap().to_owned(),
    }
}

#[test]
#[ignore = "needs ../shared"]
fn validation_gives_the_same_verdict_and_words() {
    each_vector(
        655,
        |_| true,
        |vector| {
            let error = match lookup(vector.kind, &vector.option) {
                Some(spec) => spec.validate(&vector.option, &vector.input, Release::V9).err().map(|e| e.to_string()),
                None => {
                    Some("property is not defined in schema and the schema does not allow additional properties".into())
                }
            };
            assert_eq!((error.is_none(), &error), (vector.ok, &vector.error), "{}", vector.name());
        },
    );
}

#[test]
#[ignore = "needs ../shared"]
fn interpreting_gives_the_same_properties() {
    each_vector(
        269,
        |vector| vector.parsed.is_some(),
        |vector| {
            let theirs: Properties = vector.parsed.iter().flatten().map(|(k, v)| (k.clone(), as_text(v))).collect();
            assert_eq!(vector.spec().interpret(&vector.option, &vector.input), Ok(theirs), "{}", vector.name());
        },
    );
}

#[test]
#[ignore = "needs ../shared"]
fn reprinting_gives_the_same_text() {
    each_vector(
        246,
        |vector| vector.printed.is_some(),
        |vector| {
            let properties = vector.spec().interpret(&vector.option, &vector.input).unwrap();
            assert_eq!(Some(vector.spec().reprint(&properties)), vector.printed, "{}", vector.name());
        },
    );
}

#[test]
#[ignore = "needs ../shared"]
fn interpreting_refuses_what_only_the_parser_refuses() {
    each_vector(
        6,
        |vector| vector.parse_failed,
        |vector| {
            let error = vector.spec().interpret(&vector.option, &vector.input).expect_err(&vector.name());
            if let Some(message) = &vector.parse_message {
                assert_eq!(&error.to_string(), message, "{}", vector.name());
            }
        },
    );
}

#[test]
#[ignore = "needs ../shared"]
fn our_printing_of_a_valid_value_means_the_same_to_proxmox() {
    each_vector(
        246,
        |vector| vector.printed.is_some(),
        |vector| {
            let (spec, key) = (vector.spec(), &vector.option);
            let ours = spec.print(&spec.parse(&vector.input).unwrap());
            assert_eq!(spec.validate(key, &ours, Release::V9), Ok(()), "{}", vector.name());
            assert_eq!(spec.interpret(key, &ours), spec.interpret(key, &vector.input), "{}", vector.name());
        },
    );
}
