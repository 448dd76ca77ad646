//! What a front end asks for. Options stay as they were written, because a clone's type, and so the meaning of its
//! options, may be known only from the cluster.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::sync::Arc;

use drover_schema::GuestKind;

use crate::{Origin, Readiness, Sourced};

/// A fleet: the guests that should exist.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Wanted {
    /// The fleet's name, which goes in each guest's mark.
    pub fleet: Sourced<String>,
    /// Where guests with no `vmid` get theirs.
    pub vmid_range: RangeInclusive<u32>,
    /// The guests, in the order in which they were written. Keys are unique.
    pub guests: Vec<WantedGuest>,
    /// Keys of guests that were declared but could not be read. They are neither planned nor taken for strays.
    pub unreadable: Vec<String>,
}

impl Wanted {
    /// A fleet with no guests yet.
    pub fn new(fleet: Sourced<String>) -> Self {
        Self { fleet, vmid_range: 10_000..=99_999, guests: Vec::new(), unreadable: Vec::new() }
    }

    /// Guests of no fleet, as other tools know them. Each is to be made by [`WantedGuest::unmarked`].
    pub fn unmarked(guests: Vec<WantedGuest>) -> Self {
        Self { guests, ..Self::new(Sourced::new(String::new(), Origin::NONE)) }
    }

    pub(crate) fn is_marked(&self) -> bool {
        !self.fleet.value.is_empty()
    }
}

/// One guest as it should be. Whatever is left out is left alone.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct WantedGuest {
    /// Its identity, and its default `name` or `hostname`.
    pub key: Sourced<String>,
    /// Its type, when stated. Otherwise it is inferred from its source and options.
    pub kind: Option<Sourced<GuestKind>>,
    /// The nodes that it may be on. Empty means any.
    pub nodes: Vec<Sourced<String>>,
    /// A fixed VMID.
    pub vmid: Option<Sourced<u32>>,
    /// Its pool, which is created if missing.
    pub pool: Option<Sourced<String>>,
    /// The default storage for new volumes.
    pub storage: Option<Sourced<String>>,
    /// What it is made from. A container's `ostemplate` is an option like any other.
    pub source: Option<Sourced<Source>>,
    /// Whether a clone is a full copy.
    pub full: Option<Sourced<bool>>,
    /// Its power state, or that it should not exist.
    pub state: Option<Sourced<State>>,
    /// Keys, or globs of keys, that must be done before this guest starts.
    pub after: Vec<Sourced<String>>,
    /// Proxmox's options, weakest first. A key may repeat: later entries override earlier ones, property by property.
    pub options: Vec<WrittenOption>,
    /// A former key, whose guest is this one.
    pub renamed_from: Option<Sourced<String>>,
    /// What cloud-init gets in the place of what Proxmox would give it.
    pub user_data: Option<Sourced<UserData>>,
    /// A switch, or a map of the HA resource's options.
    pub ha: Option<Sourced<Written>>,
    /// The group whose members go on different nodes.
    pub spread: Option<Sourced<String>>,
    /// What follows its start.
    pub readiness: Arc<Readiness>,
    /// The profiles that it is built on, which only group it in an inventory.
    pub profiles: Vec<String>,
    /// For a guest of no fleet: further parameters of the call that makes or destroys it, which only Proxmox checks.
    /// A change heeds only `digest` and `skiplock`.
    pub parameters: BTreeMap<String, String>,
    /// For a new guest of no fleet: the tool that makes it, and so the only one that takes it for its own to finish.
    pub maker: Option<&'static str>,
    /// Slots that are emptied first, and then get what the options say. A disk in one is only detached, and a running
    /// guest must be restarted for it.
    pub renewed_slots: Vec<String>,
    /// Whether some of what was written could not be read. The rest is checked, and nothing is done to the guest.
    pub is_incomplete: bool,
    pub(crate) presence: Option<Presence>,
}

/// What a front end knows of a guest of no fleet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Presence {
    /// It is to be made, on its `vmid` or else on the next free one.
    New,
    /// It is whichever guest has its `vmid`.
    Existing,
    /// The same, and what an earlier run left undone in making it is done now.
    Resumed,
}

impl WantedGuest {
    /// A guest of which nothing is asked yet.
    pub fn new(key: Sourced<String>) -> Self {
        Self {
            key,
            kind: None,
            nodes: Vec::new(),
            vmid: None,
            pool: None,
            storage: None,
            source: None,
            full: None,
            state: None,
            after: Vec::new(),
            options: Vec::new(),
            renamed_from: None,
            user_data: None,
            ha: None,
            spread: None,
            readiness: Arc::default(),
            profiles: Vec::new(),
            parameters: BTreeMap::new(),
            maker: None,
            renewed_slots: Vec::new(),
            is_incomplete: false,
            presence: None,
        }
    }

    /// A guest of no fleet. It gets none of drover's own defaults, and has a mark only until it is finished.
    pub fn unmarked(key: Sourced<String>, presence: Presence) -> Self {
        Self { presence: Some(presence), ..Self::new(key) }
    }

    pub(crate) fn is_marked(&self) -> bool {
        self.presence.is_none()
    }

    pub(crate) fn is_clone(&self) -> bool {
        matches!(&self.source, Some(source) if matches!(source.value, Source::Clone(_)))
    }

    /// What `clone` names, if that may be another guest of the fleet.
    pub(crate) fn cloned_key(&self) -> Option<&str> {
        let Source::Clone(name) = &self.source.as_ref()?.value else { return None };
        Some(name.as_str()).filter(|name| *name != self.key.value && self.is_marked())
    }

    pub(crate) fn wants(&self, state: State) -> bool {
        self.state.as_ref().is_some_and(|own| own.value == state)
    }

    /// The `name` or `hostname` that it gets when it is made.
    pub(crate) fn name(&self) -> &str {
        let written = self.options.iter().rfind(|option| matches!(option.key.value.as_str(), "name" | "hostname"));
        match written.map(|option| &option.value.value) {
            Some(Written::Text(name) | Written::Raw(name) | Written::Whole(name)) => name.trim(),
            _ => &self.key.value,
        }
    }
}

/// What a new guest is made from.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Source {
    /// A guest of the same fleet by its key, or else a template by name or VMID.
    Clone(String),
    /// A disk image that becomes a VM's boot disk, or a container's template.
    Image(Image),
}

/// A disk image, a container template or an ISO.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Image {
    /// Where it is.
    pub source: Sourced<ImageSource>,
    /// `algorithm:hex digits`, which a download must match.
    pub checksum: Option<Sourced<String>>,
    /// The storage that a download goes to.
    pub storage: Option<Sourced<String>>,
}

impl Image {
    /// An image with no checksum, for any storage that suits.
    pub fn new(source: Sourced<ImageSource>) -> Self {
        Self { source, checksum: None, storage: None }
    }
}

/// Where an [`Image`] is.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ImageSource {
    /// On the cluster already, such as `local:import/debian.qcow2`.
    Volume(String),
    /// At a URL that the node downloads.
    Url(String),
    /// On this machine, from where it is uploaded.
    File(PathBuf),
}

/// Cloud-init user data.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct UserData {
    /// The text, as the guest gets it.
    pub text: String,
    /// Whether the front end knows of a secret in it.
    pub holds_secret: bool,
}

impl UserData {
    /// User data in which no secret is known to be.
    pub fn new(text: String) -> Self {
        Self { text, holds_secret: false }
    }
}

impl fmt::Debug for UserData {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("UserData").finish_non_exhaustive()
    }
}

/// The `state` of a guest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum State {
    /// It exists and runs.
    Running,
    /// It exists and is shut down.
    Stopped,
    /// It does not exist.
    Absent,
}

/// An option, or one property of an option, as its user wrote it.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct WrittenOption {
    /// Its name, which may be one that Proxmox does not have.
    pub key: Sourced<String>,
    /// Its value.
    pub value: Sourced<Written>,
}

impl WrittenOption {
    /// Pairs a name with a value.
    pub fn new(key: Sourced<String>, value: Sourced<Written>) -> Self {
        Self { key, value }
    }

    /// A plain option from a caller that keeps no positions.
    pub fn text(key: &str, text: &str) -> Self {
        Self::new(
            Sourced::new(key.to_owned(), Origin::NONE),
            Sourced::new(Written::Text(text.to_owned()), Origin::NONE),
        )
    }
}

impl fmt::Debug for WrittenOption {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        // People paste a private key in the place of a public one.
        let is_secret = is_secret_option(&self.key.value) || matches!(&*self.key.value, "sshkeys" | "ssh-public-keys");
        let value: &dyn fmt::Debug = if is_secret { &"<secret>" } else { &self.value };
        formatter.debug_struct("WrittenOption").field("key", &self.key).field("value", value).finish()
    }
}

/// A value as written, before its option's type gives it a meaning.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Written {
    /// A scalar, or Proxmox's own text for the option.
    Text(String),
    /// Items, as for `tags` or `sshkeys`.
    List(Vec<Sourced<String>>),
    /// The properties of a property string.
    Map(Vec<WrittenOption>),
    /// The option or property is to be removed. So are `pool`, `ha`, `spread` and `user_data`, unless the guest has them.
    Unset,
    /// Proxmox's own text, which is not checked against drover's tables.
    Raw(String),
    /// The ISO that a drive's `image` property names.
    Image(Image),
    /// Proxmox's own text, which also removes the properties that it leaves out. A volume and a MAC stay all the same.
    Whole(String),
}

/// Whether the value of the option `key` must never be shown.
pub fn is_secret_option(key: &str) -> bool {
    matches!(key, "password" | "cipassword")
}
