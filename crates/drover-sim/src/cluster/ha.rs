//! What the high-availability stack is told to do, and how far its manager has got.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// One entry of a section config file.
pub(crate) type Section = BTreeMap<String, String>;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Ha {
    /// By service id, such as `vm:100`.
    pub(crate) resources: BTreeMap<String, Section>,
    pub(crate) groups: BTreeMap<String, Section>,
    pub(crate) rules: BTreeMap<String, Section>,
}

impl Ha {
    pub(crate) fn is_unused(&self) -> bool {
        self.resources.is_empty() && self.groups.is_empty() && self.rules.is_empty()
    }
}
