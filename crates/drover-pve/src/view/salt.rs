//! A result in the forms that salt-cloud prints.

use anstyle::{AnsiColor, Style};
use drover_yaml::{Data, Line};
use serde::Serialize;
use serde_json::Value;
use serde_json::ser::{PrettyFormatter, Serializer};

use super::json::harmless;
use super::text::{GOOD, NOTABLE, escaped, painted};
use crate::arguments::Form;

const KEY: Style = AnsiColor::Cyan.on_default();

pub(crate) fn salt_result(value: &Value, form: Form, indent: Option<i8>) -> String {
    match (form, usize::try_from(indent.unwrap_or(if form == Form::Json { 4 } else { 0 }))) {
        (Form::Quiet, _) => String::new(),
        (Form::Json, Err(_)) => harmless(&value.to_string()) + "\n",
        (Form::Json, Ok(width)) => {
            let (spaces, mut bytes) = (vec![b' '; width], Vec::new());
            _ = value.serialize(&mut Serializer::with_formatter(&mut bytes, PrettyFormatter::with_indent(&spaces)));
            harmless(&String::from_utf8_lossy(&bytes)) + "\n"
        }
        (Form::Raw, _) => escaped(&python(value)) + "\n",
        (Form::Txt, _) => {
            let line = |(key, value)| escaped(&format!("{key}: {}", python(value))) + "\n";
            value.as_object().into_iter().flatten().map(line).collect()
        }
        (Form::Yaml, _) => drover_yaml::write(&entries(value)),
        (Form::Nested, depth) => {
            let mut text = String::new();
            nested(value, depth.unwrap_or_default(), "", &mut text);
            text
        }
    }
}

/// The lines before salt-cloud's question.
pub(crate) fn listed(lines: &[String]) -> String {
    lines.iter().map(|line| escaped(line) + "\n").collect()
}

fn python(value: &Value) -> String {
    let quoted = |text: &str| format!("'{}'", text.replace('\\', "\\\\").replace('\'', "\\'"));
    match value {
        Value::Null => "None".to_owned(),
        Value::Bool(is_on) => if *is_on { "True" } else { "False" }.to_owned(),
        Value::Number(number) => number.to_string(),
        Value::String(text) => quoted(text),
        Value::Array(items) => format!("[{}]", Vec::from_iter(items.iter().map(python)).join(", ")),
        Value::Object(fields) => {
            let pairs = fields.iter().map(|(key, value)| format!("{}: {}", quoted(key), python(value)));
            format!("{{{}}}", Vec::from_iter(pairs).join(", "))
        }
    }
}

fn entries(value: &Value) -> Vec<Line> {
    value.as_object().into_iter().flatten().map(|(key, value)| Line::Entry(key.clone(), data(value))).collect()
}

fn data(value: &Value) -> Data {
    match value {
        Value::Null => Data::Null,
        Value::String(text) => Data::Text(text.clone()),
        Value::Array(items) => Data::List(items.iter().map(data).collect()),
        Value::Object(_) => Data::Map(entries(value)),
        Value::Bool(_) | Value::Number(_) => Data::Bare(value.to_string()),
    }
}

fn nested(value: &Value, depth: usize, prefix: &str, out: &mut String) {
    let line = |out: &mut String, style, text: &str| out.push_str(&format!("{:depth$}{}\n", "", painted(style, text)));
    match value {
        Value::Null | Value::Bool(_) | Value::Number(_) => line(out, NOTABLE, &format!("{prefix}{}", python(value))),
        Value::String(text) => {
            let prefixes = [prefix.to_owned()].into_iter().chain(std::iter::repeat(" ".repeat(prefix.len())));
            text.lines().zip(prefixes).for_each(|(text, prefix)| line(out, GOOD, &format!("{prefix}{text}")));
        }
        Value::Array(items) => items.iter().for_each(|item| match item {
            Value::Array(_) | Value::Object(_) => {
                line(out, GOOD, "|_");
                nested(item, depth + 2, "", out);
            }
            _ => nested(item, depth, "- ", out),
        }),
        Value::Object(fields) => {
            if depth > 0 {
                line(out, KEY, "----------");
            }
            for (key, value) in fields {
                line(out, KEY, &format!("{key}:"));
                nested(value, depth + 4, "", out);
            }
        }
    }
}
