//! The provider block, and what all resources share.

mod nodes;
mod settings;

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use drover_api::{Client, Trust};
use drover_engine::inventory::{self, Guest, Listing};
use drover_engine::{CancellationToken, Engine};

use self::settings::Settings;
pub(crate) use self::settings::schema;
use crate::problem::{Outcome, Problem};
use crate::value::Value;

/// What the provider has besides its block.
pub struct Surroundings {
    /// The process's variables.
    pub environment: BTreeMap<String, String>,
    /// What it trusts unless it is `insecure`, or why that cannot be told.
    pub trust: Result<Trust, String>,
}

type Guests = Rc<Listing<Guest>>;

pub(crate) struct Provider {
    surroundings: Surroundings,
    configured: OnceCell<(Settings, Engine)>,
    /// One list serves all reads between two writes.
    guests: RefCell<Rc<tokio::sync::OnceCell<Guests>>>,
    pub(crate) stop: CancellationToken,
    /// The pools, VMIDs and files that this run has planned to make, so that nothing is said to lack them.
    pub(crate) foreseen: RefCell<BTreeSet<String>>,
    /// The guests that an earlier run began and this one went on with. The state may also have them as tainted.
    pub(crate) resumed: RefCell<BTreeSet<u32>>,
    /// The names and VMIDs of the guests that this process has begun.
    pub(crate) begun: tokio::sync::Mutex<BTreeSet<String>>,
}

impl Provider {
    pub(crate) fn new(surroundings: Surroundings) -> Self {
        let (configured, guests, stop, foreseen, resumed, begun) = Default::default();
        Self { surroundings, configured, guests, stop, foreseen, resumed, begun }
    }

    /// With a value that is not known yet, it stays as it is. Terraform asks again before it applies.
    pub(crate) fn configure(&self, config: Value) -> Outcome {
        let settings = Settings::new(config, &self.surroundings.environment);
        if let Some(connection) = settings.connection(&self.surroundings.trust)? {
            let client =
                Client::new(connection).map_err(|error| Problem::error("Cannot connect", error.to_string()))?;
            self.configured.get_or_init(|| (settings, Engine::new(client)));
        }
        Ok(())
    }

    fn configured(&self) -> Outcome<&(Settings, Engine)> {
        let why = "Its block depends on something that is not known until the apply. Apply that first, with `-target`.";
        self.configured.get().ok_or_else(|| Problem::error("The provider is not configured", why))
    }

    pub(crate) fn engine(&self) -> Outcome<&Engine> {
        Ok(&self.configured()?.1)
    }

    pub(crate) fn settings(&self) -> Outcome<&Value> {
        Ok(&self.configured()?.0.0)
    }

    pub(crate) async fn guests(&self) -> Outcome<Guests> {
        let (client, cell) = (self.engine()?.client(), self.guests.borrow().clone());
        Ok(cell.get_or_try_init(async || inventory::guests(client).await.map(Rc::new)).await?.clone())
    }

    pub(crate) fn forget_guests(&self) {
        self.guests.take();
    }

    /// For work that writes nothing.
    pub(crate) async fn unless_stopped<T>(&self, work: impl Future<Output = Outcome<T>>) -> Outcome<T> {
        self.stop
            .run_until_cancelled(work)
            .await
            .ok_or_else(|| Problem::error("Interrupted", "Nothing was changed."))?
    }
}
