//! What has been read of a cluster, and the planner's view of it.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use drover_schema::{GuestKind, Release};

use crate::Goal;
use crate::config::Config;
use crate::privileges::RightsByPath;
use crate::settings::noun;
use crate::storage::Storage;

/// What is known of one thing. "Not there" and "could not look" lead to different plans, so this is no bare option.
#[derive(Clone, Copy, Debug)]
pub enum Observed<T> {
    Known(T),
    Absent,
    Forbidden,
    Unreachable,
    NotRead,
}

impl<T> Observed<T> {
    pub(crate) fn known(self) -> Option<T> {
        if let Self::Known(value) = self { Some(value) } else { None }
    }
}

/// Where a guest is.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place {
    pub node: String,
    pub kind: GuestKind,
    pub vmid: u32,
}

impl Place {
    /// What an administrator types on the node to do this to the guest.
    pub fn command(&self, verb: &str) -> String {
        format!("{} {verb} {}", if self.kind == GuestKind::Qemu { "qm" } else { "pct" }, self.vmid)
    }

    /// What to do about a lock on a guest that is to be kept.
    pub fn unlock_advice(&self) -> String {
        format!("if no task is at work on {}, `{}` on {} clears its lock", self.vmid, self.command("unlock"), self.node)
    }

    /// What to do about a locked guest that Proxmox was making or removing.
    pub fn removal_advice(&self) -> String {
        format!("run `{}` and `{} --purge` on {}", self.command("unlock"), self.command("destroy"), self.node)
    }

    /// What to do about a volume that has the name which a new one needs.
    pub fn leftover_advice(&self) -> String {
        format!(
            "a volume is in the way, perhaps left by a worker that was cut short: `pvesm list STORAGE --vmid {}` shows \
             it, and if no guest needs it, `pvesm free VOLUME` removes it",
            self.vmid
        )
    }
}

impl fmt::Display for Place {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {} on {}", noun(self.kind), self.vmid, self.node)
    }
}

/// A guest in a list. In the cluster's list, `name`, `running`, `template` and `memory` lag by some seconds.
#[derive(Clone, Debug)]
pub struct Listed {
    pub place: Place,
    pub name: Option<String>,
    pub running: Option<bool>,
    /// Only the cluster's list tells.
    pub paused: bool,
    pub template: bool,
    pub memory: u64,
    pub tags: Vec<String>,
    pub pool: Option<String>,
    /// Whether the HA manager looks after it. Only the cluster's list tells.
    pub is_managed: bool,
    pub lock: Option<String>,
}

/// One request that the planner needs the answer to.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Read {
    /// Gives [`Fact::Config`].
    Config(Place),
    /// Gives [`Fact::Guests`], with live names and states.
    Guests { node: String, kind: GuestKind },
    /// Gives [`Fact::Storages`].
    Storages { node: String },
    /// Gives [`Fact::Names`].
    Bridges { node: String },
    /// Gives [`Fact::Names`].
    Volumes { node: String, storage: String, content: &'static str },
    /// Gives [`Fact::Size`].
    VolumeSize { node: String, volume: String },
    /// Gives [`Fact::Exists`].
    Pool(String),
    /// Gives [`Fact::Exists`] if any guest has the id, even one that this login may not see.
    Vmid(u32),
    /// Gives [`Fact::Vmid`], the lowest free one of the cluster's range.
    NextVmid,
    /// Gives [`Fact::Exists`] if the VM is paused now.
    Pause(Place),
    /// Gives [`Fact::Lines`], a container's `lxc.*` lines.
    RawLines(Place),
    /// Gives [`Fact::Names`].
    Snapshots(Place),
    /// Gives [`Fact::Config`].
    SnapshotConfig(Place, String),
    /// Gives [`Fact::Mappings`] of one type: `pci`, `usb` or `dir`.
    Mappings(&'static str),
    /// Gives [`Fact::Sections`]. Groups are absent once rules have taken their place.
    Ha(HaList),
    /// Gives [`Fact::Rights`] on one path, or on all that Proxmox lists.
    Rights(Option<String>),
    /// Gives [`Fact::Sections`].
    Vnets,
    /// Gives [`Fact::Exists`] if the cluster has a quorum, or is a single node.
    Quorum,
    /// Gives [`Fact::Size`] of a file on this machine.
    FileSize(PathBuf),
    /// Gives [`Fact::Digest`] of a file on this machine.
    FileDigest(PathBuf),
}

/// The lists that the HA manager goes by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum HaList {
    Resources,
    Groups,
    Rules,
}

/// The options of one entry of an [`HaList`].
pub type Section = BTreeMap<String, String>;

/// The answer to a [`Read`].
#[derive(Clone, Debug)]
pub enum Fact {
    Config(Config),
    Guests(BTreeMap<u32, Listed>),
    Storages(Arc<[Storage]>),
    Names(BTreeSet<String>),
    Size(u64),
    Vmid(u32),
    Exists,
    Lines(Vec<(String, String)>),
    /// Each mapping, with the nodes that have it.
    Mappings(BTreeMap<String, BTreeSet<String>>),
    Sections(BTreeMap<String, Section>),
    Rights(RightsByPath),
    /// A SHA-256, in hex.
    Digest(String),
}

/// What a node has, if the login may see that.
#[derive(Clone, Copy, Debug)]
pub struct Hardware {
    pub cpus: Option<u64>,
    /// In bytes.
    pub memory: Option<u64>,
}

/// A cluster as far as it has been read.
#[derive(Clone, Debug)]
pub struct Snapshot {
    pub release: Release,
    /// The user or token that reads it.
    pub login: String,
    /// Each node, and whether it is online.
    pub nodes: BTreeMap<String, bool>,
    pub hardware: BTreeMap<String, Hardware>,
    pub guests: BTreeMap<u32, Listed>,
    pub facts: HashMap<Read, Observed<Fact>>,
}

/// Answers the planner's questions from a snapshot, and notes those that it cannot.
pub(crate) struct View<'a> {
    pub(crate) snapshot: &'a Snapshot,
    pub(crate) lists_privileges: bool,
    missing: RefCell<BTreeSet<Read>>,
}

impl<'a> View<'a> {
    pub(crate) fn new(snapshot: &'a Snapshot, goal: &Goal) -> Self {
        Self { snapshot, lists_privileges: goal.lists_privileges, missing: RefCell::default() }
    }

    pub(crate) fn missing(&self) -> Vec<Read> {
        self.missing.take().into_iter().collect()
    }

    pub(crate) fn count_missing(&self) -> usize {
        self.missing.borrow().len()
    }

    pub(crate) fn lacks_reads(&self) -> bool {
        !self.missing.borrow().is_empty()
    }

    pub(crate) fn is_online(&self, node: &str) -> bool {
        self.snapshot.nodes.get(node).is_some_and(|&online| online)
    }

    fn ask<T>(&self, node: Option<&str>, read: Read, pick: impl FnOnce(&'a Fact) -> Option<T>) -> Observed<T> {
        if node.is_some_and(|node| !self.is_online(node)) {
            return Observed::Unreachable;
        }
        match self.snapshot.facts.get(&read) {
            Some(Observed::Known(fact)) => pick(fact).map_or(Observed::Unreachable, Observed::Known),
            Some(Observed::Absent) => Observed::Absent,
            Some(Observed::Forbidden) => Observed::Forbidden,
            Some(Observed::Unreachable) => Observed::Unreachable,
            Some(Observed::NotRead) | None => {
                self.missing.borrow_mut().insert(read);
                Observed::NotRead
            }
        }
    }

    pub(crate) fn config(&self, place: &Place) -> Observed<&'a Config> {
        self.ask(Some(&place.node), Read::Config(place.clone()), Self::options)
    }

    /// The guest's row in its node's live list, or failing that the one given.
    pub(crate) fn live(&self, listed: &'a Listed) -> &'a Listed {
        let Place { node, kind, vmid } = &listed.place;
        let pick = |fact: &'a Fact| if let Fact::Guests(guests) = fact { guests.get(vmid) } else { None };
        self.ask(Some(node), Read::Guests { node: node.clone(), kind: *kind }, pick).known().unwrap_or(listed)
    }

    pub(crate) fn storages(&self, node: &str) -> Observed<Arc<[Storage]>> {
        let pick = |fact: &Fact| if let Fact::Storages(storages) = fact { Some(storages.clone()) } else { None };
        self.ask(Some(node), Read::Storages { node: node.to_owned() }, pick)
    }

    pub(crate) fn bridges(&self, node: &str) -> Observed<&'a BTreeSet<String>> {
        self.ask(Some(node), Read::Bridges { node: node.to_owned() }, Self::names)
    }

    pub(crate) fn volumes(&self, node: &str, storage: &str, content: &'static str) -> Observed<&'a BTreeSet<String>> {
        let read = Read::Volumes { node: node.to_owned(), storage: storage.to_owned(), content };
        self.ask(Some(node), read, Self::names)
    }

    pub(crate) fn volume_size(&self, node: &str, volume: &str) -> Observed<u64> {
        self.ask(Some(node), Read::VolumeSize { node: node.to_owned(), volume: volume.to_owned() }, Self::size)
    }

    pub(crate) fn pool(&self, name: &str) -> Observed<()> {
        self.ask(None, Read::Pool(name.to_owned()), |_| Some(()))
    }

    pub(crate) fn vmid(&self, vmid: u32) -> Observed<()> {
        self.ask(None, Read::Vmid(vmid), |_| Some(()))
    }

    pub(crate) fn next_vmid(&self) -> Observed<u32> {
        self.ask(None, Read::NextVmid, |fact| if let Fact::Vmid(vmid) = fact { Some(*vmid) } else { None })
    }

    pub(crate) fn is_paused(&self, listed: &Listed) -> bool {
        let place = &listed.place;
        listed.paused && self.ask(Some(&place.node), Read::Pause(place.clone()), |_| Some(())).known().is_some()
    }

    pub(crate) fn raw_lines(&self, place: &Place) -> Observed<&'a [(String, String)]> {
        let pick = |fact: &'a Fact| if let Fact::Lines(lines) = fact { Some(lines.as_slice()) } else { None };
        self.ask(Some(&place.node), Read::RawLines(place.clone()), pick)
    }

    /// If they cannot be listed, the guest's config still names the latest.
    pub(crate) fn snapshots(&self, place: &Place) -> Vec<&'a str> {
        match self.ask(Some(&place.node), Read::Snapshots(place.clone()), Self::names) {
            Observed::Known(names) => names.iter().map(String::as_str).collect(),
            _ => self.config(place).known().and_then(|config| config.get("parent")).into_iter().collect(),
        }
    }

    /// The snapshots that refer to a volume, or cannot be read and so may.
    pub(crate) fn snapshots_of(&self, place: &Place, volume: &str) -> Vec<&'a str> {
        let holds = |name: &&str| match self.ask(
            Some(&place.node),
            Read::SnapshotConfig(place.clone(), (*name).to_owned()),
            Self::options,
        ) {
            Observed::Known(config) => config.slot_of(place.kind, volume).is_some(),
            unread => !matches!(unread, Observed::Absent),
        };
        self.snapshots(place).into_iter().filter(holds).collect()
    }

    pub(crate) fn mappings(&self, kind: &'static str) -> Observed<&'a BTreeMap<String, BTreeSet<String>>> {
        let pick = |fact: &'a Fact| if let Fact::Mappings(mappings) = fact { Some(mappings) } else { None };
        self.ask(None, Read::Mappings(kind), pick)
    }

    pub(crate) fn ha(&self, list: HaList) -> Observed<&'a BTreeMap<String, Section>> {
        self.ask(None, Read::Ha(list), Self::sections)
    }

    pub(crate) fn vnets(&self) -> Observed<&'a BTreeMap<String, Section>> {
        self.ask(None, Read::Vnets, Self::sections)
    }

    pub(crate) fn rights(&self, path: Option<&str>) -> Observed<&'a RightsByPath> {
        let pick = |fact: &'a Fact| if let Fact::Rights(rights) = fact { Some(rights) } else { None };
        self.ask(None, Read::Rights(path.map(str::to_owned)), pick)
    }

    pub(crate) fn quorum(&self) -> Observed<()> {
        self.ask(None, Read::Quorum, |_| Some(()))
    }

    pub(crate) fn file_size(&self, path: &Path) -> Observed<u64> {
        self.ask(None, Read::FileSize(path.to_owned()), Self::size)
    }

    pub(crate) fn file_digest(&self, path: &Path) -> Observed<&'a str> {
        let pick = |fact: &'a Fact| if let Fact::Digest(digest) = fact { Some(digest.as_str()) } else { None };
        self.ask(None, Read::FileDigest(path.to_owned()), pick)
    }

    fn options(fact: &Fact) -> Option<&Config> {
        if let Fact::Config(config) = fact { Some(config) } else { None }
    }

    fn sections(fact: &Fact) -> Option<&BTreeMap<String, Section>> {
        if let Fact::Sections(sections) = fact { Some(sections) } else { None }
    }

    fn size(fact: &Fact) -> Option<u64> {
        if let Fact::Size(size) = fact { Some(*size) } else { None }
    }

    fn names(fact: &Fact) -> Option<&BTreeSet<String>> {
        if let Fact::Names(names) = fact { Some(names) } else { None }
    }
}
