//! Snapshots and tasks, of many guests and nodes at once.

use drover_api::{Client, SnapshotRow, TaskRow};
use futures_util::future::join_all;

use super::{Gaps, Guest, Listing, LookupError, lookup};

/// Each snapshot of these guests, with its guest.
pub async fn snapshots(client: &Client, guests: Listing<Guest>) -> Listing<(Guest, SnapshotRow)> {
    let in_reach = || guests.items.iter().filter(|guest| guest.status != "unknown");
    let answers = join_all(in_reach().map(async |guest| client.snapshot_rows(&guest.reference()).await)).await;
    let (mut gaps, mut rows) = (Gaps(guests.gaps.clone()), Vec::new());
    for (guest, answer) in in_reach().zip(answers) {
        rows.extend(gaps.keep(&guest.node, answer).into_iter().flatten().map(|row| (guest.clone(), row)));
    }
    gaps.around(rows)
}

/// Up to `limit` tasks for each node and guest, the latest first. With no `vmids` they are anyone's. A guest's tasks are
/// also on the nodes that it has left.
pub async fn tasks(
    client: &Client,
    node: Option<&str>,
    vmids: &[u32],
    limit: usize,
) -> Result<Listing<TaskRow>, LookupError> {
    let mut nodes = client.resources().await?.nodes;
    node.map_or(Ok(()), |name| lookup::node_among(&nodes, name))?;
    nodes.retain(|row| node.is_none_or(|name| name == row.node));
    let mut gaps = Gaps::of_offline(&nodes);
    let subjects: Vec<_> = if vmids.is_empty() { vec![None] } else { vmids.iter().copied().map(Some).collect() };
    let questions =
        nodes.iter().filter(|row| row.may_answer()).flat_map(|row| subjects.iter().map(|vmid| (&row.node, *vmid)));
    let answers =
        join_all(questions.map(async |(node, vmid)| (node, client.recent_tasks(node, vmid, limit).await))).await;
    let mut rows: Vec<TaskRow> =
        answers.into_iter().filter_map(|(node, answer)| gaps.keep(node, answer)).flatten().collect();
    rows.sort_by_key(|row| std::cmp::Reverse(row.started));
    Ok(gaps.around(rows))
}
