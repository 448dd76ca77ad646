//! A folder of collections in which drover has the two modules' place, and all else is the installed collections' own.

mod layout;
mod survey;

use std::path::{Path, PathBuf};
use std::{fs, io};

use self::layout::{COLLECTIONS, Layout, STAMP, Stamp, home_of};
pub use self::survey::Survey;
use crate::{Generation, Module};

/// What an overlay is made with.
#[derive(Clone)]
pub struct Recipe {
    /// This program.
    pub program: PathBuf,
    /// Whether the modules are short scripts that call it, and not the program itself.
    pub is_local: bool,
    /// Whose defaults `community.proxmox` has when it is not installed.
    pub like: Generation,
}

/// Sets `folder` up, and gives the value for `ANSIBLE_COLLECTIONS_PATH` and a line on each collection.
pub fn install(folder: &Path, recipe: &Recipe, survey: &Survey) -> io::Result<(String, Vec<String>)> {
    let folder = std::path::absolute(folder)?;
    let homes = COLLECTIONS.map(|name| home_of(&folder, name));
    if let Some(home) = homes.iter().find(|home| home.symlink_metadata().is_ok() && !home.join(STAMP).exists()) {
        return Err(io::Error::other(format!(
            "{} is not drover's, and is left alone; name a new folder",
            home.display()
        )));
    }
    let others = survey.configured.iter().filter(|path| **path != folder);
    let value = std::env::join_paths([&folder].into_iter().chain(others)).map_err(io::Error::other)?;
    let mut lines = Vec::new();
    for (name, home) in COLLECTIONS.into_iter().zip(homes) {
        let layout = Layout::of(name, recipe, survey)?;
        // It holds only links and files of drover's, and no link is followed.
        home.exists().then(|| fs::remove_dir_all(&home)).transpose()?;
        layout.iter().try_for_each(|layout| layout.write(&home))?;
        lines.push(format!(
            "community.{name}: {}",
            layout.map_or("it refers to community.proxmox".to_owned(), |it| it.summary)
        ));
    }
    Ok((value.to_string_lossy().into_owned(), lines))
}

/// Why playbooks in `playbooks` would not run this version's modules. With no reason, they would.
pub fn check(playbooks: &Path, program: &Path, survey: &Survey) -> io::Result<Vec<String>> {
    let beside = playbooks.join("collections");
    let mut faults = Vec::new();
    for name in COLLECTIONS {
        let first =
            [&beside].into_iter().chain(survey.paths()).map(|path| home_of(path, name)).find(|home| home.is_dir());
        let stamp = first.as_ref().and_then(|home| Stamp::read(home));
        let recipe = Recipe {
            program: program.to_owned(),
            ..stamp.as_ref().map_or_else(Stamp::usual_recipe, |it| it.0.clone())
        };
        match (Layout::of(name, &recipe, survey)?, first, stamp) {
            (Some(layout), Some(home), Some(_)) if layout.is_at(&home) => {}
            (_, Some(home), Some(_)) => {
                faults.push(format!("{} is out of date, or for another drover", home.display()))
            }
            (None, Some(home), None) if !has_originals(&home) => {}
            (_, Some(home), None) => faults.push(format!("community.{name} comes from {}", home.display())),
            (_, None, _) => faults.push(format!("community.{name} is on no path that Ansible searches")),
        }
    }
    let own_modules = Module::ALL.map(|module| playbooks.join(format!("library/{}.py", module.name())));
    faults.extend(
        own_modules.iter().filter(|path| path.exists()).map(|path| format!("the short name means {}", path.display())),
    );
    Ok(faults)
}

fn has_originals(home: &Path) -> bool {
    home.join("plugins/modules/proxmox.py").exists()
}
