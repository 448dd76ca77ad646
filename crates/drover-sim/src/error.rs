//! What can go wrong with the simulator itself, as opposed to a call that it refuses.

use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;

/// The simulator could not be opened, saved or served.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Another process has the stored cluster open.
    #[error("the simulated cluster in {} is in use by another process", path.display())]
    Busy {
        /// The cluster's file.
        path: PathBuf,
    },
    /// The file was written in a later format. It is left as it is.
    #[error("the simulated cluster in {} has format {version}, which needs a newer release", path.display())]
    Newer {
        /// The cluster's file.
        path: PathBuf,
        /// The format that the file declares.
        version: u64,
    },
    /// The file does not hold a cluster. It is left as it is.
    #[error("the simulated cluster in {} is damaged", path.display())]
    Damaged {
        /// The cluster's file.
        path: PathBuf,
        /// Where reading stopped.
        source: io::Error,
    },
    /// The file could not be read or written.
    #[error("cannot {action} {}", path.display())]
    File {
        /// What was tried.
        action: &'static str,
        /// The file or folder.
        path: PathBuf,
        /// The system's reason.
        source: io::Error,
    },
    /// The request log could not be written.
    #[error("cannot write the request log {}", path.display())]
    Log {
        /// The log's file.
        path: PathBuf,
        /// The system's reason.
        source: io::Error,
    },
    /// The address could not be bound.
    #[error("cannot listen on {address}")]
    Listen {
        /// The address asked for.
        address: SocketAddr,
        /// The system's reason.
        source: io::Error,
    },
    /// The server's certificate could not be made.
    #[error("cannot make the simulator's certificate")]
    Certificate(#[source] Box<dyn std::error::Error + Send + Sync>),
}

impl Error {
    /// Whether another process has the cluster open, so that trying later may work.
    pub fn is_busy(&self) -> bool {
        matches!(self, Self::Busy { .. })
    }
}
