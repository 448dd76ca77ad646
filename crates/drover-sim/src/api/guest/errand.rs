//! A call that Proxmox makes of itself, such as a start for the HA manager.

use drover_schema::GuestKind;
use serde_json::Value;
use tokio::sync::watch;

use crate::backend::lock;
use crate::call::Call;
use crate::cluster::{ROOT, Vmid};
use crate::params::{Declared, Param, Params, sent_as_text};
use crate::refusal::{Outcome, Refusal};

fn params(call: &Call, vmid: Vmid, others: &[(&'static str, &str)]) -> Outcome<Params> {
    let vmid = vmid.to_string();
    let all = || others.iter().copied().chain([("vmid", vmid.as_str())]);
    let declared = Declared { params: all().map(|(name, _)| Param::text(name)).collect(), ..Declared::default() };
    declared.validate(sent_as_text(all()), call.backend.release, true)
}

/// The same worker, as if its request had named only this guest.
pub(crate) fn acting_on(call: &Call, vmid: Vmid) -> Outcome<Call> {
    let mut other = call.clone();
    other.params = params(call, vmid, &[])?;
    Ok(other)
}

/// Root's call on a guest, made on the guest's node.
pub(crate) struct Errand<'a> {
    pub(crate) kind: GuestKind,
    pub(crate) vmid: Vmid,
    /// The end of the path that would ask for the same.
    pub(crate) action: &'a str,
    pub(crate) params: &'a [(&'static str, &'a str)],
}

impl Errand<'_> {
    /// Waits for the task that `fork` starts, and fails if that does.
    pub(crate) async fn run(self, parent: &Call, fork: fn(&Call, GuestKind) -> Value) -> Outcome {
        let Self { kind, vmid, action, params: sent } = self;
        let node = parent.scope().guests.get(&vmid).map(|guest| guest.node.clone()).unwrap_or_default();
        let target = ("POST", format!("/nodes/{node}/{kind}/{vmid}/{action}"));
        let (ended, aftermath) = watch::channel(());
        let upid = fork(
            &Call::new(&parent.backend, ROOT.to_owned(), node, target, params(parent, vmid, sent)?, aftermath),
            kind,
        );
        ended.closed().await;
        let tasks = lock(&parent.backend.tasks);
        let error = tasks.find(upid.as_str().unwrap_or_default()).and_then(|task| task.error());
        error.map_or(Ok(()), |error| Err(Refusal::failure(error)))
    }
}
