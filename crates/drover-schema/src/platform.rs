//! The two things that decide which options exist: a guest's type and Proxmox's release.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The two types of guest. The set is closed on purpose: nearly every caller must tell them apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum GuestKind {
    /// A QEMU virtual machine.
    Qemu,
    /// An LXC container.
    Lxc,
}

impl GuestKind {
    /// Proxmox's word for it, as in API paths.
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Qemu => "qemu",
            Self::Lxc => "lxc",
        }
    }

    /// The option that holds a guest's name.
    pub const fn name_option(self) -> &'static str {
        match self {
            Self::Qemu => "name",
            Self::Lxc => "hostname",
        }
    }
}

impl fmt::Display for GuestKind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.as_str())
    }
}

/// The ids that a guest can have.
pub const VMIDS: std::ops::RangeInclusive<u32> = 100..=999_999_999;

/// A major release of Proxmox VE.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Release {
    /// Proxmox VE 8.
    #[serde(rename = "8")]
    V8,
    /// Proxmox VE 9.
    #[serde(rename = "9")]
    V9,
}

impl Release {
    /// The newest release that this crate knows.
    pub const LATEST: Self = Self::V9;

    /// The release whose options suit this major version: the newest for a later one, and none before 8.
    pub const fn from_major(major: u32) -> Option<Self> {
        match major {
            0..8 => None,
            8 => Some(Self::V8),
            _ => Some(Self::LATEST),
        }
    }

    /// Its major version.
    pub const fn major(self) -> u32 {
        match self {
            Self::V8 => 8,
            Self::V9 => 9,
        }
    }
}

/// The releases in which an option or a property exists.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Lifetime {
    pub(crate) first: Release,
    pub(crate) last: Release,
}

impl Lifetime {
    pub(crate) const ALWAYS: Self = Self { first: Release::V8, last: Release::LATEST };

    pub(crate) fn includes(self, release: Release) -> bool {
        (self.first..=self.last).contains(&release)
    }
}

/// Whose rules a value is judged by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rules {
    /// Exactly one release's.
    Of(Release),
    /// The newest grammar, with the properties and values of every release.
    AnyRelease,
}

impl Rules {
    pub(crate) fn allow(self, lifetime: Lifetime) -> bool {
        match self {
            Self::Of(release) => lifetime.includes(release),
            Self::AnyRelease => true,
        }
    }

    pub(crate) fn are_v8(self) -> bool {
        self == Self::Of(Release::V8)
    }
}
