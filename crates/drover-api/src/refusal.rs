//! Finds the reason in an answer that is not a success.

use reqwest::StatusCode;
use serde_json::Value;

use crate::secrets::Secrets;
use crate::signs::Sign;
use crate::transport::Answer;
use crate::{Error, ErrorKind, Request, lenient};

/// Longer text that is not JSON is somebody's page, not a reason.
const LONGEST_PLAIN_REASON: usize = 2000;

/// Newer releases put the whole reason in `message`; older ones have only its first line, as the reason phrase.
pub(crate) fn explain(request: &Request, answer: Answer, secrets: &Secrets) -> Error {
    let json = serde_json::from_slice::<Value>(&answer.body).ok();
    let field = |name| json.as_ref().and_then(|json| json.get(name));
    let in_body = match json {
        Some(_) => field("message").and_then(Value::as_str).map(str::to_owned),
        None => plain_reason(&answer.body),
    };
    let redirect = answer.location.filter(|_| answer.status.is_redirection());
    let redirect = redirect.map(|target| format!("the server redirects to {target}, and redirects are not followed"));
    let reason = [redirect, in_body, answer.phrase].into_iter().flatten().find(|text| !text.trim().is_empty());
    let reason = reason.unwrap_or_else(|| status_in_words(answer.status));

    let status = answer.status.as_u16();
    let mut error = Error::new(ErrorKind::of_answer(status, reason.trim()), request, secrets.mask(reason.trim()));
    (error.0.status, error.0.sign) = (Some(status), Sign::of_message(reason.trim()));
    for (name, reason) in field("errors").and_then(Value::as_object).into_iter().flatten() {
        let reason = lenient::as_text(reason.clone()).unwrap_or_default();
        error.0.kind = ErrorKind::of_parameter(&reason).unwrap_or(error.0.kind);
        error.0.sign = Sign::of_parameter(&reason).or(error.0.sign);
        error.0.parameters.insert(secrets.mask(name), secrets.mask(reason.trim()));
    }
    error
}

fn plain_reason(body: &[u8]) -> Option<String> {
    let is_plain = body.len() <= LONGEST_PLAIN_REASON && !body.trim_ascii_start().starts_with(b"<");
    is_plain.then(|| String::from_utf8_lossy(body).into_owned())
}

fn status_in_words(status: StatusCode) -> String {
    match status.canonical_reason() {
        Some(_) => status.to_string(),
        None => format!("HTTP status {}", status.as_u16()),
    }
}
