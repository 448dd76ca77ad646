//! Reads parameters from a request's query and body.

use std::collections::BTreeMap;

use hyper::{Request, header};
use percent_encoding::percent_decode_str;
use serde_json::{Map, Value};

use super::multipart;
use crate::params::{Sent, add_sent};
use crate::refusal::{Outcome, Refusal};

pub(super) struct Contents<'a> {
    pub(super) sent: BTreeMap<String, Sent>,
    /// The bytes of an upload.
    pub(super) file: Option<&'a [u8]>,
}

pub(super) fn read(request: &Request<Vec<u8>>, is_upload: bool) -> Outcome<Contents<'_>> {
    let content_type = request.headers().get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok());
    let (mut sent, file) = match content_type.and_then(|value| value.split(';').next()).map(str::trim) {
        _ if request.body().is_empty() => (BTreeMap::new(), None),
        _ if is_upload => {
            multipart::read(content_type.unwrap_or_default(), request.body()).map(|(sent, file)| (sent, Some(file)))?
        }
        None | Some("application/x-www-form-urlencoded") => (form(&String::from_utf8_lossy(request.body())), None),
        Some("application/json") => (json(request.body())?, None),
        Some(_) => {
            let content_type = content_type.unwrap_or_default();
            return Err(Refusal::new(506, format!("upload 'Content-Type '{content_type}' not implemented")));
        }
    };
    sent.extend(form(request.uri().query().unwrap_or_default()));
    Ok(Contents { sent, file })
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
            Value::Array(items) => Sent::List(
                items.iter().map(|item| item.as_str().map_or_else(|| item.to_string(), str::to_owned)).collect(),
            ),
            Value::Object(_) => Sent::Object,
        };
        Some((name, value))
    });
    Ok(sent.collect())
}
