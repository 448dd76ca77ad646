//! salt-cloud's files and commands for Proxmox VE, on drover's engine. It translates, and never prints.
//!
//! This crate serves the `drover` binary of the same version, and its Rust interface is not promised to last.

mod actions;
mod config;
mod convert;
mod create;
mod destroy;
mod events;
mod files;
mod installation;
mod map;
mod minion;
mod provider;
mod queries;
mod reader;
mod recipe;
mod session;
mod tree;

use std::collections::BTreeMap;
use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;

use drover_api::{Connection, Trust};
use drover_engine::orders::Orders;
use drover_engine::{Engine, Event, Report, Visitor};
use drover_fleet::Sources;
use drover_plan::{Diagnostic, Plan};
use serde_json::Value;

use self::config::Config;
pub use self::convert::Converted;
use self::files::Files;
use self::map::Map;

/// What the mark of an unfinished guest calls this way in.
const MAKER: &str = "salt";

/// Where the files are. The process's own environment is never read.
#[derive(Clone, Default)]
pub struct Inputs {
    /// `-c`.
    pub folder: Option<PathBuf>,
    /// `-m`.
    pub map: Option<PathBuf>,
    /// The environment.
    pub environment: BTreeMap<String, String>,
}

/// salt-cloud's files.
pub struct Cloud {
    config: Config,
    map: Option<Map>,
}

/// What reading them has given.
pub struct Loaded {
    /// `None` if there is an error among the diagnostics.
    pub cloud: Option<Cloud>,
    /// The problems.
    pub diagnostics: Vec<Diagnostic>,
    /// Turns origins into lines.
    pub sources: Sources,
}

/// Reads the main file, the providers, the profiles and the map.
pub fn load(inputs: &Inputs) -> Loaded {
    let mut files = Files::new(inputs.environment.get("HOME").map(Into::into));
    let config = Config::read(inputs, &mut files);
    let map = inputs.map.as_ref().map(|path| Map::read(path, &mut files));
    let cloud = (!files.problems.iter().any(Diagnostic::is_error)).then_some(Cloud { config, map });
    Loaded { cloud, diagnostics: files.problems, sources: files.sources }
}

/// What is asked for.
#[derive(Clone, Debug)]
pub enum Command {
    /// `--list-providers`.
    ListProviders,
    /// `--list-profiles`, of a provider or of `all`.
    ListProfiles(String),
    /// `-Q`, `-F` or `-S`, by the name of its function.
    Query(&'static str),
    /// `--list-locations` and the like: a function's name, and a provider or `all`.
    List(&'static str, String),
    /// `-d`, perhaps only under the provider of a profile.
    Destroy(Option<String>),
    /// `-a`.
    Action(String),
    /// `-f`: a function and a provider.
    Function(String, String),
    /// `-p`.
    Profile(String),
    /// `-m` alone, and whether with `-H`.
    Map(bool),
}

/// The rest of the command line.
#[derive(Default)]
pub struct Options {
    /// The guests' names.
    pub names: Vec<String>,
    /// Each `k=v`.
    pub arguments: BTreeMap<String, String>,
    /// `--no-deploy`.
    pub no_deploy: bool,
    /// `-k`.
    pub keeps_uploads: bool,
    /// `--show-deploy-args`.
    pub shows_deploy_arguments: bool,
    /// `--script-args`.
    pub script_arguments: Option<String>,
    /// Where events go as lines of JSON.
    pub event_file: Option<File>,
    /// What a provider that verifies certificates trusts.
    pub trust: Trust,
    /// Whether the cluster is simulated, so that the master's keys and its bus are left alone.
    pub is_simulated: bool,
}

/// How a command has ended.
pub struct Answer {
    /// What salt-cloud would print, if anything.
    pub value: Option<Value>,
    /// How it went.
    pub verdict: Verdict,
}

/// How a command went. The worst counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    /// As asked.
    Done,
    /// A check failed, and nothing was written.
    Refused,
    /// It failed on the cluster or in a guest.
    Failed,
}

/// The program around this crate, which has the terminal.
pub trait Host {
    /// An engine for a provider.
    fn connect(&self, connection: Connection) -> Result<Engine, Diagnostic>;
    /// Who gets into guests, with or without the user's SSH agent.
    fn visitor(&self, uses_agent: bool) -> Arc<dyn Visitor>;
    /// Shows problems.
    fn tell(&self, problems: Vec<Diagnostic>);
    /// Shows why a provider has not answered as it should.
    fn blame(&self, provider: &str, error: &drover_api::Error);
    /// Prints one of salt-cloud's sentences in the place of a result.
    fn announce(&self, sentence: &str);
    /// Shows these lines and asks whether to go on. `None` if there is no answer.
    fn confirm(&self, lines: &[String]) -> impl Future<Output = Option<bool>>;
    /// Applies a plan, and shows how that goes and ends.
    fn apply(&self, engine: &Engine, plan: &Plan, on_event: &(dyn Fn(&Event) + Sync)) -> impl Future<Output = Report>;
    /// The same for orders.
    fn carry_out(&self, engine: &Engine, orders: &Orders) -> impl Future<Output = Report>;
}
