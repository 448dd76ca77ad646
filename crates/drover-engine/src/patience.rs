//! How long to keep trying.

use std::time::Duration;

use drover_api::Pace;
use tokio::time::Instant;

/// Bounds one stretch of setbacks. Its clock starts at the first.
pub(crate) struct Patience {
    limit: Duration,
    stretch: Option<(Pace, Instant)>,
}

impl Patience {
    pub(crate) fn new(limit: Duration) -> Self {
        Self { limit, stretch: None }
    }

    /// Ends the stretch, after progress.
    pub(crate) fn reset(&mut self) {
        self.stretch = None;
    }

    /// Forgets the time waited so far, but goes on looking as seldom as before.
    pub(crate) fn renew(&mut self) {
        self.stretch.iter_mut().for_each(|(_, since)| *since = Instant::now());
    }

    pub(crate) fn is_half_spent(&self) -> bool {
        self.stretch.is_some_and(|(_, since)| since.elapsed() > self.limit / 2)
    }

    /// Pauses until the next try is due, or says that there is to be none. There is always one more after the first.
    pub(crate) async fn allows_another(&mut self) -> bool {
        if self.stretch.is_some_and(|(_, since)| since.elapsed() > self.limit) {
            return false;
        }
        let (pace, _) = *self.stretch.get_or_insert_with(|| (Pace::begin(), Instant::now()));
        pace.pause().await;
        true
    }
}
