//! Why a guest is not as planned.

use drover_api::Error;

pub(crate) enum Failure {
    Proxmox(Error),
    Own(String),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Proxmox(error)
    }
}
