//! What only a new guest gets, and what only a new guest must have.

use drover_schema::{GuestKind, Release, Role, lookup};

use crate::pools::invalid_pool;
use crate::settings::{Setting, Settings};
use crate::volume::is_firmware;
use crate::{Diagnostic, Origin, WantedGuest};

/// Adds the defaults of a new guest, and says what stands in the way of making it anywhere.
pub(crate) fn complete(guest: &WantedGuest, settings: &mut Settings) -> Vec<Diagnostic> {
    let (kind, origin) = (settings.kind, guest.key.origin);
    let mut problems: Vec<Diagnostic> = unfit_name(guest, kind).into_iter().filter(|_| guest.is_marked()).collect();
    problems.extend(guest.pool.as_ref().and_then(invalid_pool));
    if guest.is_marked() {
        settings.or_default(kind.name_option(), &guest.key.value, origin);
    }
    let template = settings.get("ostemplate").map(|setting| setting.origin);
    if let (Some(source), Some(template)) = (&guest.source, template) {
        let problem = Diagnostic::error("two-sources", "a guest is made from one source").at(template, "this is one");
        problems
            .push(problem.at(source.origin, "this is another").help("keep one of `clone`, `image` and `ostemplate`"));
    }
    if let Some(full) = guest.full.as_ref().filter(|_| !guest.is_clone()) {
        problems.push(
            Diagnostic::note("ignored-option", "`full` is ignored").at(full.origin, "this counts only with `clone`"),
        );
    }
    match &guest.source {
        _ if guest.is_clone() => {
            let lost = settings.iter().filter(|(key, it)| it.spec.role() == Role::CreateOnly && *key != "ostemplate");
            problems.extend(lost.map(|(key, setting)| {
                Diagnostic::error("not-for-clones", format!("Proxmox cannot give a clone `{key}`"))
                    .at(setting.origin, "it takes this only when it unpacks an `ostemplate`")
                    .help("put it in the template that is cloned, or make the container from an `ostemplate`")
            }));
        }
        source if kind == GuestKind::Lxc => {
            if guest.is_marked() {
                problems.extend(pasted_privilege(settings));
                settings.or_default("unprivileged", "1", origin);
            }
            // One that was refused is not to be complained of again.
            let is_refused =
                settings.get("rootfs").is_none() && guest.options.iter().any(|it| it.key.value == "rootfs");
            if !is_refused {
                settings.or_default("rootfs", "", origin);
            }
            if source.is_none() && guest.options.iter().all(|option| option.key.value != "ostemplate") {
                let problem = Diagnostic::error("no-source", "a new container needs something to be made from");
                problems.push(problem.at(origin, "this has no source").help("give `ostemplate`, `image` or `clone`"));
            }
        }
        _ => {}
    }
    problems
}

/// `pct config` prints no `unprivileged` for a privileged container, so a pasted one would silently change.
fn pasted_privilege(settings: &Settings) -> Option<Diagnostic> {
    let root = settings.get("rootfs").filter(|root| root.volume().disk_name().is_some())?;
    let warning = Diagnostic::warning("now-unprivileged", "the new container is unprivileged")
        .at(root.origin, "if this is pasted, the container that it came from was privileged")
        .help("write `unprivileged: true` or `unprivileged: false`");
    settings.get("unprivileged").is_none().then_some(warning)
}

pub(crate) fn is_a_name(kind: GuestKind, text: &str) -> bool {
    lookup(kind, kind.name_option()).is_some_and(|spec| spec.value().validate(text, Release::LATEST).is_ok())
}

fn unfit_name(guest: &WantedGuest, kind: GuestKind) -> Option<Diagnostic> {
    let option = kind.name_option();
    let is_named = guest.options.iter().any(|written| written.key.value == option);
    (!is_named && !is_a_name(kind, &guest.key.value)).then_some(())?;
    let problem = Diagnostic::error("invalid-name", format!("a key that is no DNS name needs a `{option}`"));
    Some(
        problem
            .at(guest.key.origin, "Proxmox takes only letters, digits, `-` and `.` in a name")
            .help(format!("change the key, or add `{option}`")),
    )
}

/// Where a VM gets its image. `scsi1` beside an image is a second disk, and not the place for the first.
pub(crate) fn image_slot(settings: &Settings) -> &str {
    let is_boot_disk = |(key, setting): &(&str, &Setting)| {
        matches!(key.trim_start_matches(char::is_alphabetic), "0")
            && !is_firmware(key)
            && setting.volume().is_disk()
            && setting.properties.get("import-from").is_none()
    };
    settings.volumes().into_iter().find(is_boot_disk).map_or("scsi0", |(key, _)| key)
}

/// Makes `volume` a container's template, or a VM's boot disk with the hardware that cloud images expect.
pub(crate) fn use_image(settings: &mut Settings, volume: &str, origin: Origin) {
    if settings.kind == GuestKind::Lxc {
        settings.or_default("ostemplate", volume, origin);
        return;
    }
    let slot = image_slot(settings).to_owned();
    if let Some(disk) = settings.or_default(&slot, "", origin) {
        disk.set("import-from", volume, origin);
    }
    let boot = format!("order={slot}");
    let has_console = settings.get("serial0").is_some() || settings.get("vga").is_some();
    let console =
        [("serial0", "socket"), ("vga", "serial0")].into_iter().filter(|(key, _)| !has_console || *key == "serial0");
    for (key, value) in
        [("boot", boot.as_str()), ("scsihw", "virtio-scsi-single"), ("ostype", "l26")].into_iter().chain(console)
    {
        settings.or_default(key, value, origin);
    }
}
