//! An answer, and how it looks on the wire.

use std::io::Read;

use flate2::Compression;
use flate2::read::{GzEncoder, ZlibEncoder};
use hyper::ext::ReasonPhrase;
use hyper::header::{self, HeaderValue};
use hyper::{Request, Response, StatusCode};
use serde_json::{Map, Value};

use super::api_viewer;
use crate::backend::Backend;
use crate::error::Error;
use crate::refusal::{Outcome, Refusal};
use crate::route::Reply;
use crate::simulator::ErrorStyle;

const LARGEST_UNCOMPRESSED: usize = 1024;

pub(super) enum Answer {
    /// From the API, as JSON.
    Api(Outcome<Reply>),
    /// From the HTTP layer itself, as plain text.
    Http(Refusal),
    /// From the login check, which sends no body.
    Unauthorized(Refusal),
    /// A static file, which needs no login.
    ApiViewer,
    /// None at all. Logs show it with the status 0.
    Closed(Refusal),
}

impl Answer {
    pub(super) fn closed() -> Self {
        Self::Closed(Refusal::new(0, "connection closed"))
    }

    /// The simulator's own trouble, which must not pass unseen.
    pub(super) fn of_error(error: &Error) -> Self {
        let cause = std::error::Error::source(error).map(|cause| format!(": {cause}")).unwrap_or_default();
        Self::Api(Err(Refusal::failure(format!("{error}{cause}"))))
    }

    pub(super) fn outcome(&self) -> Result<&Value, &Refusal> {
        match self {
            Self::ApiViewer => Ok(&Value::Null),
            Self::Api(Ok(reply)) => Ok(&reply.data),
            Self::Api(Err(it)) | Self::Http(it) | Self::Unauthorized(it) | Self::Closed(it) => Err(it),
        }
    }

    pub(super) fn into_response(self, backend: &Backend, request: &Request<Vec<u8>>) -> Option<Response<Vec<u8>>> {
        let reason_in_body = backend.error_style == ErrorStyle::Message;
        let mut response = match self {
            Self::Closed(_) => return None,
            Self::ApiViewer => typed(api_viewer::script(backend.release).into_bytes(), "application/javascript"),
            Self::Api(Ok(Reply { data, total })) => {
                let total = total.filter(|total| *total > 0).map(|total| ("total", total.into()));
                json_response([("data", data)].into_iter().chain(total))
            }
            Self::Api(Err(refusal)) => {
                let errors: Value = refusal.errors.clone().into_iter().collect();
                let errors = (!refusal.errors.is_empty()).then_some(("errors", errors));
                let message = reason_in_body.then(|| ("message", format!("{}\n", refusal.message.trim_end()).into()));
                refused(json_response([("data", Value::Null)].into_iter().chain(errors).chain(message)), &refusal)
            }
            Self::Http(refusal) if reason_in_body => refused(Response::new(refusal.message.clone().into()), &refusal),
            Self::Http(refusal) | Self::Unauthorized(refusal) => refused(Response::default(), &refusal),
        };
        compress(&mut response, super::header_text(request, header::ACCEPT_ENCODING));
        let closes = response.status().as_u16() >= 400
            || super::is_upload(request)
            || super::header_text(request, header::CONNECTION).to_lowercase().contains("close");
        for (name, value) in [
            (header::CONNECTION, if closes { "close" } else { "Keep-Alive" }),
            (header::CACHE_CONTROL, "max-age=0"),
            (header::PRAGMA, "no-cache"),
            (header::SERVER, "pve-api-daemon/3.0"),
        ] {
            response.headers_mut().insert(name, HeaderValue::from_static(value));
        }
        Some(response)
    }
}

fn typed(body: Vec<u8>, content_type: &'static str) -> Response<Vec<u8>> {
    let mut response = Response::new(body);
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

fn json_response(fields: impl Iterator<Item = (&'static str, Value)>) -> Response<Vec<u8>> {
    let object: Map<String, Value> = fields.map(|(name, value)| (name.to_owned(), value)).collect();
    typed(serde_json::to_vec(&object).unwrap_or_default(), "application/json;charset=UTF-8")
}

fn refused(mut response: Response<Vec<u8>>, refusal: &Refusal) -> Response<Vec<u8>> {
    *response.status_mut() = StatusCode::from_u16(refusal.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    let first_line = refusal.message.lines().next().unwrap_or_default().replace(char::is_control, " ");
    if let Ok(phrase) = ReasonPhrase::try_from(first_line) {
        response.extensions_mut().insert(phrase);
    }
    response
}

/// Proxmox only looks for the word, so even `gzip;q=0` asks for gzip.
fn compress(response: &mut Response<Vec<u8>>, accepted: &str) {
    let (body, mut packed) = (response.body().as_slice(), Vec::new());
    let (name, read) = match accepted {
        _ if body.len() <= LARGEST_UNCOMPRESSED => return,
        _ if accepted.contains("gzip") => ("gzip", GzEncoder::new(body, Compression::fast()).read_to_end(&mut packed)),
        _ if accepted.contains("deflate") => {
            ("deflate", ZlibEncoder::new(body, Compression::fast()).read_to_end(&mut packed))
        }
        _ => return,
    };
    if read.is_ok() {
        *response.body_mut() = packed;
        response.headers_mut().insert(header::CONTENT_ENCODING, HeaderValue::from_static(name));
    }
}
