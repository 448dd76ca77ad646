//! What the planner asks about the images on this machine.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use drover_plan::internal::{Fact, Observed};
use sha2::{Digest, Sha256};

const CHUNK_BYTES: usize = 1 << 20;

pub(crate) async fn size(path: &Path) -> Observed<Fact> {
    with_file(path.to_owned(), |file| Ok(Fact::Size(file.metadata()?.len()))).await
}

pub(crate) async fn digest(path: &Path) -> Observed<Fact> {
    let digest = |mut file: File| {
        let (mut hash, mut chunk) = (Sha256::new(), vec![0; CHUNK_BYTES]);
        while let length @ 1.. = file.read(&mut chunk)? {
            hash.update(chunk.split_at(length).0);
        }
        Ok(Fact::Digest(hex::encode(hash.finalize())))
    };
    with_file(path.to_owned(), digest).await
}

async fn with_file(path: PathBuf, read: impl FnOnce(File) -> io::Result<Fact> + Send + 'static) -> Observed<Fact> {
    // A pipe or a device may never end.
    let open =
        move || if path.metadata()?.is_file() { File::open(path) } else { Err(io::ErrorKind::InvalidInput.into()) };
    match tokio::task::spawn_blocking(|| read(open()?)).await {
        Ok(Ok(fact)) => Observed::Known(fact),
        Ok(Err(error)) if error.kind() == io::ErrorKind::NotFound => Observed::Absent,
        _ => Observed::Forbidden,
    }
}
