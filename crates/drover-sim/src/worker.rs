//! The process behind a task: how far it has come, and whether a fault is due.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use tokio::sync::Notify;

use crate::faults::{KillPoint, TaskFate};
use crate::refusal::Outcome;

pub(crate) struct Worker {
    pub(crate) pid: u32,
    pub(crate) task_type: &'static str,
    pub(crate) fate: TaskFate,
    steps: AtomicU32,
    long_steps: AtomicU32,
    killed: Arc<Notify>,
}

impl Worker {
    pub(crate) fn new(pid: u32, task_type: &'static str, fate: TaskFate, killed: Arc<Notify>) -> Self {
        Self { pid, task_type, fate, steps: AtomicU32::new(0), long_steps: AtomicU32::new(0), killed }
    }

    /// The outcome of its work, or none if it is killed. The work is then dropped, and its locks with it.
    pub(crate) async fn run(&self, work: impl Future<Output = Outcome>) -> Option<Outcome> {
        tokio::select! {
            biased;
            () = self.killed.notified() => None,
            outcome = work => self.fate.kill.is_none().then_some(outcome),
        }
    }

    pub(crate) async fn begin_step(&self) {
        self.reach(KillPoint::Step(self.steps.fetch_add(1, Ordering::SeqCst) + 1)).await;
    }

    /// Returns whether it is the first.
    pub(crate) async fn begin_long_step(&self) -> bool {
        let number = self.long_steps.fetch_add(1, Ordering::SeqCst) + 1;
        self.reach(KillPoint::Work(number)).await;
        number == 1
    }

    async fn reach(&self, point: KillPoint) {
        if self.fate.kill == Some(point) {
            self.killed.notify_one();
            std::future::pending::<()>().await;
        }
    }
}
