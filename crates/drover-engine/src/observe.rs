//! Reads what the planner asks for, round by round, each round side by side.

use std::collections::{BTreeMap, HashMap, HashSet};

use drover_api::{Client, ConfigRow, Error, ErrorKind, GuestRef, GuestRow, Method, Request, StorageRow};
use drover_plan::internal::{self, Config, Fact, Listed, Observed, Place, Read, Snapshot, Storage};
use drover_plan::{Goal, Plan, Wanted};
use futures_util::future::join_all;

pub(crate) async fn plan(client: &Client, wanted: &Wanted, goal: &Goal) -> Result<Plan, Error> {
    // Alone, so that a wrong password is tried once.
    let release = client.release().await?;
    let mut snapshot = Snapshot { release, nodes: BTreeMap::new(), guests: BTreeMap::new(), facts: HashMap::new() };
    list(client, &mut snapshot).await?;
    let mut sought_again = HashSet::new();
    loop {
        let reads = match internal::plan(wanted, goal, &snapshot) {
            Ok(plan) => return Ok(plan),
            Err(reads) => reads,
        };
        let answers = join_all(reads.iter().map(|read| observe(client, read))).await;
        let mut is_outdated = false;
        for (read, answer) in reads.into_iter().zip(answers) {
            match (&read, answer?) {
                // The guest has moved or gone since the list was made.
                (Read::Config(_), Observed::Absent) if sought_again.insert(read.clone()) => is_outdated = true,
                (_, answer) => drop(snapshot.facts.insert(read, answer)),
            }
        }
        if is_outdated {
            list(client, &mut snapshot).await?;
        }
    }
}

async fn list(client: &Client, snapshot: &mut Snapshot) -> Result<(), Error> {
    let resources = client.resources().await?;
    // A node whose statistics are late is `unknown`, and may well answer.
    snapshot.nodes = resources.nodes.into_iter().map(|node| (node.node, node.status != "offline")).collect();
    snapshot.guests = by_vmid(resources.guests);
    Ok(())
}

async fn observe(client: &Client, read: &Read) -> Result<Observed<Fact>, Error> {
    match fetch(client, read).await {
        Ok(fact) => Ok(fact.map_or(Observed::Absent, Observed::Known)),
        Err(error) => match (error.kind(), read) {
            (ErrorKind::Missing, _) => Ok(Observed::Absent),
            (ErrorKind::Forbidden, _) => Ok(Observed::Forbidden),
            (ErrorKind::NodeUnreachable, _) => Ok(Observed::Unreachable),
            (ErrorKind::OutcomeUnknown, _) if error.status().is_some() => Ok(Observed::Unreachable),
            // These only foresee a refusal. If it comes after all, it comes in Proxmox's own words.
            (ErrorKind::Refused | ErrorKind::Parameter, Read::Volumes { .. } | Read::VolumeSize { .. }) => {
                Ok(Observed::Unreachable)
            }
            _ => Err(error),
        },
    }
}

async fn fetch(client: &Client, read: &Read) -> Result<Option<Fact>, Error> {
    Ok(match read {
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
        Read::Pause(place) => client.is_paused(&guest_ref(place)).await?.then_some(Fact::Exists),
        Read::Vmid(vmid) => client.is_vmid_taken(*vmid).await?.then_some(Fact::Exists),
    })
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
        place: Place { node: row.node, kind: row.kind, vmid: row.vmid },
        name: row.name,
        running: (row.status != "unknown").then(|| row.status != "stopped"),
        paused: row.status == "paused",
        template: row.template,
        memory: row.maxmem.unwrap_or_default(),
        tags: row.tags,
        pool: row.pool,
    };
    rows.into_iter().map(|row| (row.vmid, listed(row))).collect()
}

fn storage(row: StorageRow) -> Storage {
    let is_usable = row.enabled != Some(false) && row.active != Some(false);
    Storage { id: row.storage, plugin: row.plugin, content: row.content, is_shared: row.shared, is_usable }
}
