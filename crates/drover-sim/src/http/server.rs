//! The sockets: HTTP/1 over TLS, with Proxmox's limits on a connection.

use std::fmt;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::time::Duration;

use axum::body::Body;
use hyper::body::Incoming;
use hyper::header::{self, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{AbortHandle, JoinSet};
use tokio_rustls::TlsAcceptor;

use super::{ConnectionId, certificate};
use crate::cluster::ROOT;
use crate::error::Error;
use crate::simulator::Simulator;

/// A limit on the client and not a delay of the cluster's, so it is not scaled.
const IDLE_LIMIT: Duration = Duration::from_secs(5);
const REQUESTS_PER_CONNECTION: u32 = 100;
/// Well above what the API accepts, so that a body that is too large gets Proxmox's answer.
const LARGEST_READ: usize = 16 << 20;
/// A failed accept, as when no file descriptor is left, would fail again at once.
const ACCEPT_BACKOFF: Duration = Duration::from_millis(50);

static NEXT_CONNECTION: AtomicU64 = AtomicU64::new(1);

/// A simulator being served over HTTPS. Dropping it closes the port and every connection.
pub struct Server {
    url: String,
    fingerprint: String,
    ca_pem: String,
    token: String,
    password: String,
    accepting: AbortHandle,
}

impl Server {
    pub(crate) async fn start(simulator: Simulator, address: SocketAddr) -> Result<Self, Error> {
        let cannot_listen = |source| Error::Listen { address, source };
        let listener = TcpListener::bind(address).await.map_err(cannot_listen)?;
        let mut reachable = listener.local_addr().map_err(cannot_listen)?;
        if reachable.ip().is_unspecified() {
            reachable.set_ip(if reachable.is_ipv4() { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() });
        }
        let identity = certificate::issue(reachable.ip()).map_err(Error::Certificate)?;
        Ok(Self {
            url: format!("https://{reachable}"),
            fingerprint: identity.fingerprint,
            ca_pem: identity.ca_pem,
            token: simulator.token(),
            password: simulator.password(),
            accepting: tokio::spawn(accept(listener, identity.tls.into(), simulator)).abort_handle(),
        })
    }

    /// Such as `https://127.0.0.1:8006`.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// The certificate's SHA-256, as Proxmox shows it: `AA:BB:...`.
    pub fn fingerprint(&self) -> &str {
        &self.fingerprint
    }

    /// The authority that signed the certificate.
    pub fn ca_pem(&self) -> &str {
        &self.ca_pem
    }

    /// An administrator's API token, as `user@realm!name=secret`.
    pub fn token(&self) -> &str {
        &self.token
    }

    /// The user who may do everything: `root@pam`.
    pub fn user(&self) -> &str {
        ROOT
    }

    /// That user's password.
    pub fn password(&self) -> &str {
        &self.password
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Server").field("url", &self.url).finish_non_exhaustive()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.accepting.abort();
    }
}

async fn accept(listener: TcpListener, tls: TlsAcceptor, simulator: Simulator) {
    let mut connections = JoinSet::new();
    loop {
        match listener.accept().await {
            Ok((stream, _)) => drop(connections.spawn(converse(stream, tls.clone(), simulator.clone()))),
            Err(_) => tokio::time::sleep(ACCEPT_BACKOFF).await,
        }
        while connections.try_join_next().is_some() {}
    }
}

/// Whatever goes wrong with a connection is the client's to report.
async fn converse(stream: TcpStream, tls: TlsAcceptor, simulator: Simulator) {
    let _ = stream.set_nodelay(true);
    let Ok(Ok(stream)) = tokio::time::timeout(IDLE_LIMIT, tls.accept(stream)).await else { return };
    let connection = ConnectionId(NEXT_CONNECTION.fetch_add(1, Ordering::Relaxed));
    let served = AtomicU32::new(0);
    let service = service_fn(|request| {
        let is_last = served.fetch_add(1, Ordering::Relaxed) + 1 >= REQUESTS_PER_CONNECTION;
        exchange(&simulator, request, connection, is_last)
    });
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(IDLE_LIMIT).title_case_headers(true);
    let _ = http.serve_connection(TokioIo::new(stream), service).await;
}

async fn exchange(
    simulator: &Simulator,
    request: Request<Incoming>,
    connection: ConnectionId,
    is_last: bool,
) -> Result<Response<Body>, axum::Error> {
    let limit = if super::is_upload(&request) { super::multipart::LARGEST_UPLOAD } else { LARGEST_READ };
    let is_read = super::declared_length(&request) <= limit;
    let (mut head, body) = request.into_parts();
    head.extensions.insert(connection);
    let body = if is_read { axum::body::to_bytes(Body::new(body), limit).await?.into() } else { Vec::new() };
    // Spawned, so that a request whose client hangs up is still saved and logged.
    let (simulator, request) = (simulator.clone(), Request::from_parts(head, body));
    let response = tokio::spawn(async move { simulator.handle(request).await }).await.map_err(axum::Error::new)?;
    // An error here makes hyper close the connection.
    let mut response = response.ok_or_else(|| axum::Error::new("no answer"))?;
    if is_last {
        response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
    }
    Ok(response.map(Body::from))
}
