//! A cluster described in a file.

mod access;
mod guests;
mod hardware;
mod mappings;
mod reader;

use std::sync::Arc;

use self::reader::{Fields, Mistake, Read, Value};
use crate::backend::Backend;
use crate::clock::Clock;
use crate::cluster::Cluster;
use crate::simulator::{Settings, Simulator};
use crate::tasks::Tasks;

/// Raise this when a file that is valid now would change its meaning, and keep reading the old.
const FORMAT: u64 = 1;
const SECTIONS: &[&str] =
    &["format", "nodes", "storages", "mappings", "vnets", "pools", "groups", "roles", "users", "acl", "guests"];

/// The first mistake in a cluster file. It quotes no secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{line}:{column}: {message}")]
#[non_exhaustive]
pub struct SceneError {
    /// From 1.
    pub line: usize,
    /// From 1, in characters.
    pub column: usize,
    /// What is wrong.
    pub message: String,
}

impl Simulator {
    /// The longest text that [`from_scene`](Self::from_scene) reads, in bytes.
    pub const LARGEST_SCENE: usize = drover_yaml::MAX_BYTES;

    /// The cluster that a YAML or JSON text describes, in memory.
    ///
    /// ```
    /// # use drover_sim::{Settings, Simulator};
    /// let scene = "
    /// format: 1
    /// guests:
    ///   - { type: qemu, vmid: 100, count: 50, config: { name: 'web-{n}', scsi0: 'local-lvm:8' } }
    /// ";
    /// let simulator = Simulator::from_scene(scene, Settings::default())?;
    /// # Ok::<(), drover_sim::SceneError>(())
    /// ```
    pub fn from_scene(text: &str, settings: Settings) -> Result<Self, SceneError> {
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        let backend = build(text, &settings).map_err(|Mistake { at, message }| {
            let before = text.get(..at).unwrap_or_default();
            let column = before.rsplit('\n').next().unwrap_or_default().chars().count() + 1;
            SceneError { line: before.matches('\n').count() + 1, column, message }
        })?;
        backend.clock.set_scale(settings.time_scale);
        Ok(Self { backend: Arc::new(backend) })
    }
}

fn build(text: &str, settings: &Settings) -> Read<Backend> {
    let document =
        drover_yaml::parse(text).map_err(|error| Mistake { at: error.span.start, message: error.to_string() })?;
    if let Some(repeat) = document.duplicates.first() {
        return Err(Mistake { at: repeat.again.start, message: format!("`{}` is written twice", repeat.key) });
    }
    let empty = || Mistake { at: 0, message: format!("the file is empty; it must begin with `format: {FORMAT}`") };
    let root = Value::new("the file", document.root.as_ref().ok_or_else(empty)?);
    let scene = sections(root)?;

    // Time is instant meanwhile, so that the statistics begin up to date.
    let clock = Clock::new(0.0);
    let (release, now) = (settings.release, clock.unix_time());
    let mut cluster = match hardware::nodes(&scene, now)? {
        Some(nodes) => Cluster::with_nodes(release, nodes, now),
        None => Cluster::with_defaults(release, now),
    };
    hardware::add_storages(&scene, &mut cluster, now)?;
    mappings::add(&scene, &mut cluster)?;
    mappings::add_vnets(&scene, &mut cluster)?;
    access::add(&scene, &mut cluster)?;
    let backend = Backend::new(cluster, Tasks::default(), clock, settings, None);
    guests::add(&scene, &backend)?;
    Ok(backend)
}

/// The format comes first, because a later one may have sections that are unknown here.
fn sections(root: Value<'_>) -> Read<Fields<'_>> {
    let entries = root.entries()?;
    let Some(format) = entries.iter().find(|value| value.name == "format") else {
        return root.mistake(format!("the file must have `format: {FORMAT}`"));
    };
    match format.number(1..=u64::MAX)? {
        FORMAT => root.fields(SECTIONS),
        newer => format.mistake(format!("format {newer} needs a newer release")),
    }
}
