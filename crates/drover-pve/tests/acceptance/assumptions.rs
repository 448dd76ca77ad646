//! What both drover and its simulator take Proxmox to do. If a real cluster fails one of these, they share a mistake.

use crate::bench::{Bench, head};
use crate::drover::{Checked, expect, expect_in, items, text};
use crate::suite::Check;

pub(crate) const CHECKS: &[Check] = &[
    ("Proxmox: `storage:size` in a taken slot replaces its disk", allocation_replaces),
    ("Proxmox: a card sent without a MAC gets a new one", mac_is_redrawn),
    ("Proxmox: a stale digest, a taken id and a missing guest are refused in known words", refusals_have_known_words),
    ("Proxmox: a password reads back masked", password_is_masked),
    ("Proxmox: a resize does not reach a pending value", resize_misses_pending),
    ("Proxmox: a new CD-ROM drive joins the boot order", cdrom_joins_boot_order),
    ("Proxmox: a container refuses a resize to its own size, and a stop when stopped", container_refuses_repeats),
];

fn refusal(bench: &Bench, request: &str, parameters: &[&str], words: &str) -> Checked {
    expect_in(request, &bench.drover.try_api(request, parameters).exits(1)?.stderr, words)
}

fn allocation_replaces(bench: &Bench) -> Checked {
    let disk = format!("scsi0={}:1", bench.site.storage);
    let vm = bench.by_hand("qemu", &[&disk])?;
    let first = bench.option(&vm, "scsi0")?;
    bench.drover.api(&format!("POST {vm}/config"), &[&disk])?;
    expect("unused0", bench.option(&vm, "unused0")?, head(&first))
}

fn mac_is_redrawn(bench: &Bench) -> Checked {
    let card = format!("net0=virtio,bridge={}", bench.site.bridge);
    let vm = bench.by_hand("qemu", &[&card])?;
    let first = bench.option(&vm, "net0")?;
    bench.drover.api(&format!("PUT {vm}/config"), &[&card])?;
    let second = bench.option(&vm, "net0")?;
    expect_in("net0", &second, "virtio=")?;
    expect("the MAC is the same", first == second, false)
}

fn refusals_have_known_words(bench: &Bench) -> Checked {
    let (node, vm) = (&bench.site.node, bench.by_hand("qemu", &[])?);
    let rows = bench.drover.api(&format!("GET {vm}/pending"), &[])?;
    let digest = items(&rows).find(|row| row["key"] == "digest").map(|row| text(&row["value"])).unwrap_or_default();
    let digest = format!("digest={digest}");
    bench.drover.api(&format!("PUT {vm}/config"), &["cores=2", &digest])?;
    refusal(bench, &format!("PUT {vm}/config"), &["cores=3", &digest], "by other user?")?;
    let (vmid, pool) = (format!("vmid={}", bench.spare_vmid(0)), format!("pool={}", bench.site.pool));
    refusal(bench, &format!("POST /nodes/{node}/qemu"), &[&vmid, &pool], "already exists")?;
    refusal(bench, "GET /cluster/nextid", &[&vmid], "already exists")?;
    refusal(bench, &format!("GET /nodes/{node}/lxc/{}/pending", bench.spare_vmid(0)), &[], "does not exist")
}

fn password_is_masked(bench: &Bench) -> Checked {
    let vm = bench.by_hand("qemu", &["cipassword=for-a-minute"])?;
    let rows = bench.drover.api(&format!("GET {vm}/pending"), &[])?;
    let row = items(&rows).find(|row| row["key"] == "cipassword");
    expect("cipassword", row.map(|row| text(&row["value"])).unwrap_or_default(), "**********")
}

fn resize_misses_pending(bench: &Bench) -> Checked {
    let vm = bench.by_hand("qemu", &[&format!("scsi0={}:1", bench.site.storage)])?;
    bench.drover.api(&format!("POST {vm}/status/start"), &[])?;
    bench.drover.api(&format!("PUT {vm}/config"), &[&format!("scsi0={},ssd=1", bench.option(&vm, "scsi0")?)])?;
    bench.drover.api(&format!("PUT {vm}/resize"), &["disk=scsi0", "size=2G"])?;
    let rows = bench.drover.api(&format!("GET {vm}/pending"), &[])?;
    let row = items(&rows).find(|row| row["key"] == "scsi0").cloned().unwrap_or_default();
    expect_in("the value in effect", &text(&row["value"]), "size=2G")?;
    expect_in("the pending value", &text(&row["pending"]), "size=1G")
}

fn cdrom_joins_boot_order(bench: &Bench) -> Checked {
    let vm = bench.by_hand("qemu", &[&format!("scsi0={}:1", bench.site.storage)])?;
    bench.drover.api(&format!("PUT {vm}/config"), &["ide0=none,media=cdrom"])?;
    expect("boot", bench.option(&vm, "boot")?, "order=scsi0;ide0")
}

fn container_refuses_repeats(bench: &Bench) -> Checked {
    let container = bench.by_hand("lxc", &[])?;
    refusal(
        bench,
        &format!("PUT {container}/resize"),
        &["disk=rootfs", "size=4G"],
        "disk is already at specified size",
    )?;
    refusal(bench, &format!("POST {container}/status/stop"), &[], "not running")
}
