//! Turning a container into a template.

use super::KIND;
use crate::api::guest;
use crate::call::Call;
use crate::refusal::{Outcome, fail};
use crate::route::Route;

const CONVERSION_TIME: f64 = 1.0;

pub(super) fn route() -> Route {
    Route::new("POST", &guest::path(KIND, "template"), template).needs("/vms/{vmid}", &["VM.Allocate"])
}

/// It starts a task, but does not tell the caller its id.
async fn template(call: Call) -> Outcome {
    let vmid = call.vmid();
    let lock = call.lock_config(KIND, vmid).await?;
    let mut config = call.scope().config(KIND, vmid)?;
    config.require_unlocked(KIND)?;
    if !config.snapshots.is_empty() {
        fail!("unable to create template, because CT contains snapshots");
    }
    if config.is_template() {
        fail!("you can't convert a template to a template");
    }
    if call.scope().is_running(KIND, vmid) {
        fail!("you can't convert a CT to template if the CT is running");
    }
    call.fork("vztemplate", vmid, |call| async move {
        let _lock = lock;
        call.work(CONVERSION_TIME).await?;
        let (mut scope, mounts) = (call.scope(), config.disks(KIND));
        if let Some(mount) = mounts.iter().find(|mount| !scope.can_become_base(mount.volume())) {
            fail!("Template feature is not available for '{}'", mount.volume());
        }
        for mut mount in mounts {
            mount.set_volume(&scope.make_base(mount.volume())?);
            config.set(&mount.key, mount.print());
        }
        config.set("template", "1");
        call.commit();
        scope.write_config(KIND, vmid, &config)
    });
    Ok(())
}
