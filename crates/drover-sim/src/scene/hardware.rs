//! A scene's nodes and storages.

use std::collections::BTreeMap;

use drover_schema::check_format;

use super::reader::{Allowance, Fields, Read, Value, numbered};
use crate::cluster::{CONTENT_TYPES, Cluster, GIB, Node, Storage, StorageKind, Volume, VolumeName, is_name};

const MOST_NODES: usize = 64;
const MOST_BRIDGES: usize = 10_000;
const MOST_STORAGES: usize = 100;
/// A file on a local storage counts once for each node.
const MOST_FILES: usize = 100_000;

pub(super) fn nodes(scene: &Fields<'_>, now: u64) -> Read<Option<BTreeMap<String, Node>>> {
    let Some(section) = scene.get("nodes") else { return Ok(None) };
    let (mut allowance, mut bridges) = (Allowance::new(MOST_NODES, "nodes"), Allowance::new(MOST_BRIDGES, "bridges"));
    let mut nodes = BTreeMap::new();
    for entry in section.items() {
        let entry = entry.fields(&["name", "count", "cpus", "memory", "bridges"])?;
        let pattern = entry.need("name")?;
        for number in 1..=allowance.count(&entry)? {
            let mut node = Node::new(nodes.len() + 1, now);
            node.cpus = entry.or("cpus", node.cpus, |cpus| cpus.number(1..=8192))?;
            node.memory = entry.or("memory", node.memory, Value::size)?;
            if let Some(list) = entry.get("bridges") {
                bridges.spend(list.items().len(), list)?;
                let name = |item: Value<'_>| item.text_that(is_name, "names such as vmbr0").map(str::to_owned);
                node.bridges = list.items().into_iter().map(name).collect::<Read<_>>()?;
            }
            let name = numbered(pattern.text()?, number);
            if name.len() > 63 || name == "localhost" || check_format("pve-node", &name).is_err() {
                return pattern.must_be("a host name without dots");
            }
            if nodes.insert(name.clone(), node).is_some() {
                return pattern.mistake(format!("two nodes are named `{name}`; with `count`, put {{n}} in the name"));
            }
        }
    }
    if nodes.is_empty() { section.must_be("at least one node") } else { Ok(Some(nodes)) }
}

/// They replace the default ones, and with those goes the default template.
pub(super) fn add_storages(scene: &Fields<'_>, cluster: &mut Cluster, now: u64) -> Read {
    let Some(section) = scene.get("storages") else { return Ok(()) };
    Allowance::new(MOST_STORAGES, "storages").spend(section.items().len(), section)?;
    let mut files = Allowance::new(MOST_FILES, "files");
    cluster.storages.clear();
    cluster.guests.clear();
    for entry in section.items() {
        let entry = entry.fields(&["id", "type", "content", "size", "nodes", "files"])?;
        let is_id = |id: &str| id.len() <= 64 && check_format("pve-storage-id", id).is_ok();
        let id = entry.need("id")?.text_that(is_id, "a name such as local-lvm")?;
        let mut storage = storage(&entry, cluster)?;
        let mut places: Vec<&String> = cluster.nodes.keys().filter(|node| storage.is_on(node)).collect();
        if storage.kind.is_shared() {
            places.truncate(1);
        }
        for file in entry.items("files") {
            files.spend(places.len(), file)?;
            let (name, volume) = self::file(file, &storage, now)?;
            places.iter().for_each(|node| storage.volumes_mut(node).insert(name.to_owned(), volume.clone()));
        }
        if cluster.storages.insert(id.to_owned(), storage).is_some() {
            return entry.whole.mistake(format!("two storages are named `{id}`"));
        }
    }
    Ok(())
}

fn storage(entry: &Fields<'_>, cluster: &Cluster) -> Read<Storage> {
    let named = entry.need("type")?;
    let name = named.text()?;
    let Some(kind) = StorageKind::ALL.into_iter().find(|kind| kind.as_str() == name) else {
        return named.must_be(format!("one of {}", StorageKind::ALL.map(StorageKind::as_str).join(", ")));
    };
    let possible: Vec<&str> = CONTENT_TYPES.into_iter().filter(|content| kind.can_hold(content)).collect();
    let what = format!("among {} on {name}", possible.join(", "));
    let content = entry.or("content", possible.clone(), |list| {
        list.items().into_iter().map(|item| item.text_that(|text| possible.contains(&text), &what)).collect()
    })?;
    let mut storage = Storage::new(kind, &content, entry.or("size", 1024 * GIB, Value::size)?);
    storage.nodes = entry.names("nodes", |node| cluster.nodes.contains_key(node))?;
    Ok(storage)
}

fn file<'a>(file: Value<'a>, storage: &Storage, now: u64) -> Read<(&'a str, Volume)> {
    let file = file.fields(&["name", "size", "disk"])?;
    let fits = |name: &str| {
        name.len() <= 255 && VolumeName::parse(name).is_some_and(|it| it.owner.is_none() && storage.allows(it.content))
    };
    let name = file.need("name")?.text_that(fits, "a content type of this storage and a file, such as iso/a.iso")?;
    let used = file.need("size")?.size()?;
    Ok((name, Volume { size: file.or("disk", used, Value::size)?, used, created: now, ..Volume::default() }))
}
