//! A call as a value, with no transport in sight.

use std::fmt;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::secrets::{MASK, is_secret_parameter};

/// Proxmox splits forms at `;` as well as `&`, so only the unreserved characters stay bare.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
const ESCAPED_IN_PATH: &AsciiSet = &ESCAPED.remove(b':').remove(b'@').remove(b'!');

/// Spells text as it is in a form.
pub(crate) fn escape(text: &str) -> String {
    utf8_percent_encode(text, ESCAPED).to_string()
}

/// The HTTP methods that the API has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Method {
    /// Read.
    Get,
    /// Create, or start an action.
    Post,
    /// Change.
    Put,
    /// Remove.
    Delete,
}

impl fmt::Display for Method {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Get => "GET",
            Self::Post => "POST",
            Self::Put => "PUT",
            Self::Delete => "DELETE",
        })
    }
}

/// One call. It displays as its method and path.
#[derive(Clone)]
pub struct Request {
    pub(crate) method: Method,
    pub(crate) path: String,
    pub(crate) parameters: Vec<(String, String)>,
}

impl Request {
    /// A call to the path made of `segments`. Each is escaped, so that it stays one segment.
    pub fn new<S: AsRef<str>>(method: Method, segments: impl IntoIterator<Item = S>) -> Self {
        let escaped = |segment: S| format!("/{}", utf8_percent_encode(segment.as_ref(), ESCAPED_IN_PATH));
        Self { method, path: segments.into_iter().map(escaped).collect(), parameters: Vec::new() }
    }

    /// Adds a parameter.
    #[must_use]
    pub fn with(mut self, name: impl Into<String>, value: impl ToString) -> Self {
        self.parameters.push((name.into(), value.to_string()));
        self
    }

    /// Adds parameters.
    #[must_use]
    pub fn with_all<N: Into<String>, V: ToString>(self, parameters: impl IntoIterator<Item = (N, V)>) -> Self {
        parameters.into_iter().fold(self, |request, (name, value)| request.with(name, value))
    }

    /// A URL library resolves these, escaped or not, and the call would go elsewhere.
    pub(crate) fn has_dot_segment(&self) -> bool {
        self.path.split('/').any(|segment| matches!(segment, "." | ".."))
    }

    /// Whether it does no harm to carry it out twice. A login does none, unless it spends a second factor's code.
    pub(crate) fn is_repeatable(&self) -> bool {
        let spends_code = self.parameters.iter().any(|(name, _)| matches!(name.as_str(), "tfa-challenge" | "otp"));
        self.method == Method::Get || (self.path == "/access/ticket" && !spends_code)
    }

    pub(crate) fn form(&self) -> String {
        let pair = |(name, value): &(String, String)| format!("{}={}", escape(name), escape(value));
        self.parameters.iter().map(pair).collect::<Vec<_>>().join("&")
    }

    pub(crate) fn masked_parameters(&self) -> Vec<(String, String)> {
        let shown = |(name, value): &(String, String)| {
            (name.clone(), if is_secret_parameter(name) { MASK.to_owned() } else { value.clone() })
        };
        self.parameters.iter().map(shown).collect()
    }
}

impl fmt::Display for Request {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {}", self.method, self.path)
    }
}

impl fmt::Debug for Request {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{self} {:?}", self.masked_parameters())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn users_text_stays_text() {
        let request = Request::new(Method::Put, ["pools", "a/b?c#d"]).with("comment", "x=1;y=2&z +é");
        assert_eq!(request.path, "/pools/a%2Fb%3Fc%23d");
        assert_eq!(request.form(), "comment=x%3D1%3By%3D2%26z%20%2B%C3%A9");
    }

    #[test]
    fn debug_output_holds_no_secret() {
        let request = Request::new(Method::Post, ["x"]).with("cipassword", "hunter2").with("ciuser", "ops");
        assert_eq!(format!("{request:?}"), r#"POST /x [("cipassword", "********"), ("ciuser", "ops")]"#);
    }
}
