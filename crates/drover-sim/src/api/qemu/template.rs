//! Turning a VM into a template.

use serde_json::Value;

use super::KIND;
use crate::api::guest;
use crate::call::Call;
use crate::cluster::{Config, Unfinished};
use crate::params::Param;
use crate::refusal::{Outcome, fail};
use crate::route::Route;

const CONVERSION_TIME: f64 = 1.0;

pub(super) fn route() -> Route {
    Route::new("POST", &guest::path(KIND, "template"), template)
        .params([Param::choice("disk", guest::disk_keys(KIND))])
        .needs("/vms/{vmid}", &["VM.Allocate"])
}

async fn template(call: Call) -> Outcome<Value> {
    load_and_check(&call)?;
    Ok(call.fork("qmtemplate", call.vmid(), work))
}

fn load_and_check(call: &Call) -> Outcome<Config> {
    let scope = call.scope();
    let config = scope.config(KIND, call.vmid())?;
    config.require_unlocked(KIND)?;
    if !config.snapshots.is_empty() {
        fail!("unable to create template, because VM contains snapshots");
    }
    if config.is_template() && !call.params.flag("disk") {
        fail!("you can't convert a template to a template");
    }
    if scope.is_running(KIND, call.vmid()) {
        fail!("you can't convert a VM to template if VM is running");
    }
    Ok(config)
}

/// The flag is set before the disks are converted, and stays if that fails.
async fn work(call: Call) -> Outcome {
    let vmid = call.vmid();
    let _lock = call.lock_config(KIND, vmid).await?;
    let mut config = load_and_check(&call)?;
    {
        let mut scope = call.scope();
        scope.set_unfinished(vmid, (!config.is_template()).then_some(Unfinished::Converting));
        config.set("template", "1");
        scope.write_config(KIND, vmid, &config)?;
    }
    let worked = call.work(CONVERSION_TIME).await;
    let mut scope = call.scope();
    scope.set_unfinished(vmid, None);
    call.commit();
    worked?;
    for mut drive in config.disks(KIND) {
        let is_wanted = call.params.given("disk").is_none_or(|key| key == drive.key);
        if is_wanted && !drive.is_cdrom() && scope.can_become_base(drive.volume()) {
            drive.set_volume(&scope.make_base(drive.volume())?);
            config.set(&drive.key, drive.print());
        }
    }
    scope.write_config(KIND, vmid, &config)
}
