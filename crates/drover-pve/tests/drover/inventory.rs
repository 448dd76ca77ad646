//! `list`, `show`, `nodes` and `images`.

use insta::assert_snapshot;
use serde_json::json;

use crate::support::{Lab, ONE_VM, SHOP, columns};

#[tokio::test]
async fn list_shows_every_guest_whoever_made_it() {
    let lab = Lab::applied(SHOP).await;
    lab.by_hand("POST", "/pools", &[("poolid", "team")]).await;
    lab.by_hand("POST", "/nodes/pve2/qemu", &[("vmid", "100"), ("name", "manual"), ("pool", "team")]).await;
    assert_snapshot!(lab.run("list").await.exits(0), @r#"
    --- stdout
    VMID   NAME       TYPE  NODE  STATUS    MEMORY  POOL  TAGS
    100    manual     qemu  pve2  stopped   512M    team  -
    9000   debian-13  qemu  pve1  template  1G      -     -
    23141  web-3      qemu  pve3  running   4G      -     drover-shop,web
    23431  db         lxc   pve1  running   1G      -     db,drover-shop
    29207  web-1      qemu  pve1  running   2G      -     drover-shop,web
    52449  web-2      qemu  pve2  running   2G      -     drover-shop,web
    --- stderr
    "#);
    assert_eq!(lab.writes(), []);
}

#[tokio::test]
async fn show_gives_options_and_pending_changes() {
    let lab = Lab::applied(ONE_VM).await;
    let changes = [("cores", "4"), ("delete", "serial0"), ("name", "renamed")];
    lab.by_hand("PUT", "/nodes/pve1/qemu/200/config", &changes).await;
    let shown = lab.run("show 200").await.exits(0).stdout;
    let is_steady =
        |line: &&str| !["meta", "smbios1", "vmgenid", "net0"].iter().any(|key| line.trim().starts_with(key));
    assert_snapshot!(shown.lines().filter(is_steady).collect::<Vec<_>>().join("\n"), @r#"
    renamed: VM 200 on pve1, running, `app` of fleet lab
        agent        1
        boot         order=scsi0
        cores        1
        ide2         shared:200/vm-200-cloudinit.qcow2,media=cdrom,size=4M
        memory       1024
        name         renamed
        ostype       l26
        scsi0        shared:9000/base-9000-disk-0.qcow2/200/vm-200-disk-0.qcow2,size=3G
        scsihw       virtio-scsi-single
        serial0      socket
        tags         drover-lab
        vga          serial0

    Pending until its next restart:
        cores        1 -> 4
        serial0      socket -> (none)
    "#);

    for selector in ["renamed", "app", "ren*", "tag:drover-lab"] {
        assert_eq!(lab.run(&format!("show {selector}")).await.exits(0).stdout, shown, "{selector}");
    }
}

#[tokio::test]
async fn show_refuses_a_name_that_no_guest_or_two_guests_have() {
    let lab = Lab::new("").await;
    for vmid in ["112", "113"] {
        lab.by_hand("POST", "/nodes/pve1/qemu", &[("vmid", vmid), ("name", "test")]).await;
    }
    lab.by_hand("POST", "/nodes/pve1/qemu", &[("vmid", "114"), ("name", "113")]).await;
    lab.run("show test").await.refuses(2, "112, 113");
    lab.run("show tets").await.refuses(2, "did you mean `test`?");
    assert_eq!(lab.run("show 113 --json").await.exits(0).json()["vmid"], 113);
}

#[tokio::test]
async fn a_copy_of_one_of_ours_is_shown_as_nobodys() {
    let lab = Lab::applied(ONE_VM).await;
    lab.by_hand("POST", "/nodes/pve1/qemu/200/clone", &[("newid", "500"), ("full", "1")]).await;
    assert_eq!(lab.run("show 200 --json").await.exits(0).json()["mark"]["guest"], "app");
    assert_eq!(lab.run("show 500 --json").await.exits(0).json()["mark"], json!(null));
}

#[tokio::test]
async fn nodes_shows_bridges_and_storages() {
    assert_snapshot!(Lab::new("").await.run("nodes").await.exits(0), @r#"
    --- stdout
    NODE  STATUS  CPUS  MEMORY  USED  GUESTS  BRIDGES
    pve1  online  32    128G    2G    1       vmbr0,vmbr1
    pve2  online  32    128G    2G    0       vmbr0,vmbr1
    pve3  online  32    128G    2G    0       vmbr0,vmbr1

    NODE  STORAGE    TYPE     SHARED  FREE   CONTENT
    pve1  local      dir      no      99.6G  backup,import,iso,vztmpl
    pve1  local-lvm  lvmthin  no      2T     images,rootdir
    pve1  shared     nfs      yes     8T     backup,images,import,iso,rootdir,snippets,vztmpl
    pve2  local      dir      no      99.6G  backup,import,iso,vztmpl
    pve2  local-lvm  lvmthin  no      2T     images,rootdir
    pve2  shared     nfs      yes     8T     backup,images,import,iso,rootdir,snippets,vztmpl
    pve3  local      dir      no      99.6G  backup,import,iso,vztmpl
    pve3  local-lvm  lvmthin  no      2T     images,rootdir
    pve3  shared     nfs      yes     8T     backup,images,import,iso,rootdir,snippets,vztmpl
    --- stderr
    "#);
}

#[tokio::test]
async fn images_lists_each_file_once_and_reads_a_shared_storage_once() {
    let lab = Lab::new("").await;
    assert_snapshot!(lab.run("images").await.exits(0), @r#"
    --- stdout
    TYPE           NAME                                                  VMID  SIZE  NODES
    qemu-template  debian-13                                             9000  -     pve1
    ostemplate     local:vztmpl/debian-12-standard_12.7-1_amd64.tar.zst  -     120M  pve1,pve2,pve3
    disk           local:import/debian-13-genericcloud-amd64.qcow2       -     320M  pve1,pve2,pve3
    --- stderr
    "#);
    let reads = lab.cluster.requests().into_iter().filter(|read| read.path.ends_with("/storage/shared/content"));
    assert_eq!(reads.filter(|read| read.params["content"] == "iso").count(), 1);
}

#[tokio::test]
async fn an_offline_node_hides_no_other() {
    let lab = Lab::applied(&ONE_VM.replace("pve1", "pve3")).await;
    lab.cluster.set_node_online("pve3", false);

    let list = lab.run("list --json").await.exits(0);
    assert_eq!(columns(&list.json(), &["vmid", "node", "status"]), ["200 pve3 unknown", "9000 pve1 stopped"]);
    assert_eq!(list.stderr, "warning: node pve3 is offline\n");

    let nodes = lab.run("nodes --json").await.exits(0).json();
    assert_eq!(columns(&nodes, &["name", "status"]), ["pve1 online", "pve2 online", "pve3 offline"]);
    assert!(nodes[0]["storages"].is_array() && nodes[2]["storages"].is_null(), "{nodes}");
    assert_eq!(lab.run("images --json").await.exits(0).json()[1]["nodes"], json!(["pve1", "pve2"]));

    lab.run("show app").await.refuses(1, "it may be on pve3");
    lab.run("show 200").await.refuses(1, "pve3");
    lab.run("show 201").await.refuses(2, "no guest matches");
}

#[tokio::test]
async fn a_storage_that_fails_is_a_warning_and_the_rest_is_listed() {
    let lab = Lab::new("").await;
    lab.cluster.refuse_next("GET", "/storage/shared/content", 500, "storage 'shared' is not online", &[]);
    let images = lab.run("images").await.exits(0);
    assert!(images.stderr.starts_with("warning: ") && images.stderr.contains("is not online"), "{images}");
    assert!(images.stdout.contains("local:vztmpl/"), "{images}");
}
