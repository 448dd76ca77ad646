//! Keeps one run's steps off each other's locks.

use std::collections::{BTreeSet, HashMap};
use std::pin::pin;
use std::sync::{Arc, Mutex, PoisonError};

use drover_api::GuestRef;
use drover_plan::internal::{Place, Step};
use drover_schema::GuestKind;
use futures_util::FutureExt;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, SemaphorePermit};
use tokio::task::coop::unconstrained;

/// A new container holds its storage's lock for about a twentieth of its time, so this many keep that lock busy.
const LIGHT_STEPS: u32 = 24;
/// A destroy holds it for about a quarter, and leaves a volume behind if it cannot get it.
const DESTROYS: u32 = 6;
/// Other steps may copy whole disks.
const HEAVY_STEPS: u32 = 4;

/// Something that bears only so many steps at once. They are always entered in this order, so no two steps deadlock.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Lane {
    /// Cloning locks its source, unless that is a VM template.
    Source(u32),
    /// Volumes are made and freed under a lock that is waited for only 10 s.
    Storage { node: String, id: String },
    /// A node has three API workers, and each task that they start is a process.
    Node(String),
    /// A node's light steps, which would otherwise keep the guests that they have made from starting.
    Unpacking(String),
    /// A node's hard stops, which would otherwise all come before the first destroy.
    Stopping(String),
    /// A node's questions to agents. One that gets no answer holds one of the node's three workers for 3 s.
    Asking(String),
}

impl Lane {
    fn width(&self) -> u32 {
        match self {
            Self::Source(_) => 1,
            Self::Asking(_) => 2,
            Self::Storage { .. } | Self::Unpacking(_) => LIGHT_STEPS,
            Self::Node(_) | Self::Stopping(_) => 12,
        }
    }
}

struct Places {
    free: Arc<Semaphore>,
    width: tokio::sync::Mutex<u32>,
}

impl Places {
    /// Takes places away for the rest of the run, as the steps in them end.
    async fn narrow(&self, wanted: u32) {
        let mut width = self.width.lock().await;
        if *width > wanted {
            self.free.acquire_many(*width - wanted).await.into_iter().for_each(SemaphorePermit::forget);
            *width = wanted;
        }
    }
}

#[derive(Default)]
pub(crate) struct Lanes(Mutex<HashMap<Lane, Arc<Places>>>);

/// A step has its room until this is dropped.
pub(crate) struct Room {
    _permits: Vec<OwnedSemaphorePermit>,
    pub(crate) was_awaited: bool,
}

impl Lanes {
    /// Waits until there is room for the step. A storage takes as few at once as the most careful step that it has
    /// seen, so a light step that is tried again, and then counts as heavy, slows down the others too.
    pub(crate) async fn enter(&self, place: &Place, step: &Step, is_light: bool, on_queueing: impl Fn()) -> Room {
        let company = match step {
            _ if is_light => LIGHT_STEPS,
            Step::Destroy { .. } => DESTROYS,
            _ => HEAVY_STEPS,
        };
        let mut entering = pin!(async {
            let mut permits = Vec::new();
            for lane in lanes(place, step, is_light) {
                let places = self.places(&lane);
                if matches!(lane, Lane::Storage { .. }) {
                    places.narrow(company).await;
                }
                permits.extend(places.free.clone().acquire_owned().await);
            }
            permits
        });
        // Unconstrained, or tokio's taking of turns would pass for a queue.
        if let Some(permits) = unconstrained(&mut entering).now_or_never() {
            return Room { _permits: permits, was_awaited: false };
        }
        on_queueing();
        Room { _permits: entering.await, was_awaited: true }
    }

    /// Waits until there is room to ask the guest a question.
    pub(crate) async fn enter_to_ask(&self, guest: &GuestRef) -> Option<OwnedSemaphorePermit> {
        let places = (guest.kind == GuestKind::Qemu).then(|| self.places(&Lane::Asking(guest.node.clone())))?;
        places.free.clone().acquire_owned().await.ok()
    }

    fn places(&self, lane: &Lane) -> Arc<Places> {
        let new = || Places { free: Semaphore::new(lane.width() as usize).into(), width: lane.width().into() };
        let mut lanes = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        lanes.entry(lane.clone()).or_insert_with(|| new().into()).clone()
    }
}

fn lanes(place: &Place, step: &Step, is_light: bool) -> BTreeSet<Lane> {
    let (node, storages) = match step {
        // These are long waits, and cost the node nothing.
        Step::Shutdown { .. } | Step::Ha(_) => return BTreeSet::new(),
        Step::Stop { .. } => return [Lane::Stopping(place.node.clone())].into(),
        Step::Clone { source, storages, .. } => (&source.place.node, storages.as_slice()),
        Step::Create { storages, .. } | Step::Configure { storages, .. } | Step::Destroy { storages, .. } => {
            (&place.node, storages.as_slice())
        }
        Step::MoveDisk { storage, .. } => (&place.node, std::slice::from_ref(storage)),
        _ => (&place.node, [].as_slice()),
    };
    let source = match step {
        Step::Clone { source, .. } if source.place.kind == GuestKind::Lxc || !source.is_template => {
            Some(Lane::Source(source.place.vmid))
        }
        _ => None,
    };
    let storages = storages.iter().map(|id| Lane::Storage { node: node.clone(), id: id.clone() });
    storages
        .chain(source)
        .chain([if is_light { Lane::Unpacking(node.clone()) } else { Lane::Node(node.clone()) }])
        .collect()
}
