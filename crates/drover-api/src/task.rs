//! Tasks, and the one watcher that waits for their end.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until};

use crate::error::NO_EXIT_STATUS;
use crate::history::LogLine;
use crate::signs::Sign;
use crate::{Client, Error, ErrorKind, Method, Pace, Request, lenient};

/// How long a task's node may fail to answer before its outcome counts as unknown. A restart of its API takes seconds.
const LONGEST_SILENCE: Duration = Duration::from_secs(60);
const LOG_LINES_KEPT: usize = 20;
const EARLIER_LINES_KEPT: usize = 5;

/// A task's id.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Upid(String);

impl Upid {
    /// The task that an answer names, if it names one.
    pub fn in_answer(data: &serde_json::Value) -> Option<Self> {
        data.as_str().filter(|text| text.starts_with("UPID:")).map(|text| Self(text.to_owned()))
    }

    /// The node that runs it, which need not be the one that was called.
    pub fn node(&self) -> &str {
        self.field(1)
    }

    /// What it does, such as `qmclone`.
    pub fn task_type(&self) -> &str {
        self.field(5)
    }

    /// What it works on: mostly a VMID, and for a clone the source's.
    pub fn subject(&self) -> &str {
        self.field(6)
    }

    fn field(&self, position: usize) -> &str {
        self.0.split(':').nth(position).unwrap_or_default()
    }

    pub(crate) fn request(&self, below: &str) -> Request {
        Request::new(Method::Get, ["nodes", self.node(), "tasks", &self.0, below])
    }
}

impl fmt::Display for Upid {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

/// Work that ended well.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct TaskEnd {
    /// The task, unless the call did its work without one.
    pub upid: Option<Upid>,
    /// The warnings that it counted.
    pub warnings: Vec<String>,
}

/// Lets all who wait on one node share one list of its running tasks, so that requests grow with nodes, not tasks.
#[derive(Default)]
pub(crate) struct Watcher(Mutex<HashMap<String, Weak<NodeWatch>>>);

struct NodeWatch {
    latest: tokio::sync::Mutex<Option<Listing>>,
    /// Spaces out the lists, however many tasks begin meanwhile.
    pace: Pace,
    /// Tells all who pause that a list has come.
    news: Notify,
}

struct Listing {
    asked: Instant,
    running: Result<HashSet<Upid>, Error>,
}

impl Watcher {
    fn join(&self, node: &str) -> Arc<NodeWatch> {
        let mut nodes = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        nodes.get(node).and_then(Weak::upgrade).unwrap_or_else(|| {
            let watch = Arc::new(NodeWatch { latest: None.into(), pace: Pace::for_task(), news: Notify::new() });
            nodes.insert(node.to_owned(), Arc::downgrade(&watch));
            watch
        })
    }
}

/// The end of a log, after the first earlier lines that tell of a fault: a long clean-up may follow the cause.
fn telling_lines(mut log: Vec<String>) -> Vec<String> {
    let end = log.split_off(log.len().saturating_sub(LOG_LINES_KEPT));
    let is_telling = |line: &String| {
        ["error", "fail", "can't", "cannot", "unable"].iter().any(|it| line.to_lowercase().contains(it))
    };
    let earlier: Vec<String> = log.into_iter().filter(is_telling).take(EARLIER_LINES_KEPT).collect();
    let gap = (!earlier.is_empty()).then(|| "...".to_owned());
    earlier.into_iter().chain(gap).chain(end).collect()
}

#[derive(Deserialize)]
struct Status {
    status: String,
    #[serde(default, deserialize_with = "lenient::optional_text")]
    exitstatus: Option<String>,
}

impl Status {
    fn into_exit(self) -> Option<String> {
        (self.status == "stopped").then(|| self.exitstatus.unwrap_or_else(|| NO_EXIT_STATUS.to_owned()))
    }
}

impl Client {
    /// Makes a call and, if it starts a task, waits for that task's end.
    pub async fn run(&self, request: &Request) -> Result<TaskEnd, Error> {
        self.follow(request, &self.call(request).await?).await
    }

    /// Waits for the task that the answer to `request` names, if it names one.
    pub(crate) async fn follow(&self, request: &Request, answer: &serde_json::Value) -> Result<TaskEnd, Error> {
        match Upid::in_answer(answer) {
            Some(upid) => self.wait(&upid).await.map_err(|mut error| {
                error.0.request = request.to_string();
                error
            }),
            None => Ok(TaskEnd::default()),
        }
    }

    /// Waits for a task's end, for as long as it runs. `WARNINGS` is success. Dropping the future leaves the task alone.
    pub async fn wait(&self, upid: &Upid) -> Result<TaskEnd, Error> {
        let exit = self.exit_status(upid).await;
        let mut error = match exit {
            Ok(exit) if exit == "OK" => return Ok(TaskEnd { upid: Some(upid.clone()), warnings: Vec::new() }),
            Ok(exit) if exit.strip_prefix("WARNINGS: ").is_some_and(|count| count.parse::<u64>().is_ok()) => {
                let log = self.log(upid).await;
                let counted = log.iter().filter_map(|line| line.strip_prefix("WARN: "));
                let warnings: Vec<String> = counted.map(str::to_owned).collect();
                let warnings = if warnings.is_empty() { vec![exit] } else { warnings };
                return Ok(TaskEnd { upid: Some(upid.clone()), warnings });
            }
            Ok(exit) => {
                let message = self.0.transport.secrets.mask_log(&exit);
                let mut error = Error::new(ErrorKind::of_message(&exit), &upid.request("status"), message);
                error.0.sign = Sign::of_message(&exit);
                let mut log = self.log(upid).await;
                log.retain(|line| !line.starts_with("TASK ERROR: ") && !line.starts_with("transferred "));
                // A migration tells its cause only in its log.
                let cause = log.last().filter(|_| exit == "migration aborted").map(|line| ErrorKind::of_message(line));
                error.0.kind =
                    cause.filter(|kind| kind.is_transient() || *kind == ErrorKind::Missing).unwrap_or(error.kind());
                error.0.log = telling_lines(log);
                error
            }
            Err(cause) => {
                Error::new(ErrorKind::OutcomeUnknown, &cause.request(), format!("lost sight of the task: {cause}"))
            }
        };
        error.0.task = Some(upid.clone());
        Err(error)
    }

    async fn exit_status(&self, upid: &Upid) -> Result<String, Error> {
        let watch = self.0.watcher.join(upid.node());
        let pace = Pace::for_task();
        let (mut looked, mut answered) = (Instant::now(), Instant::now());
        loop {
            // Alone on a node, asking about the task itself is one request and not two.
            let (asked, is_shared) = (Instant::now(), Arc::strong_count(&watch) > 1);
            let listed = if is_shared { self.is_listed(&watch, upid, looked).await } else { Ok(false) };
            let is_told_by_list = matches!(listed, Ok(true));
            let status = match listed {
                Ok(true) => Ok(None),
                // Asking a silent node about each task would take up the connections that other nodes need.
                Err(error) if error.kind().is_transient() && answered.elapsed() < LONGEST_SILENCE => Err(error),
                Ok(false) | Err(_) => self.call_for(&upid.request("status")).await.map(Status::into_exit),
            };
            looked = Instant::now();
            match status {
                Ok(Some(exit)) => return Ok(exit),
                Ok(None) => answered = looked,
                Err(error) if error.kind().is_transient() && answered.elapsed() < LONGEST_SILENCE => {}
                Err(error) => return Err(error),
            }
            tokio::select! {
                biased;
                () = watch.news.notified(), if is_told_by_list => {}
                () = pace.pause_since(asked) => {}
            }
        }
    }

    /// Whether a list asked for after `since` shows the task as running. If not, its own status has the last word.
    async fn is_listed(&self, watch: &NodeWatch, upid: &Upid, since: Instant) -> Result<bool, Error> {
        let mut latest = watch.latest.lock().await;
        let listing = match latest.take_if(|listing| listing.asked > since) {
            Some(listing) => listing,
            None => {
                if let Some(outdated) = &*latest {
                    sleep_until(outdated.asked + watch.pace.glance()).await;
                }
                let asked = Instant::now();
                let tasks = self.running_tasks(upid.node()).await;
                watch.news.notify_waiters();
                Listing { asked, running: tasks.map(|tasks| tasks.into_iter().map(|task| task.upid).collect()) }
            }
        };
        latest.insert(listing).running.as_ref().map(|running| running.contains(upid)).map_err(Error::clone)
    }

    /// The task's log, or none if it cannot be read: its exit status must be reported all the same.
    async fn log(&self, upid: &Upid) -> Vec<String> {
        let lines: Vec<LogLine> = self.call_for(&upid.request("log").with("limit", 0)).await.unwrap_or_default();
        let lines = lines.iter().filter(|line| !line.t.trim().is_empty() && !line.stands_for_none());
        lines.map(|line| self.0.transport.secrets.mask_log(&line.t)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cause_is_kept_however_long_the_clean_up() {
        let lines = ["starting", "ERROR: no space left"].into_iter().chain(["removing a volume"; 50]);
        let kept = telling_lines(lines.map(str::to_owned).collect());
        assert_eq!(
            (&kept[..3], kept.len()),
            (["ERROR: no space left", "...", "removing a volume"].map(str::to_owned).as_slice(), 22)
        );
    }
}
