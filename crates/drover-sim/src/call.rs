//! One request or worker at work: who it acts for and where, and how it waits, locks and forks.

use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use drover_schema::{GuestKind, Release};
use serde_json::Value;
use tokio::sync::watch;
use tokio::time::Instant;

use crate::backend::{Backend, lock};
use crate::cluster::Vmid;
use crate::locks::{Activity, LockGuard, LockName, Mode, Process};
use crate::params::Params;
use crate::refusal::{Outcome, Refusal, fail};
use crate::route::{self, Inbound};
use crate::scope::Scope;
use crate::tasks::{INTERRUPTED, Request};
use crate::worker::Worker;

/// How long Proxmox waits for a lock, unless a call says otherwise.
pub(crate) const LOCK_WAIT: f64 = 10.0;
const USER_CONFIG_WRITE: f64 = 0.05;

/// Held by a request and by all that it sets off, so that its sender closes once they have ended.
pub(crate) type Aftermath = watch::Receiver<()>;

#[derive(Clone)]
pub(crate) struct Call {
    pub(crate) backend: Arc<Backend>,
    /// A user or a token id.
    pub(crate) user: String,
    /// The node that runs the handler.
    pub(crate) node: String,
    pub(crate) params: Params,
    /// The method and the path.
    target: (&'static str, String),
    process: Arc<Process>,
    worker: Option<Arc<Worker>>,
    has_failed_to_fork: Arc<AtomicBool>,
    closing: watch::Receiver<bool>,
    aftermath: Aftermath,
}

impl Call {
    pub(crate) fn new(
        backend: &Arc<Backend>,
        user: String,
        node: String,
        target: (&'static str, String),
        params: Params,
        aftermath: Aftermath,
    ) -> Self {
        Self {
            backend: Arc::clone(backend),
            user,
            node,
            params,
            target,
            process: Arc::default(),
            worker: None,
            has_failed_to_fork: Arc::default(),
            closing: backend.closing.subscribe(),
            aftermath,
        }
    }

    /// Locks the cluster's state. Never take a second while one is alive.
    pub(crate) fn scope(&self) -> Scope<'_> {
        Scope::new(&self.backend, &self.user, &self.node)
    }

    pub(crate) fn since(&self, release: Release) -> bool {
        self.backend.release >= release
    }

    pub(crate) fn vmid(&self) -> Vmid {
        self.params.number("vmid").unwrap_or_default()
    }

    /// Adds a line to the task's log. What a request prints is lost, as it is on a real node.
    pub(crate) fn log(&self, line: impl Into<String>) {
        self.write_log(line.into(), 0);
    }

    /// Logs a counted warning, which makes the task end in `WARNINGS`.
    pub(crate) fn warn(&self, text: impl Display) {
        self.write_log(format!("WARN: {text}"), 1);
    }

    fn write_log(&self, line: String, warnings: u32) {
        let Some(worker) = &self.worker else { return };
        if let Some(task) = lock(&self.backend.tasks).get_mut(worker.pid) {
            task.log.push(line);
            task.warnings += warnings;
        }
    }

    /// Spends time on a step that cannot fail.
    pub(crate) async fn pause(&self, seconds: f64) {
        if let Some(worker) = &self.worker {
            worker.begin_step().await;
        }
        self.process.begin(Activity::Working { since: Instant::now(), seconds });
        self.backend.clock.sleep(seconds).await;
        self.process.end_after(seconds);
    }

    /// Spends time on a task's main work, which can be interrupted. A test's hold or failure strikes at the first.
    pub(crate) async fn work(&self, seconds: f64) -> Outcome {
        let Some(worker) = &self.worker else {
            self.pause(seconds).await;
            return Ok(());
        };
        let Some(mut interrupted) = lock(&self.backend.tasks).watch(worker.pid) else { fail!("{INTERRUPTED}") };
        let work = async {
            let is_first = worker.begin_long_step().await;
            let (hold, failure) =
                if is_first { lock(&self.backend.faults).take_for_work(worker.task_type) } else { (None, None) };
            if let Some(hold) = hold {
                self.process.begin(Activity::HeldByTest);
                let mut closing = self.closing.clone();
                tokio::select! {
                    () = hold.until_released() => {}
                    _ = closing.wait_for(|closing| *closing) => {}
                }
            }
            self.pause(if is_first { seconds + worker.fate.stall } else { seconds }).await;
            let failure = failure.or_else(|| worker.fate.failure.clone().filter(|_| is_first));
            failure.map_or(Ok(()), |message| Err(Refusal::failure(message)))
        };
        tokio::select! {
            biased;
            _ = interrupted.wait_for(|interrupted| *interrupted) => {
                self.process.end_after(0.0);
                fail!("{INTERRUPTED}")
            }
            outcome = work => outcome,
        }
    }

    pub(crate) async fn lock(&self, name: LockName, mode: Mode, wait: f64) -> Outcome<LockGuard> {
        if let Some(name) = name.cluster_wide().filter(|_| !self.scope().has_quorum()) {
            self.pause(wait).await;
            if !self.scope().has_quorum() {
                self.scope().cut_short += 1;
                fail!("cfs-lock '{name}' error: no quorum!");
            }
        }
        self.backend.locks.acquire(name, mode, wait, &self.process, &self.backend.clock).await
    }

    pub(crate) fn config_lock(&self, kind: GuestKind, vmid: Vmid) -> LockName {
        LockName::Config { node: self.node.clone(), kind, vmid }
    }

    pub(crate) async fn lock_config(&self, kind: GuestKind, vmid: Vmid) -> Outcome<LockGuard> {
        self.lock(self.config_lock(kind, vmid), Mode::Exclusive, LOCK_WAIT).await
    }

    /// Changes users, pools or ACLs under their cluster-wide lock. Any failure is told after `context`.
    pub(crate) async fn edit_user_config<T>(
        &self,
        context: &str,
        edit: impl FnOnce(&mut Scope<'_>) -> Outcome<T>,
    ) -> Outcome<T> {
        let _lock = self.lock_user_config(context).await?;
        let mut scope = self.scope();
        let before = scope.access.clone();
        edit(&mut scope).inspect_err(|_| scope.access = before).map_err(|refusal| refusal.after(&format!("{context}:")))
    }

    /// For a change that cannot fail halfway, and so needs no copy to go back to.
    pub(crate) async fn lock_user_config(&self, context: &str) -> Outcome<LockGuard> {
        let lock = self.lock(LockName::UserConfig, Mode::Exclusive, LOCK_WAIT).await;
        let lock = lock.map_err(|refusal| refusal.after(&format!("{context}:")))?;
        self.pause(USER_CONFIG_WRITE).await;
        Ok(lock)
    }

    /// Starts a worker, which outlives the request, and returns its UPID.
    pub(crate) fn fork<F>(&self, task_type: &'static str, id: impl Display, work: impl FnOnce(Self) -> F) -> Value
    where
        F: Future<Output = Outcome> + Send + 'static,
    {
        if lock(&self.backend.faults).fails_fork(task_type) {
            self.has_failed_to_fork.store(true, Ordering::SeqCst);
            return Value::Null;
        }
        let now = self.backend.clock.unix_time();
        let request =
            Request { method: self.target.0.to_owned(), path: self.target.1.clone(), params: self.params.masked() };
        let (pid, upid, killed) =
            lock(&self.backend.tasks).start(&self.node, task_type, &id.to_string(), &self.user, request, now);
        let subject = self.params.get("newid").map_or_else(|| id.to_string(), |new| format!("{id} to {new}"));
        let fate = lock(&self.backend.faults).take_for_worker(task_type, &subject);
        let worker = Arc::new(Worker::new(pid, task_type, fate, killed));
        // A request's worker goes on as the same process, because it inherits the request's flocks.
        let child = Self { worker: Some(Arc::clone(&worker)), ..self.clone() };
        let work = work(child.clone());
        tokio::spawn(async move {
            let outcome = worker.run(work).await;
            if outcome.is_none() {
                child.abandon_work();
            }
            let mut tasks = lock(&child.backend.tasks);
            tasks.finish(pid, outcome.as_ref(), child.backend.clock.unix_time());
            child.backend.mark_unsaved();
        });
        upid.into()
    }

    /// Fails if the handler, which has returned, could not start its worker.
    pub(crate) fn require_forked(&self) -> Outcome {
        if self.has_failed_to_fork.load(Ordering::SeqCst) {
            self.abandon_work();
            fail!("got no worker upid - start worker failed");
        }
        Ok(())
    }

    fn abandon_work(&self) {
        for vmid in ["vmid", "newid"].into_iter().filter_map(|name| self.params.number(name)) {
            self.scope().abandon_work_on(&self.node, vmid);
        }
    }

    /// From here on a killed process does not run this task's request again.
    pub(crate) fn commit(&self) {
        self.leave_for_recovery(None);
    }

    /// From here on all that a killed process leaves to do is to start the guest.
    pub(crate) fn commit_but_start(&self, kind: GuestKind) {
        let path = self.start_path(kind, self.vmid());
        self.leave_for_recovery(Some(Request { method: "POST".to_owned(), path, params: Default::default() }));
    }

    fn start_path(&self, kind: GuestKind, vmid: Vmid) -> String {
        format!("/nodes/{}/{kind}/{vmid}/status/start", self.node)
    }

    fn leave_for_recovery(&self, request: Option<Request>) {
        let Some(worker) = &self.worker else { return };
        if let Some(task) = lock(&self.backend.tasks).get_mut(worker.pid) {
            task.request = request;
        }
    }

    /// Starts a guest in a task of its own, which this one does not wait for.
    pub(crate) async fn request_start(&self, user: &str, kind: GuestKind, vmid: Vmid) -> Outcome {
        let path = self.start_path(kind, vmid);
        let request = Inbound { user: user.to_owned(), method: "POST", path: &path, sent: Default::default() };
        route::dispatch_internally(&self.backend, request, self.aftermath.clone()).await.map(drop)
    }

    /// Gives a task `seconds` to end. The answer is null if it did, its error if it failed, and else its UPID.
    pub(crate) async fn await_task(&self, upid: Value, seconds: f64) -> Outcome<Value> {
        let text = upid.as_str().unwrap_or_default();
        let running = {
            let tasks = lock(&self.backend.tasks);
            tasks.find(text).and_then(|task| tasks.watch(task.pid))
        };
        if let Some(mut running) = running {
            let clock = &self.backend.clock;
            let limit =
                if clock.is_instant() { std::time::Duration::from_secs_f64(seconds) } else { clock.scaled(seconds) };
            let _ = tokio::time::timeout(limit, async { while running.changed().await.is_ok() {} }).await;
        }
        match lock(&self.backend.tasks).find(text).filter(|task| task.end.is_some()) {
            Some(task) => task.error().map_or(Ok(Value::Null), |error| Err(Refusal::failure(error))),
            None => Ok(upid),
        }
    }
}
