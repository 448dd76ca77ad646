//! A cluster kept in a file between runs.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::cluster::Cluster;
use crate::error::Error;
use crate::tasks::Task;

/// Raise this when an older release could no longer read the file or would lose part of it, and keep reading the old.
const FORMAT: u64 = 3;
/// Room for some 200,000 guests.
const LARGEST_FILE: u64 = 256 << 20;

#[derive(Deserialize)]
struct Header {
    format: u64,
}

#[derive(Serialize, Deserialize)]
struct Contents<C, T> {
    format: u64,
    cluster: C,
    tasks: Vec<T>,
}

pub(crate) struct Store {
    path: PathBuf,
    /// A file of its own, because each save replaces the cluster's.
    _lock: File,
}

impl Store {
    pub(crate) fn open(path: &Path) -> Result<Self, Error> {
        if let Some(folder) = path.parent() {
            fs::create_dir_all(folder).map_err(file_error("create", folder))?;
        }
        let lock_path = path.with_added_extension("lock");
        let lock =
            File::options().create(true).append(true).open(&lock_path).map_err(file_error("open", &lock_path))?;
        match lock.try_lock() {
            Ok(()) => Ok(Self { path: path.to_owned(), _lock: lock }),
            Err(TryLockError::WouldBlock) => Err(Error::Busy { path: path.to_owned() }),
            Err(TryLockError::Error(source)) => Err(file_error("lock", &lock_path)(source)),
        }
    }

    pub(crate) fn load(&self) -> Result<Option<(Cluster, Vec<Task>)>, Error> {
        let bytes = match read_within_limit(&self.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            read => read.map_err(file_error("read", &self.path))?,
        };
        let damaged = |source: serde_json::Error| Error::Damaged { path: self.path.clone(), source: source.into() };
        let Header { format } = serde_json::from_slice(&bytes).map_err(damaged)?;
        if format > FORMAT {
            return Err(Error::Newer { path: self.path.clone(), version: format });
        }
        let contents: Contents<Cluster, Task> = serde_json::from_slice(&bytes).map_err(damaged)?;
        Ok(Some((contents.cluster, contents.tasks)))
    }

    /// Safe against the death of this process. Only [`Store::sync`] waits for the disk.
    pub(crate) fn save(&self, cluster: &Cluster, tasks: Vec<&Task>) -> Result<(), Error> {
        // The lock makes one fixed name safe, and a killed run then leaves no litter that grows.
        let draft = self.path.with_added_extension("new");
        let write = || {
            let bytes = serde_json::to_vec(&Contents { format: FORMAT, cluster, tasks })?;
            let mut options = File::options();
            #[cfg(unix)]
            std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
            options.write(true).create(true).truncate(true).open(&draft)?.write_all(&bytes)?;
            fs::rename(&draft, &self.path)
        };
        write().map_err(file_error("write", &self.path))
    }

    pub(crate) fn sync(&self) -> Result<(), Error> {
        File::open(&self.path).and_then(|file| file.sync_all()).map_err(file_error("write", &self.path))
    }
}

fn read_within_limit(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if File::open(path)?.take(LARGEST_FILE + 1).read_to_end(&mut bytes)? as u64 > LARGEST_FILE {
        return Err(io::Error::new(
            io::ErrorKind::FileTooLarge,
            format!("it is larger than {} MiB", LARGEST_FILE >> 20),
        ));
    }
    Ok(bytes)
}

fn file_error(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |source| Error::File { action, path: path.to_owned(), source }
}
