//! The sorts of step, and a time limit for each.

use std::time::Duration;

use drover_plan::internal::Step;
use tokio::sync::watch;

use crate::{CancellationToken, Event, EventKind};

/// What sort of step is under way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Activity {
    /// The guest is made from nothing, an image or a container template.
    Create,
    /// It is cloned.
    Clone,
    /// It goes to another node.
    Migrate,
    /// A disk goes to another storage.
    MoveDisk,
    /// It is started.
    Start,
    /// It is asked to shut down.
    Shutdown,
    /// Its plug is pulled.
    Stop,
    /// It is rebooted.
    Reboot,
    /// Drover waits for it to be ready, which leaves nothing at work if the run is stopped.
    Wait,
    /// A step of its bootstrap runs.
    Bootstrap,
    /// Any other call to Proxmox.
    Other,
}

impl Activity {
    pub(crate) fn of(step: &Step) -> Self {
        match step {
            Step::Create { .. } => Self::Create,
            Step::Clone { .. } => Self::Clone,
            Step::Migrate { .. } => Self::Migrate,
            Step::MoveDisk { .. } => Self::MoveDisk,
            Step::Start => Self::Start,
            Step::Shutdown { .. } => Self::Shutdown,
            Step::Stop { .. } => Self::Stop,
            _ => Self::Other,
        }
    }
}

/// Runs work on one guest, and stops it once a step has taken longer than its `limit`. The time begins anew with each
/// wait that the work tells of, since the engine bounds those itself.
pub async fn within_limits<T>(
    stop: &CancellationToken,
    limit: impl Fn(Activity) -> Duration,
    work: impl AsyncFnOnce(&CancellationToken, &(dyn Fn(Event) + Sync)) -> T,
) -> T {
    let (stop, (news, mut latest)) = (stop.child_token(), watch::channel(Activity::Other));
    let on_event = |event: Event| {
        if matches!(event.kind, EventKind::Step | EventKind::Waiting) {
            news.send_modify(|activity| *activity = event.activity.unwrap_or(*activity));
        }
    };
    let watching = async {
        loop {
            let activity = *latest.borrow_and_update();
            if tokio::time::timeout(limit(activity), latest.changed()).await.is_err() {
                stop.cancel();
                return std::future::pending().await;
            }
        }
    };
    tokio::select! { outcome = work(&stop, &on_event) => outcome, never = watching => never }
}
