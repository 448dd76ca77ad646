//! Keeps one run's steps off each other's locks.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex, PoisonError};

use drover_plan::internal::{Place, Step};
use drover_schema::GuestKind;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// Something that bears only so many steps at once. They are always entered in this order, so no two steps deadlock.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Lane {
    /// Cloning locks its source, unless that is a VM template.
    Source(u32),
    /// Volumes are made and freed under a lock that is waited for only 10 s.
    Storage { node: String, id: String },
    /// A node has three API workers, and each task that they start is a process.
    Node(String),
}

impl Lane {
    fn width(&self) -> usize {
        match self {
            Self::Source(_) => 1,
            Self::Storage { .. } => 4,
            Self::Node(_) => 8,
        }
    }
}

#[derive(Default)]
pub(crate) struct Lanes(Mutex<HashMap<Lane, Arc<Semaphore>>>);

impl Lanes {
    /// Waits until there is room for the step. It has that room until the result is dropped.
    pub(crate) async fn enter(&self, place: &Place, step: &Step, on_queueing: impl Fn()) -> Vec<OwnedSemaphorePermit> {
        let mut permits = Vec::new();
        for semaphore in lanes(place, step).into_iter().map(|lane| self.semaphore(lane)) {
            if semaphore.available_permits() == 0 {
                on_queueing();
            }
            permits.extend(semaphore.acquire_owned().await);
        }
        permits
    }

    fn semaphore(&self, lane: Lane) -> Arc<Semaphore> {
        let width = lane.width();
        let mut lanes = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        lanes.entry(lane).or_insert_with(|| Arc::new(Semaphore::new(width))).clone()
    }
}

fn lanes(place: &Place, step: &Step) -> BTreeSet<Lane> {
    let (node, storages) = match step {
        // These are long waits, and cost the node nothing.
        Step::Shutdown { .. } | Step::Ha(_) => return BTreeSet::new(),
        Step::Clone { source, storages, .. } => (&source.place.node, storages.as_slice()),
        Step::Create { storages, .. } | Step::Configure { storages, .. } | Step::Destroy { storages } => {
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
    storages.chain(source).chain([Lane::Node(node.clone())]).collect()
}
