//! Pausing, hibernating, resuming and resetting a VM.

use serde_json::Value;

use super::{KIND, memory};
use crate::api::guest::{self, date, locking, power};
use crate::call::Call;
use crate::cluster::Config;
use crate::options;
use crate::params::Param;
use crate::refusal::{Outcome, fail};
use crate::route::Route;

const COMMAND_TIME: f64 = 0.2;
const SAVE_TIME: f64 = 5.0;

pub(super) fn routes() -> [Route; 3] {
    [
        Route::new("POST", &guest::path(KIND, "status/suspend"), suspend)
            .params([Param::boolean("todisk"), Param::formatted("statestorage", "pve-storage-id").requires("todisk")]),
        Route::new("POST", &guest::path(KIND, "status/resume"), resume).params([Param::boolean("nocheck").root_only()]),
        Route::new("POST", &guest::path(KIND, "status/reset"), reset),
    ]
    .map(|route| route.params([guest::skiplock()]).needs("/vms/{vmid}", &["VM.PowerMgmt"]))
}

fn running_config(call: &Call) -> Outcome<Config> {
    let scope = call.scope();
    let config = scope.config(KIND, call.vmid())?;
    if !scope.is_running(KIND, call.vmid()) {
        fail!("VM {} not running", call.vmid());
    }
    Ok(config)
}

/// A backup does not stand in the way of a pause or its end.
fn require_pausable(call: &Call, config: &Config) -> Outcome {
    if call.params.flag("skiplock") || call.params.flag("nocheck") || config.get("lock") == Some("backup") {
        return Ok(());
    }
    config.require_unlocked(KIND)
}

async fn suspend(call: Call) -> Outcome<Value> {
    let (config, vmid) = (running_config(&call)?, call.vmid());
    if !call.params.flag("todisk") {
        return Ok(call.fork("qmpause", vmid, |call| async move {
            let _flock = call.lock_config(KIND, vmid).await?;
            require_pausable(&call, &running_config(&call)?)?;
            call.work(COMMAND_TIME).await?;
            power::change_session(&call, |session| session.is_paused = true);
            Ok(())
        }));
    }
    {
        let scope = call.scope();
        if scope.ha.manages(KIND, vmid) {
            fail!("Cannot suspend HA managed VM to disk");
        }
        scope.require(&format!("/vms/{vmid}"), "VM.Config.Disk")?;
        if config.values.keys().any(|key| options::is_in(key, "hostpci")) {
            fail!(
                "cannot suspend VM to disk due to passed-through PCI device(s), which lack the possibility to \
                 save/restore their internal state"
            );
        }
        scope.require_space_on(&memory::storage(&call, &scope, &config))?;
    }
    Ok(call.fork("qmsuspend", vmid, hibernate))
}

/// A failure frees the volume, but leaves `lock: suspending`.
async fn hibernate(call: Call) -> Outcome {
    let flock = call.lock_config(KIND, call.vmid()).await?;
    let mut config = running_config(&call)?;
    require_pausable(&call, &config)?;
    if config.get("lock") == Some("backup") {
        fail!("cannot suspend to disk during backup");
    }
    memory::require_savable(&config)?;
    let (day, _) = date::day_and_time(call.backend.clock.unix_time());
    memory::reserve(&call, &mut config, &format!("suspend-{day}")).await?;
    locking::write_locked(&call, KIND, &mut config, "suspending")?;
    drop(flock);
    if let Err(refusal) = call.work(SAVE_TIME).await {
        memory::discard(&call, &mut config).await;
        locking::abandon(&call);
        call.scope().write_config(KIND, call.vmid(), &config)?;
        return Err(refusal);
    }
    call.log("State saved, quitting");
    call.scope().set_running(call.vmid(), false);
    locking::finish(&call, KIND, |config| {
        config.set("lock", "suspended");
        Ok(())
    })
}

async fn resume(call: Call) -> Outcome<Value> {
    let vmid = call.vmid();
    if call.scope().config(KIND, vmid)?.get("lock") == Some("suspended") {
        return Ok(call.fork("qmresume", vmid, |call| power::run_start(call, KIND)));
    }
    running_config(&call)?;
    Ok(call.fork("qmresume", vmid, |call| async move {
        let _flock = call.lock_config(KIND, vmid).await?;
        let config = running_config(&call)?;
        if call.scope().guest(KIND, vmid)?.is_paused() {
            require_pausable(&call, &config)?;
            call.work(COMMAND_TIME).await?;
            power::change_session(&call, |session| session.is_paused = false);
        }
        Ok(())
    }))
}

/// The process stays, so the uptime goes on and pending changes still wait.
async fn reset(call: Call) -> Outcome<Value> {
    running_config(&call)?;
    Ok(call.fork("qmreset", call.vmid(), |call| async move {
        let _flock = call.lock_config(KIND, call.vmid()).await?;
        let config = running_config(&call)?;
        if !call.params.flag("skiplock") {
            config.require_unlocked(KIND)?;
        }
        call.work(COMMAND_TIME).await?;
        power::change_session(&call, |session| session.boot_again());
        Ok(())
    }))
}
