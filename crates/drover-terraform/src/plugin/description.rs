//! Our schemas, values and problems, as the protocol has them.

use serde_json::json;

use super::messages::{self, AttributePath, Diagnostic, Encoded, Step};
use crate::problem::{Outcome, Path, Problem};
use crate::schema::{Attribute, Block, Type};
use crate::value::Value;

const SINGLE: i32 = 1;
const LIST: i32 = 2;
/// Far deeper than any of our types.
const DEEPEST: usize = 64;

pub(super) fn schema(block: &Block, is_deprecated: bool) -> messages::Schema {
    messages::Schema {
        block: Some(messages::Block { deprecated: is_deprecated || block.is_deprecated, ..described(block) }),
    }
}

fn described(block: &Block) -> messages::Block {
    let (as_attributes, blocks): (Vec<_>, Vec<_>) = block.blocks.iter().partition(|it| it.is_attribute);
    let as_attribute =
        |it: &Block| attribute(&crate::schema::of(it.name, Type::Object(it.attributes.clone()).list()).computed());
    let nested = |it: &Block| messages::NestedBlock {
        name: it.name.to_owned(),
        block: Some(described(it)),
        nesting: LIST,
        most: it.most.try_into().unwrap_or_default(),
    };
    messages::Block {
        attributes: block.attributes.iter().map(attribute).chain(as_attributes.into_iter().map(as_attribute)).collect(),
        blocks: blocks.into_iter().map(nested).collect(),
        deprecated: false,
    }
}

fn attribute(it: &Attribute) -> messages::Attribute {
    let (inner, nesting) = if let Type::List(inner) = &it.kind { (&**inner, LIST) } else { (&it.kind, SINGLE) };
    let nested = match inner {
        Type::Object(fields) if it.is_nested => {
            Some(messages::Object { attributes: fields.iter().map(attribute).collect(), nesting })
        }
        _ => None,
    };
    messages::Attribute {
        name: it.name.to_owned(),
        kind: if nested.is_some() { Vec::new() } else { kind(&it.kind).to_string().into_bytes() },
        required: it.is_required,
        optional: it.is_optional,
        computed: it.is_computed,
        sensitive: it.is_sensitive,
        deprecated: it.deprecation.is_some(),
        nested,
    }
}

fn kind(it: &Type) -> serde_json::Value {
    match it {
        Type::Text => json!("string"),
        Type::Integer | Type::Number => json!("number"),
        Type::Switch => json!("bool"),
        Type::List(item) => json!(["list", kind(item)]),
        Type::Set(item) => json!(["set", kind(item)]),
        Type::Map(item) => json!(["map", kind(item)]),
        Type::Object(fields) => {
            json!(["object", fields.iter().map(|it| (it.name, kind(&it.kind))).collect::<serde_json::Value>()])
        }
    }
}

pub(super) fn decoded(block: &Block, encoded: &Option<Encoded>) -> Outcome<Value> {
    let value = match encoded {
        Some(Encoded { msgpack, .. }) if !msgpack.is_empty() => {
            rmpv::decode::read_value_with_max_depth(&mut msgpack.as_slice(), DEEPEST)
                .ok()
                .as_ref()
                .map(Value::from_pack)
        }
        Some(Encoded { json, .. }) if !json.is_empty() => {
            serde_json::from_slice(json).ok().as_ref().map(Value::from_json)
        }
        _ => Some(Value::Null),
    };
    let value = value.ok_or_else(|| Problem::error("A value cannot be read", "It is neither MessagePack nor JSON."))?;
    Ok(block.conformed(&value))
}

pub(super) fn encoded(block: &Block, value: &Value) -> Option<Encoded> {
    let mut msgpack = Vec::new();
    rmpv::encode::write_value(&mut msgpack, &block.conformed(value).to_pack()).ok()?;
    Some(Encoded { msgpack, json: Vec::new() })
}

pub(super) fn path(Path(path): &Path) -> AttributePath {
    let step = |step: &str| match step.parse() {
        Ok(index) => Step { name: None, index: Some(index) },
        Err(_) => Step { name: Some(step.to_owned()), index: None },
    };
    AttributePath { steps: path.split_terminator('.').map(step).collect() }
}

pub(super) fn diagnostics(problems: Vec<Problem>) -> Vec<Diagnostic> {
    let diagnostic = |it: Problem| Diagnostic {
        severity: if it.is_error { 1 } else { 2 },
        attribute: Some(path(&it.path)).filter(|path| !path.steps.is_empty()),
        summary: it.summary,
        detail: it.detail,
    };
    problems.into_iter().map(diagnostic).collect()
}
