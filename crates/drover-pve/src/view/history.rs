//! Snapshots and tasks.

use std::time::{Duration, UNIX_EPOCH};

use drover_api::{SnapshotRow, TaskRow};
use serde::Serialize;

use super::text::{cell, table};

/// The last second that has a year of four digits.
const LAST_TIME: u64 = 253_402_300_799;

#[derive(Serialize)]
pub(crate) struct GuestSnapshot {
    pub(crate) vmid: u32,
    pub(crate) guest: Option<String>,
    #[serde(flatten)]
    pub(crate) snapshot: SnapshotRow,
}

#[derive(Serialize)]
pub(crate) struct Task {
    node: String,
    #[serde(rename = "type")]
    kind: String,
    subject: String,
    #[serde(flatten)]
    pub(crate) row: TaskRow,
}

impl From<TaskRow> for Task {
    fn from(row: TaskRow) -> Self {
        let [node, kind, subject] = [row.upid.node(), row.upid.task_type(), row.upid.subject()].map(Into::into);
        Self { node, kind, subject, row }
    }
}

fn time(seconds: Option<u64>) -> String {
    let seconds = seconds.filter(|seconds| (1..=LAST_TIME).contains(seconds));
    cell(seconds.map(|seconds| humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_secs(seconds))))
}

pub(crate) fn snapshot_table(rows: &[GuestSnapshot]) -> String {
    let row = |GuestSnapshot { vmid, guest, snapshot }: &GuestSnapshot| {
        let unfinished = snapshot.unfinished.as_ref().map(|state| format!("unfinished ({state})"));
        [
            vmid.to_string(),
            cell(guest.as_ref()),
            snapshot.name.clone(),
            time(snapshot.taken),
            cell(snapshot.parent.as_ref()),
            if snapshot.memory { "yes" } else { "no" }.to_owned(),
            cell(unfinished.as_deref().or(snapshot.description.as_deref().map(str::trim))),
        ]
    };
    table(["VMID", "GUEST", "SNAPSHOT", "TAKEN", "PARENT", "MEMORY", "NOTE"], rows.iter().map(row))
}

pub(crate) fn task_table(tasks: &[Task]) -> String {
    let row = |Task { node, kind, subject, row }: &Task| {
        [
            time(row.started),
            node.clone(),
            kind.clone(),
            cell(Some(subject)),
            row.upid.to_string(),
            cell(row.status.as_ref()),
        ]
    };
    table(["STARTED", "NODE", "TYPE", "OF", "UPID", "STATUS"], tasks.iter().map(row))
}
