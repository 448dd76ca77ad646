//! The daily commands: one order for any guests, whoever made them, side by side. A guest that is already as the order
//! wants it is left unchanged.

mod obeying;

use std::collections::{BTreeMap, HashMap};
use std::num::NonZeroUsize;
use std::time::Duration;

use drover_api::Error;
use drover_plan::internal::{self, Journey};
use drover_schema::GuestKind;
use futures_util::future::join_all;
use tokio::sync::Semaphore;

use self::obeying::Obeying;
use crate::inventory::Guest;
use crate::journal::Journal;
use crate::operations::status;
use crate::run::Workshop;
use crate::{CancellationToken, Engine, Event, GuestReport, Outcome, Report, observe};

/// What is to be done to a guest.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Order {
    /// Starts it, or resumes it.
    Start,
    /// Asks it to shut down.
    Shutdown {
        /// How long it may take, if not Proxmox's minute.
        timeout: Option<Duration>,
        /// Whether it is stopped after that.
        forces: bool,
    },
    /// Pulls its plug.
    Stop,
    /// Shuts it down and starts it, if it runs. Pending changes take effect.
    Reboot,
    /// Pauses a VM.
    Suspend {
        /// Whether its memory is saved, and it is stopped.
        to_disk: bool,
    },
    /// Ends a pause or a hibernation.
    Resume,
    /// Moves it: a running VM live, and a running container with a restart.
    Migrate {
        /// With none, the node that suits and has the least memory allocated.
        to: Option<String>,
        /// Where its local volumes go, if not to storages of the same names.
        storage: Option<String>,
        /// How many guests move at once.
        batch: NonZeroUsize,
    },
    /// Takes a snapshot, unless it has one of this name.
    Snapshot {
        /// The snapshot's name.
        name: String,
        /// A note on it.
        description: Option<String>,
        /// Whether a running VM's memory is saved too.
        with_memory: bool,
    },
    /// Goes back to this snapshot, and loses all since. A guest that ran is started again.
    Rollback(String),
    /// Removes this snapshot.
    DeleteSnapshot(String),
    /// Calls off the pending changes to these options.
    Revert(Vec<String>),
    /// Presses a running VM's reset button.
    Reset,
    /// Sets a VM's `lock`, unless it has that one.
    Lock(String),
}

impl Order {
    /// What a guest then is, such as `started`.
    pub fn result(&self) -> &'static str {
        match self {
            Self::Start => "started",
            Self::Shutdown { .. } => "shut down",
            Self::Stop => "stopped",
            Self::Reboot => "rebooted",
            Self::Suspend { .. } => "suspended",
            Self::Resume => "resumed",
            Self::Migrate { .. } => "migrated",
            Self::Snapshot { .. } => "snapshotted",
            Self::Rollback(_) => "rolled back",
            Self::DeleteSnapshot(_) => "snapshot deleted",
            Self::Revert(_) => "reverted",
            Self::Reset => "reset",
            Self::Lock(_) => "locked",
        }
    }

    /// Whether it would stop the guest, even for a while, or lose something of it.
    pub fn disturbs(&self, guest: &Guest) -> bool {
        let is_running = guest.status != "stopped";
        match self {
            Self::Start | Self::Resume | Self::Snapshot { .. } | Self::Revert(_) | Self::Lock(_) => false,
            Self::Rollback(_) | Self::DeleteSnapshot(_) => true,
            Self::Migrate { to, .. } => is_running && guest.kind == GuestKind::Lxc && to.as_ref() != Some(&guest.node),
            Self::Shutdown { .. } | Self::Stop | Self::Reboot | Self::Reset | Self::Suspend { .. } => is_running,
        }
    }
}

/// An order that has been checked against its guests.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Orders {
    /// The order.
    pub order: Order,
    /// Whom it is for.
    pub entries: Vec<Entry>,
    /// Further parameters of the calls that start and stop, which only Proxmox checks.
    pub parameters: BTreeMap<String, String>,
}

/// One guest's part in [`Orders`].
#[derive(Clone)]
#[non_exhaustive]
pub struct Entry {
    /// Its name, with its VMID where that is not enough. Events and reports have this as its key.
    pub key: String,
    /// The guest.
    pub guest: Guest,
    /// Why the order cannot be carried out on it, as far as reading shows.
    pub obstacle: Option<String>,
    journey: Option<Journey>,
}

impl std::fmt::Debug for Entry {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter
            .debug_struct("Entry")
            .field("key", &self.key)
            .field("obstacle", &self.obstacle)
            .finish_non_exhaustive()
    }
}

impl Entry {
    /// The node that it is to move to.
    pub fn destination(&self) -> Option<&str> {
        self.journey.as_ref().map(|journey| journey.node.as_str())
    }

    /// Whether its node answered.
    pub fn is_in_reach(&self) -> bool {
        self.guest.status != "unknown"
    }
}

impl Engine {
    /// Checks an order against its guests. It only reads.
    pub async fn prepare(&self, order: Order, guests: Vec<Guest>) -> Result<Orders, Error> {
        let vmids: Vec<u32> = guests.iter().map(|guest| guest.vmid).collect();
        let mut routes = match &order {
            Order::Migrate { to, storage, .. } => {
                observe::plan(&self.client, |it| internal::route(&vmids, to.as_deref(), storage.as_deref(), it)).await?
            }
            _ => BTreeMap::new(),
        };
        let mut holders: HashMap<Option<String>, usize> = HashMap::new();
        guests.iter().for_each(|guest| *holders.entry(guest.name.clone()).or_default() += 1);
        let entries = guests.into_iter().map(|guest| {
            let key = match &guest.name {
                Some(name) if holders.get(&guest.name) == Some(&1) => name.clone(),
                Some(name) => format!("{name} ({})", guest.vmid),
                None => guest.vmid.to_string(),
            };
            let route = routes.remove(&guest.vmid).transpose();
            self.check(
                &order,
                Entry { key, guest, obstacle: route.as_ref().err().cloned(), journey: route.ok().flatten() },
            )
        });
        let entries = join_all(entries).await.into_iter().collect::<Result<_, _>>()?;
        Ok(Orders { order, entries, parameters: BTreeMap::new() })
    }

    async fn check(&self, order: &Order, mut entry: Entry) -> Result<Entry, Error> {
        let guest = &entry.guest;
        let obstacle = match order {
            _ if !entry.is_in_reach() => Some(format!("{} cannot be reached", guest.node)),
            Order::Start | Order::Snapshot { .. } if guest.template => Some("it is a template".to_owned()),
            Order::Suspend { .. } if guest.kind == GuestKind::Lxc => {
                Some("Proxmox cannot suspend a container".to_owned())
            }
            Order::Reset if guest.kind == GuestKind::Lxc => Some("Proxmox cannot reset a container".to_owned()),
            Order::Migrate { .. } if entry.journey.is_none() => None,
            Order::Migrate { .. } | Order::Snapshot { .. } | Order::Rollback(_) | Order::DeleteSnapshot(_)
                if guest.lock.as_deref() == Some("suspended") =>
            {
                Some("it is hibernated; resume it first".to_owned())
            }
            Order::Shutdown { forces: false, .. } | Order::Reboot if self.status(guest).await?.is_paused() => {
                Some("it is paused; resume it first".to_owned())
            }
            Order::Suspend { to_disk: true } if self.status(guest).await?.is_managed() => {
                Some("HA manages it".to_owned())
            }
            Order::Snapshot { .. } if matches!(self.client.can_snapshot(&guest.reference()).await, Ok(false)) => {
                Some("one of its volumes takes no snapshots".to_owned())
            }
            Order::Rollback(name) => {
                let names: Vec<String> =
                    self.client.snapshot_rows(&guest.reference()).await?.into_iter().map(|it| it.name).collect();
                let others = if names.is_empty() { String::new() } else { format!(", only {}", names.join(", ")) };
                (!names.contains(name)).then(|| format!("it has no snapshot `{name}`{others}"))
            }
            _ => None,
        };
        entry.obstacle = obstacle.or(entry.obstacle);
        Ok(entry)
    }

    async fn status(&self, guest: &Guest) -> Result<drover_api::GuestStatus, Error> {
        status(&self.client, &guest.place()).await
    }

    /// Carries an order out on each guest that has no obstacle, and ends when they really are as it wants them. Once
    /// `stop` is cancelled it returns at once.
    pub async fn carry_out(
        &self,
        orders: &Orders,
        stop: &CancellationToken,
        on_event: &(dyn Fn(Event) + Sync),
    ) -> Report {
        let journal = |Entry { key, guest, .. }: &Entry| {
            let (kind, vmid, node) = (Some(guest.kind), Some(guest.vmid), Some(guest.node.clone()));
            Journal::new(
                GuestReport { kind, vmid, node, exists: Some(true), ..GuestReport::blank(key.clone()) },
                on_event,
            )
        };
        let (shop, journals): (_, Vec<_>) = (Workshop::new(self), orders.entries.iter().map(journal).collect());
        let batch = if let Order::Migrate { batch, .. } = orders.order { batch.get() } else { usize::MAX };
        let (turns, order) = (Semaphore::new(batch.min(Semaphore::MAX_PERMITS)), &orders.order);
        let work = orders.entries.iter().zip(&journals).map(|(entry, journal)| async {
            if let Some(obstacle) = &entry.obstacle {
                journal.update(|report| report.reason = Some(obstacle.clone()));
                return journal.end(Outcome::Blocked);
            }
            let _turn = turns.acquire().await;
            match (Obeying {
                shop: &shop,
                journal,
                order,
                parameters: &orders.parameters,
                journey: entry.journey.as_ref(),
            })
            .obey(entry.guest.place())
            .await
            {
                Ok(true) => journal.end_saying(Outcome::Updated, order.result()),
                Ok(false) => journal.update(|report| report.outcome = Outcome::Unchanged),
                Err(failure) => {
                    journal.blame(failure);
                    journal.end(Outcome::Failed);
                }
            }
        });
        let interrupted = stop.run_until_cancelled(join_all(work)).await.is_none();
        Report { guests: journals.into_iter().map(Journal::into_report).collect(), interrupted }
    }
}
