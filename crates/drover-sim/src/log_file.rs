//! The file of requests and answers: one line of JSON each, with secrets masked.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use drover_schema::Release;
use serde_json::{Value, json};

use crate::error::Error;
use crate::params::Sent;
use crate::refusal::Refusal;
use crate::request_log::{MASK, is_secret, is_secret_in};

/// Fields of an answer that would let their reader log in.
const SECRET_FIELDS: [&str; 3] = ["ticket", "CSRFPreventionToken", "recovery"];

pub(crate) struct LogFile(pub(crate) PathBuf);

impl LogFile {
    /// Creates the file, so that a bad path shows before the first request.
    pub(crate) fn check(&self) -> Result<(), Error> {
        self.write(&[])
    }

    pub(crate) fn append(&self, line: &Line) -> Result<(), Error> {
        self.write(format!("{}\n", Value::Object(line.0.clone())).as_bytes())
    }

    /// The lock keeps lines whole when processes share the file, even if a write comes out short.
    fn write(&self, bytes: &[u8]) -> Result<(), Error> {
        let write = || {
            let mut file = File::options().create(true).append(true).open(&self.0)?;
            file.lock()?;
            file.write_all(bytes)
        };
        write().map_err(|source| Error::Log { path: self.0.clone(), source })
    }
}

pub(crate) struct Line(serde_json::Map<String, Value>);

impl Line {
    pub(crate) fn of_request(release: Release, method: &str, path: &str, sent: &BTreeMap<String, Sent>) -> Self {
        let shown = |(name, value): (&String, &Sent)| match value {
            _ if is_secret_in(path, name) => (name.clone(), json!(MASK)),
            Sent::Text(text) => (name.clone(), json!(text)),
            Sent::Boolean(value) => (name.clone(), json!(value)),
            Sent::List(items) => (name.clone(), json!(items)),
            Sent::Object => (name.clone(), json!({})),
        };
        let mut line = Self(serde_json::Map::new());
        line.set("release", release.major());
        line.set("method", method);
        line.set("path", path);
        line.set("params", sent.iter().map(shown).collect::<Value>());
        line
    }

    pub(crate) fn answered(mut self, outcome: Result<&Value, &Refusal>) -> Self {
        self.set("status", outcome.err().map_or(200, |refusal| refusal.status));
        self.set("data", outcome.map_or(Value::Null, without_secrets));
        if let Err(refusal) = outcome {
            self.set("message", refusal.message.as_str());
            if !refusal.errors.is_empty() {
                self.set("errors", json!(refusal.errors));
            }
        }
        self
    }

    fn set(&mut self, name: &str, value: impl Into<Value>) {
        self.0.insert(name.to_owned(), value.into());
    }
}

fn without_secrets(data: &Value) -> Value {
    let mut data = data.clone();
    if let Some(fields) = data.as_object_mut() {
        let is_new_token = fields.contains_key("full-tokenid");
        for (name, value) in fields {
            if is_secret(name) || SECRET_FIELDS.contains(&name.as_str()) || (is_new_token && name == "value") {
                *value = value.as_array().map_or(json!(MASK), |items| json!(vec![MASK; items.len()]));
            }
        }
    }
    data
}
