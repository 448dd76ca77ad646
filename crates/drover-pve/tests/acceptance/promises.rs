//! What drover promises its users.

use std::io::{BufRead, BufReader};

use crate::bench::{Bench, NAME, changes, head};
use crate::drover::{Checked, Finding, expect, expect_in, items, text};
use crate::suite::Check;

const KEY: &str = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIPvvv//777//+++///vvv//777//+++///vvv//777// token:12 345";

pub(crate) const CHECKS: &[Check] = &[
    ("A VM is made, and a change keeps its MAC and waits for a restart", vm_changes_in_place),
    ("A container is made, grown, changed and shut down", container_changes_in_place),
    ("Options settle however they are spelled", options_settle),
    ("A disk grows in place beside a pending change, and never shrinks", disk_grows),
    ("A VM template is cloned, linked and in full", vm_is_cloned),
    ("A container template is cloned twice at once", container_is_cloned),
    ("An image becomes a boot disk", image_is_imported),
    ("A task's warning is no failure", warning_is_success),
    ("A refusal comes in Proxmox's words", refusal_is_quoted),
    ("Destroy takes the fleet's guests and spares a copy", destroy_spares_a_copy),
    ("A killed run is finished by the next", killed_run_is_finished),
    ("Runs at the same time converge", runs_converge),
];

fn vm_changes_in_place(bench: &Bench) -> Checked {
    let vm = bench.apply_one("a: {extends: vm}")?;
    expect("status", bench.status(&vm)?, "running")?;
    let card = bench.option(&vm, "net0")?;
    let changed = "a: {extends: vm, memory: 256, net0: {rate: 5}}";
    bench.fleet(&[changed]);
    expect(
        "plan",
        changes(&bench.drover.run(&["plan", "--exit-code"]).exits(3)?),
        ["memory restart", "net0.rate live"],
    )?;
    bench.apply_one(changed)?;
    expect("net0", bench.option(&vm, "net0")?, format!("{card},rate=5"))?;
    let plan = bench.drover.run(&["plan", "--exit-code"]).exits(3)?.json;
    let pending: Vec<String> = items(&plan["plan"]["guests"][0]["pending"]).map(|it| text(&it["option"])).collect();
    expect("pending options", pending, ["memory"])
}

fn container_changes_in_place(bench: &Bench) -> Checked {
    bench.ostemplate()?;
    let guest = |more: &str| format!("a: {{extends: ct, password: for-a-minute, ssh-public-keys: '{KEY}', {more}}}");
    let container = bench.apply_one(&guest("mp0: {size: 1G, mp: /srv}"))?;
    expect("status", bench.status(&container)?, "running")?;
    let (card, mount) = (bench.option(&container, "net0")?, bench.option(&container, "mp0")?);
    bench.apply_one(&guest("mp0: {size: 2G}, memory: 300, net0: {rate: 5}"))?;
    bench.drover.run(&["plan", "--exit-code"]).exits(0)?;
    expect("mp0", bench.option(&container, "mp0")?, mount.replace("size=1G", "size=2G"))?;
    expect("net0", bench.option(&container, "net0")?.replace(",rate=5", ""), card)?;
    bench.apply_one(&guest("state: stopped"))?;
    expect("status", bench.status(&container)?, "stopped")
}

fn options_settle(bench: &Bench) -> Checked {
    let notes = r#"description: "100% größer; a=b&c\n\n# Heading\n""#;
    let vm = format!(
        "a: {{extends: vm, state: stopped, {notes}, agent: True, ostype: win11, machine: q35, bios: ovmf, \
         efidisk0: {{efitype: 4m}}, tpmstate0: {{version: v2.0}}, scsi0: {{size: 1100M, ssd: yes, backup: 1, discard: on}}, \
         cpu: {{cputype: x86-64-v2-AES, flags: [+pcid, -md-clear]}}, cpulimit: 1.50, hotplug: [usb, disk, network], \
         boot: [scsi0, net0], ciuser: ops, cipassword: for-a-minute, sshkeys: '{KEY}', nameserver: [192.0.2.1, 192.0.2.2], \
         ipconfig0: {{ip: 192.0.2.9/24, gw: 192.0.2.1}}, smbios1: {{serial: b25l, base64: 1}}, tags: [Web, db]}}"
    );
    let container = format!(
        "b: {{extends: ct, state: stopped, {notes}, swap: 0, cpulimit: 0.5, timezone: UTC, tags: [Web, db], \
         nameserver: [192.0.2.1, 192.0.2.2], net0: {{ip: dhcp, firewall: no}}, rootfs: {{size: 4G, mountoptions: [noatime]}}}}"
    );
    let guests = [vm.as_str(), container.as_str()];
    let paths = bench.apply(&guests[..if bench.ostemplate().is_ok() { 2 } else { 1 }])?;
    paths
        .iter()
        .try_for_each(|path| expect_in("notes", &bench.option(path, "description")?, "100% größer; a=b&c\n\n# Heading"))
}

fn disk_grows(bench: &Bench) -> Checked {
    let guest = |disk: &str| format!("a: {{extends: vm, scsi0: {{{disk}}}}}");
    let vm = bench.apply_one(&guest("size: 1G"))?;
    let volumes = bench.volumes()?;
    bench.apply_one(&guest("size: 2G, ssd: 1"))?;
    bench.apply_one(&guest("size: 3G, ssd: 1"))?;
    let disk = bench.option(&vm, "scsi0")?;
    expect_in("scsi0", &disk, "size=3G")?;
    expect("volumes", (bench.volumes()?, vec![head(&disk).to_owned()]), (volumes.clone(), volumes))?;
    bench.fleet(&[&guest("size: 1G")]);
    expect("writes for a shrink", bench.drover.run(&["apply", "--yes"]).exits(2)?.writes(), 0)
}

fn vm_template(bench: &Bench) -> Checked<String> {
    let (storage, bridge) = (&bench.site.storage, &bench.site.bridge);
    let options = [
        format!("scsi0={storage}:1"),
        format!("ide2={storage}:cloudinit"),
        format!("net0=virtio,bridge={bridge},link_down=1"),
    ];
    let template = bench.by_hand("qemu", &[&options[0], &options[1], &options[2], "ciuser=ops"])?;
    bench.drover.api(&format!("POST {template}/template"), &[])?;
    Ok(template)
}

fn vm_is_cloned(bench: &Bench) -> Checked {
    let template = vm_template(bench)?;
    let before = bench.option(&template, "digest")?;
    let options = format!("clone: {NAME}-base, cores: 2, scsi0: {{size: 2G}}, cipassword: for-a-minute");
    for clone in bench.apply(&[&format!("a: {{{options}}}"), &format!("b: {{{options}, full: true}}")])? {
        expect(
            "status, cores and user",
            [bench.status(&clone)?, bench.option(&clone, "cores")?, bench.option(&clone, "ciuser")?],
            ["running", "2", "ops"],
        )?;
        expect_in("scsi0", &bench.option(&clone, "scsi0")?, "size=2G")?;
    }
    bench.drover.run(&["plan", "--exit-code"]).exits(0)?;
    expect("the template's digest", bench.option(&template, "digest")?, before)
}

fn container_is_cloned(bench: &Bench) -> Checked {
    let template = bench.by_hand("lxc", &[])?;
    bench.drover.api(&format!("POST {template}/template"), &[])?;
    // That call names no task, so its end shows only in the list of the node's tasks.
    let tasks = bench.drover.api(
        &format!("GET /nodes/{}/tasks", bench.site.node),
        &["source=all", "typefilter=vztemplate", &format!("vmid={}", bench.spare_vmid(0))],
    )?;
    let upid = text(&tasks[0]["upid"]);
    while bench.drover.api(&format!("GET /nodes/{}/tasks/{upid}/status", bench.site.node), &[])?["status"] == "running"
    {
    }
    let clones = bench.apply(&[&format!("a(1..2): {{clone: {NAME}-base, memory: 300, state: stopped}}")])?;
    expect("clones", clones.len(), 2)?;
    clones.iter().try_for_each(|clone| expect("memory", bench.option(clone, "memory")?, "300"))
}

fn image_is_imported(bench: &Bench) -> Checked {
    let image =
        bench.site.image.as_ref().ok_or_else(|| Finding::NotRun("the node has no image to import".to_owned()))?;
    let vm = bench.apply_one(&format!("a: {{extends: vm, state: stopped, image: '{image}', ciuser: ops}}"))?;
    expect("boot", bench.option(&vm, "boot")?, "order=scsi0")?;
    expect_in("ide2", &bench.option(&vm, "ide2")?, "cloudinit")?;
    expect("volumes", bench.volumes()?.len(), 2)
}

fn warning_is_success(bench: &Bench) -> Checked {
    bench.fleet(&["a: {extends: vm, bios: ovmf}"]);
    let report = bench.drover.run(&["apply", "--yes"]).exits(0)?.json;
    expect_in("warnings", &report["report"]["guests"][0]["warnings"].to_string(), "efidisk")
}

fn refusal_is_quoted(bench: &Bench) -> Checked {
    let vm = bench.by_hand("qemu", &[])?;
    let refused = bench.drover.try_api(&format!("PUT {vm}/config"), &["cores=0"]).exits(1)?;
    expect_in("the error", &refused.stderr, "cores: value must have a minimum value of 1")
}

fn destroy_spares_a_copy(bench: &Bench) -> Checked {
    let vms = bench.apply(&["a: {extends: vm, state: stopped}", "b: {extends: vm, scsi0: 1G}"])?;
    let copy = bench.copy_by_hand(&vms[0])?;
    expect_in("the copy's notes", &bench.option(&copy, "description")?, "<!-- drover:1")?;
    bench.drover.run(&["destroy", "--yes", "--hard"]).exits(0)?;
    let left: Vec<String> = bench.guests()?.iter().map(|guest| text(&guest["name"])).collect();
    expect("guests", left, [format!("{NAME}-copy")])?;
    expect("volumes", bench.volumes()?, [""; 0])
}

fn clones_of_a_new_template(bench: &Bench) -> Checked {
    vm_template(bench)?;
    bench.fleet(&[&format!("a(1..2): {{clone: {NAME}-base, full: true, scsi1: 1G}}")]);
    Ok(())
}

fn expect_two_whole_clones(bench: &Bench) -> Checked {
    bench.expect_settled()?;
    let states: Vec<String> =
        bench.guests()?.iter().filter(|it| it["template"] != true).map(|it| text(&it["status"])).collect();
    expect("clones", states, ["running"; 2])?;
    expect("volumes of the template and its clones", bench.volumes()?.len(), 2 + 2 * 3)
}

fn killed_run_is_finished(bench: &Bench) -> Checked {
    clones_of_a_new_template(bench)?;
    let mut run = bench.drover.start(&["apply", "--yes"]);
    let mut requests = BufReader::new(run.stderr.take().unwrap()).lines().map_while(Result::ok);
    let has_cloned = requests.any(|line| line.contains("POST /") && line.contains("/clone"));
    run.kill().unwrap();
    bench.drover.finish(run);
    expect("a clone began", has_cloned, true)?;
    bench.drover.run(&["apply", "--yes"]).exits(0)?;
    expect_two_whole_clones(bench)
}

fn runs_converge(bench: &Bench) -> Checked {
    clones_of_a_new_template(bench)?;
    let [first, second] = [(); 2].map(|()| bench.drover.start(&["apply", "--yes"]));
    // Each is read while it runs, or one would stall on a full pipe.
    let second = std::thread::spawn(|| second.wait_with_output().unwrap());
    let first = bench.drover.finish(first);
    bench.drover.record(&second.join().unwrap()).exits(0)?;
    first.exits(0)?;
    expect_two_whole_clones(bench)
}
