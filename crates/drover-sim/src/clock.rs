//! Time: the date, and delays multiplied by the time scale. All of it follows tokio's clock, paused or not.

use std::time::{Duration, SystemTime};

use tokio::sync::watch;
use tokio::time::Instant;

/// Keeps the longest scaled delay far from overflowing an `Instant`.
const LARGEST_SCALE: f64 = 1e6;

pub(crate) struct Clock {
    started: Instant,
    started_since_epoch: Duration,
    scale: watch::Sender<f64>,
}

impl Clock {
    pub(crate) fn new(scale: f64) -> Self {
        let started_since_epoch = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let clock = Self { started: Instant::now(), started_since_epoch, scale: watch::Sender::new(0.0) };
        clock.set_scale(scale);
        clock
    }

    /// Seconds since 1970. The date is no delay, so it is not scaled.
    pub(crate) fn unix_time(&self) -> u64 {
        (self.started_since_epoch + self.started.elapsed()).as_secs()
    }

    pub(crate) fn is_instant(&self) -> bool {
        *self.scale.borrow() == 0.0
    }

    /// A scale of 0 also ends the delays that have begun.
    pub(crate) fn set_scale(&self, scale: f64) {
        self.scale.send_replace(if scale > 0.0 { scale.min(LARGEST_SCALE) } else { 0.0 });
    }

    /// How long `seconds` of a real cluster's time take here.
    pub(crate) fn scaled(&self, seconds: f64) -> Duration {
        Duration::try_from_secs_f64(seconds * *self.scale.borrow()).unwrap_or_default()
    }

    /// How many seconds a real cluster has seen since `instant`: without end when time is instant.
    pub(crate) fn seconds_since(&self, instant: Instant) -> f64 {
        let scale = *self.scale.borrow();
        if scale == 0.0 { f64::INFINITY } else { instant.elapsed().as_secs_f64() / scale }
    }

    /// Whether something that happens every `period` seconds has happened since `instant`.
    pub(crate) fn has_ticked_since(&self, instant: Instant, period: f64) -> bool {
        let now = self.seconds_since(self.started);
        self.is_instant() || (now / period).floor() > ((now - self.seconds_since(instant)) / period).floor()
    }

    pub(crate) async fn sleep(&self, seconds: f64) {
        let duration = self.scaled(seconds);
        if !duration.is_zero() {
            let mut scale = self.scale.subscribe();
            let _ = tokio::time::timeout(duration, scale.wait_for(|scale| *scale == 0.0)).await;
        }
    }
}
