//! Proxmox's HTTP layer, with no socket in sight: one request in, one response out.

mod answer;
mod api_viewer;
mod body;
mod certificate;
mod login;
mod multipart;
mod server;

use std::collections::BTreeMap;
use std::sync::Arc;

use hyper::header::{self, AsHeaderName};
use hyper::{Method, Request, Response};
use percent_encoding::percent_decode_str;

use self::answer::Answer;
use self::body::Contents;
pub use self::server::Server;
use crate::backend::{Backend, lock};
use crate::daemon::hop_timeout;
use crate::faults::{Loss, RequestFate, RequestFault};
use crate::log_file::Line;
use crate::measure::Measure;
use crate::params::Sent;
use crate::refusal::{Outcome, Refusal};
use crate::request_log::{LoggedRequest, masked};
use crate::route::{self, Inbound};
use crate::secrets;
use crate::simulator::{ErrorStyle, Simulator};

const PREFIX: &str = "/api2/json";
/// Slows down the guessing of passwords.
const UNAUTHORIZED_DELAY: f64 = 3.0;
/// Proxmox reads fewer than 64 lines, and counts the empty one.
const MOST_HEADERS: usize = 62;
const HEADER_BYTES: usize = 8 * 1024;

/// Which connection a request came by.
#[derive(Clone, Copy)]
struct ConnectionId(u64);

pub(crate) async fn handle(backend: &Arc<Backend>, request: Request<Vec<u8>>) -> Option<Response<Vec<u8>>> {
    let full_path = percent_decode_str(request.uri().path()).decode_utf8_lossy();
    let (method, api_path) = (request.method().as_str(), full_path.strip_prefix(PREFIX));
    let path = api_path.unwrap_or(&full_path);
    let contents = check_body(backend, &request).and_then(|()| body::read(&request, is_upload(&request)));
    let nothing = BTreeMap::new();
    let sent = contents.as_ref().map_or(&nothing, |contents| &contents.sent);
    let recorded = lock(&backend.requests).is_some().then(|| masked(path, sent));
    let line = backend.log.as_ref().map(|log| (log, Line::of_request(backend.release, method, path, sent)));

    travel(backend).await;
    let mut answer = match (check_head(&request), api_path) {
        (Err(answer), _) => answer,
        (_, Some(path)) => answer(backend, &request, path, contents).await,
        _ if method == "GET" && path == api_viewer::PATH => Answer::ApiViewer,
        _ => Answer::Http(Refusal::new(501, "no such uri")),
    };
    if let Err(error) = backend.save() {
        answer = Answer::of_error(&error);
    }
    if let Some(Err(error)) = line.map(|(log, line)| log.append(&line.answered(answer.outcome()))) {
        answer = Answer::of_error(&error);
    }
    let status = answer.outcome().map_or_else(|refusal| refusal.status, |_| 200);
    if status == 401 {
        backend.clock.sleep(UNAUTHORIZED_DELAY).await;
    }
    if let Some((requests, params)) = lock(&backend.requests).as_mut().zip(recorded) {
        let connection = request.extensions().get().map_or(0, |ConnectionId(id)| *id);
        requests.push(LoggedRequest { method: method.to_owned(), path: path.to_owned(), params, status, connection });
    }
    travel(backend).await;
    answer.into_response(backend, &request)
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
    let user = match login::identify(backend, request, path) {
        Ok(user) => user,
        Err(refusal) => return Answer::Unauthorized(refusal),
    };
    let Contents { mut sent, file } = match contents {
        Ok(contents) => contents,
        Err(refusal) => return Answer::Http(refusal),
    };
    let RequestFate { before, fault, after, outage } =
        lock(&backend.faults).take_for_request(method, path, new_vmid(method, path, &sent));
    outage.into_iter().for_each(|outage| backend.apply(outage));
    if let Some(stranger) = before {
        stranger(Simulator { backend: Arc::clone(backend) }).await;
    }
    let answer = match fault {
        Some(RequestFault::Refuse(refusal)) => Answer::Api(Err(refusal)),
        Some(RequestFault::Lose(Loss::Undelivered)) => Answer::Http(Refusal::new(595, "Connection refused")),
        Some(RequestFault::Lose(Loss::TimedOutBefore)) => Answer::Http(hop_timeout()),
        Some(RequestFault::Lose(Loss::ClosedBefore)) => Answer::closed(),
        fault => {
            let spooled = file.map(|file| spool(backend, file));
            sent.extend(spooled.clone().map(|name| ("tmpfilename".to_owned(), Sent::Text(name))));
            let outcome = route::dispatch(backend, Inbound { user, method, path, sent }).await;
            spooled.and_then(|name| lock(&backend.spool).remove(&name));
            match (fault, outcome) {
                (Some(RequestFault::Lose(Loss::ClosedAfter)), _) => Answer::closed(),
                (Some(_), _) => Answer::Http(hop_timeout()),
                (None, Err(refusal)) if refusal.status >= 595 => Answer::Http(refusal),
                (None, outcome) => Answer::Api(outcome),
            }
        }
    };
    if let Some(stranger) = after {
        stranger(Simulator { backend: Arc::clone(backend) }).await;
    }
    answer
}

/// That of the guest which a create or a clone asks for.
fn new_vmid<'a>(method: &str, path: &str, sent: &'a BTreeMap<String, Sent>) -> Option<&'a str> {
    let name = match (method, path.rsplit('/').next()?) {
        ("POST", "qemu" | "lxc") => "vmid",
        ("POST", "clone") => "newid",
        _ => return None,
    };
    if let Sent::Text(vmid) = sent.get(name)? { Some(vmid) } else { None }
}

fn header_text<T>(request: &Request<T>, name: impl AsHeaderName) -> &str {
    request.headers().get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

fn is_upload<T>(request: &Request<T>) -> bool {
    let path = percent_decode_str(request.uri().path()).decode_utf8_lossy();
    let parts: Vec<&str> = path.strip_prefix(PREFIX).unwrap_or_default().splitn(7, '/').collect();
    request.method() == Method::POST && matches!(*parts, ["", "nodes", _, "storage", _, "upload"])
}

/// Returns the file's temporary name.
fn spool(backend: &Backend, file: &[u8]) -> String {
    let mut measure = Measure::new();
    measure.add(file);
    let name = format!("/var/tmp/pveupload-{}", secrets::new_password());
    lock(&backend.spool).insert(name.clone(), measure.finish());
    name
}

/// What is refused before the login is looked at.
fn check_head(request: &Request<Vec<u8>>) -> Result<(), Answer> {
    let (method, headers) = (request.method(), request.headers());
    let bytes: usize = headers.iter().map(|(name, value)| name.as_str().len() + ": ".len() + value.len()).sum();
    let reason = match header_text(request, header::TRANSFER_ENCODING) {
        // Proxmox stops reading without a word, and the connection then closes as idle.
        _ if headers.len() > MOST_HEADERS || bytes >= HEADER_BYTES => return Err(Answer::closed()),
        _ if ![Method::GET, Method::POST, Method::PUT, Method::DELETE].contains(method) => {
            format!("method '{method}' not available")
        }
        "" => return Ok(()),
        encoding if encoding.eq_ignore_ascii_case("chunked") => "chunked transfer encoding not supported".to_owned(),
        encoding => format!("Unknown transfer encoding '{encoding}'"),
    };
    Err(Answer::Http(Refusal::new(501, reason)))
}

/// The socket leaves a body that is far too large unread, so the length that it declares counts too.
fn check_body(backend: &Backend, request: &Request<Vec<u8>>) -> Outcome {
    let (method, length) = (request.method(), request.body().len().max(declared_length(request)));
    let largest = match backend.error_style {
        _ if is_upload(request) => multipart::LARGEST_UPLOAD,
        ErrorStyle::ReasonPhrase => 64 * 1024,
        ErrorStyle::Message => 512 * 1024,
    };
    if length > 0 && ![Method::POST, Method::PUT].contains(method) {
        return Err(Refusal::new(501, format!("Unexpected content for method '{method}'")));
    }
    if length > largest { Err(Refusal::new(501, "for data too large")) } else { Ok(()) }
}

fn declared_length<T>(request: &Request<T>) -> usize {
    header_text(request, header::CONTENT_LENGTH).parse().unwrap_or_default()
}
