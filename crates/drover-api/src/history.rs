//! What has been done on a cluster: tasks, their logs, and snapshots.

use serde::{Deserialize, Serialize};

use crate::{Client, Error, GuestRef, Method, Pace, Request, TaskEnd, Upid, lenient};

const LINES_AT_ONCE: usize = 500;

/// A task in a node's list.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[non_exhaustive]
pub struct TaskRow {
    /// Its id, which also names its node, type and subject.
    pub upid: Upid,
    /// Who began it.
    #[serde(default, deserialize_with = "lenient::optional_text")]
    pub user: Option<String>,
    /// When, in seconds since 1970.
    #[serde(default, deserialize_with = "lenient::optional_number", rename(deserialize = "starttime"))]
    pub started: Option<u64>,
    /// When it ended, if it has.
    #[serde(default, deserialize_with = "lenient::optional_number", rename(deserialize = "endtime"))]
    pub ended: Option<u64>,
    /// `RUNNING`, `OK`, a count of warnings, or why it failed.
    #[serde(default, deserialize_with = "lenient::optional_text")]
    pub status: Option<String>,
}

/// One of a guest's snapshots.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[non_exhaustive]
pub struct SnapshotRow {
    /// Its name.
    #[serde(deserialize_with = "lenient::text")]
    pub name: String,
    /// When it was taken, in seconds since 1970.
    #[serde(default, deserialize_with = "lenient::optional_number", rename(deserialize = "snaptime"))]
    pub taken: Option<u64>,
    /// The snapshot that it follows.
    #[serde(default, deserialize_with = "lenient::optional_text")]
    pub parent: Option<String>,
    /// Whether it holds a VM's memory.
    #[serde(default, deserialize_with = "lenient::flag", rename(deserialize = "vmstate"))]
    pub memory: bool,
    /// What people wrote of it.
    #[serde(default, deserialize_with = "lenient::optional_text")]
    pub description: Option<String>,
    /// `prepare` or `delete`, while that is not finished.
    #[serde(default, deserialize_with = "lenient::optional_text", rename(deserialize = "snapstate"))]
    pub unfinished: Option<String>,
}

#[derive(Deserialize)]
pub(crate) struct LogLine {
    #[serde(deserialize_with = "lenient::text")]
    pub(crate) t: String,
}

impl LogLine {
    /// Proxmox gives an empty log one line.
    pub(crate) fn stands_for_none(&self) -> bool {
        self.t == "no content"
    }
}

impl Client {
    /// A node's latest tasks that this login can see, running or not.
    pub async fn recent_tasks(&self, node: &str, vmid: Option<u32>, limit: usize) -> Result<Vec<TaskRow>, Error> {
        let request = Request::new(Method::Get, ["nodes", node, "tasks"]).with("source", "all").with("limit", limit);
        let mut rows: Vec<TaskRow> = self.call_for(&request.with_all(vmid.map(|vmid| ("vmid", vmid)))).await?;
        rows.iter_mut().filter_map(|row| row.status.as_mut()).for_each(|status| *status = self.masked_log(status));
        Ok(rows)
    }

    /// A guest's snapshots, oldest first.
    pub async fn snapshot_rows(&self, guest: &GuestRef) -> Result<Vec<SnapshotRow>, Error> {
        let mut rows: Vec<SnapshotRow> = self.call_for(&guest.request(Method::Get, &["snapshot"])).await?;
        rows.retain(|row| row.name != "current");
        rows.sort_by_key(|row| row.taken);
        Ok(rows)
    }

    /// Whether all of a guest's volumes can take snapshots.
    pub async fn can_snapshot(&self, guest: &GuestRef) -> Result<bool, Error> {
        #[derive(Deserialize)]
        struct Feature {
            #[serde(default, deserialize_with = "lenient::flag", rename = "hasFeature")]
            is_there: bool,
        }
        let request = guest.request(Method::Get, &["feature"]).with("feature", "snapshot");
        self.call_for::<Feature>(&request).await.map(|feature| feature.is_there)
    }

    /// Passes on the lines of a task's log that follow the first `shown`, and counts them in.
    pub async fn read_log(&self, upid: &Upid, shown: &mut usize, on_line: &(dyn Fn(&str) + Sync)) -> Result<(), Error> {
        loop {
            let request = upid.request("log").with("start", *shown).with("limit", LINES_AT_ONCE);
            let mut lines: Vec<LogLine> = self.call_for(&request).await?;

            lines.retain(|line| *shown > 0 || !line.stands_for_none());
            lines.iter().for_each(|line| on_line(&self.masked_log(&line.t)));
            *shown += lines.len();
            if lines.len() < LINES_AT_ONCE {
                return Ok(());
            }
        }
    }

    /// Passes on a task's whole log as it grows, and ends as [`Client::wait`] does.
    pub async fn follow_log(&self, upid: &Upid, on_line: &(dyn Fn(&str) + Sync)) -> Result<TaskEnd, Error> {
        let (mut shown, pace) = (0, Pace::begin());
        let reading = async {
            loop {
                // The wait reports a lasting failure.
                self.read_log(upid, &mut shown, on_line).await.ok();
                pace.pause().await;
            }
        };
        let end = tokio::select! {
            end = self.wait(upid) => end,
            never = reading => never,
        };
        let rest = self.read_log(upid, &mut shown, on_line).await;
        end.and_then(|end| rest.map(|()| end))
    }

    fn masked_log(&self, text: &str) -> String {
        self.0.transport.secrets.mask_log(text)
    }
}
