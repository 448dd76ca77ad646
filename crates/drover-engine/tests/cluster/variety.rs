//! Clusters unlike the default one: other storages, HA, second factors, and the orders that Proxmox leaves to chance.

use drover_api::{Credentials, ErrorKind};
use drover_engine::Outcome::Destroyed;
use drover_plan::Goal;
use drover_sim::{ErrorStyle, Release};

use crate::lab::{IMAGE, Lab, OSTEMPLATE, fleet, outcomes};

fn scene(storage_type: &str, more: &str) -> String {
    let [ostemplate, image] = [OSTEMPLATE, IMAGE].map(|volume| volume.trim_start_matches("local:"));
    format!(
        "format: 1\nnodes: [{{name: pve1, bridges: [vmbr0]}}]\nstorages:\n\
         - {{id: local, type: dir, content: [vztmpl, import], files: [{{name: {ostemplate}, size: 1M}}, {{name: {image}, size: 1M, disk: 1G}}]}}\n\
         - {{id: only, type: {storage_type}, content: [images, rootdir]}}\n{more}"
    )
}

#[tokio::test]
async fn guests_settle_on_every_type_of_storage() {
    for storage_type in ["dir", "nfs", "cifs", "btrfs", "lvm", "lvmthin", "rbd", "zfspool"] {
        let lab = Lab::with(Some(&scene(storage_type, "")), |_| ()).await;
        lab.call("POST /nodes/pve1/qemu", &[("vmid", "900"), ("scsi0", "only:1"), ("ide2", "only:cloudinit")]).await;
        lab.on(900, "POST /template", &[]).await;
        let mut guests = format!(
            "a: {{clone: 900, scsi0: {{size: 1500001K}}, scsi1: {{size: 1001K}}, ciuser: ops}}
             b: {{image: '{IMAGE}', bios: ovmf, efidisk0: {{efitype: 4m}}, tpmstate0: {{version: v2.0}}, ciuser: ops}}
             c: {{ostemplate: '{OSTEMPLATE}', rootfs: {{size: 1025M}}, mp0: {{size: 101M, mp: /a}}}}"
        );
        // Proxmox makes no container template on thick LVM.
        if storage_type != "lvm" {
            lab.call("POST /nodes/pve1/lxc", &[("vmid", "901"), ("ostemplate", OSTEMPLATE), ("rootfs", "only:1")])
                .await;
            lab.on(901, "POST /template", &[]).await;
            guests.push_str("\nd: {clone: 901, rootfs: {size: 2G}}");
        }
        lab.apply(&fleet(&guests)).await;
        lab.apply(&fleet(&guests.replace("1001K", "9001K").replace("101M", "203M"))).await;
        assert!(lab.run(&lab.plan_for(&fleet(&guests), &Goal::destroy()).await).await.is_success());
        let volumes = lab.call("GET /nodes/pve1/storage/only/content", &[]).await;
        assert!(
            volumes.as_array().unwrap().iter().all(|it| it["volid"].as_str().unwrap().contains("-90")),
            "{storage_type}: {volumes}"
        );
    }
}

#[tokio::test]
async fn c22_a_guest_under_ha_is_really_stopped_started_and_removed() {
    for release in [Release::V8, Release::V9] {
        // Not instant, so that the HA manager's round comes after the task that asks for it has ended.
        let lab = Lab::with(None, |settings| (settings.release, settings.time_scale) = (release, 0.005)).await;
        lab.marked_vm("a", 158, &[]).await;
        lab.call("POST /cluster/ha/resources", &[("sid", "vm:158")]).await;
        for (state, is_running) in [("stopped", false), ("running", true)] {
            lab.apply(&fleet(&format!("a: {{state: {state}}}"))).await;
            assert_eq!(lab.is_running(158).await, is_running);
        }
        let report = lab.run(&lab.plan_for(&fleet("a: {cores: 1}"), &Goal::destroy()).await).await;
        assert_eq!(outcomes(&report), [Destroyed], "{report:#?}");
        assert_eq!(lab.call("GET /cluster/ha/resources", &[]).await, serde_json::json!([]));
    }
}

#[tokio::test]
async fn a_paused_or_snapshotted_guest_is_changed_and_destroyed() {
    let lab = Lab::new().await;
    lab.marked_vm("a", 100, &[("scsi0", "local-lvm:1")]).await;
    lab.on(100, "POST /snapshot", &[("snapname", "before"), ("vmstate", "1")]).await;
    lab.on(100, "POST /status/suspend", &[]).await;
    let wanted = fleet("a: {onboot: 1, scsi0: {size: 2G}}");
    lab.apply(&wanted).await;
    assert_eq!(outcomes(&lab.run(&lab.plan_for(&wanted, &Goal::destroy()).await).await), [Destroyed]);
}

#[tokio::test]
async fn a_paused_or_hibernated_vm_that_should_run_is_resumed() {
    for to_disk in ["0", "1"] {
        let lab = Lab::new().await;
        lab.marked_vm("a", 100, &[("scsi0", "local-lvm:1")]).await;
        lab.on(100, "POST /status/suspend", &[("todisk", to_disk)]).await;
        lab.assert_settled(&fleet("a: {cores: 1}")).await;
        lab.apply(&fleet("a: {state: running}")).await;
        assert_eq!(lab.on(100, "GET /status/current", &[]).await["qmpstatus"], "running", "{to_disk}");
    }
}

#[tokio::test]
async fn a_destroy_is_not_put_off_by_the_volume_that_its_own_shutdown_makes() {
    let lab = Lab::new().await;
    let wanted = fleet("a: {$CT, vmid: 100, mp0: {size: 1G, mp: /a}}");
    lab.apply(&wanted).await;
    lab.on(100, "PUT /config", &[("mp0", "local-lvm:2,mp=/a")]).await;
    assert_eq!(outcomes(&lab.run(&lab.plan_for(&wanted, &Goal::destroy()).await).await), [Destroyed]);
}

#[tokio::test]
async fn a_boot_order_holds_in_whatever_order_proxmox_takes_a_write() {
    for seed in 0..8 {
        let lab = Lab::with(None, |settings| settings.seed = seed).await;
        let vmid = lab.apply(&fleet("a: {clone: debian-13, ide0: none, boot: [ide0, scsi0]}")).await[0];
        assert_eq!(lab.config(vmid).await["boot"], "order=ide0;scsi0", "seed {seed}");
    }
}

#[tokio::test]
async fn a_reason_comes_through_in_both_error_styles() {
    for style in [ErrorStyle::ReasonPhrase, ErrorStyle::Message] {
        let lab =
            Lab::with(None, |settings| (settings.release, settings.error_style) = (Release::V8, Some(style))).await;
        let error =
            lab.run(&lab.heedless_plan(&fleet("a: {args: -snapshot}")).await).await.guests.remove(0).error.unwrap();
        assert_eq!((error.kind(), error.message()), (ErrorKind::Forbidden, "only root can set 'args' config"));
    }
}

#[tokio::test]
async fn a_second_factor_is_asked_for_and_answered() {
    let users = "users: [{id: ops@pve, password: hunter22, totp: MFRGGZDFMY, recovery-keys: [spare]}]";
    let lab = Lab::with(Some(&scene("dir", users)), |_| ()).await;
    let login = || Credentials::password("ops@pve", "hunter22").unwrap();
    assert_eq!(lab.client(login()).release().await.unwrap_err().kind(), ErrorKind::SecondFactor);
    assert_eq!(lab.client(login().with_second_factor("recovery:spare")).release().await.unwrap(), Release::V9);
}
