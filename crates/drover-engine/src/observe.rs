//! Reads what the planner asks for, round by round, each round side by side.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use drover_api::{
    Client, ConfigRow, Error, ErrorKind, GuestRef, GuestRow, Method, NodeRow, Request, Resources, StorageRow,
};
use drover_plan::internal::{
    Config, Fact, HaList, Hardware, Listed, Observed, Place, Read, Section, Snapshot, Storage,
};
use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::Value;

use crate::local_files;

/// More than the client sends at once. A read that waits for its turn takes kilobytes, and a round may have thousands.
const READS_BEGUN: usize = 64;

pub(crate) async fn plan<T>(client: &Client, planner: impl Fn(&Snapshot) -> Result<T, Vec<Read>>) -> Result<T, Error> {
    let (release, resources) = tokio::join!(biased; client.release(), client.resources());
    let release = release?;
    let (nodes, hardware, guests, facts) = Default::default();
    let mut snapshot = Snapshot { release, login: client.identity().to_owned(), nodes, hardware, guests, facts };
    enter_list(resources?, &mut snapshot);
    let mut sought_again = HashSet::new();
    loop {
        let reads = match planner(&snapshot) {
            Ok(plan) => return Ok(plan),
            Err(reads) => reads,
        };
        let answered = |read| async move { observe(client, &read).await.map(|answer| (read, answer)) };
        let mut answers = stream::iter(reads).map(answered).buffer_unordered(READS_BEGUN);
        let mut is_outdated = false;
        while let Some((read, answer)) = answers.try_next().await? {
            match (&read, answer) {
                // The guest has moved or gone since the list was made.
                (Read::Config(_), Observed::Absent) if sought_again.insert(read.clone()) => is_outdated = true,
                (_, answer) => drop(snapshot.facts.insert(read, answer)),
            }
        }
        if is_outdated {
            enter_list(client.resources().await?, &mut snapshot);
        }
    }
}

fn enter_list(resources: Resources, snapshot: &mut Snapshot) {
    let hardware = |node: &NodeRow| (node.node.clone(), Hardware { cpus: node.maxcpu, memory: node.maxmem });
    snapshot.hardware = resources.nodes.iter().map(hardware).collect();
    snapshot.nodes = resources.nodes.iter().map(|node| (node.node.clone(), node.may_answer())).collect();
    snapshot.guests = by_vmid(resources.guests);
}

async fn observe(client: &Client, read: &Read) -> Result<Observed<Fact>, Error> {
    match fetch(client, read).await {
        Ok(fact) => Ok(fact),
        Err(error) => match (error.kind(), read) {
            (ErrorKind::Missing, Read::Quorum) => Ok(Observed::Unreachable),
            (ErrorKind::Missing, _) => Ok(Observed::Absent),
            (ErrorKind::Forbidden, _) => Ok(Observed::Forbidden),
            (ErrorKind::NodeUnreachable, _) => Ok(Observed::Unreachable),
            (ErrorKind::OutcomeUnknown, _) if error.status().is_some() => Ok(Observed::Unreachable),
            // These only foresee a refusal. If it comes after all, it comes in Proxmox's own words.
            (
                ErrorKind::Refused | ErrorKind::Parameter,
                Read::Volumes { .. }
                | Read::VolumeSize { .. }
                | Read::Mappings(_)
                | Read::Rights(_)
                | Read::Vnets
                | Read::Quorum,
            ) => Ok(Observed::Unreachable),
            (ErrorKind::Refused, Read::Ha(HaList::Groups)) => Ok(Observed::Absent),
            _ => Err(error),
        },
    }
}

async fn fetch(client: &Client, read: &Read) -> Result<Observed<Fact>, Error> {
    let fact = match read {
        Read::Config(place) => Some(Fact::Config(config(client, place).await?)),
        Read::Guests { node, kind } => Some(Fact::Guests(by_vmid(client.guests_on(node, *kind).await?))),
        Read::Storages { node } => {
            Some(Fact::Storages(client.storages(node).await?.into_iter().map(storage).collect()))
        }
        Read::Bridges { node } => Some(Fact::Names(client.bridges(node).await?.into_iter().collect())),
        Read::Volumes { node, storage, content } => {
            Some(Fact::Names(client.volumes(node, storage, content).await?.into_iter().map(|row| row.volid).collect()))
        }
        Read::VolumeSize { node, volume } => {
            let storage = volume.split(':').next().unwrap_or_default();
            client.volume_size(node, storage, volume).await?.map(Fact::Size)
        }
        Read::Pool(name) => client.call(&Request::for_pool(Method::Get, name)).await.map(|_| Some(Fact::Exists))?,
        Read::Pause(place) => client.status(&guest_ref(place)).await?.is_paused().then_some(Fact::Exists),
        Read::Vmid(vmid) => client.is_vmid_taken(*vmid).await?.then_some(Fact::Exists),
        Read::NextVmid => Some(Fact::Vmid(client.next_vmid().await?)),
        Read::RawLines(place) => Some(Fact::Lines(client.raw_lines(&guest_ref(place)).await?)),
        Read::Snapshots(place) => {
            Some(Fact::Names(client.snapshot_rows(&guest_ref(place)).await?.into_iter().map(|row| row.name).collect()))
        }
        Read::SnapshotConfig(place, name) => {
            let options = client.call(&guest_ref(place).request(Method::Get, &["snapshot", name, "config"])).await?;
            let mut config = Config::default();
            section(&options).iter().for_each(|(key, value)| config.set(key, value));
            Some(Fact::Config(config))
        }
        Read::Mappings(kind) => {
            let rows = client.call(&Request::new(Method::Get, ["cluster", "mapping", kind])).await?;
            Some(Fact::Mappings(rows.as_array().into_iter().flatten().filter_map(mapping).collect()))
        }
        Read::Ha(list) => Some(Fact::Sections(ha_sections(client, *list).await?)),
        Read::Rights(path) => {
            let request =
                Request::new(Method::Get, ["access", "permissions"]).with_all(path.iter().map(|it| ("path", it)));
            let paths = client.call(&request).await?;
            let held =
                |privileges| section(privileges).into_iter().map(|(name, reaches)| (name, reaches == "1")).collect();
            paths
                .as_object()
                .map(|paths| Fact::Rights(paths.iter().map(|(path, it)| (path.clone(), held(it))).collect()))
        }
        Read::Vnets => Some(Fact::Sections(sections(client, ["cluster", "sdn", "vnets"], "vnet").await?)),
        Read::Quorum => {
            let rows = sections(client, ["cluster", "status"], "type").await?;
            let has_lost = rows.get("cluster").and_then(|cluster| cluster.get("quorate")).is_some_and(|it| it == "0");
            (!has_lost).then_some(Fact::Exists)
        }
        Read::FileSize(path) => return Ok(local_files::size(path).await),
        Read::FileDigest(path) => return Ok(local_files::digest(path).await),
    };
    Ok(fact.map_or(Observed::Absent, Observed::Known))
}

pub(crate) async fn ha_sections(client: &Client, list: HaList) -> Result<BTreeMap<String, Section>, Error> {
    let (name, id) = match list {
        HaList::Resources => ("resources", "sid"),
        HaList::Groups => ("groups", "group"),
        HaList::Rules => ("rules", "rule"),
    };
    sections(client, ["cluster", "ha", name], id).await
}

/// The rows of a list, by their field `id`.
async fn sections<const N: usize>(
    client: &Client,
    path: [&str; N],
    id: &str,
) -> Result<BTreeMap<String, Section>, Error> {
    let rows = client.call(&Request::new(Method::Get, path)).await?;
    let sections = rows.as_array().into_iter().flatten().map(section);
    Ok(sections.filter_map(|section| Some((section.get(id)?.clone(), section))).collect())
}

/// An object's plain values, as text.
pub(crate) fn section(object: &Value) -> Section {
    object.as_object().into_iter().flatten().filter_map(|(key, value)| Some((key.clone(), scalar(value)?))).collect()
}

pub(crate) fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        Value::Bool(is_on) => Some(u8::from(*is_on).to_string()),
        Value::Null | Value::Array(_) | Value::Object(_) => None,
    }
}

/// A mapping's name, and the nodes that have it.
fn mapping(row: &Value) -> Option<(String, BTreeSet<String>)> {
    let entries = row.get("map")?.as_array()?.iter().filter_map(Value::as_str);
    let nodes = entries.flat_map(|entry| entry.split(',')).filter_map(|part| part.strip_prefix("node="));
    Some((row.get("id")?.as_str()?.to_owned(), nodes.map(str::to_owned).collect()))
}

pub(crate) fn guest_ref(place: &Place) -> GuestRef {
    GuestRef::new(&place.node, place.kind, place.vmid)
}

pub(crate) async fn config(client: &Client, place: &Place) -> Result<Config, Error> {
    let mut config = Config::default();
    for ConfigRow { key, value, pending, delete, .. } in client.config(&guest_ref(place)).await? {
        match (value, pending) {
            (value, _) if delete => config.set_pending(&key, value, None),
            (value, Some(pending)) => config.set_pending(&key, value, Some(pending)),
            (value, None) => config.set(&key, &value.unwrap_or_default()),
        }
    }
    Ok(config)
}

fn by_vmid(rows: Vec<GuestRow>) -> BTreeMap<u32, Listed> {
    let listed = |row: GuestRow| Listed {
        paused: row.is_paused(),
        place: Place { node: row.node, kind: row.kind, vmid: row.vmid },
        name: row.name,
        running: (row.status != "unknown").then(|| row.status != "stopped"),

        template: row.template,
        memory: row.maxmem.unwrap_or_default(),
        tags: row.tags,
        pool: row.pool,
        lock: row.lock,
        is_managed: row.hastate.is_some_and(|state| state != "ignored"),
    };
    rows.into_iter().map(|row| (row.vmid, listed(row))).collect()
}

pub(crate) fn storage(row: StorageRow) -> Storage {
    let is_usable = row.enabled != Some(false) && row.active != Some(false);
    Storage {
        id: row.storage,
        plugin: row.plugin,
        content: row.content,
        is_shared: row.shared,
        is_usable,
        free: row.avail,
    }
}
