//! An installed Salt, which has the stock deploy scripts and the way onto the event bus.

use std::path::{Path, PathBuf};

const PROGRAMS: [&str; 3] = ["salt-master", "salt-run", "salt-call"];
/// From the folder of its programs: in its own bundle, in a virtual environment, and as a distribution packs it.
const SCRIPT_FOLDERS: [&str; 2] = ["lib/python3*/site-packages", "../lib*/python3*/*-packages"];

pub(crate) struct Installation {
    folder: PathBuf,
}

impl Installation {
    pub(crate) fn find(search_path: &str) -> Option<Self> {
        let folders = std::env::split_paths(search_path).filter(|folder| folder.is_absolute());
        let program = folders.flat_map(|folder| PROGRAMS.map(|name| folder.join(name))).find(|path| path.is_file())?;
        Some(Self { folder: program.canonicalize().ok()?.parent()?.to_owned() })
    }

    pub(crate) fn python(&self) -> Option<PathBuf> {
        ["bin/python3", "python3"].map(|name| self.folder.join(name)).into_iter().find(|path| path.is_file())
    }

    pub(crate) fn script_folders(&self) -> impl Iterator<Item = PathBuf> + use<> {
        let folder = PathBuf::from(glob::Pattern::escape(&self.folder.to_string_lossy()));
        let matches = |pattern: &Path| glob::glob(&pattern.to_string_lossy()).into_iter().flatten().flatten();
        SCRIPT_FOLDERS.into_iter().flat_map(move |packages| matches(&folder.join(packages).join("salt/cloud/deploy")))
    }
}
