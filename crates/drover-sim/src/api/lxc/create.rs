//! Creating a container from a template or a backup.

use drover_schema::Release;
use serde_json::Value;

use super::{KIND, boot, mounts, pending, restore, rights, update};
use crate::api::guest::edit::{self, Values};
use crate::api::guest::{checks, locking, making};
use crate::api::{ha, pools};
use crate::call::Call;
use crate::cluster::Config;
use crate::disk::{Disk, is_disk_key, is_unused_key};
use crate::params::{Param, is_decimal, is_true};
use crate::refusal::{Outcome, Refusal, fail};
use crate::route::Route;
use crate::scope::Scope;

const UNPACK_TIME: f64 = 5.0;
const SETUP_TIME: f64 = 1.0;
/// Words in a template's name, with the `ostype` that Proxmox would detect inside it.
const DISTRIBUTIONS: [(&str, &str); 12] = [
    ("almalinux", "centos"),
    ("alpine", "alpine"),
    ("archlinux", "archlinux"),
    ("centos", "centos"),
    ("debian", "debian"),
    ("devuan", "devuan"),
    ("fedora", "fedora"),
    ("gentoo", "gentoo"),
    ("nixos", "nixos"),
    ("opensuse", "opensuse"),
    ("rockylinux", "centos"),
    ("ubuntu", "ubuntu"),
];

pub(super) fn route() -> Route {
    making::for_create(Route::new("POST", "/nodes/{node}/lxc", create), KIND).params([
        Param::text("ostemplate").length(0, 255).required(),
        Param::text("password").length(5, usize::MAX),
        Param::text("ssh-public-keys"),
        Param::boolean("force"),
        Param::boolean("ignore-unpack-errors"),
        Param::boolean("restore"),
        Param::boolean("unique").requires("restore"),
    ])
}

async fn create(call: Call) -> Outcome<Value> {
    let (config, mounts) = checked_request(&call)?;
    making::claim(&call, KIND).await.map_err(|refusal| refusal.after(&making::context(&call, KIND)))?;
    let task_type = if making::is_restore(&call) { "vzrestore" } else { "vzcreate" };
    Ok(call.fork(task_type, call.vmid(), |call| work(call, config, mounts)))
}

/// The config without its mounts, and those.
fn checked_request(call: &Call) -> Outcome<(Config, Vec<Disk>)> {
    let mut scope = call.scope();
    let mut values = edit::sent_values(call);
    let mut config = Config::default();
    let is_restore = making::is_restore(call);
    if values.remove("unprivileged").map_or(call.since(Release::V9) && !is_restore, |text| is_true(&text)) {
        config.set("unprivileged", "1");
    } else if call.since(Release::V9) && !is_restore {
        scope.require("/", "Sys.Modify")?;
    }
    if !making::overwrites(call, &scope, KIND) {
        scope.require_free_vmid(call.vmid())?;
    } else if scope.is_running(KIND, call.vmid()) {
        fail!("can't overwrite running container");
    } else {
        scope.config(KIND, call.vmid())?.require_unprotected(&format!("unable to restore CT {}", call.vmid()))?;
    }
    checks::require_ssh_keys(call.params.text("ssh-public-keys"))?;
    making::require_may_create(call, &scope, KIND)?;
    values.iter().try_for_each(|(key, text)| rights::require(call, &scope, &config, key, Some(text)))?;
    scope.require_volume(
        call.params.text("ostemplate"),
        Some(call.vmid()),
        Some(if is_restore { "backup" } else { "vztmpl" }),
    )?;

    let (mounts, others): (Values, Values) = values.into_iter().partition(|(key, _)| is_disk_key(KIND, key));
    let mounts = checked_mounts(call, &scope, mounts)?;
    for (key, text) in others.iter().filter(|(key, _)| !is_unused_key(key)) {
        let text = update::checked_value(&scope, key, text)?;
        config.set(key, pending::completed(&mut scope, key, text)?);
    }
    Ok((config, mounts))
}

/// With `rootfs` first, which so becomes disk 0.
fn checked_mounts(call: &Call, scope: &Scope<'_>, mut values: Values) -> Outcome<Vec<Disk>> {
    let default_storage = call.params.get("storage").unwrap_or("local");
    let root = match values.remove("rootfs") {
        Some(root) => root,
        None if values.is_empty() => "4".to_owned(),
        None => fail!("mount points configured, but 'rootfs' not set - aborting"),
    };
    let root = if is_decimal(&root) { format!("{default_storage}:{root}") } else { root };
    let mut mounts = Vec::new();
    for (key, text) in [("rootfs".to_owned(), root)].into_iter().chain(values) {
        let mount = Disk::parse(KIND, &key, &text)?;
        if mounts::is_volume(&mount) {
            let Some(storage) = mount.storage() else { fail!("unable to parse volume ID '{}'", mount.volume()) };
            if !scope.storage(storage)?.allows("rootdir") {
                return Err(Refusal::parameter(
                    "storage",
                    format!("storage '{storage}' does not support container directories"),
                ));
            }
            scope.require_space_on(storage)?;
        }
        mounts.push(mount);
    }
    Ok(mounts)
}

/// A restore that fails once it has the archive's config takes the overwritten container with it.
async fn work(call: Call, mut config: Config, mut mounts: Vec<Disk>) -> Outcome {
    let vmid = call.vmid();
    let mut made = Vec::new();
    if making::is_restore(&call) {
        match restore::merge(&call, &mut config) {
            Ok(_) if call.params.options().contains_key("rootfs") => {}
            Ok(saved) => mounts = saved,
            Err(refusal) => {
                let overwrites = call.scope().config(KIND, vmid)?.has("rootfs");
                if overwrites {
                    locking::release(&call, KIND)?
                } else {
                    making::undo(&call, vmid, &[]).await
                }
                return Err(refusal.after(&making::context(&call, KIND)));
            }
        }
    }
    let built = async {
        let lock = call.lock_config(KIND, vmid).await?;
        build(&call, config, mounts, &mut made).await.map(|()| lock)
    };
    let lock = match built.await {
        Ok(lock) => lock,
        Err(refusal) => {
            making::undo(&call, vmid, &made).await;
            return Err(refusal.after(&making::context(&call, KIND)));
        }
    };
    // Should the pool fail, the container stays outside it.
    let joined = pools::join(&call, vmid).await;
    making::keep(&call, vmid);
    drop(lock);
    joined?;
    if call.params.flag("start") {
        call.request_start(&call.user, KIND, vmid).await?;
    }
    ha::enrol(&call, KIND);
    Ok(())
}

async fn build(call: &Call, mut config: Config, mounts: Vec<Disk>, made: &mut Vec<String>) -> Outcome {
    for mut mount in mounts {
        mounts::create(call, &mut mount, made).await?;
        config.set(&mount.key, mount.print());
    }
    boot::require_volumes(&call.scope(), &config)?;
    if making::is_restore(call) {
        restore::unpack(call, &mut config).await?;
    } else {
        unpack(call, &mut config).await?;
    }
    fill_in(&mut config, [("hostname", &format!("CT{}", call.vmid())), ("memory", "512"), ("swap", "512")]);
    call.scope().write_config(KIND, call.vmid(), &config)
}

fn fill_in<const N: usize>(config: &mut Config, defaults: [(&str, &str); N]) {
    for (key, value) in defaults {
        config.values.entry(key.to_owned()).or_insert_with(|| value.to_owned());
    }
}

/// The config is written with no lock as soon as the system is known, and before the password and the keys are set.
async fn unpack(call: &Call, config: &mut Config) -> Outcome {
    let template = call.params.text("ostemplate");
    call.scope().volume_size(template)?;
    let path = call.scope().volume_path(template)?;
    call.log(format!("extracting archive '{path}'"));
    call.work(UNPACK_TIME).await?;
    if let Some(root) = config.disk(KIND, "rootfs") {
        call.scope().copy_content(&call.node, template, None, root.volume());
    }

    let name = template.rsplit('/').next().unwrap_or_default();
    let ostype = DISTRIBUTIONS.iter().find(|(word, _)| name.contains(word)).map_or("debian", |(_, ostype)| ostype);
    let arch = if name.contains("arm64") { "arm64" } else { "amd64" };
    fill_in(config, [("arch", arch), ("ostype", ostype)]);
    call.scope().write_config(KIND, call.vmid(), config)?;
    boot::warn_of_systemd(call, config);
    call.work(SETUP_TIME).await
}
