//! The corner of a cluster that the checks keep to, and what they find there to work with.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use serde_json::Value;

use crate::drover::{Checked, Drover, Finding, items, text};

const FEWEST_VMIDS: usize = 20;

pub(crate) struct Site {
    pub(crate) pool: String,
    pub(crate) vmids: RangeInclusive<u32>,
    pub(crate) node: String,
    pub(crate) storage: String,
    pub(crate) storage_type: String,
    pub(crate) bridge: String,
    pub(crate) ostemplate: Option<String>,
    pub(crate) image: Option<String>,
}

impl Site {
    /// Takes what was given, and for the rest the first thing that suits.
    pub(crate) fn survey(drover: &Drover, given: &BTreeMap<String, String>) -> Checked<Self> {
        let lack = |what: &str, name: &str| Finding::Failed(format!("found no {what}; see DROVER_TEST_{name}"));
        let is_meant = |name: &str, value: &Value| given.get(name).is_none_or(|given| *given == text(value));
        let nodes = drover.run(&["nodes"]).exits(0)?.json;
        let node = items(&nodes).find(|node| node["status"] == "online" && is_meant("NODE", &node["name"]));
        let node = node.ok_or_else(|| lack("such online node", "NODE"))?;
        let holds = |storage: &Value, content: &str| items(&storage["content"]).any(|held| held == content);
        let storage = items(&node["storages"])
            .find(|it| {
                is_meant("STORAGE", &it["name"]) && it["active"] == true && holds(it, "images") && holds(it, "rootdir")
            })
            .ok_or_else(|| lack("storage for both VMs and containers", "STORAGE"))?;
        let bridge =
            items(&node["bridges"]).find(|it| is_meant("BRIDGE", it)).ok_or_else(|| lack("bridge", "BRIDGE"))?;
        let images = drover.run(&["images"]).exits(0)?.json;
        let file = |name: &str, kind: &str| {
            let is_there =
                |image: &&Value| image["type"] == kind && items(&image["nodes"]).any(|it| *it == node["name"]);
            let found =
                items(&images).filter(is_there).map(|image| text(&image["name"])).find(|it| !it.ends_with(".ova"));
            given.get(name).cloned().or(found)
        };
        let range = given.get("VMIDS").map_or("990000-990099", String::as_str).split_once('-');
        let vmids = range.and_then(|(first, last)| Some(first.parse().ok()?..=last.parse().ok()?));
        Ok(Self {
            pool: given.get("POOL").map_or("drover-test", String::as_str).to_owned(),
            vmids: vmids
                .filter(|it| it.size_hint().0 >= FEWEST_VMIDS)
                .ok_or_else(|| lack("range of 20 ids or more", "VMIDS"))?,
            node: text(&node["name"]),
            storage: text(&storage["name"]),
            storage_type: text(&storage["type"]),
            bridge: text(bridge),
            ostemplate: file("OSTEMPLATE", "ostemplate"),
            image: file("IMAGE", "disk"),
        })
    }

    pub(crate) fn has_vmid(&self, vmid: &Value) -> bool {
        text(vmid).parse().is_ok_and(|vmid| self.vmids.contains(&vmid))
    }
}
