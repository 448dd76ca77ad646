//! Lets only a few guests be restarted, moved or rebuilt at once, and none after one has failed.

use std::sync::OnceLock;

use tokio::sync::{Semaphore, SemaphorePermit};

pub(crate) struct Roll<'a> {
    turns: Semaphore,
    failed: OnceLock<&'a str>,
}

impl<'a> Roll<'a> {
    pub(crate) fn new(batch: usize) -> Self {
        Self { turns: Semaphore::new(batch.min(Semaphore::MAX_PERMITS)), failed: OnceLock::new() }
    }

    /// The guest's turn, which lasts until it is dropped, or the key of the guest that has ended the roll.
    pub(crate) async fn turn(&self, on_queueing: impl Fn()) -> Result<Option<SemaphorePermit<'_>>, &'a str> {
        if self.turns.available_permits() == 0 {
            on_queueing();
        }
        let turn = self.turns.acquire().await.ok();
        self.failed.get().map_or(Ok(turn), |key| Err(key))
    }

    pub(crate) fn end(&self, failed: &'a str) {
        self.failed.get_or_init(|| failed);
    }
}
