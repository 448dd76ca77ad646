//! A Terraform and OpenTofu provider with the guests of `bpg/proxmox`, on drover's engine. It translates, and never prints.
//!
//! This crate serves the `drover` binary of the same version, and its Rust interface is not promised to last.

mod call;
mod catalogue;
mod data;
mod guest;
pub mod install;
mod plugin;
mod problem;
mod provider;
mod resources;
mod schema;
mod value;

pub use self::plugin::{Plugin, is_started_as_plugin, messages};
pub use self::provider::Surroundings;

/// What the mark of an unfinished guest calls this way in.
const MAKER: &str = "terraform";
