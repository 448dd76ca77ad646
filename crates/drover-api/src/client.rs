//! A logged-in connection.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use reqwest::header::{AUTHORIZATION, COOKIE, HeaderMap, HeaderName, HeaderValue};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::Mutex;
use tokio::time::Instant;

use crate::task::Watcher;
use crate::transport::{Observer, Transport};
use crate::{Credentials, Endpoint, Error, ErrorKind, Exchange, Method, Request, SetupError, Trust, lenient};

/// Half of a ticket's two hours.
const RENEW_AFTER: Duration = Duration::from_secs(3600);
const CSRF_HEADER: HeaderName = HeaderName::from_static("csrfpreventiontoken");

/// All that is needed to reach a cluster.
#[derive(Clone)]
#[non_exhaustive]
pub struct Connection {
    /// One of its nodes.
    pub endpoint: Endpoint,
    /// Who is calling.
    pub credentials: Credentials,
    /// Which certificate to accept.
    pub trust: Trust,
    /// How long to wait for one answer. The default outlasts the 30 s that Proxmox allows each of its own two hops.
    pub timeout: Duration,
    pub(crate) observer: Option<Observer>,
}

impl Connection {
    /// A connection with the default timeout.
    pub fn new(endpoint: Endpoint, credentials: Credentials, trust: Trust) -> Self {
        Self { endpoint, credentials, trust, timeout: Duration::from_secs(65), observer: None }
    }

    /// Has `observer` told of every exchange.
    #[must_use]
    pub fn observed(mut self, observer: impl Fn(&Exchange) + Send + Sync + 'static) -> Self {
        self.observer = Some(Arc::new(observer));
        self
    }
}

/// A client for one cluster. Clones share its connections, ticket and task watcher.
#[derive(Clone)]
pub struct Client(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub(crate) transport: Transport,
    pub(crate) watcher: Watcher,
    credentials: Credentials,
    /// A refused login is kept too: sending a wrong password once for each waiting request could lock the user out.
    ticket: Mutex<Option<Result<Ticket, Error>>>,
}

#[derive(Clone, Deserialize)]
struct Ticket {
    ticket: String,
    #[serde(rename = "CSRFPreventionToken", default)]
    csrf: String,
    #[serde(rename = "NeedTFA", default, deserialize_with = "lenient::flag")]
    needs_second_factor: bool,
    #[serde(skip, default = "Instant::now")]
    issued: Instant,
}

impl Client {
    /// Prepares a client. Nothing is sent until the first call.
    pub fn new(connection: Connection) -> Result<Self, SetupError> {
        let transport = Transport::new(&connection)?;
        transport.secrets.remember(connection.credentials.secret());
        let credentials = connection.credentials;
        Ok(Self(Arc::new(Shared { transport, watcher: Watcher::default(), credentials, ticket: Mutex::default() })))
    }

    /// Makes any call, and returns the answer's `data`. A write is never sent twice, unless it was refused unread.
    pub async fn call(&self, request: &Request) -> Result<Value, Error> {
        match self.send_logged_in(request).await {
            Err(error) if request.method == Method::Get && error.kind() == ErrorKind::OutcomeUnknown => {
                self.send_logged_in(request).await
            }
            outcome => outcome,
        }
    }

    pub(crate) async fn call_for<T: DeserializeOwned>(&self, request: &Request) -> Result<T, Error> {
        self.decode(request, self.call(request).await?)
    }

    pub(crate) fn decode<T: DeserializeOwned>(&self, request: &Request, data: Value) -> Result<T, Error> {
        serde_json::from_value(data).map_err(|cause| {
            let message = self.0.transport.secrets.mask(&format!("the answer has an unexpected shape: {cause}"));
            Error::new(ErrorKind::BadAnswer, request, message)
        })
    }

    async fn send_logged_in(&self, request: &Request) -> Result<Value, Error> {
        let Shared { transport, credentials, .. } = &*self.0;
        if credentials.is_token {
            let token = format!("PVEAPIToken={}={}", credentials.identity, credentials.secret());
            return transport.send(request, headers(request, [(AUTHORIZATION, token)])?).await;
        }
        let ticket = self.ticket(None).await?;
        match transport.send(request, ticket.headers(request)?).await {
            // The ticket ran out early, as when this machine was suspended.
            Err(error) if error.kind() == ErrorKind::Unauthenticated => {
                transport.send(request, self.ticket(Some(&ticket)).await?.headers(request)?).await
            }
            outcome => outcome,
        }
    }

    /// The present ticket, or a new one if that is old or is the `rejected` one.
    async fn ticket(&self, rejected: Option<&Ticket>) -> Result<Ticket, Error> {
        let mut held = self.0.ticket.lock().await;
        match &*held {
            Some(Ok(ticket)) if ticket.issued.elapsed() >= RENEW_AFTER => {}
            Some(Ok(ticket)) if rejected.is_some_and(|rejected| rejected.issued == ticket.issued) => {}
            Some(outcome) => return outcome.clone(),
            None => {}
        }
        let outcome = self.log_in().await;
        if !outcome.as_ref().is_err_and(|error| error.kind().is_transient()) {
            *held = Some(outcome.clone());
        }
        outcome
    }

    async fn log_in(&self) -> Result<Ticket, Error> {
        let Shared { transport, credentials, .. } = &*self.0;
        let request = Request::new(Method::Post, ["access", "ticket"])
            .with("username", &credentials.identity)
            .with("password", credentials.secret());
        let ticket: Ticket = self.decode(&request, transport.send(&request, HeaderMap::new()).await?)?;
        transport.secrets.remember(&ticket.ticket);
        if ticket.needs_second_factor {
            let message = format!("{} has a second factor", credentials.identity);
            return Err(Error::new(ErrorKind::SecondFactor, &request, message));
        }
        Ok(ticket)
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Client").field("identity", &self.0.credentials.identity).finish_non_exhaustive()
    }
}

impl Ticket {
    fn headers(&self, request: &Request) -> Result<HeaderMap, Error> {
        let cookie = percent_encoding::utf8_percent_encode(&self.ticket, percent_encoding::NON_ALPHANUMERIC);
        headers(request, [(COOKIE, format!("PVEAuthCookie={cookie}")), (CSRF_HEADER, self.csrf.clone())])
    }
}

fn headers(request: &Request, pairs: impl IntoIterator<Item = (HeaderName, String)>) -> Result<HeaderMap, Error> {
    let header = |(name, text): (HeaderName, String)| {
        let mut value = HeaderValue::try_from(text)
            .map_err(|_| Error::new(ErrorKind::BadAnswer, request, "the login cannot be put in an HTTP header"))?;
        value.set_sensitive(true);
        Ok((name, value))
    };
    pairs.into_iter().map(header).collect()
}
