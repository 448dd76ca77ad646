//! Volumes that wait for a restart, are detached, or could be hidden by another.

use drover_engine::Outcome;
use drover_plan::Goal;

use crate::lab::{IMAGE, Lab, changes, codes, fleet, outcomes};

async fn restart(lab: &Lab, vmid: u32) {
    lab.on(vmid, "POST /status/stop", &[]).await;
    lab.on(vmid, "POST /status/start", &[]).await;
}

#[tokio::test]
async fn a_volume_that_waits_to_be_detached_is_neither_replaced_nor_left_out_of_a_destroy() {
    let lab = Lab::new().await;
    let wanted = fleet("a: {$CT, vmid: 100, mp0: {size: 8G, mp: /srv}}");
    lab.apply(&wanted).await;
    lab.on(100, "PUT /config", &[("delete", "mp0")]).await;
    let freed = changes(&lab.plan_for(&wanted, &Goal::destroy()).await);
    assert_eq!(freed[1], "a mp0: local-lvm:vm-100-disk-1 (8G) -> - (Destructive)");
    lab.apply(&wanted).await;
    restart(&lab, 100).await;
    assert_eq!(lab.config(100).await["mp0"], "local-lvm:vm-100-disk-1,mp=/srv,size=8G");
}

#[tokio::test]
async fn growth_beside_a_pending_change_settles() {
    for (base, slot, option) in
        [("storage: local-lvm", "scsi0: {", "cache: writeback"), ("$CT", "mp0: {mp: /a, ", "backup: 1")]
    {
        let lab = Lab::new().await;
        let wanted = |properties: &str| fleet(&format!("a: {{{base}, vmid: 100, {slot}{properties}}}}}"));
        lab.apply(&wanted("size: 8G")).await;
        lab.apply(&wanted(&format!("size: 20G, {option}"))).await;
        lab.apply(&wanted(&format!("size: 30G, {option}"))).await;
        restart(&lab, 100).await;
        assert!(!lab.plan(&wanted(&format!("size: 30G, {option}"))).await.differs());
    }
}

#[tokio::test]
async fn a_disk_that_is_not_attached_yet_grows_after_the_restart() {
    let lab = Lab::new().await;
    lab.marked_vm("a", 100, &[]).await;
    let wanted = fleet(&format!("a: {{storage: local-lvm, sata0: {{import-from: '{IMAGE}', size: 10G}}}}"));
    lab.apply(&wanted).await;
    assert_eq!(codes(&lab.plan(&wanted).await), ["grows-later"]);
    restart(&lab, 100).await;
    lab.apply(&wanted).await;
    assert!(lab.config(100).await["sata0"].ends_with("size=10G"));
}

#[tokio::test]
async fn a_detached_volume_is_attached_once_and_grown() {
    let lab = Lab::new().await;
    lab.marked_vm("a", 100, &[("scsi1", "local-lvm:4")]).await;
    lab.on(100, "PUT /config", &[("delete", "scsi1")]).await;
    let twice = fleet("a: {scsi1: 'local-lvm:vm-100-disk-0', scsi2: 'local-lvm:vm-100-disk-0'}");
    assert_eq!(codes(&lab.refusal(&twice, &Goal::apply()).await), ["slot-conflict"]);
    lab.apply(&fleet("a: {scsi1: 'local-lvm:vm-100-disk-0,size=9G'}")).await;
    assert_eq!(lab.config(100).await["scsi1"], "local-lvm:vm-100-disk-0,size=9G");
}

#[tokio::test]
async fn no_edit_hides_data_behind_another_volume() {
    let lab = Lab::new().await;
    lab.apply(&fleet("a: {$CT, mp0: {size: 1G, mp: /srv}}")).await;
    lab.marked_vm("b", 100, &[("scsi1", "/dev/disk/by-id/A")]).await;
    for guest in ["a: {$CT, mp1: {size: 1G, mp: /srv/}}", "b: {scsi1: /dev/disk/by-id/B}"] {
        assert_eq!(codes(&lab.refusal(&fleet(guest), &Goal::apply()).await), ["slot-conflict"], "{guest}");
    }
}

#[tokio::test]
async fn a_destroy_frees_no_volume_that_its_plan_did_not_show() {
    let lab = Lab::new().await;
    lab.marked_vm("a", 100, &[]).await;
    let plan = lab.plan_for(&fleet("a: {cores: 1}"), &Goal::destroy()).await;
    lab.on(100, "PUT /config", &[("scsi1", "local-lvm:4")]).await;
    assert_eq!((outcomes(&lab.run(&plan).await), lab.writes()), (vec![Outcome::Failed], vec![]));
}

#[tokio::test]
async fn a_format_makes_a_clone_full() {
    let lab = Lab::new().await;
    let vmid = lab.apply(&fleet("a: {clone: debian-13, scsi0: {format: raw}}")).await[0];
    assert_eq!(lab.config(vmid).await["scsi0"], format!("shared:{vmid}/vm-{vmid}-disk-0.raw,size=3G"));
}
