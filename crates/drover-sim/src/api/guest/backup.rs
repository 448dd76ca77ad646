//! Backing guests up with `vzdump`. An archive keeps a guest's config and the size and content of its disks.

use drover_schema::GuestKind;
use serde_json::Value;

use super::{backup_notes, by_kind, date, errand, locking, power};
use crate::call::Call;
use crate::cluster::{Backup, Config, MIB, Vmid, Volume};
use crate::disk::{Disk, is_unused_key};
use crate::params::Param;
use crate::raw_lines;
use crate::refusal::{Outcome, Refusal, fail};
use crate::route::Route;
use crate::scope::Scope;

const BACKUP_TIME: f64 = 10.0;

pub(super) fn routes() -> Vec<Route> {
    vec![
        Route::new("POST", "/nodes/{node}/vzdump", request).params(tuning()).params([
            Param::formatted("vmid", "pve-vmid-list"),
            Param::formatted("exclude", "pve-vmid-list"),
            Param::formatted("storage", "pve-storage-id"),
            Param::choice("mode", ["snapshot", "suspend", "stop"]),
            Param::choice("compress", ["0", "1", "gzip", "lzo", "zstd"]),
            Param::boolean("all"),
            Param::text("pool"),
            Param::text(backup_notes::PARAMETER).length(0, 1024).requires("storage"),
            // A storage keeps all backups unless it is told otherwise, so there is never one to remove.
            Param::boolean("remove"),
        ]),
        Route::new("GET", "/nodes/{node}/vzdump/extractconfig", extract_config)
            .params([Param::text("volume").required()]),
    ]
}

/// These change only how fast a backup runs and who hears of it.
fn tuning() -> [Param; 8] {
    [
        Param::integer("lockwait").min(0),
        Param::integer("pigz"),
        Param::integer("zstd"),
        Param::boolean("quiet"),
        Param::boolean("stdexcludes"),
        Param::formatted("mailto", "email-or-username-list"),
        Param::choice("mailnotification", ["always", "failure"]),
        Param::choice("notification-mode", ["auto", "legacy-sendmail", "notification-system"]),
    ]
}

fn storage(call: &Call) -> &str {
    call.params.get("storage").unwrap_or("local")
}

/// Guests of other nodes are passed over. With none left the answer is `OK`, and no task starts.
async fn request(call: Call) -> Outcome<Value> {
    let vmids = chosen_guests(&call)?;
    backup_notes::verify(call.params.text(backup_notes::PARAMETER))?;
    if vmids.is_empty() && !call.params.flag("all") {
        return Ok("OK".into());
    }
    call.scope().require_space_on(storage(&call))?;
    let id = if let [only] = vmids.as_slice() { only.to_string() } else { String::new() };
    Ok(call.fork("vzdump", id, |call| work(call, vmids)))
}

fn chosen_guests(call: &Call) -> Outcome<Vec<Vmid>> {
    let scope = call.scope();
    let listed = |name| call.params.list(name).iter().filter_map(|vmid| vmid.parse().ok()).collect::<Vec<Vmid>>();
    let (takes_all, excluded) = (call.params.flag("all") || call.params.flag("exclude"), listed("exclude"));
    let mut vmids = match call.params.given("pool") {
        _ if takes_all && call.params.flag("vmid") => {
            let name = if call.params.flag("all") { "all" } else { "exclude" };
            return Err(Refusal::parameter(name, "option conflicts with option 'vmid'"));
        }
        Some(pool) => scope.access.pools.get(pool).into_iter().flat_map(|pool| pool.guests.clone()).collect(),
        None if takes_all => {
            let permitted = scope.guests.keys().filter(|vmid| scope.may(&format!("/vms/{vmid}"), "VM.Backup"));
            permitted.filter(|vmid| !excluded.contains(vmid)).copied().collect()
        }
        None if call.params.flag("vmid") => listed("vmid"),
        None => return Err(Refusal::parameter("vmid", "property is missing")),
    };
    vmids.retain(|vmid| scope.guests.get(vmid).is_none_or(|guest| guest.node == call.node));
    vmids.sort_unstable();
    vmids.dedup();
    Ok(vmids)
}

async fn work(call: Call, vmids: Vec<Vmid>) -> Outcome {
    {
        let (scope, storage) = (call.scope(), storage(&call));
        if !scope.storage(storage)?.allows("backup") {
            fail!(
                "could not get storage information for '{storage}': can't use storage '{storage}' for backups - wrong content type"
            );
        }
        vmids.iter().try_for_each(|vmid| scope.require(&format!("/vms/{vmid}"), "VM.Backup"))?;
    }
    let mut has_failed = false;
    for vmid in vmids {
        match back_up(&call, &errand::acting_on(&call, vmid)?).await {
            Ok(()) => call.log(format!("INFO: Finished Backup of VM {vmid}")),
            Err(refusal) => {
                call.log(format!("ERROR: Backup of VM {vmid} failed - {refusal}"));
                has_failed = true;
            }
        }
    }
    if has_failed {
        call.log("INFO: Backup job finished with errors");
        fail!("job errors");
    }
    call.log("INFO: Backup job finished successfully");
    Ok(())
}

/// `job` has the request's parameters, and `call` names the guest.
async fn back_up(job: &Call, call: &Call) -> Outcome {
    let vmid = call.vmid();
    let Some(kind) = call.scope().guests.get(&vmid).map(|guest| guest.kind) else {
        fail!("unable to find VM '{vmid}'")
    };
    call.log(format!("INFO: Starting Backup of VM {vmid} ({kind})"));
    locking::set(call, kind, "backup").await?;
    let stops = job.params.get("mode") == Some("stop") && call.scope().is_running(kind, vmid);
    if stops {
        call.pause(power::SHUTDOWN_TIME).await;
        call.scope().set_running(vmid, false);
    }
    let archived = call.work(BACKUP_TIME).await.and_then(|()| write_archive(job, kind, vmid));
    locking::release(call, kind)?;
    if stops {
        power::run_start(call.clone(), kind).await?;
    }
    archived
}

/// A VM's disks are saved unless they say otherwise, and a container's mount points only if they ask.
fn is_saved(kind: GuestKind, disk: &Disk) -> bool {
    let by_default = kind == GuestKind::Qemu || disk.key == "rootfs";
    !disk.is_cdrom() && disk.storage().is_some() && disk.get("backup").map_or(by_default, |flag| flag == "1")
}

fn write_archive(job: &Call, kind: GuestKind, vmid: Vmid) -> Outcome {
    let mut scope = job.scope();
    let config = scope.config(kind, vmid)?;
    let mut backup =
        Backup { kind, values: config.values.clone(), sizes: Default::default(), contents: Default::default() };
    let mut size = MIB;
    backup.values.retain(|key, _| key != "lock" && key != "parent" && !is_unused_key(key));
    for disk in config.disks(kind).into_iter().filter(|disk| is_saved(kind, disk)) {
        size = size.saturating_add(scope.volume(&job.node, disk.volume()).map_or(0, |volume| volume.used));
        backup.sizes.insert(disk.key.clone(), scope.volume_size(disk.volume())?);
        backup.contents.extend(scope.content(&job.node, disk.volume()).map(|content| (disk.key, content)));
    }
    let compression = match job.params.text("compress") {
        "1" | "lzo" => ".lzo",
        "gzip" => ".gz",
        "zstd" => ".zst",
        _ => "",
    };
    // Time may be instant here, so two backups can fall in one second. The later one takes the next.
    let mut created = scope.clock.unix_time();
    let name = loop {
        let (day, time) = date::day_and_time(created);
        let (day, time) = (day.replace('-', "_"), time.replace(':', "_"));
        let name = format!("backup/vzdump-{kind}-{vmid}-{day}-{time}.{}{compression}", by_kind(kind, "vma", "tar"));
        if scope.volume(&job.node, &format!("{}:{name}", storage(job))).is_none() {
            break name;
        }
        created += 1;
    };
    let id = format!("{}:{name}", storage(job));
    job.log(format!("INFO: creating vzdump archive '{}'", scope.volume_path(&id)?));
    let guest_name = config.get(by_kind(kind, "name", "hostname"));
    let guest_name = guest_name.map_or_else(|| format!("{}{vmid}", by_kind(kind, "VM ", "CT")), str::to_owned);
    let template = job.params.given(backup_notes::PARAMETER);
    let notes = template.map(|template| backup_notes::render(template, &guest_name, &job.node, vmid));
    let volume = Volume { size, used: size, created, notes, content: scope.new_content(), ..Volume::default() };
    scope.storage_mut(storage(job))?.volumes_mut(&job.node).insert(name, volume);
    let place = place(&scope, &id)?;
    scope.backups.entry(place).or_default().insert(id, backup);
    Ok(())
}

fn place(scope: &Scope<'_>, archive: &str) -> Outcome<String> {
    Ok(if scope.parse_volume(archive)?.1.is_shared() { "*" } else { scope.node }.to_owned())
}

pub(crate) fn open(scope: &Scope<'_>, archive: &str) -> Outcome<Backup> {
    let backup = scope.backups.get(&place(scope, archive)?).and_then(|backups| backups.get(archive));
    match backup.filter(|_| scope.volume(scope.node, archive).is_some()) {
        Some(backup) => Ok(backup.clone()),
        None => fail!("file '{}' does not exist", scope.volume_path(archive)?),
    }
}

impl Backup {
    pub(crate) fn config(&self) -> Config {
        Config { values: self.values.clone(), ..Config::default() }
    }
}

async fn extract_config(call: Call) -> Outcome<Value> {
    let (scope, archive) = (call.scope(), call.params.text("volume"));
    scope.require_volume(archive, None, Some("backup"))?;
    let mut config = open(&scope, archive)?.config();
    let notes = config.remove("description").unwrap_or_default();
    let comments = notes.lines().map(|line| format!("#{}\n", line.replace('%', "%25").replace(':', "%3A")));
    let raw = config.remove(raw_lines::KEY);
    Ok(comments
        .chain(config.values.iter().map(|(key, text)| format!("{key}: {text}\n")))
        .chain(raw)
        .collect::<String>()
        .into())
}
