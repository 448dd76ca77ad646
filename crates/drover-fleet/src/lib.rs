//! Reads a fleet file into the guests that it asks for, and writes one for guests that exist.
//!
//! This crate only translates. Whether an option exists, and what its value means, is for the planner to say.
//!
//! ```no_run
//! let mut inputs = drover_fleet::Inputs::default();
//! inputs.vars.insert("count".into(), "3".into());
//!
//! let loaded = drover_fleet::load("fleet.yaml", &inputs);
//! for diagnostic in &loaded.diagnostics {
//!     let place = diagnostic.labels.first().and_then(|label| loaded.sources.locate(label.origin));
//!     eprintln!("{} at line {:?}", diagnostic.summary, place.map(|place| place.line));
//! }
//! ```

mod bootstrap;
mod declarations;
mod evaluate;
mod export;
mod files;
mod fleet;
mod guest;
mod ha;
mod images;
#[doc(hidden)]
#[allow(missing_docs, reason = "for this version alone")]
pub mod internal;
mod item;
mod jinja;
mod json_schema;
mod layers;
mod limits;
mod members;
mod meter;
mod options;
mod outside;
mod pasted;
mod range;
mod raw;
mod reader;
mod readiness;
mod render;
mod report;
mod secret_lines;
mod secrets;
mod sources;
mod syntax;
mod tokens;
mod unset;
mod user_data;

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use drover_plan::{Diagnostic, Sourced, Wanted};

pub use export::{ExistingGuest, Exported, export};
pub use json_schema::json_schema;
pub use reader::is_fleet_name;
pub use sources::{Location, Sources};

/// What a fleet file may refer to besides other files. The process's own environment and home are never read.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Inputs {
    /// Variables that override the file's `vars`, as `--var K=V` gives them.
    pub vars: BTreeMap<String, String>,
    /// What `from_env` reads, and the whole environment of a `from_command`.
    pub environment: BTreeMap<String, String>,
    /// What `~` means in a path.
    pub home: Option<PathBuf>,
    /// Reads only what tells guests apart and orders them, so that a destroy needs none of their secrets.
    pub identities_only: bool,
}

impl fmt::Debug for Inputs {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Inputs")
            .field("vars", &self.vars.keys())
            .field("environment", &self.environment.keys())
            .field("home", &self.home)
            .field("identities_only", &self.identities_only)
            .finish()
    }
}

/// What could be read of a fleet file, and all that is wrong with it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Loaded {
    /// The fleet, even when some guests have errors. It is `None` when its name, its `cluster` or one of its files is
    /// unreadable, or a limit is passed; there is then an error that says so.
    pub wanted: Option<Wanted>,
    /// The name of the only cluster that it may be applied to. Holding to that is up to whoever connects.
    pub cluster: Option<Sourced<String>>,
    /// The problems, in the order of their places.
    pub diagnostics: Vec<Diagnostic>,
    /// Turns the origins in both into lines.
    pub sources: Sources,
}

/// Reads the fleet file at `path` and the files that it names, and runs its `from_command`s.
pub fn load(path: impl AsRef<Path>, inputs: &Inputs) -> Loaded {
    let mut reader = reader::Reader::new(inputs);
    let (wanted, cluster) =
        fleet::read(&mut reader, path.as_ref()).ok().filter(|_| !reader.report.has_stopped()).unzip();
    let sources = reader.files.into_sources();
    let mut diagnostics = reader.report.into_diagnostics();
    diagnostics.sort_by_key(|diagnostic| diagnostic.labels.first().map(|label| sources.position(label.origin)));
    Loaded { wanted, cluster: cluster.flatten(), diagnostics, sources }
}
