//! Creating a VM.

use drover_schema::Release;
use serde_json::Value;

use super::rights::{Subject, require_cpu_model};
use super::{KIND, drives, restore, values};
use crate::api::guest::edit::{self, Values};
use crate::api::guest::{making, rights};
use crate::api::{ha, pools};
use crate::call::Call;
use crate::cluster::Config;
use crate::disk::{Disk, is_disk_key};
use crate::options;
use crate::params::Param;
use crate::refusal::{Outcome, Refusal};
use crate::route::Route;

const CREATE_TIME: f64 = 0.5;

pub(super) fn route() -> Route {
    making::for_create(Route::new("POST", "/nodes/{node}/qemu", create), KIND).params([
        Param::text("archive").length(0, 255),
        Param::boolean("force").requires("archive"),
        Param::boolean("unique").requires("archive"),
        Param::formatted("import-working-storage", "pve-storage-id"),
    ])
}

async fn create(call: Call) -> Outcome<Value> {
    let values = checked_values(&call)?;
    making::claim(&call, KIND).await.map_err(|refusal| refusal.after(&making::context(&call, KIND)))?;
    if making::is_restore(&call) {
        return Ok(call.fork("qmrestore", call.vmid(), |call| restore::work(call, values)));
    }
    Ok(call.fork("qmcreate", call.vmid(), |call| work(call, values)))
}

fn checked_values(call: &Call) -> Outcome<Values> {
    let mut scope = call.scope();
    let subject = Subject { vmid: call.vmid(), pool: call.params.get("pool") };
    making::require_may_create(call, &scope, KIND)?;
    call.params.get("storage").map_or(Ok(()), |storage| scope.require_space_on(storage))?;
    if call.params.flag("start") && call.since(Release::V9) {
        scope.require_on_guest(subject.vmid, subject.pool, &["VM.PowerMgmt"])?;
    }
    let mut values = edit::sent_values(call);
    if let Some(archive) = call.params.given("archive") {
        if let Some(key) = values.keys().find(|key| is_disk_key(KIND, key)) {
            return Err(Refusal::parameter(key, "option conflicts with option 'archive'"));
        }
        scope.require_volume(archive, Some(subject.vmid), Some("backup"))?;
    }
    drives::check(call, &scope, &values)?;
    for (key, text) in &values {
        subject.require_key(&scope, key)?;
        subject.require_device(&scope, key, text, "set")?;
    }
    rights::require_bridges(&scope, KIND, &values)?;
    require_cpu_model(&scope, None, &values)?;
    values::complete(&mut scope, &mut values)?;
    Ok(values)
}

async fn work(call: Call, values: Values) -> Outcome {
    let vmid = call.vmid();
    let mut made = Vec::new();
    let outcome = async {
        let _lock = call.lock_config(KIND, vmid).await?;
        build(&call, values, &mut made).await.map_err(|refusal| refusal.after(&making::context(&call, KIND)))?;
        // Should the pool fail, Proxmox drops the config and forgets the volumes.
        made.clear();
        pools::join(&call, vmid).await
    };
    if let Err(refusal) = outcome.await {
        making::undo(&call, vmid, &made).await;
        return Err(refusal);
    }
    making::keep(&call, vmid);
    set_going(&call).await;
    Ok(())
}

/// A start that fails is only logged.
pub(super) async fn set_going(call: &Call) {
    ha::enrol(call, KIND);
    if call.params.flag("start") {
        call.log("Execute autostart");
        call.request_start(&call.user, KIND, call.vmid()).await.unwrap_or_else(|refusal| call.log(refusal.to_string()));
    }
}

async fn build(call: &Call, values: Values, made: &mut Vec<String>) -> Outcome {
    let (drives, others): (Values, Values) = values.into_iter().partition(|(key, _)| is_disk_key(KIND, key));
    let mut config = Config { values: others, ..Config::default() };
    for (key, text) in &drives {
        let drive = drives::create(call, &config, Disk::parse(KIND, key, text)?, made).await?;
        config.set(key, drive);
    }
    call.work(CREATE_TIME).await?;

    let mut scope = call.scope();
    config.set("meta", options::creation_record(scope.release, scope.clock.unix_time()));
    if !config.flag("boot") {
        config.set("boot", values::default_boot_order(&config));
    }
    if !config.flag("smbios1") {
        config.set("smbios1", format!("uuid={}", scope.new_uuid()));
    }
    if !config.has("vmgenid") && config.get("arch") != Some("aarch64") {
        config.set("vmgenid", scope.new_uuid());
    }
    let machine = values::pinned_machine(&scope, config.get("machine"), config.get("ostype"))?;
    if !machine.is_empty() {
        config.set("machine", machine);
    }
    if let Some(tags) = config.get("tags").filter(|_| call.since(Release::V9)) {
        // Proxmox passes a hash for the old tags. Its address counts as a removed tag, which only `free` allows.
        rights::require_tags(&scope, call.vmid(), Some("HASH(0x5581c0de0000)"), Some(tags))?;
        config.set("tags", scope.datacenter.tidy_tags(tags));
    }
    scope.write_config(KIND, call.vmid(), &config)
}
