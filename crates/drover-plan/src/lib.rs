//! Works out what must change on a Proxmox VE cluster, as a pure function.

mod diagnostic;
mod origin;
mod wanted;

pub use diagnostic::{Diagnostic, Label, Severity, nearest};
pub use origin::{Origin, Sourced};
pub use wanted::{
    GUEST_KEYS, Image, ImageSource, Source, State, Wanted, WantedGuest, Written, WrittenOption, is_secret_option,
};
