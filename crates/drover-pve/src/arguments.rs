//! The command line.

mod ansible;
mod daily;
mod examples;
mod salt;
mod setup;
mod sim;
mod terraform;

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, Subcommand};
use drover_api::Method;

pub(crate) use self::ansible::Ansible;
pub(crate) use self::daily::{Daily, Exec, Filters, Inventory, Moving, Reach, Targets, Tasks};
pub(crate) use self::examples::command;
pub(crate) use self::salt::{Convert, Form, Level, SaltCloud};
use self::setup::LOGIN_HELP;
pub(crate) use self::setup::{ClustersCommand, Init, Login};
pub(crate) use self::sim::{Serve, SimCommand, time_scale};
pub(crate) use self::terraform::Terraform;

const CONNECTION_HELP: &str = "\
Connection, in place of a cluster that `drover login` saved:
  DROVER_URL                    A node, as in https://pve.example.org:8006; or several, with commas
  DROVER_TOKEN                  An API token: user@realm!name=secret
  DROVER_USER, DROVER_PASSWORD  A login, when there is no token
  DROVER_OTP                    The code of that login's second factor
  DROVER_FINGERPRINT            The SHA-256 of each node's certificate
  DROVER_CA                     A PEM file with the cluster's authority
  DROVER_INSECURE=1             Accept any certificate

Exit codes:
  0  Done
  1  Failed on the cluster, or interrupted
  2  Bad usage, bad input or a failed check; nothing was written
  3  From `plan --exit-code`: something differs";

/// Provisions and manages QEMU VMs and LXC containers on Proxmox VE
#[derive(Parser)]
#[command(name = "drover", version, after_help = CONNECTION_HELP)]
pub(crate) struct Arguments {
    #[command(subcommand)]
    pub(crate) command: Command,
    #[command(flatten)]
    pub(crate) common: Common,
}

#[derive(Args)]
#[command(next_help_heading = "Common options")]
pub(crate) struct Common {
    // `sim serve` has a `--cluster` of its own, for a path, and clap needs the two to have one type.
    /// Use the cluster that is saved under this name; for `login`, the name to save it under
    #[arg(long, global = true, value_name = "NAME")]
    pub(crate) cluster: Option<OsString>,
    /// Use a simulated cluster, kept on disk between commands
    #[arg(long, global = true)]
    pub(crate) sim: bool,
    /// Print the result as JSON
    #[arg(long, global = true)]
    pub(crate) json: bool,
    /// Show each request, with secrets masked
    #[arg(short, long, global = true, overrides_with = "verbose")]
    pub(crate) verbose: bool,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Confirm a cluster's certificate, log in, and save it for later commands
    #[command(after_help = LOGIN_HELP)]
    Login(Login),
    /// Write a first fleet file that suits the cluster
    Init(Init),
    /// Show what `apply` would change
    Plan {
        #[command(flatten)]
        scope: Scope,
        #[command(flatten)]
        leave: Leave,
        /// Exit with 3 when something differs or is pending
        #[arg(long)]
        exit_code: bool,
        /// Print the plan and its problems as Markdown, for a pull request
        #[arg(long, conflicts_with_all = ["json", "privileges"])]
        markdown: bool,
    },
    /// Create and change guests until they match the fleet file
    Apply {
        #[command(flatten)]
        scope: Scope,
        #[command(flatten)]
        leave: Leave,
        #[command(flatten)]
        consent: Consent,
    },
    /// Remove the fleet's guests, with their disks
    Destroy {
        #[command(flatten)]
        scope: Scope,
        #[command(flatten)]
        consent: Consent,
        /// Stop guests at once, without a shutdown
        #[arg(long)]
        hard: bool,
        /// Read no file, and take the guests of every fleet whose name matches
        #[arg(long = "fleet", id = "fleets", value_name = "GLOB", conflicts_with_all = ["file", "vars", "privileges"])]
        fleets: Option<String>,
        /// With --fleet: only guests that were made or adopted at least this long ago, such as 2h or 7d
        #[arg(long, value_name = "AGE", requires = "fleets", value_parser = age)]
        older_than: Option<Duration>,
    },
    /// Give guests a new boot disk from today's source, and keep their other disks, VMID and MACs
    Rebuild {
        #[command(flatten)]
        scope: Scope,
        #[command(flatten)]
        consent: Consent,
        /// Only those that were made from another source; with no GUEST, all such
        #[arg(long)]
        outdated: bool,
        /// Stop guests at once, without a shutdown
        #[arg(long)]
        hard: bool,
        /// How many are rebuilt at once
        #[arg(long, value_name = "N", default_value = "1")]
        batch: NonZeroUsize,
    },
    /// Mark the existing guests that the fleet file names, so that drover manages them
    Adopt {
        #[command(flatten)]
        scope: Scope,
        #[command(flatten)]
        consent: Consent,
    },
    /// Check a fleet file, with no cluster
    Validate(FleetFile),
    /// Print a fleet file for existing guests, whoever made them
    Export {
        /// Only these guests: a key, name, VMID, glob or tag:NAME
        #[arg(value_name = "GUEST")]
        guests: Vec<String>,
        /// The fleet's name [default: that of the only fleet that owns any of them, else main]
        #[arg(long, value_name = "NAME")]
        fleet: Option<String>,
    },
    /// List all guests, whoever made them
    List {
        /// Ask every node too; the cluster's own list takes some 10 s to show a start, a stop or a new name
        #[arg(long)]
        live: bool,
        /// Add each guest's addresses, which takes a request or two for each
        #[arg(long)]
        addresses: bool,
        #[command(flatten)]
        filters: Filters,
    },
    /// Show one guest's state and options
    Show {
        /// A name, key or VMID; or a glob or tag:NAME that matches one guest
        guest: String,
    },
    #[command(flatten)]
    Daily(Daily),
    /// List the snapshots of guests
    Snapshots {
        /// A name, key, VMID, glob or tag:NAME [default: all guests]
        #[arg(value_name = "GUEST")]
        guests: Vec<String>,
    },
    /// List the latest tasks, or print the log of one
    Tasks(Tasks),
    /// Log in to a guest with your own ssh
    Ssh {
        /// A name, key or VMID
        guest: String,
        /// What ssh is to run there
        #[arg(value_name = "CMD", last = true)]
        command: Vec<String>,
        #[command(flatten)]
        reach: Reach,
    },
    /// Run a command in guests, side by side
    Exec(Exec),
    /// Print Ansible's dynamic inventory, or entries for ssh
    Inventory(Inventory),
    /// List the nodes, with their bridges and storages
    Nodes,
    /// List the templates and images that guests can be made from
    Images,
    /// Make any API call, and wait for the task that it starts
    Api(ApiCall),
    /// List the saved clusters, choose the default, or forget one
    Clusters {
        #[command(subcommand)]
        action: Option<ClustersCommand>,
    },
    /// Run salt-cloud's files and flags; a link to drover called `salt-cloud` does the same
    SaltCloud(Box<SaltCloud>),
    /// Have Ansible playbooks run drover in the place of the modules `proxmox` and `proxmox_kvm`
    #[command(subcommand)]
    Ansible(Ansible),
    /// Have Terraform, OpenTofu or Pulumi run drover in the place of the provider bpg/proxmox
    #[command(subcommand)]
    Terraform(Terraform),
    /// Write a fleet file from another tool's files
    #[command(subcommand)]
    Convert(Convert),
    /// Say what an option takes and needs, and whether it needs a restart
    Explain {
        /// One of Proxmox's options, such as memory or net0, or one of drover's guest keys
        option: String,
    },
    /// Print the JSON Schema of a fleet file, for editors
    Schema,
    /// Print the completions for a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Write the man pages and the reference into a folder
    #[command(hide = true)]
    Manual { folder: PathBuf },
    /// Serve or reset a simulated cluster
    #[command(subcommand)]
    Sim(SimCommand),
}

#[derive(Args)]
pub(crate) struct Scope {
    /// Only these guests: a key, name, VMID, glob or tag:NAME
    #[arg(value_name = "GUEST")]
    pub(crate) guests: Vec<String>,
    #[command(flatten)]
    pub(crate) fleet: FleetFile,
    /// Only print the pveum commands that grant the least rights for this; =ID names a user or token to get them
    #[arg(long, value_name = "ID", num_args = 0..=1, require_equals = true)]
    pub(crate) privileges: Option<Option<String>>,
}

#[derive(Args)]
pub(crate) struct FleetFile {
    /// The fleet file
    #[arg(short, long, default_value = "fleet.yaml")]
    pub(crate) file: PathBuf,
    /// Set a variable, overriding the file's `vars`
    #[arg(long = "var", value_name = "K=V")]
    pub(crate) vars: Vec<String>,
}

/// What `apply` may do beyond changing options.
#[derive(Args, Clone, Copy)]
pub(crate) struct Leave {
    /// Restart running guests whose changes need it, one at a time
    #[arg(long)]
    pub(crate) restart: bool,
    /// Move guests and disks to where the file wants them, one guest at a time
    #[arg(long)]
    pub(crate) migrate: bool,
    /// How many guests are restarted or moved at once
    #[arg(long, value_name = "N", default_value = "1")]
    pub(crate) batch: NonZeroUsize,
    /// Free the disks that `unset` names, and lose their data
    #[arg(long)]
    pub(crate) delete_disks: bool,
    /// Send `cipassword` again, which cannot be compared
    #[arg(long)]
    pub(crate) rotate_secrets: bool,
    /// Run `bootstrap` from its first step, also where it was finished
    #[arg(long)]
    pub(crate) bootstrap: bool,
    /// Forget the recorded SSH host keys, and trust the next ones
    #[arg(long)]
    pub(crate) new_host_key: bool,
}

#[derive(Args, Clone, Copy)]
pub(crate) struct Consent {
    /// Go ahead without asking
    #[arg(short, long)]
    pub(crate) yes: bool,
}

#[derive(Args)]
pub(crate) struct ApiCall {
    /// GET, POST, PUT or DELETE
    #[arg(value_parser = method)]
    pub(crate) method: Method,
    /// Such as /nodes/pve1/qemu
    pub(crate) path: String,
    /// The call's parameters
    #[arg(value_name = "K=V")]
    pub(crate) parameters: Vec<String>,
    #[command(flatten)]
    pub(crate) consent: Consent,
}

/// The process's arguments. The name that it is called by may stand for a command.
pub(crate) fn words() -> Vec<OsString> {
    let mut words: Vec<OsString> = std::env::args_os().collect();
    let name =
        words.first().and_then(|program| std::path::Path::new(program).file_name()?.to_str()).unwrap_or_default();
    let command = match name.trim_end_matches(std::env::consts::EXE_SUFFIX) {
        "salt-cloud" => vec!["salt-cloud"],
        name if drover_ansible::Identity::parse(name).is_some() => vec!["ansible", "module", name],
        name if name.starts_with("terraform-provider-")
            || words.len() == 1 && drover_terraform::is_started_as_plugin() =>
        {
            vec!["terraform", "serve"]
        }
        _ => return words,
    };
    let command: Vec<OsString> = ["drover"].into_iter().chain(command).map(Into::into).collect();
    words.splice(..1, command);
    words
}

/// Splits each `K=V`. This is not left to clap, whose error would repeat a value that may be a secret.
pub(crate) fn assignments<'a>(words: &'a [String], what: &str) -> Result<Vec<(&'a str, &'a str)>, String> {
    let split = |(word, position): (&'a String, usize)| {
        let pair = word.split_once('=').filter(|(name, _)| !name.is_empty());
        pair.ok_or_else(|| format!("{what} number {position} does not have the form NAME=VALUE"))
    };
    words.iter().zip(1..).map(split).collect()
}

pub(crate) fn age(text: &str) -> Result<Duration, &'static str> {
    humantime::parse_duration(text).map_err(|_| "it must be a time with a unit, such as 30m, 2h or 7d")
}

fn method(text: &str) -> Result<Method, &'static str> {
    let mut methods = [Method::Get, Method::Post, Method::Put, Method::Delete].into_iter();
    methods.find(|method| method.to_string().eq_ignore_ascii_case(text)).ok_or("it must be GET, POST, PUT or DELETE")
}
