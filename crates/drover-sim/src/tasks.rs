//! The record of every worker: its id, its log and how it ended.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tokio::sync::{Notify, watch};

use crate::refusal::Outcome;

/// Enough that a client with 10,000 guests in flight still finds each of its tasks.
const REMEMBERED: usize = 100_000;
/// The file is rewritten often, so it keeps a short history.
const STORED: usize = 300;
/// A node sets its index of finished tasks aside past this size, and keeps one old one.
const INDEX_BYTES: usize = 50_000;
const FIRST_PID: u32 = 0x1000;
/// What a worker dies with when it is told to stop.
pub(crate) const INTERRUPTED: &str = "received interrupt";
/// The exit status of a task whose log has no last line.
pub(crate) const KILLED: &str = "unexpected status";

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Task {
    pub(crate) pid: u32,
    pub(crate) node: String,
    #[serde(rename = "type")]
    pub(crate) task_type: String,
    pub(crate) id: String,
    pub(crate) user: String,
    pub(crate) started: u64,
    pub(crate) log: Vec<String>,
    pub(crate) end: Option<End>,
    /// What would do its work again. It is dropped once that work can no longer be taken back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) request: Option<Request>,
    #[serde(skip)]
    pub(crate) warnings: u32,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Request {
    pub(crate) method: String,
    pub(crate) path: String,
    pub(crate) params: BTreeMap<String, String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct End {
    pub(crate) time: u64,
    pub(crate) status: String,
}

impl Task {
    /// When the process began, in clock ticks since its node booted.
    pub(crate) fn process_start(&self) -> u64 {
        (self.started % 10_000_000) * 100
    }

    pub(crate) fn upid(&self) -> String {
        let Self { node, pid, started, task_type, id, user, .. } = self;
        format!("UPID:{node}:{pid:08X}:{:08X}:{started:08X}:{task_type}:{id}:{user}:", self.process_start())
    }

    /// A user owns its tokens' tasks, and a token only its own.
    pub(crate) fn belongs_to(&self, caller: &str) -> bool {
        self.user == caller || self.user.split_once('!').is_some_and(|(user, _)| user == caller)
    }

    /// The exit status, if the task has ended in an error.
    pub(crate) fn error(&self) -> Option<&str> {
        self.end.as_ref().map(|end| end.status.as_str()).filter(|text| *text != "OK" && !text.starts_with("WARNINGS: "))
    }
}

#[derive(Default)]
pub(crate) struct Tasks {
    all: BTreeMap<u32, Task>,
    running: BTreeMap<u32, Signals>,
    /// By node.
    archives: BTreeMap<String, Archive>,
}

/// The finished tasks that a node still lists, in the order that they ended.
#[derive(Default)]
struct Archive {
    old: Vec<u32>,
    index: Vec<u32>,
    bytes: usize,
}

struct Signals {
    /// Sending `true` interrupts a worker, and dropping the sender tells that it has ended.
    interrupt: watch::Sender<bool>,
    kill: Arc<Notify>,
}

impl Tasks {
    pub(crate) fn restore(stored: Vec<Task>) -> Self {
        let mut tasks = Self::default();
        for task in stored {
            let pid = task.pid;
            tasks.all.insert(pid, task);
            tasks.archive(pid);
        }
        tasks
    }

    fn archive(&mut self, pid: u32) {
        let Some(task @ Task { end: Some(end), .. }) = self.all.get(&pid) else { return };
        let archive = self.archives.entry(task.node.clone()).or_default();
        archive.index.push(pid);
        archive.bytes += format!("{} {:08X} {}\n", task.upid(), end.time, end.status).len();
        if archive.bytes > INDEX_BYTES {
            *archive = Archive { old: std::mem::take(&mut archive.index), ..Archive::default() };
        }
    }

    /// Those of a stored history that have neither an end nor a worker. Oldest first.
    pub(crate) fn cut_short(&self) -> Vec<Task> {
        self.all.values().filter(|task| task.end.is_none() && !self.running.contains_key(&task.pid)).cloned().collect()
    }

    pub(crate) fn to_store(&self) -> Vec<&Task> {
        let pids: BTreeSet<&u32> = self.all.keys().rev().take(STORED).chain(self.running.keys()).collect();
        pids.into_iter().filter_map(|pid| self.all.get(pid)).collect()
    }

    pub(crate) fn start(
        &mut self,
        node: &str,
        task_type: &str,
        id: &str,
        user: &str,
        request: Request,
        now: u64,
    ) -> (u32, String, Arc<Notify>) {
        let pid = self.all.last_key_value().map_or(FIRST_PID, |(pid, _)| pid.wrapping_add(1));
        let task = Task {
            pid,
            node: node.to_owned(),
            task_type: task_type.to_owned(),
            id: id.to_owned(),
            user: user.to_owned(),
            started: now,
            log: Vec::new(),
            end: None,
            request: Some(request),
            warnings: 0,
        };
        let upid = task.upid();
        self.all.insert(pid, task);
        let kill = Arc::new(Notify::new());
        self.running.insert(pid, Signals { interrupt: watch::Sender::new(false), kill: Arc::clone(&kill) });
        if self.all.len() > REMEMBERED
            && let Some(oldest) = self.all.keys().copied().find(|pid| !self.running.contains_key(pid))
        {
            self.all.remove(&oldest);
        }
        (pid, upid, kill)
    }

    /// A worker that was killed has no outcome, and writes no last line.
    pub(crate) fn finish(&mut self, pid: u32, outcome: Option<&Outcome>, now: u64) {
        self.running.remove(&pid);
        let Some(task) = self.all.get_mut(&pid) else { return };
        let status = match outcome {
            Some(Ok(())) if task.warnings == 0 => "OK".to_owned(),
            Some(Ok(())) => format!("WARNINGS: {}", task.warnings),
            Some(Err(refusal)) => refusal.to_string(),
            None => KILLED.to_owned(),
        };
        task.log.extend(
            outcome.map(|it| if it.is_ok() { format!("TASK {status}") } else { format!("TASK ERROR: {status}") }),
        );
        task.end = Some(End { time: now, status });
        task.request = None;
        self.archive(pid);
    }

    /// Gives a task the log and the end of the one that did its work again, which is then forgotten.
    pub(crate) fn adopt(&mut self, pid: u32, repeat: &str) -> Option<()> {
        let repeat = self.find(repeat)?.pid;
        let repeat = self.all.remove(&repeat)?;
        if let Some(archive) = self.archives.get_mut(&repeat.node) {
            // Its number is free again, and must not list the next task twice.
            archive.index.retain(|listed| *listed != repeat.pid);
        }
        let task = self.all.get_mut(&pid)?;
        (task.log, task.end, task.request) = (repeat.log, repeat.end, None);
        self.archive(pid);
        Some(())
    }

    pub(crate) fn get_mut(&mut self, pid: u32) -> Option<&mut Task> {
        self.all.get_mut(&pid)
    }

    pub(crate) fn find(&self, upid: &str) -> Option<&Task> {
        let pid = u32::from_str_radix(upid.split(':').nth(2)?, 16).ok()?;
        self.all.get(&pid).filter(|task| task.upid() == upid)
    }

    /// Newest first.
    pub(crate) fn running(&self) -> impl Iterator<Item = &Task> {
        self.running.keys().rev().filter_map(|pid| self.all.get(pid))
    }

    /// The last to end comes first.
    pub(crate) fn finished_on(&self, node: &str) -> impl Iterator<Item = &Task> {
        let listed = self.archives.get(node).into_iter().flat_map(|archive| archive.old.iter().chain(&archive.index));
        listed.rev().filter_map(|pid| self.all.get(pid))
    }

    /// Turns `true` when the task is interrupted, and closes when it ends.
    pub(crate) fn watch(&self, pid: u32) -> Option<watch::Receiver<bool>> {
        self.running.get(&pid).map(|signals| signals.interrupt.subscribe())
    }

    pub(crate) fn interrupt(&self, pid: u32) {
        if let Some(signals) = self.running.get(&pid) {
            signals.interrupt.send_replace(true);
        }
    }

    /// Kills the running ones that `is_doomed` picks.
    pub(crate) fn kill(&self, is_doomed: impl Fn(&Task) -> bool) {
        let doomed = self.running().filter(|task| is_doomed(task)).filter_map(|task| self.running.get(&task.pid));
        doomed.for_each(|signals| signals.kill.notify_one());
    }
}
