//! A cluster that is kept on disk, and one whose process was killed.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use drover_sim::{Error, Release, Simulator};
use serde_json::Value;

use crate::support::*;

async fn open(path: &Path) -> Result<Cluster, Error> {
    Simulator::open(path, settings(Release::V9, 0.0)).await.map(Cluster)
}

#[tokio::test]
async fn one_opener_at_a_time_finds_what_the_last_left() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("new/sim.json");
    let first = Cluster(Simulator::open(&path, settings(Release::V8, 0.0)).await.unwrap());
    ok!(first, "POST {QEMU} vmid=100 net0=virtio cipassword=hunter2 start=1");
    ok!(first, "POST {VM}/config cipassword=hunter2");
    let config = first.config(VM).await;
    assert!(open(&path).await.err().unwrap().is_busy());
    first.0.close().await.unwrap();
    assert!(!fs::read_to_string(&path).unwrap().contains("hunter2"));

    let second = open(&path).await.unwrap();
    assert_eq!(second.config(VM).await, config);
    assert_eq!(second.status(VM).await, "running");
    assert_eq!(ok!(second, "GET /version")["release"], "8.4");
    ok!(second, "POST {QEMU} vmid=101 net0=virtio");
    assert_ne!(second.config(&format!("{QEMU}/101")).await["net0"], config["net0"]);
}

#[tokio::test]
async fn a_file_that_cannot_be_read_is_left_as_it_is() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("sim.json");
    for (text, is_newer) in [("", false), (r#"{"format": 1, "cluster": {}}"#, false), (r#"{"format": 4}"#, true)] {
        fs::write(&path, text).unwrap();
        match open(&path).await.err().unwrap() {
            Error::Newer { version: 4, .. } if is_newer => {}
            Error::Damaged { .. } if !is_newer => {}
            other => panic!("{text}: {other}"),
        }
        assert_eq!(fs::read_to_string(&path).unwrap(), text);
    }
}

/// Never edit the sample: it stands for the files that users already have.
#[tokio::test]
async fn a_file_of_format_1_is_still_read() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("sim.json");
    fs::write(&path, include_str!("format-1.json")).unwrap();
    let cluster = open(&path).await.unwrap();
    assert_eq!(cluster.vmids().await, ["100", "101", "200", "9000"]);
    assert_eq!(cluster.status(VM).await, "running");
    assert_eq!(cluster.pending(VM).await, ["cores", "vga"]);
    assert_eq!(cluster.config(&format!("{QEMU}/101")).await["lock"], Value::Null);
    assert_eq!(cluster.volumes("local-lvm").await, ["local-lvm:vm-100-disk-0", "local-lvm:vm-200-disk-0"]);
    assert_eq!(column(&ok!(cluster, "GET /pools/shop")["members"], "id"), ["qemu/100"]);
    assert_eq!(ok!(cluster, "GET /access/permissions userid=ops@pve")["/vms/100"]["VM.Audit"], 0);
}

/// Never edit this sample either. Its volumes, its snapshot and its backup tell of no content.
#[tokio::test]
async fn a_file_of_format_2_is_still_read_and_its_volumes_get_a_lasting_content() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("sim.json");
    fs::write(&path, include_str!("format-2.json")).unwrap();
    let cluster = open(&path).await.unwrap();
    assert_eq!(column(&ok!(cluster, "GET /cluster/ha/resources"), "sid"), ["vm:100"]);
    ok!(cluster, "POST {VM}/snapshot/old/rollback");
    ok!(cluster, "POST {QEMU} vmid=101 archive=local:backup/vzdump-qemu-100-2026_12_26-07_28_10.vma");
    cluster.0.write_to(100, "scsi1").unwrap();
    let before = cluster.0.volumes();
    cluster.0.close().await.unwrap();

    let cluster = open(&path).await.unwrap();
    assert_eq!(cluster.0.volumes(), before);
    ok!(cluster, "PUT {VM}/config scsi2=local-lvm:1");
    assert_eq!(BTreeSet::from_iter(cluster.0.volumes().iter().map(|it| it.content.id)).len(), before.len() + 1);
}

#[tokio::test]
async fn a_task_cut_short_ends_as_if_it_had_gone_on() {
    for (task_type, request) in [
        ("qmcreate", format!("POST {QEMU} vmid=101 scsi0=local-lvm:1 start=1")),
        ("qmclone", format!("POST {QEMU}/9000/clone newid=101 full=1 storage=local-lvm")),
        ("qmtemplate", format!("POST {VM}/template")),
        ("qmconfig", format!("POST {VM}/config scsi1=local-lvm:1")),
        ("resize", format!("PUT {VM}/resize disk=scsi0 size=+1G")),
        ("qmstart", format!("POST {VM}/status/start")),
        ("qmdestroy", format!("DELETE {VM}")),
        ("vzcreate", format!("POST {LXC} vmid=201 {OSTEMPLATE} storage=local-lvm password=hunter2")),
        ("vzclone", format!("POST {CT}/clone newid=201")),
    ] {
        let folder = tempfile::tempdir().unwrap();
        let (path, copy) = (folder.path().join("sim.json"), folder.path().join("copy.json"));
        let survivor = open(&path).await.unwrap();
        ok!(survivor, "POST {QEMU} vmid=100 scsi0=local-lvm:1");
        ok!(survivor, "POST {LXC} vmid=200 {OSTEMPLATE} storage=local-lvm");
        let held = survivor.0.hold_next_task(task_type);
        let task = survivor.spawn(request);
        held.reached().await;
        // A write saves the state with the task half done. The copy is then what a kill would leave.
        ok!(survivor, "POST /pools poolid=a");
        fs::copy(&path, &copy).unwrap();
        held.release();
        let upid = task.await.unwrap().unwrap();

        let recovered = open(&copy).await.unwrap();
        assert_eq!(recovered.exit_status(&upid).await, survivor.exit_status(&upid).await, "{task_type}");
        assert_eq!(recovered.volumes("local-lvm").await, survivor.volumes("local-lvm").await, "{task_type}");
        for field in ["vmid", "status", "lock", "template", "maxdisk"] {
            let list = async |cluster: &Cluster| column(&ok!(cluster, "GET /cluster/resources type=vm"), field);
            assert_eq!(list(&recovered).await, list(&survivor).await, "{task_type}: {field}");
        }
    }
}
