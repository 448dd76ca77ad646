//! `proxmox_kvm`.

use serde_json::{Value, json};

use super::{Play, VM, assert_warns, db, with};
use crate::support::text;

fn state(state: &str) -> Value {
    json!({"name": "db", "state": state})
}

#[tokio::test]
async fn c26_an_update_keeps_macs_and_volumes_and_says_what_it_leaves() {
    let play = Play::new().await;
    let made = play.settles(VM, db(json!({"net": {"net0": "virtio,bridge=vmbr0"}, "scsi": {"scsi0": "local-lvm:2"}, "cipassword": "secret"}))).await;
    assert_eq!(made["devices"], json!({"scsi0": "local-lvm:vm-100-disk-0"}));
    let update =
        db(json!({"update": true, "net": {"net0": "virtio,bridge=vmbr0,tag=10"}, "scsi": {"scsi0": "local-lvm:3"}}));
    assert_warns(&play.keeps(VM, update.clone()).await, "`update_unsafe`: net0, scsi0");
    play.settles(VM, with(update, json!({"update_unsafe": true}))).await;
    assert_eq!(play.option("db", "net0").await, format!("virtio={},bridge=vmbr0,tag=10", text(&made["mac"]["net0"])));
    assert_eq!(play.option("db", "scsi0").await, "local-lvm:vm-100-disk-0,size=3G");

    assert_warns(&play.keeps(VM, db(json!({"update": true, "cipassword": "another"}))).await, "cannot be compared");
    let result = play.changes(VM, db(json!({"update": true, "cipassword": "another", "cores": 2}))).await;
    assert!(
        !result.to_string().contains("another")
            && play.lab.writes().iter().any(|it| it.params.contains_key("cipassword"))
    );
    play.refuses(VM, db(json!({"update": true, "cores": 3, "digest": "0123"})), "digest").await;
}

#[tokio::test]
async fn c27_pending_changes_are_told_and_can_be_reverted() {
    let play = Play::new().await;
    play.changes(VM, db(json!({"tablet": false}))).await;
    assert_eq!(play.settles(VM, state("started")).await["status"], "stopped");
    let update = db(json!({"update": true, "cores": 4}));
    assert_warns(&play.changes(VM, update.clone()).await, "next restart: cores");
    assert_warns(&play.keeps(VM, update).await, "next restart: cores");
    play.settles(VM, db(json!({"revert": "cores,memory"}))).await;
    play.settles(VM, db(json!({"delete": "tablet"}))).await;
    play.settles(VM, db(json!({"migrate": true, "node": "pve2"}))).await;
    assert_warns(&play.changes(VM, db(json!({"update": true, "tags": "moved"}))).await, "stays pve2");
}

#[tokio::test]
async fn each_state_settles() {
    let play = Play::new().await;
    play.changes(VM, db(json!({"scsi": {"scsi0": "local-lvm:1"}}))).await;
    for word in ["started", "paused", "started", "hibernated", "started"] {
        play.settles(VM, state(word)).await;
    }
    for force in [false, true] {
        play.changes(VM, with(state("restarted"), json!({"force": force}))).await;
        assert!(play.lab.writes()[0].path.ends_with(if force { "reset" } else { "reboot" }));
    }
    assert_eq!(play.keeps(VM, state("current")).await["status"], "running");
    play.keeps(VM, state("absent")).await;
    play.changes(VM, db(json!({"update": true, "protection": true}))).await;
    play.refuses(VM, with(state("absent"), json!({"force": true})), "protected").await;
    play.changes(VM, db(json!({"update": true, "protection": false}))).await;
    play.settles(VM, with(state("absent"), json!({"force": true}))).await;
}

#[tokio::test]
async fn a_clone_is_made_once_and_no_state_reaches_its_source() {
    let play = Play::new().await;
    let clone = db(json!({"clone": "debian-13", "target": "pve2"}));
    play.refuses(VM, with(clone.clone(), json!({"state": "absent"})), "source").await;
    assert_eq!(play.changes(VM, clone.clone()).await["vmid"], 100);
    assert_eq!(play.keeps(VM, clone).await["vmid"], 100);
    let by_id = json!({"node": "pve1", "clone": "anything", "vmid": 9000, "newid": 310, "name": "app", "full": false});
    play.changes(VM, by_id.clone()).await;
    assert_eq!(play.keeps(VM, by_id).await["vmid"], 310);
    assert_eq!(play.lab.path_of("db").await, "/nodes/pve2/qemu/100");
    assert!(play.option("app", "scsi0").await.contains("base-9000"));
}

#[tokio::test]
async fn a_lock_is_set_last_and_can_be_skipped() {
    let play = Play::new().await;
    play.settles(VM, db(json!({"lock": "backup"}))).await;
    play.refuses(VM, db(json!({"update": true, "cores": 2})), "locked").await;
    play.settles(VM, db(json!({"update": true, "cores": 2, "skiplock": true, "lock": "backup"}))).await;
}

#[tokio::test]
async fn a_failed_task_ends_at_once_and_a_slow_one_at_the_timeout() {
    let play = Play::new().await;
    play.changes(VM, db(json!({}))).await;
    play.lab.cluster.fail_next_task("qmstart", "no such luck");
    let failed = play.run(VM, with(state("started"), json!({"timeout": 100000}))).await;
    assert!(text(&failed["msg"]).contains("no such luck") && text(&failed["taskid"]).contains("qmstart"), "{failed}");

    let held = play.lab.cluster.hold_next_task("qmclone");
    let clone = json!({"node": "pve1", "clone": "debian-13", "name": "app", "newid": 310});
    let late = play.run(VM, with(clone.clone(), json!({"timeout": 1}))).await;
    assert!(text(&late["msg"]).starts_with("Reached timeout while cloning"), "{late}");
    drop(held);
    assert_eq!(play.run(VM, clone).await["vmid"], 310);
    assert!(!play.option("app", "description").await.contains("drover"));
}
