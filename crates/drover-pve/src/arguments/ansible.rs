//! `drover ansible`.

use std::path::PathBuf;

use clap::Subcommand;
use drover_ansible::{Generation, Identity};

#[derive(Subcommand)]
pub(crate) enum Ansible {
    /// Set a folder up, and print the value for ANSIBLE_COLLECTIONS_PATH
    Install {
        /// A folder for drover alone
        #[arg(value_name = "DIR")]
        folder: PathBuf,
        /// Have Ansible copy a short script for each task, and not drover itself; a target then needs its own drover
        #[arg(long)]
        local: bool,
        /// Whose defaults count when no collection is installed: general9, general10, proxmox1 or proxmox2
        #[arg(long, value_name = "RELEASE", default_value = "proxmox1", value_parser = generation)]
        like: Generation,
        /// Accepted as on every command that writes, though this one never asks
        #[arg(short, long)]
        yes: bool,
    },
    /// Tell whether playbooks would run this drover's modules
    Check {
        /// The folder of the playbooks
        #[arg(value_name = "DIR", default_value = ".")]
        playbooks: PathBuf,
    },
    /// Run as a module, as Ansible does
    #[command(hide = true)]
    Module {
        #[arg(value_parser = identity)]
        identity: Identity,
        arguments: PathBuf,
    },
}

fn generation(text: &str) -> Result<Generation, &'static str> {
    Generation::parse(text).ok_or("it must be general9, general10, proxmox1 or proxmox2")
}

fn identity(text: &str) -> Result<Identity, &'static str> {
    Identity::parse(text).ok_or("it must be like proxmox_kvm.proxmox1")
}
