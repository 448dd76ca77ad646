//! Which module a file stands in for. Its name says so, since Ansible tells a module only what a task has called it.

use std::fmt;

/// One of the two modules.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Module {
    /// `proxmox`.
    Container,
    /// `proxmox_kvm`.
    Vm,
}

/// The releases of the originals that differ in their defaults, oldest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Generation {
    /// community.general up to 9.
    General9,
    /// community.general 10.
    General10,
    /// community.proxmox 1.
    Proxmox1,
    /// community.proxmox from 2.
    Proxmox2,
}

/// It displays as its file's name, such as `proxmox_kvm.general9`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Identity {
    /// The module.
    pub module: Module,
    /// Whose defaults it has.
    pub generation: Generation,
}

impl Module {
    pub(crate) const ALL: [Self; 2] = [Self::Container, Self::Vm];

    pub(crate) fn name(self) -> &'static str {
        if self == Self::Container { "proxmox" } else { "proxmox_kvm" }
    }
}

impl Generation {
    const ALL: [Self; 4] = [Self::General9, Self::General10, Self::Proxmox1, Self::Proxmox2];

    /// Reads a suffix, such as `proxmox1`.
    pub fn parse(suffix: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|generation| generation.suffix() == suffix)
    }

    pub(crate) fn suffix(self) -> &'static str {
        match self {
            Self::General9 => "general9",
            Self::General10 => "general10",
            Self::Proxmox1 => "proxmox1",
            Self::Proxmox2 => "proxmox2",
        }
    }
}

impl Identity {
    /// Reads a file's name, as it is in the overlay or as Ansible has copied it.
    pub fn parse(file_name: &str) -> Option<Self> {
        let (name, suffix) = file_name.trim_start_matches("AnsiballZ_").split_once('.')?;
        Some(Self {
            module: Module::ALL.into_iter().find(|it| it.name() == name)?,
            generation: Generation::parse(suffix)?,
        })
    }
}

impl fmt::Display for Identity {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}.{}", self.module.name(), self.generation.suffix())
    }
}
