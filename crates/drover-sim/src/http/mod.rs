//! Proxmox's HTTP layer, with no socket in sight: one request in, one response out.

mod api_viewer;
mod body;
mod certificate;
mod login;
mod multipart;
mod server;

use std::collections::BTreeMap;
use std::sync::Arc;

use drover_schema::Release;
use hyper::ext::ReasonPhrase;
use hyper::header::{self, HeaderValue};
use hyper::{Method, Request, Response, StatusCode};
use percent_encoding::percent_decode_str;
use serde_json::{Map, Value};

use self::body::Contents;
pub use self::server::Server;
use crate::backend::{Backend, lock};
use crate::error::Error;
use crate::faults::RequestFault;
use crate::log_file::Line;
use crate::measure::Measure;
use crate::params::Sent;
use crate::refusal::{Outcome, Refusal};
use crate::request_log::{LoggedRequest, masked};
use crate::route::{self, Inbound, Reply};
use crate::secrets;

const PREFIX: &str = "/api2/json";
/// Slows down the guessing of passwords.
const UNAUTHORIZED_DELAY: f64 = 3.0;

/// Which connection a request came by.
#[derive(Clone, Copy)]
struct ConnectionId(u64);

enum Answer {
    /// From the API, as JSON.
    Api(Outcome<Reply>),
    /// From the HTTP layer itself, as plain text.
    Http(Refusal),
    /// From the login check, which sends no body.
    Unauthorized(Refusal),
    /// A static file, which needs no login.
    ApiViewer,
}

impl Answer {
    /// The simulator's own trouble, which must not pass unseen.
    fn of_error(error: &Error) -> Self {
        let cause = std::error::Error::source(error).map(|cause| format!(": {cause}")).unwrap_or_default();
        Self::Api(Err(Refusal::failure(format!("{error}{cause}"))))
    }

    fn outcome(&self) -> Result<&Value, &Refusal> {
        match self {
            Self::ApiViewer => Ok(&Value::Null),
            Self::Api(Ok(reply)) => Ok(&reply.data),
            Self::Api(Err(refusal)) | Self::Http(refusal) | Self::Unauthorized(refusal) => Err(refusal),
        }
    }
}

pub(crate) async fn handle(backend: &Arc<Backend>, request: Request<Vec<u8>>) -> Response<Vec<u8>> {
    let full_path = percent_decode_str(request.uri().path()).decode_utf8_lossy();
    let path = full_path.strip_prefix(PREFIX);
    let contents = body::read(&request, is_upload(&request));
    let sent = contents.as_ref().map(|contents| &contents.sent);
    let is_recorded = lock(&backend.requests).is_some();
    let params =
        sent.ok().filter(|_| is_recorded).map(|sent| masked(path.unwrap_or_default(), sent)).unwrap_or_default();
    let line = backend.log.as_ref().map(|log| {
        let (method, path) = (request.method().as_str(), path.unwrap_or(&full_path));
        (log, Line::of_request(backend.release, method, path, sent.unwrap_or(&BTreeMap::new())))
    });

    travel(backend).await;
    let mut answer = match path {
        Some(path) => answer(backend, &request, path, contents).await,
        None if full_path == api_viewer::PATH && request.method() == Method::GET => Answer::ApiViewer,
        None => Answer::Http(Refusal::new(501, "no such uri")),
    };
    if let Err(error) = backend.save() {
        answer = Answer::of_error(&error);
    }
    if let Some(Err(error)) = line.map(|(log, line)| log.append(&line.answered(answer.outcome()))) {
        answer = Answer::of_error(&error);
    }
    let response = respond(answer, backend.release);
    if response.status() == StatusCode::UNAUTHORIZED {
        backend.clock.sleep(UNAUTHORIZED_DELAY).await;
    }
    if let Some(requests) = lock(&backend.requests).as_mut().filter(|_| is_recorded) {
        requests.push(LoggedRequest {
            method: request.method().to_string(),
            path: path.unwrap_or(&full_path).to_owned(),
            params,
            status: response.status().as_u16(),
            connection: request.extensions().get().map_or(0, |ConnectionId(id)| *id),
        });
    }
    travel(backend).await;
    response
}

/// One way of the round trip.
async fn travel(backend: &Backend) {
    if !backend.latency.is_zero() {
        tokio::time::sleep(backend.latency / 2).await;
    }
}

async fn answer(
    backend: &Arc<Backend>,
    request: &Request<Vec<u8>>,
    path: &str,
    contents: Outcome<Contents<'_>>,
) -> Answer {
    let method = request.method().as_str();
    if let Err(refusal) = check_framing(request, backend.release) {
        return Answer::Http(refusal);
    }
    let user = match login::identify(backend, request, path) {
        Ok(user) => user,
        Err(refusal) => return Answer::Unauthorized(refusal),
    };
    let Contents { mut sent, file } = match contents {
        Ok(contents) => contents,
        Err(refusal) => return Answer::Http(refusal),
    };
    let fault = lock(&backend.faults).take_for_request(method, path);
    if let Some(RequestFault::Refuse(refusal)) = fault {
        return Answer::Api(Err(refusal));
    }
    let spooled = file.map(|file| spool(backend, file));
    sent.extend(spooled.clone().map(|name| ("tmpfilename".to_owned(), Sent::Text(name))));
    let outcome = route::dispatch(backend, Inbound { user, method, path, sent }).await;
    spooled.map(|name| lock(&backend.spool).remove(&name));
    match outcome {
        _ if fault.is_some() => Answer::Http(Refusal::new(596, "Connection timed out")),
        Err(refusal) if refusal.status == 595 => Answer::Http(refusal),
        outcome => Answer::Api(outcome),
    }
}

fn is_upload<T>(request: &Request<T>) -> bool {
    let path = percent_decode_str(request.uri().path()).decode_utf8_lossy();
    path.strip_prefix(PREFIX).is_some_and(|path| multipart::upload_target(request.method(), path).is_some())
}

/// Returns the file's temporary name.
fn spool(backend: &Backend, file: &[u8]) -> String {
    let mut measure = Measure::new();
    measure.add(file);
    let name = format!("/var/tmp/pveupload-{}", secrets::new_password());
    lock(&backend.spool).insert(name.clone(), measure.finish());
    name
}

fn largest_body(release: Release) -> usize {
    if release >= Release::V9 { 512 * 1024 } else { 64 * 1024 }
}

fn check_framing(request: &Request<Vec<u8>>, release: Release) -> Outcome {
    let method = request.method();
    let takes_body = [Method::POST, Method::PUT].contains(method);
    let reason = if !takes_body && ![Method::GET, Method::DELETE].contains(method) {
        format!("method '{method}' not available")
    } else if request.headers().contains_key(header::TRANSFER_ENCODING) {
        "chunked transfer encoding not supported".to_owned()
    } else if !takes_body && !request.body().is_empty() {
        format!("Unexpected content for method '{method}'")
    } else if request.body().len() > largest_body(release) && !is_upload(request) {
        "for data too large".to_owned()
    } else {
        return Ok(());
    };
    Err(Refusal::new(501, reason))
}

fn respond(answer: Answer, release: Release) -> Response<Vec<u8>> {
    // Release 8 began by telling the reason in the status line alone.
    let reason_in_body = release >= Release::V9;
    match answer {
        Answer::ApiViewer => {
            let mut response = Response::new(api_viewer::script(release).into_bytes());
            response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static("application/javascript"));
            response
        }
        Answer::Api(Ok(Reply { data, total })) => {
            let total = total.filter(|total| *total > 0).map(|total| ("total", total.into()));
            json_response([("data", data)].into_iter().chain(total))
        }
        Answer::Api(Err(refusal)) => {
            let errors: Value = refusal.errors.clone().into_iter().collect();
            let errors = (!refusal.errors.is_empty()).then_some(("errors", errors));
            let message = reason_in_body.then(|| ("message", format!("{}\n", refusal.message.trim_end()).into()));
            refused(json_response([("data", Value::Null)].into_iter().chain(errors).chain(message)), &refusal)
        }
        Answer::Http(refusal) if reason_in_body => refused(Response::new(refusal.message.clone().into()), &refusal),
        Answer::Http(refusal) | Answer::Unauthorized(refusal) => refused(Response::default(), &refusal),
    }
}

fn json_response(fields: impl Iterator<Item = (&'static str, Value)>) -> Response<Vec<u8>> {
    let object: Map<String, Value> = fields.map(|(name, value)| (name.to_owned(), value)).collect();
    let mut response = Response::new(serde_json::to_vec(&object).unwrap_or_default());
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json;charset=UTF-8"));
    response
}

fn refused(mut response: Response<Vec<u8>>, refusal: &Refusal) -> Response<Vec<u8>> {
    *response.status_mut() = StatusCode::from_u16(refusal.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    let first_line = refusal.message.lines().next().unwrap_or_default().replace(char::is_control, " ");
    if let Ok(phrase) = ReasonPhrase::try_from(first_line) {
        response.extensions_mut().insert(phrase);
    }
    response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
    response
}
