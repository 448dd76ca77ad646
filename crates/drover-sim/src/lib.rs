//! A simulated Proxmox VE cluster, for tests and trials.
//!
//! It follows Proxmox's own source and shares no behaviour with any client, refusals and traps included.
//!
//! ```
//! use drover_sim::{Settings, Simulator};
//!
//! # tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
//! let simulator = Simulator::new(Settings::default());
//! simulator.call("POST", "/nodes/pve1/qemu/9000/clone", &[("newid", "100"), ("name", "web")]).await.unwrap();
//!
//! let config = simulator.call("GET", "/nodes/pve1/qemu/100/config", &[]).await.unwrap();
//! assert_eq!(config["name"], "web");
//! # });
//! ```
//!
//! A request passes from `http` (framing and login) through `route` (privileges, forwarding, parameters) to a handler
//! in `api`. Handlers and their workers act through a `Call`, which waits, takes locks and reaches the `cluster`.

mod api;
mod backend;
mod call;
mod clock;
mod cluster;
mod daemon;
mod disk;
mod disturb;
mod error;
mod faults;
mod http;
mod inspect;
mod locks;
mod log_file;
mod measure;
mod options;
mod params;
mod raw_lines;
mod recovery;
mod refusal;
mod request_log;
mod route;
mod scene;
mod scope;
mod secrets;
mod simulator;
mod store;
mod tasks;
mod volumes;
mod worker;

pub use cluster::Content;
pub use drover_schema::Release;
pub use error::Error;
pub use faults::{FaultKind, HeldTask, KillPoint, Loss, Schedule};
pub use http::Server;
pub use inspect::StoredVolume;
pub use refusal::Refusal;
pub use request_log::LoggedRequest;
pub use scene::SceneError;
pub use simulator::{ErrorStyle, Settings, Simulator};
