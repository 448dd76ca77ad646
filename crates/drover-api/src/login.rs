//! The headers that say who is calling, and the ticket behind a password login.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use reqwest::header::{AUTHORIZATION, COOKIE, HeaderMap, HeaderName, HeaderValue};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::Mutex;
use tokio::time::Instant;

use crate::multipart::FilePart;
use crate::transport::{Delivery, Transport};
use crate::{Credentials, Error, ErrorKind, Method, Request, lenient};

/// Only what a cookie cannot hold. Proxmox unescapes the rest as well, but not every stand-in for it does.
const ESCAPED_IN_COOKIE: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'%').add(b',').add(b';').add(b'\\');

const TICKET_LIFETIME: Duration = Duration::from_secs(7200);
const RENEW_AFTER: Duration = Duration::from_secs(3600);
const CSRF_HEADER: HeaderName = HeaderName::from_static("csrfpreventiontoken");

pub(crate) struct Login {
    pub(crate) credentials: Credentials,
    state: Mutex<State>,
    /// How many attempts to get a ticket have ended.
    attempts: AtomicU64,
}

struct State {
    ticket: Option<Ticket>,
    /// Why the last attempt failed.
    failure: Option<Error>,
    /// Taken when sent: a code works once, and wrong ones lock the user's second factor.
    second_factor: Option<SecretString>,
}

#[derive(Clone, Deserialize)]
struct Ticket {
    #[serde(rename = "ticket")]
    text: String,
    #[serde(rename = "CSRFPreventionToken", default)]
    csrf: String,
    #[serde(rename = "NeedTFA", default, deserialize_with = "lenient::flag")]
    needs_second_factor: bool,
    #[serde(skip, default = "Instant::now")]
    issued: Instant,
    /// The attempt that got it. Two tickets of the same second have the same text.
    #[serde(skip)]
    attempt: u64,
}

impl Login {
    pub(crate) fn new(mut credentials: Credentials) -> Self {
        let state = State { ticket: None, failure: None, second_factor: credentials.second_factor.take() };
        Self { credentials, state: Mutex::new(state), attempts: AtomicU64::new(0) }
    }

    /// Sends the request under this login, and returns the answer's `data`.
    pub(crate) async fn send(
        &self,
        transport: &Transport,
        request: &Request,
        file: Option<FilePart<'_>>,
    ) -> Result<Value, Error> {
        Ok(self.deliver(transport, request, file).await?.data)
    }

    pub(crate) async fn deliver<'a>(
        &self,
        transport: &'a Transport,
        request: &Request,
        file: Option<FilePart<'_>>,
    ) -> Result<Delivery<'a>, Error> {
        if self.credentials.is_anonymous() {
            return transport.send(request, file, HeaderMap::new()).await;
        }
        if self.credentials.is_token {
            let token = format!("PVEAPIToken={}={}", self.credentials.identity, self.credentials.secret());
            return transport.send(request, file, headers(request, [(AUTHORIZATION, token)])?).await;
        }
        let ticket = self.ticket(transport, None).await?;
        match transport.send(request, file, ticket.headers(request)?).await {
            // The ticket ran out early, as when this machine was suspended.
            Err(error) if error.kind() == ErrorKind::Unauthenticated => {
                transport.send(request, file, self.ticket(transport, Some(&ticket)).await?.headers(request)?).await
            }
            outcome => outcome,
        }
    }

    /// The present ticket, or a new one if that is old or is the `rejected` one.
    async fn ticket(&self, transport: &Transport, rejected: Option<&Ticket>) -> Result<Ticket, Error> {
        let attempts_on_arrival = self.attempts.load(Ordering::SeqCst);
        let mut state = self.state.lock().await;
        let is_rejected = |ticket: &Ticket| rejected.is_some_and(|rejected| rejected.attempt == ticket.attempt);
        state.ticket.take_if(|ticket| is_rejected(ticket) || ticket.issued.elapsed() >= TICKET_LIFETIME);
        if let Some(ticket) = state.ticket.as_ref().filter(|ticket| ticket.issued.elapsed() < RENEW_AFTER) {
            return Ok(ticket.clone());
        }
        let attempt = self.attempts.load(Ordering::SeqCst);
        let outcome = match &state.failure {
            // Those who waited for an attempt share its failure, or each would sit out a timeout in turn.
            Some(failure) if is_final(failure) || attempt != attempts_on_arrival => Err(failure.clone()),
            _ => {
                let outcome = self.new_ticket(transport, &mut state).await.map(|ticket| Ticket { attempt, ..ticket });
                self.attempts.fetch_add(1, Ordering::SeqCst);
                match &outcome {
                    Ok(ticket) => (state.ticket, state.failure) = (Some(ticket.clone()), None),
                    Err(failure) => state.failure = Some(failure.clone()),
                }
                outcome
            }
        };
        outcome.or_else(|failure| state.ticket.clone().ok_or(failure))
    }

    async fn new_ticket(&self, transport: &Transport, state: &mut State) -> Result<Ticket, Error> {
        // A valid ticket stands in for both the password and the second factor.
        if let Some(old) = &state.ticket {
            match post(transport, &self.request(&old.text)).await {
                Err(error) if error.kind() == ErrorKind::Unauthenticated => {}
                outcome => return outcome,
            }
        }
        let request = self.request(self.credentials.secret());
        let ticket = post(transport, &request).await?;
        if !ticket.needs_second_factor {
            return Ok(ticket);
        }
        let user = &self.credentials.identity;
        let Some(answer) = state.second_factor.take() else {
            return Err(Error::new(ErrorKind::SecondFactor, &request, format!("{user} has a second factor")));
        };
        let request = self.request(answer.expose_secret()).with("tfa-challenge", ticket.text);
        post(transport, &request).await.map_err(|mut error| {
            if error.kind() == ErrorKind::Unauthenticated {
                error.0.message = format!("the second factor of {user} was refused: {error}");
                error.0.kind = ErrorKind::SecondFactor;
            }
            error
        })
    }

    fn request(&self, proof: &str) -> Request {
        let request = Request::new(Method::Post, ["access", "ticket"]);
        request.with("username", &self.credentials.identity).with("password", proof)
    }
}

/// Trying a wrong password again for each call could lock the user out.
fn is_final(failure: &Error) -> bool {
    matches!(failure.kind(), ErrorKind::Unauthenticated | ErrorKind::SecondFactor)
}

async fn post(transport: &Transport, request: &Request) -> Result<Ticket, Error> {
    let Delivery { data, .. } = transport.send(request, None, HeaderMap::new()).await.map_err(|mut error| {
        // Whatever became of the login, the call that needed it was not delivered.
        if error.kind() == ErrorKind::OutcomeUnknown {
            error.0.kind = ErrorKind::Unreachable;
        }
        error
    })?;
    // The decoder's own message would quote the answer.
    let ticket: Ticket = serde_json::from_value(data)
        .map_err(|_| Error::new(ErrorKind::BadAnswer, request, "the answer to the login holds no ticket"))?;
    for secret in [&ticket.text, &ticket.cookie(), &ticket.csrf] {
        transport.secrets.remember(secret);
    }
    Ok(ticket)
}

impl Ticket {
    fn cookie(&self) -> String {
        utf8_percent_encode(&self.text, ESCAPED_IN_COOKIE).to_string()
    }

    fn headers(&self, request: &Request) -> Result<HeaderMap, Error> {
        headers(request, [(COOKIE, format!("PVEAuthCookie={}", self.cookie())), (CSRF_HEADER, self.csrf.clone())])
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
