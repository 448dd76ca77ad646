//! Every guest that this login can see.

use std::collections::{BTreeSet, HashMap};

use drover_api::{Client, Error, GuestRef, GuestRow, Resources};
use drover_plan::internal::Place;
use drover_schema::GuestKind;
use futures_util::future::join_all;
use serde::Serialize;

use super::{Gaps, Listing};

const UNKNOWN: &str = "unknown";

/// A guest in a list.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Guest {
    /// Its id.
    pub vmid: u32,
    /// Its name or host name, which an offline node's guests may lack.
    pub name: Option<String>,
    /// Its type.
    #[serde(rename = "type")]
    pub kind: GuestKind,
    /// Its node.
    pub node: String,
    /// `running`, `stopped`, `unknown`, or a QEMU run state such as `paused`.
    pub status: String,
    /// Whether it is a template.
    pub template: bool,
    /// Its memory, in bytes.
    pub memory: Option<u64>,
    /// Its pool.
    pub pool: Option<String>,
    /// Its tags.
    pub tags: Vec<String>,
    /// The `lock` in its config.
    pub lock: Option<String>,
}

impl Guest {
    /// The cluster's row lags by some seconds, so the node's own has the last word on all that it knows.
    fn new(listed: &GuestRow, live: Option<GuestRow>) -> Self {
        let has_finer_state = !matches!(listed.status.as_str(), "" | "stopped" | UNKNOWN);
        let status = match &live {
            // A node's list calls a paused VM running.
            Some(live) if live.status == "running" && has_finer_state => listed.status.clone(),
            Some(live) => live.status.clone(),
            None => UNKNOWN.to_owned(),
        };
        let row = live.unwrap_or_else(|| listed.clone());
        Self {
            vmid: row.vmid,
            name: row.name,
            kind: row.kind,
            node: row.node,
            status,
            template: row.template,
            memory: row.maxmem,
            pool: listed.pool.clone(),
            tags: row.tags,
            lock: row.lock,
        }
    }

    pub(crate) fn place(&self) -> Place {
        Place { node: self.node.clone(), kind: self.kind, vmid: self.vmid }
    }

    /// Where the API has it.
    pub fn reference(&self) -> GuestRef {
        GuestRef::new(&self.node, self.kind, self.vmid)
    }
}

/// The cluster's guests, by VMID, with names and states as they are now.
pub async fn guests(client: &Client) -> Result<Listing<Guest>, Error> {
    let resources = client.resources().await?;
    let mut gaps = Gaps::of_offline(&resources.nodes);
    let guests = refreshed(client, &resources, &mut gaps).await;
    Ok(gaps.around(guests))
}

/// The cluster's guests, by VMID, in one request. Names and states may be some 10 s old. A node is asked too only if it
/// has a guest that the cluster cannot name yet.
pub async fn listed_guests(client: &Client) -> Result<Listing<Guest>, Error> {
    let mut resources = client.resources().await?;
    let mut gaps = Gaps::of_offline(&resources.nodes);
    let list_of = |row: &GuestRow| (row.node.clone(), row.kind);
    let is_offline = |row: &GuestRow| gaps.0.iter().any(|gap| gap.node == row.node);
    let is_in_doubt = |row: &&GuestRow| row.name.is_none() || row.status == UNKNOWN || is_offline(row);
    let doubtful: BTreeSet<_> = resources.guests.iter().filter(is_in_doubt).map(list_of).collect();
    let known = resources.guests.extract_if(.., |row| !doubtful.contains(&list_of(row)));
    let mut guests: Vec<Guest> = known.map(|row| Guest::new(&row, Some(row.clone()))).collect();
    guests.extend(refreshed(client, &resources, &mut gaps).await);
    guests.sort_by_key(|guest| guest.vmid);
    Ok(gaps.around(guests))
}

/// The cluster's guests, by VMID, in one request whatever it lacks. Only ids, types and nodes are sure to be current.
pub async fn registered_guests(client: &Client) -> Result<Listing<Guest>, Error> {
    let resources = client.resources().await?;
    let guest = |row: &GuestRow| {
        let mut guest = Guest::new(row, Some(row.clone()));
        // A new guest has no state yet, which does not put it out of reach.
        let is_offline = resources.nodes.iter().any(|node| node.node == row.node && !node.may_answer());
        if guest.status == UNKNOWN && !is_offline {
            "stopped".clone_into(&mut guest.status);
        }
        guest
    };
    Ok(Gaps::of_offline(&resources.nodes).around(resources.guests.iter().map(guest).collect()))
}

/// Takes one request for each node and type, however many guests there are.
pub(super) async fn refreshed(client: &Client, resources: &Resources, gaps: &mut Gaps) -> Vec<Guest> {
    let mut lists: BTreeSet<_> = resources.guests.iter().map(|guest| (guest.node.as_str(), guest.kind)).collect();
    lists.retain(|(name, _)| resources.nodes.iter().all(|node| node.node != *name || node.may_answer()));
    let answers = join_all(lists.iter().map(|(node, kind)| client.guests_on(node, *kind))).await;
    let rows = lists.iter().zip(answers).filter_map(|((node, _), answer)| gaps.keep(node, answer)).flatten();
    let mut live: HashMap<u32, GuestRow> = rows.map(|row| (row.vmid, row)).collect();
    resources.guests.iter().map(|listed| Guest::new(listed, live.remove(&listed.vmid))).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn row(status: &str, name: Option<&str>, pool: Option<&str>) -> GuestRow {
        let row = json!({"vmid": 100, "type": "qemu", "node": "pve1", "status": status, "name": name, "pool": pool});
        serde_json::from_value(row).unwrap()
    }

    #[test]
    fn a_new_guest_has_its_name_before_the_cluster_lists_it() {
        let guest = Guest::new(&row("unknown", None, Some("team")), Some(row("running", Some("web"), None)));
        assert_eq!(
            (&*guest.status, guest.name.as_deref(), guest.pool.as_deref()),
            ("running", Some("web"), Some("team"))
        );
    }

    #[test]
    fn the_status_is_the_nodes_unless_the_cluster_knows_more() {
        for (listed, live, shown) in [
            ("running", Some("stopped"), "stopped"),
            ("stopped", Some("running"), "running"),
            ("paused", Some("running"), "paused"),
            ("paused", Some("stopped"), "stopped"),
            ("running", None, "unknown"),
        ] {
            assert_eq!(Guest::new(&row(listed, None, None), live.map(|live| row(live, None, None))).status, shown);
        }
    }
}
