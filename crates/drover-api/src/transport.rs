//! One HTTPS exchange: a request out, and Proxmox's data or its whole reason back.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use hyper::ext::ReasonPhrase;
use reqwest::header::{CONTENT_LENGTH, CONTENT_TYPE, HeaderMap, LOCATION};
use serde_json::Value;
use tokio::sync::Semaphore;
use tokio::time::Instant;

use crate::carrier::{Carrier, carry};
use crate::failover::{self, Route, Routes};
use crate::multipart::{FilePart, Interruption, Multipart};
use crate::secrets::Secrets;
use crate::tls::{self, HandshakeFailure};
use crate::{Connection, Endpoint, Error, ErrorKind, Method, Request, SetupError, Trust, refusal};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Proxmox closes a connection that has been idle for 5 s. Letting go first avoids writing into one as it closes.
const IDLE_TIMEOUT: Duration = Duration::from_secs(3);
/// Enough to hide a distant cluster's latency, and few enough to leave its three workers time for other users.
const REQUESTS_AT_ONCE: usize = 16;
/// The list of a cluster with 10,000 guests is about a tenth of this.
const LARGEST_ANSWER: usize = 64 << 20;
/// That list has a sixth of these. Once parsed, a short value takes many times its length.
const MOST_VALUES: usize = 2_000_000;

/// One finished exchange, for a log. Secrets are masked.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Exchange {
    /// The method and path.
    pub request: String,
    /// The parameters.
    pub parameters: Vec<(String, String)>,
    /// The HTTP status, if an answer came.
    pub status: Option<u16>,
    /// From sending to the end of the answer.
    pub elapsed: Duration,
}

pub(crate) type Observer = Arc<dyn Fn(&Exchange) + Send + Sync>;

pub(crate) struct Transport {
    pub(crate) routes: Routes,
    timeout: Duration,
    observer: Option<Observer>,
    carrier: Option<Carrier>,
    slots: Semaphore,
    pub(crate) secrets: Secrets,
}

pub(crate) struct Answer {
    pub(crate) status: reqwest::StatusCode,
    /// Absent when it is the standard one for the status.
    pub(crate) phrase: Option<String>,
    pub(crate) location: Option<String>,
    pub(crate) body: Vec<u8>,
    address: Option<IpAddr>,
}

/// An answer's `data`, and who gave it.
pub(crate) struct Delivery<'a> {
    pub(crate) data: Value,
    pub(crate) endpoint: &'a Endpoint,
    /// What the endpoint's name stood for.
    pub(crate) address: Option<IpAddr>,
}

impl Transport {
    pub(crate) fn new(connection: &Connection) -> Result<Self, SetupError> {
        let fallbacks = connection.fallbacks.iter().map(|(endpoint, trust)| route(endpoint, trust));
        let routes = [route(&connection.endpoint, &connection.trust)].into_iter().chain(fallbacks);
        Ok(Self {
            routes: Routes::new(routes.collect::<Result<_, _>>()?, connection.on_failover.clone()),
            timeout: connection.timeout,
            observer: connection.observer.clone(),
            carrier: connection.carrier.clone(),
            slots: Semaphore::new(REQUESTS_AT_ONCE),
            secrets: Secrets::default(),
        })
    }

    /// Has the request carried out at most once, unless it is repeatable.
    pub(crate) async fn send(
        &self,
        request: &Request,
        file: Option<FilePart<'_>>,
        login: HeaderMap,
    ) -> Result<Delivery<'_>, Error> {
        if request.has_dot_segment() {
            return Err(Error::new(ErrorKind::Parameter, request, "`.` and `..` cannot be part of an API path"));
        }
        self.secrets.remember_parameters(request);
        let _slot = self.slots.acquire().await;
        let mut failure = None;
        for (number, route) in self.routes.in_turn() {
            match self.send_by(route, request, file, login.clone()).await {
                Err(error) if failover::is_fault_of_route(&error) => {
                    self.routes.failed(number, &error);
                    if !failover::may_go_elsewhere(request, &error) {
                        return Err(error);
                    }
                    failure = Some(failover::combined(failure, error));
                }
                outcome => {
                    self.routes.answered(number, route);
                    return outcome;
                }
            }
        }
        Err(failure.unwrap_or_else(|| Error::new(ErrorKind::Unreachable, request, "no node is given")))
    }

    async fn send_by<'a>(
        &self,
        route: &'a Route,
        request: &Request,
        file: Option<FilePart<'_>>,
        login: HeaderMap,
    ) -> Result<Delivery<'a>, Error> {
        let began = Instant::now();
        let answer = match file {
            Some(file) => self.upload(route, request, file, login).await,
            None => self.exchange(route, request, login).await,
        };
        if let Some(observer) = &self.observer {
            let parameters = request.masked_parameters().into_iter();
            observer(&Exchange {
                request: request.to_string(),
                parameters: parameters.map(|(name, value)| (name, self.secrets.mask(&value))).collect(),
                status: answer.as_ref().ok().map(|answer| answer.status.as_u16()),
                elapsed: began.elapsed(),
            });
        }
        let answer = answer?;
        if !answer.status.is_success() {
            return Err(refusal::explain(request, answer, &self.secrets));
        }
        let data = serde_json::from_slice::<Value>(&answer.body)
            .ok()
            .and_then(|mut body| body.get_mut("data").map(Value::take));
        let data =
            data.ok_or_else(|| Error::new(ErrorKind::BadAnswer, request, "the answer is not from a Proxmox VE API"))?;
        Ok(Delivery { data, endpoint: &route.endpoint, address: answer.address })
    }

    async fn exchange(&self, route: &Route, request: &Request, login: HeaderMap) -> Result<Answer, Error> {
        let (url, form) = (route.endpoint.api_url(&request.path), request.form());
        let with_query = || if form.is_empty() { url.clone() } else { format!("{url}?{form}") };
        let with_body = |builder: reqwest::RequestBuilder| {
            let builder = builder.header(CONTENT_TYPE, "application/x-www-form-urlencoded");
            builder.header(CONTENT_LENGTH, form.len()).body(form.clone())
        };
        let builder = match request.method {
            Method::Get => route.http.get(with_query()),
            Method::Delete => route.http.delete(with_query()),
            Method::Post => with_body(route.http.post(&url)),
            Method::Put => with_body(route.http.put(&url)),
        };
        self.answer(route, request, builder.headers(login).timeout(self.timeout)).await
    }

    /// It may take any time, so long as it keeps moving.
    async fn upload(
        &self,
        route: &Route,
        request: &Request,
        file: FilePart<'_>,
        login: HeaderMap,
    ) -> Result<Answer, Error> {
        let interrupted = |cause| match cause {
            Interruption::Unreadable(reason) => Error::new(ErrorKind::Unreadable, request, reason),
            Interruption::Stalled => {
                let message = format!("no answer from {}: the upload stalled", route.endpoint);
                Error::new(ErrorKind::OutcomeUnknown, request, message)
            }
        };
        let (form, body) = Multipart::open(request, file).await.map_err(interrupted)?;
        let builder = route.http.post(route.endpoint.api_url(&request.path)).headers(login.clone());
        let builder = builder.header(CONTENT_TYPE, form.content_type()).header(CONTENT_LENGTH, form.length());
        let outcome = tokio::select! {
            biased;
            outcome = self.answer(route, request, builder.body(body)) => outcome,
            cause = form.feed(self.timeout) => return Err(interrupted(cause)),
        };
        if outcome.as_ref().is_err_and(|error| error.kind() == ErrorKind::OutcomeUnknown) {
            // Proxmox hangs up on a bad login without reading the body, which can cost its answer. It gives the same
            // to any other call.
            let again = self.exchange(route, &Request::new(Method::Get, ["version"]), login).await;
            return again.ok().filter(|answer| answer.status == reqwest::StatusCode::UNAUTHORIZED).map_or(outcome, Ok);
        }
        outcome
    }

    async fn answer(
        &self,
        route: &Route,
        request: &Request,
        builder: reqwest::RequestBuilder,
    ) -> Result<Answer, Error> {
        let closed = || Error::new(ErrorKind::OutcomeUnknown, request, format!("no answer from {}", route.endpoint));
        let mut response = match &self.carrier {
            Some(carrier) => carry(carrier, builder).await.ok_or_else(closed)?,
            None => builder.send().await.map_err(|error| self.no_answer(route, request, &error))?,
        };
        let phrase = response.extensions().get::<ReasonPhrase>();
        let phrase = phrase.map(|phrase| String::from_utf8_lossy(phrase.as_bytes()).into_owned());
        let location = response.headers().get(LOCATION).and_then(|value| value.to_str().ok()).map(str::to_owned);
        let address = response.remote_addr().map(|address| address.ip());
        let (mut body, mut values) = (Vec::new(), 0);
        while let Some(chunk) = response.chunk().await.map_err(|error| self.no_answer(route, request, &error))? {
            if body.len() + chunk.len() > LARGEST_ANSWER {
                let message = format!("the answer is larger than {} MiB", LARGEST_ANSWER >> 20);
                return Err(Error::new(ErrorKind::BadAnswer, request, message));
            }
            values += count_values(&chunk);
            if values > MOST_VALUES {
                let message = format!("the answer has more than {MOST_VALUES} values");
                return Err(Error::new(ErrorKind::BadAnswer, request, message));
            }
            body.extend_from_slice(&chunk);
        }
        Ok(Answer { status: response.status(), phrase, location, body, address })
    }

    fn no_answer(&self, route: &Route, request: &Request, cause: &reqwest::Error) -> Error {
        if let Some(failure) = HandshakeFailure::behind(cause).filter(|_| cause.is_connect()) {
            return failed_handshake(&route.endpoint, request, failure);
        }
        let reason = if cause.is_timeout() { "timed out".to_owned() } else { self.secrets.mask(&root_cause(cause)) };
        if cause.is_connect() || cause.is_builder() {
            Error::new(ErrorKind::Unreachable, request, format!("cannot connect to {}: {reason}", route.endpoint))
        } else {
            Error::new(ErrorKind::OutcomeUnknown, request, format!("no answer from {}: {reason}", route.endpoint))
        }
    }
}

fn route(endpoint: &Endpoint, trust: &Trust) -> Result<Route, SetupError> {
    let http = reqwest::Client::builder()
        .tls_backend_preconfigured(tls::client_config(trust)?)
        .http1_only()
        // Either would hand the credentials to a host that the user did not name.
        .no_proxy()
        .redirect(reqwest::redirect::Policy::none())
        .connect_timeout(CONNECT_TIMEOUT)
        .pool_idle_timeout(IDLE_TIMEOUT)
        .user_agent(concat!("drover/", env!("CARGO_PKG_VERSION")))
        .build()
        .map_err(|error| SetupError::Library(root_cause(&error)))?;
    Ok(Route { endpoint: endpoint.clone(), http })
}

fn failed_handshake(endpoint: &Endpoint, request: &Request, failure: HandshakeFailure) -> Error {
    match failure {
        HandshakeFailure::Untrusted(rejection) => {
            let message = format!("the certificate of {endpoint} is not trusted: {rejection}");
            let mut error = Error::new(ErrorKind::Certificate, request, message);
            error.0.fingerprint = Some(rejection.fingerprint);
            error
        }
        HandshakeFailure::NotTls => {
            let message =
                format!("the server at {endpoint} does not speak HTTPS; Proxmox's API is usually on port 8006");
            Error::new(ErrorKind::BadAnswer, request, message)
        }
    }
}

/// An upper bound, in which an object counts as the several values that it has room for.
fn count_values(json: &[u8]) -> usize {
    json.iter()
        .map(|byte| match byte {
            b',' | b'[' => 1,
            b'{' => 5,
            _ => 0,
        })
        .sum()
}

/// The HTTP library's own message is only "error sending request".
fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().map(ToString::to_string).unwrap_or_default()
}
