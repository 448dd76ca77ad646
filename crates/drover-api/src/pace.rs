//! How often to look at something that takes an unknown time.

use std::time::Duration;

use tokio::time::{Instant, sleep_until};

const SHORTEST: Duration = Duration::from_millis(5);
const LONGEST: Duration = Duration::from_secs(1);
/// A pause is at most this fraction of the wait so far, which bounds the share of time lost to noticing late.
const SHARE: u32 = 8;
/// The same for a task. Each step of a guest waits for one, and a look at it is only a cheap read.
const TASK_SHARE: u32 = 32;
/// Only a task that has just begun is looked at more often than this.
const TASK_GLANCE: Duration = Duration::from_millis(50);

/// Spaces out the checks of a condition: close together at first, then in proportion to the time waited.
#[derive(Clone, Copy, Debug)]
pub struct Pace {
    began: Instant,
    is_for_task: bool,
}

impl Pace {
    /// Begins a wait.
    pub fn begin() -> Self {
        Self { began: Instant::now(), is_for_task: false }
    }

    pub(crate) fn for_task() -> Self {
        Self { is_for_task: true, ..Self::begin() }
    }

    /// How long the wait has lasted.
    pub fn waited(&self) -> Duration {
        self.began.elapsed()
    }

    /// Pauses until the next check is due. The jitter keeps waiters that began together out of step.
    pub async fn pause(&self) {
        self.pause_since(Instant::now()).await;
    }

    /// The same, but the time that the last check took counts as part of the pause.
    pub(crate) async fn pause_since(&self, last_check: Instant) {
        let waited = self.waited();
        let share = if self.is_for_task { (waited / TASK_SHARE).max(self.glance()) } else { waited / SHARE };
        sleep_until(last_check + share.clamp(SHORTEST, LONGEST).mul_f64(0.75 + fastrand::f64() / 4.0)).await;
    }

    /// The least time between two looks at tasks.
    pub(crate) fn glance(&self) -> Duration {
        (self.waited() / 2).clamp(SHORTEST, TASK_GLANCE)
    }
}
