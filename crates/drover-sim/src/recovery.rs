//! Proxmox's workers outlive their client, but a simulator inside that client's process dies with it. So when the
//! cluster is opened again, half-done work is taken back and its request is run anew, under the task's old id.

use std::sync::Arc;

use crate::backend::{Backend, lock};
use crate::params::sent_as_text;
use crate::route::{self, Inbound};
use crate::tasks::Request;

pub(crate) async fn finish_tasks(backend: &Arc<Backend>) {
    lock(&backend.state).cluster.undo_unfinished_work();
    let cut_short = lock(&backend.tasks).cut_short();
    for task in cut_short {
        let outcome = match &task.request {
            Some(Request { method, path, params }) => {
                let sent = sent_as_text(params.iter().map(|(name, value)| (name.as_str(), value.as_str())));
                let request = Inbound { user: task.user, method, path, sent };
                route::dispatch_and_wait(backend, request).await.map(|reply| reply.data)
            }
            None => Ok(serde_json::Value::Null),
        };
        let mut tasks = lock(&backend.tasks);
        let repeat = outcome.as_ref().ok().and_then(|data| data.as_str());
        if repeat.and_then(|upid| tasks.adopt(task.pid, upid)).is_none() {
            tasks.finish(task.pid, Some(&outcome.map(drop)), backend.clock.unix_time());
        }
        backend.mark_unsaved();
    }
}
