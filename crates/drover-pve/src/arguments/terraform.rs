//! `drover terraform`.

use std::path::PathBuf;

use clap::Subcommand;

#[derive(Subcommand)]
pub(crate) enum Terraform {
    /// Set a folder up, and print the value for TF_CLI_CONFIG_FILE
    Install {
        /// A folder for drover alone
        #[arg(value_name = "DIR")]
        folder: PathBuf,
        /// Leave bpg/proxmox as it is, and add drover as drover.local/drover/proxmox
        #[arg(long)]
        beside: bool,
        /// Accepted as on every command that writes, though this one never asks
        #[arg(short, long)]
        yes: bool,
    },
    /// Run as a provider, as Terraform does
    #[command(hide = true)]
    Serve,
}
