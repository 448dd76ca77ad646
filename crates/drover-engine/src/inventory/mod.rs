//! What a cluster holds and offers, whoever made it. Nothing here writes.
//!
//! The JSON of these types is what the commands print: fields may be added, but none is renamed or removed.

mod definitions;
mod doors;
mod guests;
mod history;
mod images;
mod lookup;
mod nodes;

use std::fmt;

use drover_api::{Error, NodeRow};

pub use self::definitions::{Definition, Undefined, definitions};
pub(crate) use self::doors::reported;
pub use self::doors::{Door, doors, interfaces};
pub use self::guests::{Guest, guests, listed_guests, registered_guests};
pub use self::history::{snapshots, tasks};
pub use self::images::{Image, ImageKind, images};
pub use self::lookup::{GuestDetails, LookupError, check_nodes, details, guest, residents, select};
pub use self::nodes::{Node, Storage, nodes};

/// All that could be read. One node or storage that does not answer does not hide the others.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Listing<T> {
    /// What was found.
    pub items: Vec<T>,
    /// What could not be read, so that `items` may be incomplete or stale there.
    pub gaps: Vec<Gap>,
}

/// A part of the cluster that could not be read.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Gap {
    /// The node concerned.
    pub node: String,
    /// The call that failed. None was made if the cluster lists the node as offline.
    pub error: Option<Error>,
}

impl fmt::Display for Gap {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.error {
            None => write!(formatter, "node {} is offline", self.node),
            Some(error) => write!(formatter, "{} failed: {error}", error.request()),
        }
    }
}

/// Gathers the gaps of one listing.
struct Gaps(Vec<Gap>);

impl Gaps {
    /// Starts with the nodes that are not worth asking.
    fn of_offline(nodes: &[NodeRow]) -> Self {
        let offline = nodes.iter().filter(|node| !node.may_answer());
        Self(offline.map(|node| Gap { node: node.node.clone(), error: None }).collect())
    }

    fn keep<T>(&mut self, node: &str, answer: Result<T, Error>) -> Option<T> {
        answer.map_err(|error| self.0.push(Gap { node: node.to_owned(), error: Some(error) })).ok()
    }

    fn around<T>(self, items: Vec<T>) -> Listing<T> {
        Listing { items, gaps: self.0 }
    }
}
