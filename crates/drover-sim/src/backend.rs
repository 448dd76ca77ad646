//! Everything that the requests and workers of one simulator share.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use drover_schema::Release;
use tokio::sync::watch;

use crate::clock::Clock;
use crate::cluster::{Cluster, Statistics, Volume};
use crate::daemon::Daemons;
use crate::error::Error;
use crate::faults::Faults;
use crate::locks::Locks;
use crate::log_file::LogFile;
use crate::request_log::LoggedRequest;
use crate::secrets::Signer;
use crate::simulator::{ErrorStyle, Settings};
use crate::store::Store;
use crate::tasks::Tasks;

/// Locks a mutex even after a test has panicked while holding it.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The cluster, and what changes in step with it but is not stored.
pub(crate) struct State {
    pub(crate) cluster: Cluster,
    pub(crate) statistics: Statistics,
    pub(crate) random: fastrand::Rng,
    pub(crate) signer: Signer,
}

/// Mutexes are taken in the order `store`, `state`, `tasks`, `faults`, and none is held across a wait.
pub(crate) struct Backend {
    pub(crate) release: Release,
    pub(crate) clock: Clock,
    pub(crate) error_style: ErrorStyle,
    pub(crate) daemons: Daemons,
    pub(crate) latency: Duration,
    pub(crate) log: Option<LogFile>,
    pub(crate) state: Mutex<State>,
    pub(crate) tasks: Mutex<Tasks>,
    pub(crate) locks: Locks,
    /// Uploaded files, by their temporary names.
    pub(crate) spool: Mutex<HashMap<String, Volume>>,
    pub(crate) faults: Mutex<Faults>,
    pub(crate) requests: Mutex<Option<Vec<LoggedRequest>>>,
    /// Every request and worker holds a receiver. It turns `true` when the simulator closes.
    pub(crate) closing: watch::Sender<bool>,
    store: Mutex<Option<Store>>,
    unsaved: AtomicBool,
}

impl Backend {
    pub(crate) fn new(
        mut cluster: Cluster,
        tasks: Tasks,
        clock: Clock,
        settings: &Settings,
        store: Option<Store>,
    ) -> Self {
        cluster.give_out_missing_contents();
        // A reopened cluster must not deal the same MAC addresses again.
        let random = fastrand::Rng::with_seed(settings.seed ^ cluster.revision.rotate_left(32));
        let usual_style = if cluster.release >= Release::V9 { ErrorStyle::Message } else { ErrorStyle::ReasonPhrase };
        Self {
            release: cluster.release,
            clock,
            error_style: settings.error_style.unwrap_or(usual_style),
            daemons: Daemons::default(),
            latency: settings.latency,
            log: settings.log.clone().map(LogFile),
            state: Mutex::new(State { cluster, statistics: Statistics::default(), random, signer: Signer::new() }),
            tasks: Mutex::new(tasks),
            locks: Locks::default(),
            spool: Mutex::default(),
            faults: Mutex::new(Faults::new(settings.seed)),
            requests: Mutex::default(),
            closing: watch::Sender::new(false),
            store: Mutex::new(store),
            unsaved: AtomicBool::new(false),
        }
    }

    pub(crate) fn mark_unsaved(&self) {
        self.unsaved.store(true, Ordering::SeqCst);
    }

    /// Runs before every answer, so that nothing a client has been told of can be lost.
    pub(crate) fn save(&self) -> Result<(), Error> {
        let store = lock(&self.store);
        let Some(store) = store.as_ref().filter(|_| self.unsaved.swap(false, Ordering::SeqCst)) else { return Ok(()) };
        let cluster = &mut lock(&self.state).cluster;
        cluster.revision = cluster.revision.wrapping_add(1);
        store.save(cluster, lock(&self.tasks).to_store()).inspect_err(|_| self.mark_unsaved())
    }

    /// Lets all work end at once, saves, and gives up the file.
    pub(crate) async fn close(&self) -> Result<(), Error> {
        self.clock.set_scale(0.0);
        self.closing.send_replace(true);
        self.closing.closed().await;
        self.save()?;
        lock(&self.store).take().map_or(Ok(()), |store| store.sync())
    }
}
