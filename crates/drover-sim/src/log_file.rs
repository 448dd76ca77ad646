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

/// Fields of an answer that would let their reader log in, or that come from inside a guest.
const SECRET_FIELDS: [&str; 5] = ["ticket", "CSRFPreventionToken", "recovery", "out-data", "err-data"];

pub(crate) struct LogFile(pub(crate) PathBuf);

impl LogFile {
    /// Creates the file, so that a bad path shows before the first request.
    pub(crate) fn check(&self) -> Result<(), Error> {
        self.write(&[])
    }

    pub(crate) fn append(&self, line: &Line) -> Result<(), Error> {
        self.write((without_logins(&serde_json::to_string(&line.0).unwrap_or_default()) + "\n").as_bytes())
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
        let path = self.0.get("path").and_then(Value::as_str).unwrap_or_default();
        self.set("data", outcome.map_or(Value::Null, |data| without_secrets(path, data)));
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

/// Masks `user:password@` in every URL, also where a task's log or an error repeats one.
fn without_logins(line: &str) -> String {
    let mask = |(number, part): (usize, &str)| {
        let authority = part.split(['/', '"', ' ']).next().unwrap_or_default();
        match authority.rfind('@').filter(|_| number > 0).and_then(|at| part.get(at..)) {
            Some(rest) => format!("{MASK}{rest}"),
            None => part.to_owned(),
        }
    };
    line.split("://").enumerate().map(mask).collect::<Vec<_>>().join("://")
}

fn without_secrets(path: &str, data: &Value) -> Value {
    if path.ends_with("/cloudinit/dump") {
        return json!(MASK);
    }
    let mut data = data.clone();
    if let Some(fields) = data.as_object_mut() {
        let of_token = fields.contains_key("full-tokenid").then_some("value");
        let also_secret = of_token.or(path.ends_with("/file-read").then_some("content"));
        for (name, value) in fields {
            if is_secret(name) || SECRET_FIELDS.contains(&name.as_str()) || also_secret == Some(name) {
                *value = value.as_array().map_or(json!(MASK), |items| json!(vec![MASK; items.len()]));
            }
        }
    }
    data
}
