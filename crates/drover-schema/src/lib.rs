//! The guest options of Proxmox VE and their property-string grammar.

mod platform;

pub use platform::{GuestKind, Release};
