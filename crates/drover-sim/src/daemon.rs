//! `pvedaemon`, which runs a node's privileged calls: three at a time, behind a hop that gives up after 30 seconds.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::Semaphore;

use crate::backend::{Backend, lock};
use crate::refusal::{Outcome, Refusal};

const WORKERS: usize = 3;
const HOP_TIMEOUT: f64 = 30.0;
/// At a small time scale, a busy machine must not pass for a stalled node.
const SHORTEST_HOP_TIMEOUT: Duration = Duration::from_secs(5);
/// The ends of the paths of the privileged reads. Every write is privileged.
const PRIVILEGED_READS: [&str; 16] = [
    "{id}",
    "/cluster/status",
    "/access/users",
    "{node}/qemu",
    "{node}/lxc",
    "{node}/storage",
    "{upid}/status",
    "{upid}/log",
    "{storage}/status",
    "{storage}/content",
    "{volume}",
    "{vmid}/status/current",
    "{vmid}/feature",
    "{vmid}/migrate",
    "{vmid}/snapshot",
    "{vmid}/interfaces",
];

pub(crate) fn is_privileged(method: &str, path_template: &str) -> bool {
    method != "GET"
        || path_template.contains("/agent/")
        || PRIVILEGED_READS.iter().any(|end| path_template.ends_with(end))
}

pub(crate) fn hop_timeout() -> Refusal {
    Refusal::new(596, "Connection timed out")
}

#[derive(Default)]
pub(crate) struct Daemons(Mutex<HashMap<String, Arc<Semaphore>>>);

/// A handler blocks its worker until it returns. Neither the timeout nor a client that hangs up cancels it.
pub(crate) async fn pass<T: Send + 'static>(
    backend: &Backend,
    node: String,
    handler: impl Future<Output = Outcome<T>> + Send + 'static,
) -> Outcome<T> {
    let workers = Arc::clone(lock(&backend.daemons.0).entry(node).or_insert_with(|| Semaphore::new(WORKERS).into()));
    let handled = tokio::spawn(async move {
        let _worker = workers.acquire().await;
        handler.await
    });
    let answered = if backend.clock.is_instant() {
        handled.await
    } else {
        let limit = backend.clock.scaled(HOP_TIMEOUT).max(SHORTEST_HOP_TIMEOUT);
        tokio::time::timeout(limit, handled).await.map_err(|_| hop_timeout())?
    };
    answered.unwrap_or_else(|error| Err(Refusal::failure(error.to_string())))
}
