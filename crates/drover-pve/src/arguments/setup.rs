//! The arguments of `login`, `clusters` and `init`.

use std::path::PathBuf;

use clap::{Args, Subcommand};

use super::Consent;

pub(super) const LOGIN_HELP: &str = "\
With no terminal, give --fingerprint or --ca, and set one of:
  DROVER_TOKEN                  An API token to save: user@realm!name=secret
  DROVER_USER, DROVER_PASSWORD  A login. Add --yes to make a token for it, or --no-token
  DROVER_OTP                    With a password: the code of a second factor";

#[derive(Args)]
pub(crate) struct Login {
    /// A node, as in pve.example.org or https://192.0.2.10:8006; or several of one cluster, with commas
    pub(crate) url: String,
    /// Log in as this user, such as root@pam
    #[arg(short, long)]
    pub(crate) user: Option<String>,
    /// Trust the certificate with this fingerprint; one for each node, with commas
    #[arg(long, value_name = "SHA256", conflicts_with = "ca")]
    pub(crate) fingerprint: Option<String>,
    /// Trust the certificates of the authority in this PEM file
    #[arg(long, value_name = "FILE")]
    pub(crate) ca: Option<PathBuf>,
    /// Make an API token of this name, without asking [default: drover- and the date]
    #[arg(long, value_name = "NAME", conflicts_with = "no_token")]
    pub(crate) token_name: Option<String>,
    /// Make no API token and save no secret, so that each command asks for the password
    #[arg(long)]
    pub(crate) no_token: bool,
    /// Save only the nodes that are named, and look for no others
    #[arg(long)]
    pub(crate) no_discovery: bool,
    #[command(flatten)]
    pub(crate) consent: Consent,
}

#[derive(Subcommand)]
pub(crate) enum ClustersCommand {
    /// List the saved clusters; the same as `drover clusters`
    List,
    /// Choose the cluster that is used when nothing else names one
    Default {
        /// A saved cluster
        name: String,
        /// Accepted as on every command that writes, though this one never asks
        #[arg(short, long)]
        yes: bool,
    },
    /// Remove a saved cluster and its token from this machine
    Forget {
        /// A saved cluster
        name: String,
        #[command(flatten)]
        consent: Consent,
    },
}

#[derive(Args)]
pub(crate) struct Init {
    /// The file to write, which must not exist
    #[arg(short, long, default_value = "fleet.yaml")]
    pub(crate) file: PathBuf,
    /// The fleet's name [default: that of the file's folder]
    #[arg(long, value_name = "NAME")]
    pub(crate) fleet: Option<String>,
    /// Accepted as on every command that writes, though this one never asks
    #[arg(short, long)]
    yes: bool,
}
