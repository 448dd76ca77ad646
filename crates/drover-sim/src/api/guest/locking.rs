//! The `lock:` in a config, which unlike a flock outlives a worker that is killed.

use drover_schema::GuestKind;

use crate::call::Call;
use crate::cluster::{Config, Unfinished};
use crate::refusal::Outcome;

/// Writes `config` with the lock in it.
pub(crate) fn write_locked(call: &Call, kind: GuestKind, config: &mut Config, lock: &str) -> Outcome {
    let mut scope = call.scope();
    config.set("lock", lock);
    scope.write_config(kind, call.vmid(), config)?;
    scope.set_unfinished(call.vmid(), Some(Unfinished::Lending));
    Ok(())
}

/// Takes the flock just long enough to set the lock.
pub(crate) async fn set(call: &Call, kind: GuestKind, lock: &str) -> Outcome<Config> {
    let _flock = call.lock_config(kind, call.vmid()).await?;
    let mut config = call.scope().config(kind, call.vmid())?;
    config.require_unlocked(kind)?;
    write_locked(call, kind, &mut config, lock).map(|()| config)
}

/// Ends the work: makes its last change to the config, and takes the lock away unless that sets another.
pub(crate) fn finish(call: &Call, kind: GuestKind, change: impl FnOnce(&mut Config) -> Outcome) -> Outcome {
    let mut scope = call.scope();
    scope.set_unfinished(call.vmid(), None);
    call.commit();
    let mut config = scope.config(kind, call.vmid())?;
    config.remove("lock");
    change(&mut config)?;
    scope.write_config(kind, call.vmid(), &config)
}

pub(crate) fn release(call: &Call, kind: GuestKind) -> Outcome {
    finish(call, kind, |_| Ok(()))
}

/// Ends work that has failed in a way that leaves the lock for root to clear.
pub(crate) fn abandon(call: &Call) {
    let mut scope = call.scope();
    scope.set_unfinished(call.vmid(), None);
    call.commit();
}
