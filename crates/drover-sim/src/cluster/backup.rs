//! What a backup archive holds.

use std::collections::BTreeMap;

use drover_schema::GuestKind;
use serde::{Deserialize, Serialize};

use super::Content;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Backup {
    #[serde(rename = "type")]
    pub(crate) kind: GuestKind,
    /// The guest's config at the time.
    pub(crate) values: BTreeMap<String, String>,
    /// The size of each disk that was saved, by key.
    pub(crate) sizes: BTreeMap<String, u64>,
    /// What each of those held.
    #[serde(default)]
    pub(crate) contents: BTreeMap<String, Content>,
}
