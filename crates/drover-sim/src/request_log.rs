//! The record of requests that tests read.

use std::collections::BTreeMap;

use crate::params::Sent;

pub(crate) const MASK: &str = "**********";

/// One request and how it was answered.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LoggedRequest {
    /// Such as `GET`.
    pub method: String,
    /// Percent-decoded, without `/api2/json` and the query.
    pub path: String,
    /// From the query and the body, with secrets masked.
    pub params: BTreeMap<String, String>,
    /// The status of the answer, or 0 if the connection closed without one.
    pub status: u16,
    /// Requests on one connection share this number. It is 0 for those that came by no socket.
    pub connection: u64,
}

impl LoggedRequest {
    /// Whether the request asks to change the cluster, whatever came of it. A login does not.
    pub fn is_write(&self) -> bool {
        is_write(&self.method, &self.path)
    }
}

pub(crate) fn is_write(method: &str, path: &str) -> bool {
    method != "GET" && path != "/access/ticket"
}

pub(crate) fn is_secret(parameter: &str) -> bool {
    matches!(
        parameter,
        "cipassword" | "confirmation-password" | "input-data" | "keys" | "otp" | "password" | "tfa-challenge" | "totp"
    )
}

/// Some names are harmless in other calls.
pub(crate) fn is_secret_in(path: &str, parameter: &str) -> bool {
    is_secret(parameter)
        || (parameter == "content" && path.ends_with("/file-write"))
        || (parameter == "value" && path.starts_with("/access/tfa/"))
}

pub(crate) fn masked(path: &str, params: &BTreeMap<String, Sent>) -> BTreeMap<String, String> {
    let shown = |name: &str, value: &Sent| match value {
        _ if is_secret_in(path, name) => MASK.to_owned(),
        Sent::Text(text) => text.clone(),
        Sent::Boolean(value) => value.to_string(),
        Sent::List(items) => items.join(","),
        Sent::Object => "{...}".to_owned(),
    };
    params.iter().map(|(name, value)| (name.clone(), shown(name, value))).collect()
}
