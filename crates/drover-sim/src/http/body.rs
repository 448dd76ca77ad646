//! Reads parameters from a request's query and body.

use std::collections::BTreeMap;

use hyper::{Request, header};
use percent_encoding::percent_decode_str;
use serde_json::{Map, Value};

use crate::params::{Sent, add_sent};
use crate::refusal::{Outcome, Refusal};

pub(super) fn parameters(request: &Request<Vec<u8>>) -> Outcome<BTreeMap<String, Sent>> {
    let content_type = request.headers().get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok());
    let mut sent = match content_type.and_then(|value| value.split(';').next()).map(str::trim) {
        _ if request.body().is_empty() => BTreeMap::new(),
        None | Some("application/x-www-form-urlencoded") => form(&String::from_utf8_lossy(request.body())),
        Some("application/json") => json(request.body())?,
        Some(other) => return Err(Refusal::new(506, format!("upload 'Content-Type '{other}' not implemented"))),
    };
    sent.extend(form(request.uri().query().unwrap_or_default()));
    Ok(sent)
}

/// Unlike other servers, Proxmox also splits on `;`, and drops what follows a second `=`.
fn form(text: &str) -> BTreeMap<String, Sent> {
    let mut sent = BTreeMap::new();
    for pair in text.split(['&', ';']) {
        let mut parts =
            pair.split('=').map(|part| percent_decode_str(&part.replace('+', " ")).decode_utf8_lossy().into_owned());
        if let Some(name) = parts.next().filter(|name| !name.is_empty()) {
            add_sent(&mut sent, name, Sent::Text(parts.next().unwrap_or_default()));
        }
    }
    sent
}

fn json(body: &[u8]) -> Outcome<BTreeMap<String, Sent>> {
    let object: Map<String, Value> =
        serde_json::from_slice(body).map_err(|error| Refusal::failure(format!("malformed JSON string, {error}")))?;
    let sent = object.into_iter().filter_map(|(name, value)| {
        let value = match value {
            Value::Null => return None,
            Value::Bool(value) => Sent::Boolean(value),
            Value::Number(number) => Sent::Text(number.to_string()),
            Value::String(text) => Sent::Text(text),
            Value::Array(items) => Sent::List(items.iter().map(Value::to_string).collect()),
            Value::Object(_) => Sent::Object,
        };
        Some((name, value))
    });
    Ok(sent.collect())
}
