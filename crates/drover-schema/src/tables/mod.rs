//! Every option, as rows to be edited by hand.
//!
//! A row holds for every release unless it says otherwise. Release 9 means its newest packages.

mod common;
mod lxc;
mod qemu;

use crate::option::OptionSpec;
use crate::platform::GuestKind;

/// The words that rows are written in.
mod vocabulary {
    pub(super) use crate::format::{Format, PropertySpec, property};
    pub(super) use crate::interpret::Parser;
    pub(super) use crate::option::{OptionSpec, Role, action, family, option, record};
    pub(super) use crate::pattern::Pattern;
    pub(super) use crate::platform::Release::{V8, V9};
    pub(super) use crate::value::build::*;
}

pub(crate) fn of(kind: GuestKind) -> &'static [&'static [OptionSpec]] {
    static QEMU: &[&[OptionSpec]] = &[
        common::OPTIONS,
        qemu::machine::OPTIONS,
        qemu::cpu::OPTIONS,
        qemu::drives::OPTIONS,
        qemu::devices::OPTIONS,
        qemu::cloud_init::OPTIONS,
        qemu::lifecycle::OPTIONS,
    ];
    static LXC: &[&[OptionSpec]] = &[common::OPTIONS, lxc::OPTIONS];
    match kind {
        GuestKind::Qemu => QEMU,
        GuestKind::Lxc => LXC,
    }
}
