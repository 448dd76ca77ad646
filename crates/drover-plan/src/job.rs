//! The part of a plan that the engine carries out. Unlike the rest, it may hold secrets, and is never shown.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use drover_schema::Release;

use crate::config::Config;
use crate::edit::{Edit, Stage, Surroundings, edit};
use crate::settings::Settings;
use crate::snapshot::Place;
use crate::storage::{Storage, Storages};
use crate::vmid::Candidates;
use crate::{Mark, Origin, Prerequisite, Sourced, State};

/// The work on one guest.
#[derive(Clone)]
pub struct Job {
    pub(crate) fleet: String,
    pub(crate) key: String,
    pub(crate) place: Place,
    /// From the mark of the guest that the plan saw. No other guest is written to.
    pub(crate) born: Option<String>,
    pub(crate) work: Work,
    /// What must be there first, in order.
    pub needs: Vec<Need>,
}

#[derive(Clone)]
pub(crate) enum Work {
    Converge(Box<Convergence>),
    /// `volumes` are those that the plan said would be freed, and the slots of those that are yet to be made.
    Destroy {
        hard: bool,
        volumes: BTreeSet<String>,
    },
}

/// How a guest is brought to what is wanted of it.
#[derive(Clone)]
pub(crate) struct Convergence {
    pub(crate) target: Target,
    pub(crate) birth: Option<Birth>,
    /// The options and properties that the plan showed. A guest that is still being made may get all that is wanted.
    pub(crate) approved: Option<BTreeSet<(String, Option<String>)>>,
    /// The pool that it has yet to join.
    pub(crate) pool: Option<String>,
    pub(crate) state: Option<State>,
    pub(crate) was_running: bool,
    pub(crate) resumes: bool,
}

/// What is wanted of a guest's options, with all that it takes to compare them again later.
#[derive(Clone)]
pub(crate) struct Target {
    pub(crate) settings: Settings,
    pub(crate) release: Option<Release>,
    pub(crate) node: String,
    pub(crate) storages: Option<Arc<[Storage]>>,
    pub(crate) storage: Option<Sourced<String>>,
    pub(crate) is_clone: bool,
    pub(crate) index_tag: String,
}

impl Target {
    pub(crate) fn storages(&self) -> Storages<'_> {
        Storages { node: &self.node, list: self.storages.as_deref() }
    }

    pub(crate) fn edit(&self, config: &Config, stage: Stage) -> Edit {
        let around = Surroundings {
            stage,
            release: self.release,
            storages: self.storages(),
            storage: self.storage.as_ref(),
            is_clone: self.is_clone,
            index_tag: &self.index_tag,
        };
        edit(&self.settings, config, around)
    }
}

/// The call that makes a guest, but for its VMID and mark.
#[derive(Clone)]
pub(crate) struct Birth {
    /// The template, for a clone.
    pub(crate) source: Option<Place>,
    pub(crate) parameters: BTreeMap<String, String>,
    pub(crate) storages: Vec<String>,
    pub(crate) notes: String,
    pub(crate) from: Option<String>,
    pub(crate) todo: Vec<String>,
    pub(crate) fallback: Option<Fallback>,
}

impl Birth {
    pub(crate) fn mark(&self, fleet: &str, key: &str, vmid: u32, born: &str) -> Mark {
        let (fleet, guest, born) = (fleet.to_owned(), key.to_owned(), born.to_owned());
        Mark { fleet, guest, vmid, born, from: self.from.clone(), todo: self.todo.clone(), unknown: Vec::new() }
    }
}

/// The ids to try if the planned one is taken meanwhile.
#[derive(Clone)]
pub(crate) struct Fallback {
    pub(crate) candidates: Candidates,
    /// Those that the fleet's other guests are to get.
    pub(crate) reserved: Arc<BTreeSet<u32>>,
}

impl Job {
    pub(crate) fn origin_of(&self, option: &str) -> Option<Origin> {
        let Work::Converge(convergence) = &self.work else { return None };
        convergence.target.settings.get(option).map(|setting| setting.origin)
    }
}

impl fmt::Debug for Job {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Job").field("place", &self.place).finish_non_exhaustive()
    }
}

/// Something that several guests may need.
#[derive(Clone)]
pub enum Need {
    Pool(String),
    Download(Download),
}

/// An image that a node fetches.
#[derive(Clone)]
pub struct Download {
    pub node: String,
    pub storage: String,
    pub content: &'static str,
    pub filename: String,
    pub url: String,
    /// The algorithm and the digits.
    pub checksum: Option<(String, String)>,
    pub(crate) is_shared: bool,
}

impl Download {
    pub fn volume(&self) -> String {
        format!("{}:{}/{}", self.storage, self.content, self.filename)
    }
}

impl Need {
    /// The same for all needs that one action meets.
    pub fn identity(&self) -> String {
        match self {
            Self::Pool(name) => format!("pool {name}"),
            Self::Download(download) if download.is_shared => download.volume(),
            Self::Download(download) => format!("{} on {}", download.volume(), download.node),
        }
    }

    pub(crate) fn shown(&self) -> Prerequisite {
        match self {
            Self::Pool(name) => Prerequisite::Pool { name: name.clone() },
            Self::Download(download) => Prerequisite::Download {
                node: download.node.clone(),
                volume: download.volume(),
                url: crate::creation::public_url(&download.url),
            },
        }
    }
}

/// Guests that begin only once others are done, by their positions in the plan.
#[derive(Clone, Debug, Default)]
pub struct Gate {
    pub waiters: Vec<usize>,
    pub members: Vec<usize>,
}
