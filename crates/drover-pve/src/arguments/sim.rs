//! `drover sim`.

use std::ffi::OsString;
use std::net::SocketAddr;
use std::path::PathBuf;

use clap::{Args, Subcommand};
use drover_schema::Release;
use drover_sim::ErrorStyle;

#[derive(Subcommand)]
pub(crate) enum SimCommand {
    /// Serve a fresh cluster over HTTPS, and print one line of JSON that says how to reach it
    Serve(Serve),
    /// Forget the cluster that --sim keeps
    Reset {
        /// Accepted as on every command that writes, though this one never asks
        #[arg(short, long)]
        yes: bool,
    },
}

#[derive(Args)]
pub(crate) struct Serve {
    /// The address and port; port 0 takes any free one
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:0")]
    pub(crate) listen: SocketAddr,
    /// Multiplies every delay: 1 is like a real cluster, 0 is instant
    #[arg(long, value_name = "FACTOR", env = "DROVER_SIM_TIME_SCALE", hide_env_values = true, default_value = "1", value_parser = time_scale, allow_negative_numbers = true)]
    pub(crate) time_scale: f64,
    /// The Proxmox VE release to imitate: 8 or 9
    #[arg(long, value_name = "MAJOR", default_value = "9", value_parser = release)]
    pub(crate) pve_version: Release,
    /// Describe the cluster in a YAML or JSON file, in place of the default one
    #[arg(long, value_name = "FILE")]
    pub(crate) cluster: Option<OsString>,
    /// Where errors are told: `reason` in the status line alone, `message` in the body too [default: reason in release 8]
    #[arg(long, value_name = "STYLE", value_parser = error_style)]
    pub(crate) errors: Option<ErrorStyle>,
    /// The chance, from 0 to 1, that a request or a task meets a fault; the seed replays them
    #[arg(long, value_name = "CHANCE", value_parser = chance, allow_negative_numbers = true)]
    pub(crate) fault_rate: Option<f64>,
    /// Append one line of JSON to this file for each request, with secrets masked
    #[arg(long, value_name = "FILE")]
    pub(crate) log: Option<PathBuf>,
    /// Write the certificate authority's PEM to this file, for clients to trust
    #[arg(long, value_name = "FILE")]
    pub(crate) ca: Option<PathBuf>,
    /// Add this round trip to each request, up to a minute, as for a distant cluster
    #[arg(long, value_name = "MS", default_value = "0", value_parser = clap::value_parser!(u64).range(..=60_000))]
    pub(crate) latency: u64,
    /// Decides MAC addresses, UUIDs, and whatever else is left to chance
    #[arg(long, value_name = "N", default_value = "0")]
    pub(crate) seed: u64,
}

pub(crate) fn time_scale(text: &str) -> Result<f64, &'static str> {
    let scale = text.trim().parse().ok().filter(|scale: &f64| scale.is_finite() && *scale >= 0.0);
    scale.ok_or("it must be a number from 0 up, such as 0.1")
}

fn release(text: &str) -> Result<Release, &'static str> {
    let major = text.parse().ok().filter(|major| *major <= Release::LATEST.major());
    major.and_then(Release::from_major).ok_or("it must be 8 or 9")
}

fn error_style(text: &str) -> Result<ErrorStyle, &'static str> {
    match text {
        "reason" => Ok(ErrorStyle::ReasonPhrase),
        "message" => Ok(ErrorStyle::Message),
        _ => Err("it must be reason or message"),
    }
}

fn chance(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|chance| (0.0..=1.0).contains(chance)).ok_or("it must be a number from 0 to 1")
}
