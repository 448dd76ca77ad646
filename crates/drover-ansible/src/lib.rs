//! Ansible's `proxmox` and `proxmox_kvm` modules, on drover's engine. It translates, and never prints.
//!
//! This crate serves the `drover` binary of the same version, and its Rust interface is not promised to last.

mod arguments;
mod container;
mod conversion;
mod documentation;
mod identity;
mod login;
mod outcome;
pub mod overlay;
mod table;
mod task;
mod vm;

use std::collections::BTreeMap;

use drover_api::{Client, Connection, Trust};
use drover_engine::{CancellationToken, Engine};
use serde_json::Value;

use self::arguments::Arguments;
pub use self::identity::{Generation, Identity, Module};
use self::outcome::Outcome;
use self::task::Task;

/// What the mark of an unfinished guest calls this way in.
const MAKER: &str = "ansible";

/// What a module has besides its arguments.
pub struct Surroundings {
    /// The process's variables.
    pub environment: BTreeMap<String, String>,
    /// What `validate_certs` trusts without a `ca_path`, or why that cannot be told.
    pub trust: Result<Trust, String>,
    /// Stops the task.
    pub interruption: CancellationToken,
}

/// Runs a module on the JSON that Ansible has written for it, and gives the result.
pub async fn run(identity: Identity, input: &Value, surroundings: &Surroundings) -> Value {
    let arguments = match Arguments::read(identity, input, &surroundings.environment) {
        Ok(arguments) => arguments,
        Err(faults) => return Outcome::failed(faults.join("\n")).into_json(false, &[]),
    };
    let client = |connection: Connection| Client::new(connection).map_err(|error| error.to_string());
    let outcome = match login::connection(&arguments, &surroundings.trust).and_then(client) {
        Ok(client) => {
            let task = Task::new(&arguments, Engine::new(client), &surroundings.interruption);
            let ending = match identity.module {
                Module::Container => container::run(&task).await,
                Module::Vm => vm::run(&task).await,
            };
            task.conclude(ending)
        }
        Err(why) => Outcome::failed(why),
    };
    outcome.into_json(arguments.shows_diff, &arguments.secrets())
}

/// The result of a module that could not begin.
pub fn failure(message: String) -> Value {
    Outcome::failed(message).into_json(false, &[])
}
