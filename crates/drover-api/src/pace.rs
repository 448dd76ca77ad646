//! How often to look at something that takes an unknown time.

use std::time::Duration;

use tokio::time::{Instant, sleep};

const SHORTEST: Duration = Duration::from_millis(5);
const LONGEST: Duration = Duration::from_secs(1);
/// A pause is at most this fraction of the wait so far, which bounds the share of time lost to noticing late.
const SHARE: u32 = 8;

/// Spaces out the checks of a condition: close together at first, then in proportion to the time waited.
#[derive(Clone, Copy, Debug)]
pub struct Pace {
    began: Instant,
}

impl Pace {
    /// Begins a wait.
    pub fn begin() -> Self {
        Self { began: Instant::now() }
    }

    /// How long the wait has lasted.
    pub fn waited(&self) -> Duration {
        self.began.elapsed()
    }

    /// Pauses until the next check is due. The jitter keeps waiters that began together out of step.
    pub async fn pause(&self) {
        let full = (self.waited() / SHARE).clamp(SHORTEST, LONGEST);
        sleep(full.mul_f64(0.75 + fastrand::f64() / 4.0)).await;
    }
}
