//! The files and links of one collection in the overlay.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde_json::{Value, json};

use super::{Recipe, Survey, has_originals};
use crate::{Generation, Identity, Module, documentation};

pub(super) const COLLECTIONS: [&str; 2] = ["general", "proxmox"];
pub(super) const STAMP: &str = ".drover";
const MODULES: &str = "plugins/modules";
const RUNTIME: &str = "requires_ansible: '>=2.14'\naction_groups:\n  proxmox: [proxmox, proxmox_kvm]\n";

#[derive(PartialEq, Eq)]
enum Entry {
    Link(PathBuf),
    Text(String),
}

pub(super) struct Layout {
    entries: BTreeMap<PathBuf, Entry>,
    pub(super) summary: String,
}

/// What says that a collection is drover's, and how it was asked for.
pub(super) struct Stamp(pub(super) Recipe);

impl Stamp {
    pub(super) fn usual_recipe() -> Recipe {
        Recipe { program: PathBuf::new(), is_local: false, like: Generation::Proxmox1 }
    }

    pub(super) fn read(home: &Path) -> Option<Self> {
        let stamp: Value = serde_json::from_slice(&fs::read(home.join(STAMP)).ok()?).unwrap_or_default();
        let like =
            stamp.get("like").and_then(Value::as_str).and_then(Generation::parse).unwrap_or(Generation::Proxmox1);
        Some(Self(Recipe { is_local: stamp.get("local") == Some(&true.into()), like, ..Self::usual_recipe() }))
    }
}

pub(super) fn home_of(folder: &Path, collection: &str) -> PathBuf {
    folder.join("ansible_collections/community").join(collection)
}

fn installed(collection: &str, survey: &Survey) -> Option<(PathBuf, String)> {
    let home = survey
        .paths()
        .map(|path| home_of(path, collection))
        .find(|home| home.is_dir() && !home.join(STAMP).exists())?;
    let version = |file: &str| {
        let root = drover_yaml::parse(&fs::read_to_string(home.join(file)).ok()?).ok()?.root?;
        Some(root.get("collection_info").unwrap_or(&root).get("version")?.text()?.to_owned())
    };
    let version = version("MANIFEST.json").or_else(|| version("galaxy.yml")).unwrap_or_default();
    Some((home, version))
}

fn generation(collection: &str, version: &str) -> Generation {
    match (collection, version.split('.').next().and_then(|major| major.parse::<u32>().ok())) {
        ("general", Some(10..)) => Generation::General10,
        ("general", _) => Generation::General9,
        (_, Some(2..)) => Generation::Proxmox2,
        _ => Generation::Proxmox1,
    }
}

impl Layout {
    /// `None` for an installed collection that does not have the modules.
    pub(super) fn of(collection: &str, recipe: &Recipe, survey: &Survey) -> io::Result<Option<Self>> {
        let mut entries = BTreeMap::new();
        let (generation, summary) = match installed(collection, survey) {
            Some((home, _)) if !has_originals(&home) && collection == "general" => return Ok(None),
            Some((home, version)) => {
                mirror(&home, &mut entries)?;
                (
                    generation(collection, &version),
                    format!("in the place of the modules of {version}, in {}", home.display()),
                )
            }
            None => {
                entries.insert("meta/runtime.yml".into(), Entry::Text(RUNTIME.to_owned()));
                let like =
                    installed("proxmox", survey).map_or(recipe.like, |(_, version)| generation("proxmox", &version));
                (like, format!("not installed, so it has only the two modules, with the defaults of {}", like.suffix()))
            }
        };
        for identity in Module::ALL.map(|module| Identity { module, generation }) {
            let program = if recipe.is_local {
                Entry::Text(launcher(&recipe.program, identity))
            } else {
                Entry::Link(recipe.program.clone())
            };
            entries.insert(Path::new(MODULES).join(identity.to_string()), program);
            entries.insert(
                Path::new(MODULES).join(format!("{}.yml", identity.module.name())),
                Entry::Text(documentation::page(identity)),
            );
        }
        let stamp = json!({"version": 1, "local": recipe.is_local, "like": recipe.like.suffix()});
        entries.insert(STAMP.into(), Entry::Text(stamp.to_string()));
        Ok(Some(Self { entries, summary }))
    }

    /// The stamp goes first, so that one that was cut short can be made again.
    pub(super) fn write(&self, home: &Path) -> io::Result<()> {
        for (name, entry) in self.entries.get_key_value(Path::new(STAMP)).into_iter().chain(&self.entries) {
            let path = home.join(name);
            path.parent().map(fs::create_dir_all).transpose()?;
            match entry {
                Entry::Link(target) => link(target, &path)?,
                Entry::Text(text) => fs::write(path, text)?,
            }
        }
        Ok(())
    }

    pub(super) fn is_at(&self, home: &Path) -> bool {
        let holds = |(name, entry): (&PathBuf, &Entry)| match entry {
            Entry::Link(target) => fs::read_link(home.join(name)).is_ok_and(|present| present == *target),
            Entry::Text(text) => fs::read_to_string(home.join(name)).is_ok_and(|present| present == *text),
        };
        let is_expected = |name: PathBuf| self.entries.contains_key(&name) || name.ends_with("__pycache__");
        let mut modules = fs::read_dir(home.join(MODULES)).into_iter().flatten().flatten();
        self.entries.iter().all(holds) && modules.all(|it| is_expected(Path::new(MODULES).join(it.file_name())))
    }
}

/// Links to all of a collection but the two modules.
fn mirror(home: &Path, entries: &mut BTreeMap<PathBuf, Entry>) -> io::Result<()> {
    for folder in ["", "plugins", MODULES].map(Path::new) {
        for file in fs::read_dir(home.join(folder))? {
            let name = folder.join(file?.file_name());
            let is_replaced = folder == Path::new(MODULES)
                && Module::ALL.iter().any(|it| name.file_stem().is_some_and(|stem| stem == it.name()));
            if !is_replaced && !Path::new(MODULES).starts_with(&name) && !name.ends_with("__pycache__") {
                entries.insert(name.clone(), Entry::Link(home.join(name)));
            }
        }
    }
    Ok(())
}

/// `WANT_JSON` has Ansible pass a file of arguments, as it does to a program.
fn launcher(program: &Path, identity: Identity) -> String {
    let quoted = program.to_string_lossy().replace('\'', r"'\''");
    format!(
        "#!/bin/sh\n# WANT_JSON\ndrover='{quoted}'\n[ -x \"$drover\" ] || drover=drover\nexec \"$drover\" ansible module {identity} \"$@\"\n"
    )
}

#[cfg(unix)]
fn link(target: &Path, path: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, path)
}

#[cfg(not(unix))]
fn link(_: &Path, _: &Path) -> io::Result<()> {
    Err(io::Error::other("Ansible runs playbooks only on Unix"))
}
