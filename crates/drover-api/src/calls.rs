//! The typed calls. Each is one request, and the wait for its task if it starts one.

use drover_schema::{GuestKind, Release};
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::signs::Sign;
use crate::{
    Client, ConfigRow, Error, ErrorKind, GuestRow, Method, Request, Resources, RunningTask, StorageRow, Upid,
    VolumeRow, lenient,
};

/// Far above the number of tasks that a node can run; the default of 50 is not.
const ACTIVE_TASK_LIMIT: u32 = 100_000;

/// Where a guest is.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct GuestRef {
    /// Its node.
    pub node: String,
    /// Its type.
    pub kind: GuestKind,
    /// Its id.
    pub vmid: u32,
}

impl GuestRef {
    /// Names a guest.
    pub fn new(node: impl Into<String>, kind: GuestKind, vmid: u32) -> Self {
        Self { node: node.into(), kind, vmid }
    }

    /// A call to the guest's own path, or to one below it.
    pub fn request(&self, method: Method, below: &[&str]) -> Request {
        Request::new(method, ["nodes", &self.node, self.kind.as_str(), &self.vmid.to_string()].iter().chain(below))
    }
}

impl Client {
    /// The release of the node that answers. One before 8 is an error.
    pub async fn release(&self) -> Result<Release, Error> {
        #[derive(Deserialize)]
        struct Version {
            #[serde(deserialize_with = "lenient::text")]
            version: String,
        }
        let request = Request::new(Method::Get, ["version"]);
        let Version { version } = self.call_for(&request).await?;
        let release = version.split('.').next().and_then(|major| major.parse().ok()).and_then(Release::from_major);
        release.ok_or_else(|| {
            let message = format!("the server is version {version}, and drover needs Proxmox VE 8 or later");
            Error::new(ErrorKind::BadAnswer, &request, message)
        })
    }

    /// The cluster's nodes and guests. A guest that this login may not audit is silently missing.
    pub async fn resources(&self) -> Result<Resources, Error> {
        let request = Request::new(Method::Get, ["cluster", "resources"]);
        let mut resources = Resources::default();
        for row in self.call_for::<Vec<Value>>(&request).await? {
            match row.get("type").and_then(Value::as_str) {
                Some("node") => resources.nodes.push(self.decode(&request, row)?),
                Some("qemu" | "lxc") => resources.guests.push(self.decode(&request, row)?),
                _ => {}
            }
        }
        resources.nodes.sort_by(|a, b| a.node.cmp(&b.node));
        resources.guests.sort_by_key(|guest| guest.vmid);
        Ok(resources)
    }

    /// One node's guests of one type, with live names and states.
    pub async fn guests_on(&self, node: &str, kind: GuestKind) -> Result<Vec<GuestRow>, Error> {
        let request = Request::new(Method::Get, ["nodes", node, kind.as_str()]);
        let complete = |mut row: Map<String, Value>| {
            row.insert("node".to_owned(), node.into());
            row.insert("type".to_owned(), kind.as_str().into());
            self.decode(&request, row.into())
        };
        self.call_for::<Vec<_>>(&request).await?.into_iter().map(complete).collect()
    }

    /// A guest's options, pending changes and digest.
    pub async fn config(&self, guest: &GuestRef) -> Result<Vec<ConfigRow>, Error> {
        self.call_for(&guest.request(Method::Get, &["pending"])).await
    }

    /// The raw `lxc.*` lines of a container's config, in their order. A key may come more than once.
    pub async fn raw_lines(&self, guest: &GuestRef) -> Result<Vec<(String, String)>, Error> {
        #[derive(Deserialize)]
        struct Config {
            lxc: Option<Vec<(String, Value)>>,
        }
        let config: Config = self.call_for(&guest.request(Method::Get, &["config"])).await?;
        let lines = config.lxc.into_iter().flatten();
        Ok(lines.map(|(key, value)| (key, lenient::as_text(value).unwrap_or_default())).collect())
    }

    /// Whether any guest has this VMID, even one that this login may not see.
    pub async fn is_vmid_taken(&self, vmid: u32) -> Result<bool, Error> {
        match self.call(&Request::new(Method::Get, ["cluster", "nextid"]).with("vmid", vmid)).await {
            Ok(_) => Ok(false),
            Err(error) if error.shows(Sign::TakenId) => Ok(true),
            Err(error) => Err(error),
        }
    }

    /// The lowest free VMID of the cluster's range. It is not reserved.
    pub async fn next_vmid(&self) -> Result<u32, Error> {
        #[derive(Deserialize)]
        struct Next(#[serde(deserialize_with = "lenient::vmid")] u32);
        self.call_for(&Request::new(Method::Get, ["cluster", "nextid"])).await.map(|Next(vmid)| vmid)
    }

    /// The storages of a node that this login may use or audit.
    pub async fn storages(&self, node: &str) -> Result<Vec<StorageRow>, Error> {
        self.call_for(&Request::new(Method::Get, ["nodes", node, "storage"])).await
    }

    /// The volumes of one content type on a storage.
    pub async fn volumes(&self, node: &str, storage: &str, content: &str) -> Result<Vec<VolumeRow>, Error> {
        let request = Request::new(Method::Get, ["nodes", node, "storage", storage, "content"]);
        self.call_for(&request.with("content", content)).await
    }

    /// The size of the disk that a volume holds, in bytes.
    pub async fn volume_size(&self, node: &str, storage: &str, volid: &str) -> Result<Option<u64>, Error> {
        #[derive(Deserialize)]
        struct Volume {
            #[serde(default, deserialize_with = "lenient::optional_number")]
            size: Option<u64>,
        }
        let request = Request::new(Method::Get, ["nodes", node, "storage", storage, "content", volid]);
        Ok(self.call_for::<Volume>(&request).await?.size)
    }

    /// Deletes a volume, named as `storage:name`, and waits until it is gone. One that is gone already is no error.
    pub async fn delete_volume(&self, node: &str, volid: &str) -> Result<(), Error> {
        let storage = volid.split_once(':').map_or(volid, |(storage, _)| storage);
        match self.run(&Request::new(Method::Delete, ["nodes", node, "storage", storage, "content", volid])).await {
            Err(error) if error.kind() != ErrorKind::Missing => Err(error),
            _ => Ok(()),
        }
    }

    /// The bridges and VNets of a node that this login may use or audit.
    pub async fn bridges(&self, node: &str) -> Result<Vec<String>, Error> {
        #[derive(Deserialize)]
        struct Interface {
            iface: String,
        }
        let request = Request::new(Method::Get, ["nodes", node, "network"]).with("type", "any_bridge");
        Ok(self.call_for::<Vec<Interface>>(&request).await?.into_iter().map(|bridge| bridge.iface).collect())
    }

    /// The tasks that a node is running: this login's own, or all if it may audit the node.
    pub async fn running_tasks(&self, node: &str) -> Result<Vec<RunningTask>, Error> {
        let request = Request::new(Method::Get, ["nodes", node, "tasks"]);
        let mut tasks: Vec<RunningTask> =
            self.call_for(&request.with("source", "active").with("limit", ACTIVE_TASK_LIMIT)).await?;
        tasks.retain(|task| task.endtime.is_none());
        Ok(tasks)
    }

    /// The newest task of this type for a guest, ended or not, among those that this login may see.
    pub async fn last_task(&self, node: &str, task_type: &str, vmid: u32) -> Result<Option<Upid>, Error> {
        let request = Request::new(Method::Get, ["nodes", node, "tasks"]).with("source", "all").with("limit", 1);
        let tasks: Vec<RunningTask> = self.call_for(&request.with("typefilter", task_type).with("vmid", vmid)).await?;
        Ok(tasks.into_iter().next().map(|task| task.upid))
    }
}

impl Request {
    /// A call to one pool. A nested name cannot go in the path, and before 8.1 no name can go in the query.
    pub fn for_pool(method: Method, pool: &str) -> Self {
        if pool.contains('/') {
            Self::new(method, ["pools"]).with("poolid", pool)
        } else {
            Self::new(method, ["pools", pool])
        }
    }
}
