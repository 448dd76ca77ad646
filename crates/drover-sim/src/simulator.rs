//! The handle that programs and tests hold.

use std::fmt;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use drover_schema::Release;
use serde_json::Value;

use crate::backend::{Backend, lock};
use crate::clock::Clock;
use crate::cluster::{ADMIN_TOKEN, Cluster, ROOT};
use crate::error::Error;
use crate::http::{self, Server};
use crate::log_file::LogFile;
use crate::params::sent_as_text;
use crate::recovery;
use crate::refusal::Refusal;
use crate::request_log::LoggedRequest;
use crate::route::{self, Inbound};
use crate::store::Store;
use crate::tasks::Tasks;

/// How a simulator behaves.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Settings {
    /// The release to imitate. A stored cluster keeps its own.
    pub release: Release,
    /// Multiplies every delay: 1 is like a real cluster, 0 is instant.
    pub time_scale: f64,
    /// Decides MAC addresses, UUIDs, and the orders that Proxmox leaves to chance.
    pub seed: u64,
    /// A file that gets one line of JSON for each HTTP request, with its answer. Processes can share it.
    pub log: Option<PathBuf>,
    /// The round trip to a distant cluster, added to each HTTP request. The time scale does not apply to it.
    pub latency: Duration,
    /// Where errors are told. Without it, release 8 has the older style and release 9 the newer.
    pub error_style: Option<ErrorStyle>,
}

/// Release 8 has had both.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorStyle {
    /// In the status line alone, as before 2025. A request's body may then be 64 KiB.
    ReasonPhrase,
    /// In the answer's `message` too. A request's body may then be 512 KiB.
    Message,
}

impl Default for Settings {
    fn default() -> Self {
        Self { release: Release::V9, time_scale: 0.0, seed: 0, log: None, latency: Duration::ZERO, error_style: None }
    }
}

/// A simulated cluster. Clones share it.
#[derive(Clone)]
pub struct Simulator {
    pub(crate) backend: Arc<Backend>,
}

impl fmt::Debug for Simulator {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Simulator").field("release", &self.backend.release).finish_non_exhaustive()
    }
}

impl Simulator {
    /// The default cluster, in memory.
    pub fn new(settings: Settings) -> Self {
        Self::with_default_cluster(&settings, None)
    }

    fn with_default_cluster(settings: &Settings, store: Option<Store>) -> Self {
        let clock = Clock::new(settings.time_scale);
        let cluster = Cluster::with_defaults(settings.release, clock.unix_time());
        Self { backend: Arc::new(Backend::new(cluster, Tasks::default(), clock, settings, store)) }
    }

    /// The cluster kept in the file `path`, or the default one if there is no such file yet.
    ///
    /// No other process can open it until [`close`](Self::close) or the end of this one. The lock is a file beside
    /// it, named with `.lock` added. Tasks that a killed process left running are finished first.
    pub async fn open(path: &Path, settings: Settings) -> Result<Self, Error> {
        let store = Store::open(path)?;
        let Some((cluster, tasks)) = store.load()? else {
            let simulator = Self::with_default_cluster(&settings, Some(store));
            simulator.backend.mark_unsaved();
            return simulator.backend.save().map(|()| simulator);
        };
        let backend = Arc::new(Backend::new(cluster, Tasks::restore(tasks), Clock::new(0.0), &settings, Some(store)));
        recovery::finish_tasks(&backend).await;
        backend.clock.set_scale(settings.time_scale);
        Ok(Self { backend })
    }

    /// Lets running tasks finish at once, held ones too. A stored cluster is then saved and its file given up.
    pub async fn close(&self) -> Result<(), Error> {
        self.backend.close().await
    }

    /// Serves the API over HTTPS until the [`Server`] is dropped.
    pub async fn serve(&self, listen: SocketAddr) -> Result<Server, Error> {
        self.backend.log.as_ref().map_or(Ok(()), LogFile::check)?;
        Server::start(self.clone(), listen).await
    }

    /// Answers one HTTP request with no socket. The answer's reason phrase is its [`hyper::ext::ReasonPhrase`].
    /// There is none where the connection would have closed without one.
    pub async fn handle(&self, request: hyper::Request<Vec<u8>>) -> Option<hyper::Response<Vec<u8>>> {
        http::handle(&self.backend, request).await
    }

    /// An administrator's API token, as `user@realm!name=secret`.
    pub fn token(&self) -> String {
        format!(
            "{ADMIN_TOKEN}={}",
            lock(&self.backend.state).cluster.access.token_secret(ADMIN_TOKEN).unwrap_or_default()
        )
    }

    /// The password of `root@pam`.
    pub fn password(&self) -> String {
        lock(&self.backend.state).cluster.access.password(ROOT).unwrap_or_default().to_owned()
    }

    /// Acts as `root@pam`, unrecorded and past any ordered request fault, and returns the answer's `data`.
    ///
    /// It waits for every task that the call sets off, and fails if the one whose UPID it returns does.
    pub async fn call(&self, method: &str, path: &str, params: &[(&str, &str)]) -> Result<Value, Refusal> {
        let request = Inbound { user: ROOT.to_owned(), method, path, sent: sent_as_text(params.iter().copied()) };
        let reply = route::dispatch_and_wait(&self.backend, request).await;
        self.backend.save().map_err(|error| Refusal::failure(error.to_string()))?;
        let data = reply?.data;
        match data.as_str().and_then(|upid| Some(lock(&self.backend.tasks).find(upid)?.error()?.to_owned())) {
            Some(error) => Err(Refusal::failure(error)),
            None => Ok(data),
        }
    }

    /// Forgets the requests so far and records those that follow.
    pub fn record_requests(&self) {
        *lock(&self.backend.requests) = Some(Vec::new());
    }

    /// The requests since [`record_requests`](Self::record_requests), in the order that they were answered.
    pub fn requests(&self) -> Vec<LoggedRequest> {
        lock(&self.backend.requests).clone().unwrap_or_default()
    }
}
