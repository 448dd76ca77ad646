//! A cluster as its administrator sees it, without what chance decides.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use drover_plan::Mark;
use drover_sim::{Content, Simulator, StoredVolume};
use serde_json::Value;

use super::wire::{STRANGERS_NAME, Strangers};

/// What the slots held before the story began, such as `vm scsi1`.
pub(super) type Data = HashMap<Content, String>;

pub(super) struct Guest {
    pub(super) vmid: u32,
    /// Such as `/nodes/pve1/qemu/100`.
    pub(super) path: String,
    /// Its key, or its VMID if it has no mark.
    name: String,
    row: Value,
    config: BTreeMap<String, String>,
}

impl Guest {
    pub(super) fn uses(&self, volume: &StoredVolume) -> bool {
        let is_near = volume.node.as_ref().is_none_or(|node| self.row["node"] == **node);
        is_near && self.config.values().any(|text| text.split(',').any(|part| is_same(part, &volume.volid)))
    }
}

fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

async fn get(sim: &Simulator, path: &str) -> Value {
    sim.call("GET", path, &[]).await.unwrap_or_default()
}

pub(super) async fn guests(sim: &Simulator) -> Vec<Guest> {
    let mut guests = Vec::new();
    for row in sim.call("GET", "/cluster/resources", &[("type", "vm")]).await.unwrap().as_array().unwrap() {
        let vmid = row["vmid"].as_u64().unwrap() as u32;
        let path = format!("/nodes/{}/{}/{vmid}", text(&row["node"]), text(&row["type"]));
        let config = get(sim, &format!("{path}/config")).await;
        let config: BTreeMap<_, _> =
            config.as_object().into_iter().flatten().map(|(key, it)| (key.clone(), text(it))).collect();
        let mark = Mark::find(config.get("description").map_or("", String::as_str)).unwrap();
        let name = mark.map_or(vmid.to_string(), |mark| mark.guest);
        guests.push(Guest { vmid, path, name, row: row.clone(), config });
    }
    guests
}

/// Writes to every disk of the fleet, as its guests would.
pub(super) async fn fill(sim: &Simulator) -> Data {
    let mut data = Data::new();
    for guest in guests(sim).await.iter().filter(|guest| !guest.config.contains_key("template")) {
        let disks = guest.config.iter().filter(|(_, text)| text.contains("-disk-"));
        data.extend(
            disks.filter_map(|(slot, _)| Some((sim.write_to(guest.vmid, slot)?, format!("{} {slot}", guest.name)))),
        );
    }
    data
}

/// One line for each fact. A guest that is there twice has its lines twice.
pub(super) async fn take(sim: &Simulator, data: &Data) -> Vec<String> {
    let (guests, mut lines) = (guests(sim).await, Vec::new());
    for guest in guests.iter().filter(|guest| guest.config.get("name").is_none_or(|name| name != STRANGERS_NAME)) {
        let Guest { name, row, path, .. } = guest;
        let status = get(sim, &format!("{path}/status/current")).await;
        lines.push(format!(
            "{name}: {} on {}, pool {}, HA {}",
            status["status"], row["node"], row["pool"], status["ha"]["managed"]
        ));
        for (key, value) in guest.config.iter().filter(|(key, _)| !DRAWN.contains(&key.as_str())) {
            let content = sim.content_of(guest.vmid, key).and_then(|content| data.get(&content));
            lines.push(format!(
                "{name}: {key} = {}{}",
                steady(key, value),
                content.map(|it| format!(" with the data of {it}")).unwrap_or_default()
            ));
        }
        let rows = get(sim, &format!("{path}/pending")).await;
        let pending =
            rows.as_array().into_iter().flatten().filter(|row| row.get("pending").or(row.get("delete")).is_some());
        lines.extend(pending.map(|row| format!("{name}: {} is pending", row["key"])));
    }
    for volume in sim.volumes() {
        if (volume.owner.is_some() || volume.volid.contains("seed")) && !guests.iter().any(|guest| guest.uses(&volume))
        {
            lines.push(format!("orphan: {} on {:?}", volume.volid, volume.node));
        }
    }
    for rule in get(sim, "/cluster/ha/rules").await.as_array().into_iter().flatten() {
        lines.push(format!("a rule for {}", text(&rule["resources"]).split(',').count()));
    }
    lines.push(format!("{} under HA", get(sim, "/cluster/ha/resources").await.as_array().unwrap().len()));
    lines.sort();
    lines
}

fn is_same(named: &str, volid: &str) -> bool {
    let ends = |volume: &'_ str| {
        volume.split_once(':').map(|(storage, name)| (storage.to_owned(), name.rsplit('/').next().map(str::to_owned)))
    };
    ends(named) == ends(volid)
}

/// Options that Proxmox draws, and one that the simulator's own strangers set.
const DRAWN: [&str; 5] = ["digest", "meta", "smbios1", "vmgenid", "cpuunits"];

/// A value without its ids, MACs and what strangers add.
fn steady(key: &str, text: &str) -> String {
    if key == "description" {
        let words = text.split_whitespace().skip_while(|word| *word != "<!--");
        let is_steady = |word: &&str| !["vmid=", "born=", "from=clone"].iter().any(|field| word.starts_with(field));
        return words.filter(is_steady).collect::<Vec<_>>().join(" ");
    }
    let parts = text.split(',').filter(|part| !part.starts_with("rate=")).map(|part| match part.split_once(':') {
        Some((start, _)) => start,
        None => part,
    });
    parts.collect::<BTreeSet<_>>().into_iter().collect::<Vec<_>>().join(",")
}

/// What is missing of the strangers' work.
pub(super) async fn harm_to(sim: &Simulator, strangers: &Strangers) -> Option<String> {
    let guests = guests(sim).await;
    let config = |vmid: u32| guests.iter().find(|guest| guest.vmid == vmid).map(|guest| &guest.config);
    let is_touched = |(vmid, digest): &(&u32, &String)| config(**vmid).is_none_or(|it| !digest.contains(&it["digest"]));
    let is_lost =
        |(vmid, option, text): &&(u32, &str, String)| config(*vmid).is_some_and(|it| !it[*option].contains(text));
    let touched =
        strangers.guests.iter().find(is_touched).map(|(vmid, _)| format!("a stranger's guest is touched: {vmid}"));
    touched.or_else(|| strangers.edits.iter().find(is_lost).map(|edit| format!("a stranger's edit is lost: {edit:?}")))
}
