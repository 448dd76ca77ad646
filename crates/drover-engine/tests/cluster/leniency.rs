//! No check refuses what Proxmox would accept: what the checks reject is sent to the simulator all the same.

use std::collections::BTreeSet;

use drover_plan::{Diagnostic, Origin, Sourced, Wanted, WantedGuest, WrittenOption};
use drover_schema::{GuestKind, OptionSpec, Release, Role, ValueType, options};
use fastrand::Rng;

use crate::lab::{Lab, OSTEMPLATE};

/// Values for anything, so that most do not suit what they are given to.
const VALUES: &str = "0 1 2 3 -1 15 16 64 1.5 511 4094 4095 65536 1000001 abc a_b a.b -a on yes host q35 socket dhcp auto 8G 1T \
    vmbr0 vmbr9 gpu zigbee media local shared local-lvm:1 local:1 none:1 shared:0.5 none cdrom local:iso/a.iso \
    shared:snippets/a /srv /dev/ttyS0 /dev/urandom 192.0.2.1 192.0.2.1/24 192.0.2.300/24 2001:db8::1/64 2001:db8::1 \
    02:00:00:00:00:01 03:00:00:00:00:01 01:00.0 1234:abcd 0x10de qcow2 vmdk raw 1;2 0-3 scsi0 memory é";
const DRAWS_FOR_EACH_PROPERTY: usize = 4;

/// What drover refuses on purpose, by a part of its message, because Proxmox would take it and not do what it says.
const DELIBERATE: &[&str] = &["a size with a unit", "this gives two sizes", "Proxmox would drop this limit"];

/// Proxmox's own text for the option, with one value drawn and what else it needs.
fn draws(kind: GuestKind, spec: &OptionSpec, random: &mut Rng) -> Vec<String> {
    let mut value = |value_type| match value_type {
        ValueType::Choice(choices) if random.bool() => (*random.choice(choices).unwrap()).to_owned(),
        _ => random.choice(VALUES.split_whitespace().collect::<Vec<_>>()).unwrap().to_owned(),
    };
    let Some(format) = spec.format() else {
        return (0..3 * DRAWS_FOR_EACH_PROPERTY).map(|_| value(spec.value().value_type())).collect();
    };
    let base = match (kind, spec.name()) {
        (GuestKind::Qemu, "net") => "model=virtio,",
        (GuestKind::Lxc, "net") => "name=eth0,",
        (_, "mp") => "local-lvm:1,mp=/a,",
        _ if spec.is_volume() => "local-lvm:1,",
        _ => "",
    };
    let properties = format.properties().flat_map(|property| [property; DRAWS_FOR_EACH_PROPERTY]);
    let text = properties.map(|property| {
        let is_in_base =
            base.contains(&format!("{}=", property.name())) || matches!(property.name(), "file" | "volume");
        format!("{}{}={}", if is_in_base { "" } else { base }, property.name(), value(property.value().value_type()))
    });
    text.collect()
}

fn parameters(kind: GuestKind, key: &str, text: &str) -> Vec<(String, String)> {
    let base: &[_] = if kind == GuestKind::Lxc {
        &[("ostemplate", OSTEMPLATE), ("rootfs", "local-lvm:1"), ("unprivileged", "1")]
    } else {
        &[("sata5", "local-lvm:cloudinit")]
    };
    let all = base.iter().copied().filter(|(name, _)| *name != key).chain([(key, text)]);
    all.map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
}

fn guest(number: usize, kind: GuestKind, parameters: &[(String, String)]) -> WantedGuest {
    let unplaced = |text: &str| Sourced::new(text.to_owned(), Origin::NONE);
    let mut guest = WantedGuest::new(unplaced(&format!("g{number}")));
    (guest.kind, guest.nodes) = (Some(Sourced::new(kind, Origin::NONE)), vec![unplaced("pve1")]);
    guest.options = parameters.iter().map(|(key, text)| WrittenOption::text(key, text)).collect();
    guest
}

/// Whether the same login can make the guest, and start it.
async fn is_accepted(lab: &Lab, kind: GuestKind, vmid: usize, parameters: &[(String, String)]) -> bool {
    use drover_api::{Method::Post, Request};
    let create =
        Request::new(Post, ["nodes", "pve1", kind.as_str()]).with("vmid", vmid).with_all(parameters.iter().cloned());
    let start = Request::new(Post, ["nodes", "pve1", kind.as_str(), &vmid.to_string(), "status", "start"]);
    lab.engine.client().run(&create).await.is_ok() && lab.engine.client().run(&start).await.is_ok()
}

fn words(problem: &Diagnostic) -> String {
    format!("{}: {}", problem.summary, problem.labels.first().map_or("", |label| &label.text))
}

async fn sweep(kind: GuestKind, release: Release) {
    // It sends invalid values on purpose, and so stays out of the log that is held to the schemas.
    let (lab, mut random) = (
        Lab::with(None, |settings| (settings.release, settings.log) = (release, None)).await,
        Rng::with_seed(release.major().into()),
    );
    let mut cases = Vec::new();
    for spec in options(kind).filter(|spec| spec.role() == Role::Config && !matches!(spec.name(), "lock" | "template"))
    {
        let key = format!("{}{}", spec.name(), spec.slots().map_or("", |_| "0"));
        cases.extend(draws(kind, spec, &mut random).iter().map(|text| parameters(kind, &key, text)));
    }
    let (mut rejected, mut overstrict) = (0, BTreeSet::new());
    // One plan for many, since a plan reports every guest's problems.
    let mut wanted = Wanted::new(Sourced::new("lab".to_owned(), Origin::NONE));
    wanted.guests = cases.iter().enumerate().map(|(number, case)| guest(number, kind, case)).collect();
    let plan = lab.plan(&wanted).await;
    for problem in plan.diagnostics.iter().filter(|it| it.is_error() && it.code != "address-twice") {
        for number in problem.guests.iter().map(|key| key[1..].parse::<usize>().unwrap()) {
            rejected += 1;
            let is_deliberate = DELIBERATE.iter().any(|part| words(problem).contains(part));
            if !is_deliberate && is_accepted(&lab, kind, 100 + rejected, &cases[number]).await {
                overstrict.insert(format!("{:?}: {}", cases[number].last().unwrap(), words(problem)));
            }
        }
    }
    assert!(overstrict.is_empty(), "{overstrict:#?}");
    assert!(rejected > cases.len() / 3, "{rejected} of {}", cases.len());
}

#[tokio::test]
async fn what_is_refused_of_a_vm_fails_on_release_8() {
    sweep(GuestKind::Qemu, Release::V8).await;
}

#[tokio::test]
async fn what_is_refused_of_a_vm_fails_on_release_9() {
    sweep(GuestKind::Qemu, Release::V9).await;
}

#[tokio::test]
async fn what_is_refused_of_a_container_fails() {
    sweep(GuestKind::Lxc, Release::V8).await;
    sweep(GuestKind::Lxc, Release::V9).await;
}
