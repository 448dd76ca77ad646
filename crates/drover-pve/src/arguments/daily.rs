//! The commands that act on any guest, with no fleet file.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Subcommand};
use drover_plan::{Jump, Protocol, is_plain_word};

use super::{Consent, age};

#[derive(Subcommand)]
pub(crate) enum Daily {
    /// Start guests, or resume them
    Start(Targets),
    /// Ask guests to shut down, and wait until they have
    Shutdown {
        #[command(flatten)]
        targets: Targets,
        /// How long a guest may take, such as 2m [default: Proxmox's minute]
        #[arg(long, value_name = "TIME", value_parser = age)]
        timeout: Option<Duration>,
        /// Stop those that take longer
        #[arg(long)]
        force: bool,
    },
    /// Stop guests at once, as by pulling the plug
    Stop(Targets),
    /// Shut running guests down and start them again; pending changes take effect
    Reboot(Targets),
    /// Pause VMs
    Suspend {
        #[command(flatten)]
        targets: Targets,
        /// Save their memory to disk, and stop them
        #[arg(long)]
        to_disk: bool,
    },
    /// Resume paused or hibernated VMs
    Resume(Targets),
    /// Move guests to a node: VMs live, containers with a restart
    Migrate {
        #[command(flatten)]
        targets: Targets,
        /// The node
        #[arg(long, value_name = "NODE")]
        to: String,
        #[command(flatten)]
        moving: Moving,
    },
    /// Move every guest but templates off a node
    Drain {
        /// The node
        node: String,
        /// Where they go [default: for each, the node that suits and has the least memory allocated]
        #[arg(long, value_name = "NODE")]
        to: Option<String>,
        #[command(flatten)]
        moving: Moving,
        #[command(flatten)]
        consent: Consent,
    },
    /// Take a snapshot of guests, or delete one
    Snapshot {
        #[command(flatten)]
        targets: Targets,
        /// The snapshot's name
        #[arg(long, value_parser = snapshot_name)]
        name: String,
        /// A note on it
        #[arg(long, value_name = "TEXT")]
        description: Option<String>,
        /// Save the memory of running VMs too
        #[arg(long)]
        memory: bool,
        /// Delete the snapshot
        #[arg(long, conflicts_with_all = ["description", "memory"])]
        delete: bool,
    },
    /// Go back to a snapshot, and lose all that has happened since
    Rollback {
        #[command(flatten)]
        targets: Targets,
        /// The snapshot's name
        #[arg(long, value_parser = snapshot_name)]
        name: String,
    },
}

#[derive(Args)]
pub(crate) struct Targets {
    /// A name, key, VMID, glob or tag:NAME
    #[arg(value_name = "GUEST", required = true)]
    pub(crate) guests: Vec<String>,
    #[command(flatten)]
    pub(crate) consent: Consent,
}

#[derive(Args)]
pub(crate) struct Moving {
    /// Where local disks go [default: storages of the same names]
    #[arg(long, value_name = "ID")]
    pub(crate) storage: Option<String>,
    /// How many guests move at once
    #[arg(long, value_name = "N", default_value = "2")]
    pub(crate) batch: NonZeroUsize,
}

#[derive(Args)]
pub(crate) struct Tasks {
    /// Only those of these guests; or one task's id, for its log
    #[arg(value_name = "GUEST|UPID")]
    pub(crate) subjects: Vec<String>,
    /// Only those on this node
    #[arg(long)]
    pub(crate) node: Option<String>,
    /// Only those that are running
    #[arg(long)]
    pub(crate) running: bool,
    /// How many are listed
    #[arg(long, value_name = "N", default_value = "20")]
    pub(crate) limit: NonZeroUsize,
    /// Print the log of the task, or of the latest one, until it ends; and fail if it does
    #[arg(short, long)]
    pub(crate) follow: bool,
}

#[derive(Args)]
pub(crate) struct Filters {
    /// Only the guests of this fleet
    #[arg(long, value_name = "NAME")]
    pub(crate) fleet: Option<String>,
    /// Only those with this tag; if repeated, with all
    #[arg(long, value_name = "NAME")]
    pub(crate) tag: Vec<String>,
    /// Only those on this node; if repeated, on any
    #[arg(long, value_name = "NAME")]
    pub(crate) node: Vec<String>,
    /// Only those in this state; if repeated, in any
    #[arg(long, value_name = "STATE", value_parser = ["running", "stopped", "paused", "template", "unknown"])]
    pub(crate) status: Vec<String>,
}

/// What is said here overrides the fleet file.
#[derive(Args)]
#[command(next_help_heading = "Reaching guests")]
pub(crate) struct Reach {
    /// The fleet file whose `connection` and profiles count for its guests [default: fleet.yaml, if it is there]
    #[arg(short, long)]
    pub(crate) file: Option<PathBuf>,
    /// Set a variable, overriding the file's `vars`
    #[arg(long = "var", value_name = "K=V")]
    pub(crate) vars: Vec<String>,
    /// Who logs in [default: the guest's ciuser, else root]
    #[arg(short = 'l', long, value_name = "NAME", value_parser = user)]
    pub(crate) user: Option<String>,
    /// The SSH port
    #[arg(short, long, value_parser = clap::value_parser!(u16).range(1..))]
    pub(crate) port: Option<u16>,
    /// A private key
    #[arg(short = 'i', long, value_name = "FILE")]
    pub(crate) key: Option<PathBuf>,
    /// A jump host
    #[arg(short = 'J', long, value_name = "[USER@]HOST[:PORT]", value_parser = jump)]
    pub(crate) jump: Option<Jump>,
    /// Use an address in this network
    #[arg(long, value_name = "CIDR")]
    pub(crate) cidr: Vec<String>,
    /// Use no address in this network
    #[arg(long, value_name = "CIDR")]
    pub(crate) ignore_cidr: Vec<String>,
    /// Use only ipv4 or ipv6
    #[arg(long, value_name = "NAME", value_parser = protocol)]
    pub(crate) protocol: Option<Protocol>,
}

#[derive(Args)]
pub(crate) struct Exec {
    #[command(flatten)]
    pub(crate) targets: Targets,
    /// The program and its arguments, which no shell reads; for a pipe, write: sh -c 'a | b'
    #[arg(value_name = "CMD", last = true, required = true)]
    pub(crate) command: Vec<String>,
    /// The way in [default: the fleet file's; else a VM's agent if it has one; else your own ssh]
    #[arg(long, value_parser = ["ssh", "agent"])]
    pub(crate) via: Option<String>,
    #[command(flatten)]
    pub(crate) reach: Reach,
}

#[derive(Args)]
pub(crate) struct Inventory {
    /// Print entries for ~/.ssh/config in its place
    #[arg(long, conflicts_with = "host")]
    pub(crate) ssh_config: bool,
    /// Accepted, as Ansible passes it
    #[arg(long)]
    pub(crate) list: bool,
    /// Print only this host's variables, as Ansible may ask
    #[arg(long, value_name = "NAME")]
    pub(crate) host: Option<String>,
    #[command(flatten)]
    pub(crate) filters: Filters,
    #[command(flatten)]
    pub(crate) reach: Reach,
}

fn snapshot_name(text: &str) -> Result<String, &'static str> {
    let is_sound = (2..=40).contains(&text.len())
        && text.starts_with(|first: char| first.is_ascii_alphabetic())
        && text.chars().all(|character| character.is_ascii_alphanumeric() || "_-".contains(character));
    match text {
        "current" => Err("Proxmox keeps that name for the present state"),
        _ if is_sound => Ok(text.to_owned()),
        _ => Err("it must be 2 to 40 letters, digits, `_` or `-`, and begin with a letter"),
    }
}

fn user(text: &str) -> Result<String, &'static str> {
    is_plain_word(text).then(|| text.to_owned()).ok_or("it must be letters, digits and `._-@`")
}

fn jump(text: &str) -> Result<Jump, &'static str> {
    Jump::parse(text).ok_or("it must be [USER@]HOST[:PORT]")
}

fn protocol(text: &str) -> Result<Protocol, &'static str> {
    Protocol::parse(text).ok_or("it must be ipv4 or ipv6")
}
