//! A logged-in connection.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::carrier::{Carried, Carrier};
use crate::failover::OnFailover;
use crate::login::Login;
use crate::task::Watcher;
use crate::transport::{Observer, Transport};
use crate::{Credentials, Endpoint, Error, ErrorKind, Exchange, Method, Request, SetupError, Trust};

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
    /// How long to wait for one answer, or for an upload to move on. The default outlasts the 30 s that Proxmox allows
    /// each of its own two hops.
    pub timeout: Duration,
    /// Further nodes of the same cluster, each with the certificate to accept from it. A request goes on to the next
    /// node if it was not delivered, or if it only reads. A write that may have arrived is never sent again.
    pub fallbacks: Vec<(Endpoint, Trust)>,
    pub(crate) observer: Option<Observer>,
    pub(crate) on_failover: Option<OnFailover>,
    pub(crate) carrier: Option<Carrier>,
}

impl Connection {
    /// A connection with the default timeout.
    pub fn new(endpoint: Endpoint, credentials: Credentials, trust: Trust) -> Self {
        let timeout = Duration::from_secs(65);
        Self {
            endpoint,
            credentials,
            trust,
            timeout,
            fallbacks: Vec::new(),
            observer: None,
            on_failover: None,
            carrier: None,
        }
    }

    /// Has `observer` told when another node takes over: why the one before was given up, and which answers now.
    #[must_use]
    pub fn on_failover(mut self, observer: impl Fn(&Error, &Endpoint) + Send + Sync + 'static) -> Self {
        self.on_failover = Some(Arc::new(observer));
        self
    }

    /// For drover's own tests: hands every request to `carrier`, and opens no socket.
    #[doc(hidden)]
    #[must_use]
    pub fn through(self, carrier: impl Fn(hyper::Request<Vec<u8>>) -> Carried + Send + Sync + 'static) -> Self {
        Self { carrier: Some(Arc::new(carrier)), ..self }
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
    pub(crate) login: Login,
}

impl Client {
    /// Prepares a client. Nothing is sent until the first call.
    pub fn new(connection: Connection) -> Result<Self, SetupError> {
        let transport = Transport::new(&connection)?;
        transport.secrets.remember(connection.credentials.secret());
        let login = Login::new(connection.credentials);
        Ok(Self(Arc::new(Shared { transport, watcher: Watcher::default(), login })))
    }

    /// Who is calling: the user or the token's id, as in `root@pam` or `ops@pve!ci`.
    pub fn identity(&self) -> &str {
        self.0.login.credentials.identity()
    }

    /// The text without the secrets that this client has sent.
    pub fn masked(&self, text: &str) -> String {
        self.0.transport.secrets.mask(text)
    }

    /// Makes any call, and returns the answer's `data`. A write is never sent twice, unless it was refused unread.
    pub async fn call(&self, request: &Request) -> Result<Value, Error> {
        let Shared { transport, login, .. } = &*self.0;
        // With several nodes, a read that got no answer has been to each of them already.
        let is_worth_repeating = |error: &Error| {
            error.kind() == ErrorKind::OutcomeUnknown && (error.status().is_some() || !transport.routes.are_several())
        };
        match login.send(transport, request, None).await {
            Err(error) if request.method == Method::Get && is_worth_repeating(&error) => {
                login.send(transport, request, None).await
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
}

impl fmt::Debug for Client {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Client").field("identity", &self.0.login.credentials.identity).finish_non_exhaustive()
    }
}
