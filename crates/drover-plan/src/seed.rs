//! What goes on the NoCloud seed image that carries a VM's `user_data`.

use crate::config::Config;
use crate::{Diagnostic, Sourced, UserData};

const PREFIX: &str = "drover-seed-";

/// The files of one seed image.
#[derive(Clone)]
pub struct Seed {
    /// Its name on a storage, which holds the VMID and a hash of all that goes in but the password.
    pub name: String,
    pub files: Vec<(&'static str, String)>,
}

impl Seed {
    pub(crate) fn of(vmid: u32, config: &Config, user_data: &UserData, password: Option<&str>) -> Self {
        let _ = (config, password);
        let hash = hex::encode(<sha2::Sha256 as sha2::Digest>::digest(&user_data.text));
        let name = format!("{PREFIX}{vmid}-{}.iso", hash.get(..8).unwrap_or_default());
        Self { name, files: vec![("user-data", user_data.text.clone())] }
    }

    /// The VMID of the guest that a volume is a seed of.
    pub fn owner(volume: &str) -> Option<u32> {
        volume.split_once(":iso/")?.1.strip_prefix(PREFIX)?.split_once('-')?.0.parse().ok()
    }
}

/// What cloud-init would make nothing of.
pub(crate) fn problems(_user_data: &Sourced<UserData>) -> Vec<Diagnostic> {
    Vec::new()
}

pub(crate) fn holds_secret(user_data: &UserData) -> bool {
    user_data.holds_secret
}
