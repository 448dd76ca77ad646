//! Who a request comes from: a ticket with its CSRF token, or an API token.

use hyper::{Method, Request};
use percent_encoding::percent_decode_str;

use crate::backend::{Backend, lock};
use crate::refusal::{Outcome, Refusal};

/// The user or token id. It is empty for the login calls, which anyone may make.
pub(super) fn identify(backend: &Backend, request: &Request<Vec<u8>>, path: &str) -> Outcome<String> {
    if matches!((request.method().as_str(), path), ("GET" | "POST", "/access/ticket") | ("GET", "/access/domains")) {
        return Ok(String::new());
    }
    let header = |name: &str| request.headers().get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let ticket =
        credential(header("Cookie"), "PVEAuthCookie").or_else(|| credential(header("Authorization"), "PVEAuthCookie"));
    let failed = || Refusal::new(401, "Authentication failed!");
    let now = backend.clock.unix_time();
    let state = lock(&backend.state);
    let access = &state.cluster.access;

    if let Some(ticket) = ticket {
        let user =
            state.signer.ticket_holder(&ticket, now).filter(|user| access.is_active(user, now)).ok_or_else(failed)?;
        if request.method() != Method::GET
            && !super::is_upload(request)
            && !state.signer.accepts_csrf_token(header("CSRFPreventionToken"), user, now)
        {
            return Err(Refusal::new(401, "Permission denied - invalid csrf token"));
        }
        return Ok(user.to_owned());
    }
    let token = credential(header("Authorization"), "PVEAPIToken").ok_or_else(|| Refusal::new(401, "No ticket"))?;
    match token.rsplit_once('=') {
        Some((id, secret)) if access.token_secret(id) == Some(secret) && access.is_active(id, now) => Ok(id.to_owned()),
        _ => Err(failed()),
    }
}

/// The value after `name=` or `name ` in a header.
fn credential(header: &str, name: &str) -> Option<String> {
    let value = header.split(';').find_map(|item| item.trim_start().strip_prefix(name)?.strip_prefix(['=', ' ']))?;
    (!value.is_empty()).then(|| percent_decode_str(value).decode_utf8_lossy().into_owned())
}
