//! The options of the whole cluster that bear on guests.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::Vmid;
use crate::options;
use crate::params::property_string::{self, as_digit};

/// Each option as it was written.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Datacenter(pub(crate) BTreeMap<String, String>);

impl Datacenter {
    pub(crate) fn get(&self, option: &str) -> Option<&str> {
        self.0.get(option).map(String::as_str)
    }

    pub(crate) fn properties(&self, option: &str) -> BTreeMap<&str, &str> {
        property_string::split(self.get(option).unwrap_or_default()).unwrap_or_default()
    }

    pub(crate) fn property(&self, option: &str, name: &str) -> Option<&str> {
        self.properties(option).get(name).copied()
    }

    pub(crate) fn mac_prefix(&self) -> &str {
        self.get("mac_prefix").unwrap_or("BC:24:11")
    }

    pub(crate) fn next_ids(&self) -> Range<Vmid> {
        let bound = |name| self.property("next-id", name)?.parse().ok();
        bound("lower").unwrap_or(100)..bound("upper").unwrap_or(1_000_000)
    }

    /// Tags as an update stores them.
    pub(crate) fn tidy_tags(&self, text: &str) -> String {
        let keeps_case = self.property("tag-style", "case-sensitive").is_some_and(|flag| as_digit(flag) == "1");
        let mut tags: Vec<String> = Vec::new();
        for tag in options::list(&if keeps_case { text.to_owned() } else { text.to_lowercase() }) {
            if !tags.contains(&tag) {
                tags.push(tag);
            }
        }
        if self.property("tag-style", "ordering") != Some("config") {
            tags.sort();
        }
        tags.join(";")
    }
}
