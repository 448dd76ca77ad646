//! What is wanted of a guest's options, with all that it takes to compare them again later.

use std::collections::BTreeMap;
use std::sync::Arc;

use drover_schema::Release;

use crate::settings::Settings;
use crate::storage::{Storage, Storages};
use crate::volume::Volume;
use crate::{Goal, Sourced, UserData, WantedGuest};

#[derive(Clone)]
pub(crate) struct Target {
    pub(crate) settings: Settings,
    pub(crate) release: Option<Release>,
    /// The node that the guest ends up on.
    pub(crate) node: String,
    pub(crate) storages: Option<Arc<[Storage]>>,
    pub(crate) sees_all_storages: bool,
    /// The guest's `storage`.
    pub(crate) storage: Option<Sourced<String>>,
    pub(crate) is_clone: bool,
    /// Whether it is a fleet's guest, for which drover fills in what its options imply.
    pub(crate) is_marked: bool,
    pub(crate) index_tag: String,
    pub(crate) user_data: Option<Sourced<UserData>>,
    /// Whether the HA manager may start it on another node.
    pub(crate) is_under_ha: bool,
    /// What the plan saw in the slots that are emptied first.
    pub(crate) displaced: BTreeMap<String, Volume>,
    pub(crate) leave: Leave,
}

/// What a run may do beyond changing options.
#[derive(Clone, Copy, Default)]
pub(crate) struct Leave {
    pub(crate) deletes_disks: bool,
    pub(crate) moves_disks: bool,
    /// What waits for a restart can be counted on.
    pub(crate) restarts: bool,
    /// It can as soon as one change needs a restart.
    pub(crate) restarts_for_changes: bool,
    pub(crate) rotates_secrets: bool,
    /// The seed image is made even if the guest has one of the right name.
    pub(crate) reseeds: bool,
}

impl Leave {
    pub(crate) fn of(goal: &Goal) -> Self {
        Self {
            deletes_disks: goal.delete_disks,
            moves_disks: goal.migrate,
            restarts: goal.restart,
            restarts_for_changes: goal.restart_for_changes,
            rotates_secrets: goal.rotate_secrets,
            reseeds: false,
        }
    }
}

impl Target {
    /// A target for any release, on a node whose storages have not been read.
    pub(crate) fn new(guest: &WantedGuest, settings: Settings, node: &str, index_tag: &str) -> Self {
        Self {
            settings,
            release: None,
            node: node.to_owned(),
            storages: None,
            sees_all_storages: true,
            storage: guest.storage.clone(),
            is_clone: guest.is_clone(),
            is_marked: guest.is_marked(),
            index_tag: index_tag.to_owned(),
            user_data: guest.user_data.clone(),
            is_under_ha: crate::ha::is_wanted(guest),
            displaced: BTreeMap::new(),
            leave: Leave::default(),
        }
    }

    pub(crate) fn storages(&self) -> Storages<'_> {
        Storages { node: &self.node, list: self.storages.as_deref(), is_whole: self.sees_all_storages }
    }
}
