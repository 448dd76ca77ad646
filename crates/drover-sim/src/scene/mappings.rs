//! A scene's resource mappings and VNets.

use drover_schema::check_format;

use super::reader::{Allowance, Fields, Read, Value};
use crate::api::mappings;
use crate::cluster::{Cluster, Mapping, MappingKind, Vnet};
use crate::params::like;

const MOST_MAP_ENTRIES: usize = 10_000;
const MOST_VNETS: usize = 10_000;

/// They replace the default ones.
pub(super) fn add(scene: &Fields<'_>, cluster: &mut Cluster) -> Read {
    let Some(section) = scene.get("mappings") else { return Ok(()) };
    let mut allowance = Allowance::new(MOST_MAP_ENTRIES, "entries in mappings");
    cluster.mappings.clear();
    for entry in section.items() {
        let entry = entry.fields(&["type", "id", "map", "description", "live-migration-capable"])?;
        let named = entry.need("type")?;
        let name = named.text()?;
        let Some(kind) = MappingKind::ALL.into_iter().find(|kind| kind.as_str() == name) else {
            return named.must_be("pci, usb or dir");
        };
        let id = entry.need("id")?.text_that(|id| check_format("pve-configid", id).is_ok(), "a name such as gpu")?;
        let (items, declared) = (entry.need("map")?.items(), mappings::map(kind));
        allowance.spend(items.len().max(1), entry.whole)?;
        let checked = |item: Value<'_>| match declared.check("map", item.text()?, cluster.release) {
            Ok(()) => Ok(item.text()?.to_owned()),
            Err(reason) => item.mistake(format!("`map`: {}", reason.split_whitespace().collect::<Vec<_>>().join(" "))),
        };
        let live_migration_capable = match entry.get("live-migration-capable") {
            Some(flag) if kind != MappingKind::Pci => return flag.must_be("left out, unless the type is pci"),
            flag => flag.map(Value::flag).transpose()?.map(u8::from),
        };
        let map = items.into_iter().map(checked).collect::<Read<_>>()?;
        let mapping =
            Mapping { map, description: entry.optional_text("description")?, mdev: None, live_migration_capable };
        entry.whole.blame(mappings::add(cluster, kind, id, mapping))?;
    }
    Ok(())
}

pub(super) fn add_vnets(scene: &Fields<'_>, cluster: &mut Cluster) -> Read {
    let mut allowance = Allowance::new(MOST_VNETS, "VNets");
    for entry in scene.items("vnets") {
        allowance.spend(1, entry)?;
        let entry = entry.fields(&["name", "zone", "nodes"])?;
        let is_id = like!("[a-zA-Z][a-zA-Z0-9]{1,7}");
        let id = |key| entry.need(key)?.text_that(is_id, "2 to 8 letters and digits").map(str::to_owned);
        let name = id("name")?;
        let vnet = Vnet { zone: id("zone")?, nodes: entry.names("nodes", |node| cluster.nodes.contains_key(node))? };
        if cluster.vnets.insert(name.clone(), vnet).is_some() {
            return entry.whole.mistake(format!("two VNets are named `{name}`"));
        }
    }
    Ok(())
}
