//! Observes a Proxmox VE cluster and carries out plans on it. It emits events, and never prints.
//!
//! An [`Engine`] plans a `drover_plan::Wanted` and applies the plan; [`inventory`] only reads, and [`orders`] has the daily
//! commands. `examples/provision.rs` is a whole program.
//!
//! ```no_run
//! # async fn example(client: drover_api::Client, wanted: drover_plan::Wanted) -> Result<(), drover_api::Error> {
//! use drover_engine::{CancellationToken, Engine};
//! use drover_plan::Goal;
//!
//! let engine = Engine::new(client);
//! let plan = engine.plan(&wanted, &Goal::apply()).await?;
//! if !plan.has_errors() {
//!     let report = engine.apply(&plan, &CancellationToken::new(), &|event| println!("{}", event.text)).await;
//!     assert!(report.is_success());
//! }
//! # Ok(())
//! # }
//! ```

mod activity;
mod attendance;
mod failure;
mod guest;
pub mod inventory;
mod iso;
mod journal;
mod lanes;
mod local_files;
mod look;
mod needs;
mod observe;
mod operations;
pub mod orders;
mod patience;
mod report;
mod roll;
mod run;
mod visit;

use std::sync::Arc;
use std::time::Duration;

pub use activity::Activity;
use drover_api::{Client, Error};
use drover_plan::{Goal, Plan, Selector, Wanted};
pub use report::{Event, EventKind, GuestReport, Outcome, Report};
pub use tokio_util::sync::CancellationToken;
pub use visit::{Errand, Setback, Visit, Visiting, Visitor};

/// For drover's other crates of the same version alone. Nothing here is promised to last.
#[doc(hidden)]
pub mod internal {
    pub use crate::activity::within_limits;
}

/// Several of Proxmox's own waits for a lock, which last 10 s each.
const DEFAULT_PATIENCE: Duration = Duration::from_secs(90);

/// Plans for one cluster, and applies plans to it.
#[derive(Clone, Debug)]
pub struct Engine {
    client: Client,
    patience: Duration,
    visitor: Option<Arc<dyn Visitor>>,
}

impl Engine {
    /// An engine for the cluster behind `client`.
    pub fn new(client: Client) -> Self {
        Self { client, patience: DEFAULT_PATIENCE, visitor: None }
    }

    /// Sets how long a step is tried again while a lock or an outage stands in its way. Time in which a task can be
    /// seen at work on the guest does not count.
    #[must_use]
    pub fn with_patience(self, patience: Duration) -> Self {
        Self { patience, ..self }
    }

    /// Sets who gets into guests for it. With nobody, it can wait only for an address, and run no bootstrap.
    #[must_use]
    pub fn with_visitor(self, visitor: impl Visitor + 'static) -> Self {
        Self { visitor: Some(Arc::new(visitor)), ..self }
    }

    /// The client that it uses.
    pub fn client(&self) -> &Client {
        &self.client
    }

    /// Works out what would change. It only reads.
    pub async fn plan(&self, wanted: &Wanted, goal: &Goal) -> Result<Plan, Error> {
        observe::plan(&self.client, |snapshot| drover_plan::internal::plan(wanted, goal, snapshot)).await
    }

    /// Plans to destroy the guests of the fleets whose names match, with no file. Of `goal`, only the selection and
    /// `hard` count. With `older_than`, those that were made or adopted since are left alone. It only reads.
    pub async fn plan_disbanding(
        &self,
        fleets: &Selector,
        older_than: Option<Duration>,
        goal: &Goal,
    ) -> Result<Plan, Error> {
        let born_before = older_than.map(|age| guest::seconds_since_epoch().saturating_sub(age.as_secs()));
        observe::plan(&self.client, |snapshot| drover_plan::internal::disband(fleets, born_before, goal, snapshot))
            .await
    }

    /// Carries out a plan, unless it has errors. Once `stop` is cancelled it returns at once, and leaves Proxmox's
    /// running tasks to end by themselves; the next run goes on from there.
    pub async fn apply(&self, plan: &Plan, stop: &CancellationToken, on_event: &(dyn Fn(Event) + Sync)) -> Report {
        run::apply(self, plan, stop, on_event).await
    }
}
