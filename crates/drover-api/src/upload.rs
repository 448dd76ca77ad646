//! Putting a file on a storage.

use std::fmt;
use std::path::PathBuf;

use sha2::{Digest, Sha256};

use crate::multipart::{FilePart, Source};
use crate::{Client, Error, ErrorKind, Method, Request, TaskEnd};

/// A file for a storage. `content` is `iso`, `vztmpl` or `import`. A file of the same name is replaced.
#[derive(Clone)]
pub struct Upload {
    request: Request,
    filename: String,
    checksum: Option<(String, String)>,
    source: Source,
}

impl Upload {
    /// An upload of the file at `path`, which is read as it is sent.
    pub fn of_file(node: &str, storage: &str, content: &str, filename: &str, path: impl Into<PathBuf>) -> Self {
        Self::new(node, storage, content, filename, Source::File(path.into()))
    }

    /// An upload of `bytes`, with their SHA-256 as its checksum.
    pub fn of_bytes(node: &str, storage: &str, content: &str, filename: &str, bytes: impl Into<Vec<u8>>) -> Self {
        let bytes = bytes.into();
        let digits = hex::encode(Sha256::digest(&bytes));
        Self::new(node, storage, content, filename, Source::Bytes(bytes.into())).with_checksum("sha256", digits)
    }

    fn new(node: &str, storage: &str, content: &str, filename: &str, source: Source) -> Self {
        let request = Request::new(Method::Post, ["nodes", node, "storage", storage, "upload"]);
        Self { request: request.with("content", content), filename: filename.to_owned(), checksum: None, source }
    }

    /// Has Proxmox refuse the file unless it has this checksum.
    #[must_use]
    pub fn with_checksum(self, algorithm: impl Into<String>, digits: impl Into<String>) -> Self {
        Self { checksum: Some((algorithm.into(), digits.into())), ..self }
    }

    /// Proxmox finds the fields only in this order.
    fn request(&self) -> Request {
        let checksum =
            self.checksum.iter().flat_map(|(name, digits)| [("checksum-algorithm", name), ("checksum", digits)]);
        self.request.clone().with_all(checksum).with("filename", &self.filename)
    }
}

impl fmt::Debug for Upload {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:?}", self.request())
    }
}

impl Client {
    /// Sends a file, and waits until it is on its storage. `progress` is told the bytes sent and the file's size.
    pub async fn upload(&self, upload: &Upload, progress: &(dyn Fn(u64, u64) + Sync)) -> Result<TaskEnd, Error> {
        let request = upload.request();
        // The name goes between quotes in a header, and Proxmox knows no way to escape one.
        if upload.filename.is_empty() || upload.filename.contains(|c: char| c == '"' || c.is_control()) {
            let message = "a file's name may not be empty, or hold a quote or a control character";
            return Err(Error::new(ErrorKind::Parameter, &request, message));
        }
        let file = FilePart { source: &upload.source, progress };
        let answer = self.0.login.send(&self.0.transport, &request, Some(file)).await?;
        self.follow(&request, &answer).await
    }
}
