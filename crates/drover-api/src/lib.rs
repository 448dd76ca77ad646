//! A client for the Proxmox VE API.
//!
//! This is the one place that knows Proxmox's habits on the wire: where it puts the reason for a refusal, that numbers
//! may be text, and how a task ends. Every failure is classified here, so that no caller matches on message text.

mod access;
mod answers;
mod calls;
mod carrier;
mod client;
mod credentials;
mod endpoint;
mod error;
mod failover;
mod history;
mod inside;
mod lenient;
mod login;
mod membership;
mod multipart;
mod pace;
mod refusal;
mod request;
mod secrets;
mod signs;
mod status;
mod task;
mod tls;
mod transport;
mod upload;

pub use answers::{ConfigRow, GuestRow, NodeRow, Resources, RunningTask, StorageRow, VolumeRow};
pub use calls::GuestRef;
pub use client::{Client, Connection};
pub use credentials::Credentials;
pub use endpoint::Endpoint;
pub use error::{Error, ErrorKind, SetupError};
pub use history::{SnapshotRow, TaskRow};
pub use inside::{AgentOutput, Interface};
pub use membership::Membership;
pub use pace::Pace;
pub use request::{Method, Request};
pub use status::GuestStatus;
pub use task::{TaskEnd, Upid};
pub use tls::{Fingerprint, Trust};
pub use transport::Exchange;
pub use upload::Upload;
