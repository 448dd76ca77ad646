//! The locks that die with their holder: flocks on a node, and the cluster file system's.
//!
//! A wait is measured by the simulated work that the holder does meanwhile, not by the wall clock. So neither a small
//! time scale nor a busy machine turns a wait that would succeed into a timeout. A task held by a test stands for one
//! that never ends: a wait for its lock fails after the scaled limit, which is at once when time is instant.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use drover_schema::GuestKind;
use tokio::sync::Notify;
use tokio::time::Instant;

use crate::backend::lock;
use crate::clock::Clock;
use crate::cluster::Vmid;
use crate::refusal::{Outcome, Refusal};

/// Tokio's timers are no finer than this.
const SHORTEST_WAIT: Duration = Duration::from_millis(1);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum LockName {
    Config { node: String, kind: GuestKind, vmid: Vmid },
    LocalStorage { node: String, storage: String },
    SharedStorage(String),
    UserConfig,
}

impl LockName {
    /// Its name in the cluster file system, unless it is a flock.
    pub(crate) fn cluster_wide(&self) -> Option<String> {
        match self {
            Self::SharedStorage(storage) => Some(format!("storage-{storage}")),
            Self::UserConfig => Some("file-user_cfg".to_owned()),
            _ => None,
        }
    }

    fn timeout(&self) -> Refusal {
        let file = |path: String| format!("can't lock file '{path}' - got timeout");
        Refusal::failure(match self {
            Self::Config { kind: GuestKind::Qemu, vmid, .. } => file(format!("/var/lock/qemu-server/lock-{vmid}.conf")),
            Self::Config { kind: GuestKind::Lxc, vmid, .. } => file(format!("/run/lock/lxc/pve-config-{vmid}.lock")),
            Self::LocalStorage { storage, .. } => file(format!("/var/lock/pve-manager/pve-storage-{storage}")),
            _ => format!("cfs-lock '{}' error: got lock request timeout", self.cluster_wide().unwrap_or_default()),
        })
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mode {
    Shared,
    Exclusive,
}

#[derive(Clone, Copy, Default)]
pub(crate) enum Activity {
    #[default]
    Computing,
    Working {
        since: Instant,
        seconds: f64,
    },
    AwaitingLock,
    HeldByTest,
}

/// A request or a worker, as those who wait for its locks see it.
#[derive(Default)]
pub(crate) struct Process {
    /// Simulated seconds spent before the present activity, and that activity.
    progress: Mutex<(f64, Activity)>,
    released_a_lock: Notify,
}

impl Process {
    pub(crate) fn begin(&self, activity: Activity) {
        lock(&self.progress).1 = activity;
    }

    pub(crate) fn end_after(&self, seconds: f64) {
        let mut progress = lock(&self.progress);
        *progress = (progress.0 + seconds, Activity::Computing);
    }

    fn activity(&self) -> Activity {
        lock(&self.progress).1
    }

    fn seconds_spent(&self, clock: &Clock) -> f64 {
        match *lock(&self.progress) {
            (before, Activity::Working { since, seconds }) => before + clock.seconds_since(since).min(seconds),
            (before, _) => before,
        }
    }
}

type Holders = HashMap<LockName, (Mode, Vec<Arc<Process>>)>;

#[derive(Clone, Default)]
pub(crate) struct Locks(Arc<Mutex<Holders>>);

impl Locks {
    pub(crate) async fn acquire(
        &self,
        name: LockName,
        mode: Mode,
        limit: f64,
        process: &Arc<Process>,
        clock: &Clock,
    ) -> Outcome<LockGuard> {
        let arrived = Instant::now();
        let mut waited = 0.0;
        process.begin(Activity::AwaitingLock);
        let outcome = loop {
            let Some(holder) = self.take_or_find_holder(&name, mode, process) else {
                break Ok(LockGuard { locks: self.clone(), name, process: Arc::clone(process) });
            };
            let gives_up = match holder.activity() {
                Activity::HeldByTest => clock.seconds_since(arrived) >= limit,
                // Two processes that wait for each other do no work, so only the wall clock can part them.
                Activity::AwaitingLock => clock.seconds_since(arrived).min(arrived.elapsed().as_secs_f64()) >= limit,
                Activity::Computing | Activity::Working { .. } => false,
            };
            if gives_up || waited >= limit {
                break Err(name.timeout());
            }
            let spent_before = holder.seconds_spent(clock);
            let released = holder.released_a_lock.notified();
            if self.is_held_by(&name, &holder) {
                let _ = tokio::time::timeout(clock.scaled(limit - waited).max(SHORTEST_WAIT), released).await;
            }
            if !clock.is_instant() {
                waited += holder.seconds_spent(clock) - spent_before;
            }
        };
        process.end_after(waited.min(limit));
        outcome
    }

    fn take_or_find_holder(&self, name: &LockName, mode: Mode, process: &Arc<Process>) -> Option<Arc<Process>> {
        let mut table = lock(&self.0);
        let (held_as, holders) = table.entry(name.clone()).or_insert((mode, Vec::new()));
        if holders.is_empty() || (*held_as, mode) == (Mode::Shared, Mode::Shared) {
            holders.push(Arc::clone(process));
            return None;
        }
        holders.first().cloned()
    }

    fn is_held_by(&self, name: &LockName, process: &Arc<Process>) -> bool {
        lock(&self.0).get(name).is_some_and(|(_, holders)| holders.iter().any(|holder| Arc::ptr_eq(holder, process)))
    }
}

#[must_use]
pub(crate) struct LockGuard {
    locks: Locks,
    name: LockName,
    process: Arc<Process>,
}

impl Drop for LockGuard {
    fn drop(&mut self) {
        let mut table = lock(&self.locks.0);
        if let Some((_, holders)) = table.get_mut(&self.name) {
            holders.retain(|holder| !Arc::ptr_eq(holder, &self.process));
            if holders.is_empty() {
                table.remove(&self.name);
            }
        }
        self.process.released_a_lock.notify_waiters();
    }
}
