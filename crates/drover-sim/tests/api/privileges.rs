//! What a login with few rights sees and may do.

use serde_json::json;

use crate::support::*;

fn denied(detail: &str) -> String {
    format!("403 Permission check failed ({detail})")
}

#[tokio::test]
async fn lists_leave_out_what_may_not_be_seen() {
    let cluster = Cluster::with_vm("").await;
    let grants = [
        ("/vms/100", "PVEAuditor"),
        ("/storage/shared", "PVEDatastoreUser"),
        ("/sdn/zones/localnetwork/vmbr1/20", "PVESDNUser"),
    ];
    let client = cluster.connect_with(&grants).await;
    assert_eq!(column(&ok!(client, "GET /cluster/resources type=vm"), "vmid"), ["100"]);
    assert_eq!(column(&ok!(client, "GET /nodes/pve1/storage"), "storage"), ["shared"]);
    assert_eq!(column(&ok!(client, "GET /nodes/pve1/network type=any_bridge"), "iface"), ["vmbr1"]);
    assert!(ok!(client, "GET /nodes")[0].get("maxmem").is_none());
    assert_eq!(ok!(client, "GET /nodes/pve1/tasks"), json!([]));
    assert_eq!(refused!(client, "GET {QEMU}/9000/config"), denied("/vms/9000, VM.Audit"));
    assert_eq!(ok!(client, "GET /access/permissions path=/vms"), json!({ "/vms": {} }));
    assert_eq!(ok!(client, "GET /access/permissions")["/vms/100"]["VM.Audit"], 1);
}

#[tokio::test]
async fn each_option_needs_its_own_privilege() {
    let cluster = Cluster::with_vm("").await;
    ok!(
        cluster,
        "POST /access/roles roleid=Some privs=VM.Config.CPU,VM.Config.Network,VM.Config.Disk,VM.Config.Options"
    );
    let client = cluster.connect_with(&[("/vms", "Some"), ("/sdn/zones/localnetwork/vmbr0/20", "PVESDNUser")]).await;
    ok!(client, "PUT {VM}/config cores=2 ciuser=ops net0=virtio,bridge=vmbr0,tag=20");
    for (params, detail) in [
        ("memory=1024", "/vms/100, VM.Config.Memory"),
        ("serial0=socket", "/vms/100, VM.Config.HWType"),
        ("ide2=shared:cloudinit", "/vms/100, VM.Config.Cloudinit"),
        ("scsi0=shared:1", "/storage/shared, Datastore.AllocateSpace"),
        ("net1=virtio,bridge=vmbr0", "/sdn/zones/localnetwork/vmbr0, SDN.Use"),
        ("startup=order=1", "/, Sys.Modify"),
    ] {
        assert_eq!(refused!(client, "PUT {VM}/config {params}"), denied(detail));
    }
}

#[tokio::test]
async fn roots_own_token_is_not_root() {
    let cluster = Cluster::with_container("").await;
    let client = cluster.connect().await;
    assert_eq!(refused!(client, "POST {QEMU} vmid=100 args=-S"), "500 only root can set 'args' config");
    assert!(refused!(client, "POST {QEMU} vmid=100 hostpci0=01:00.0").ends_with("for non-mapped devices"));
    assert_eq!(
        refused!(client, "PUT {CT}/config mp0=/srv,mp=/srv"),
        denied("mount point type bind is only allowed for root@pam")
    );
    assert!(refused!(client, "PUT {CT}/config features=keyctl=1").contains("(except nesting)"));
    ok!(client, "PUT {CT}/config features=nesting=1");
    ok!(cluster, "PUT {CT}/config mp0=/srv,mp=/srv features=keyctl=1");
}

#[tokio::test]
async fn rights_on_a_pool_create_guests_in_it_but_not_with_tags() {
    let cluster = Cluster::new();
    ok!(cluster, "POST /pools poolid=shop");
    let client = cluster.connect_with(&[("/pool/shop", "PVEVMAdmin"), ("/storage", "PVEDatastoreUser")]).await;
    assert_eq!(refused!(client, "POST {QEMU} vmid=100"), "403 Permission check failed");
    let tagged = ok!(client, "POST {QEMU} vmid=100 pool=shop tags=a");
    assert!(client.wait_for(&tagged).await.as_str().unwrap().ends_with("(/vms/100, VM.Config.Options)"));
    let container = format!("POST {LXC} vmid=200 {OSTEMPLATE} storage=shared pool=shop");
    assert_eq!(refused!(client, "{container} tags=a"), denied("/vms/200, VM.Config.Options"));
    assert_eq!(refused!(client, "{container} unprivileged=0"), denied("/, Sys.Modify"));

    let plain = ok!(client, "POST {QEMU} vmid=100 pool=shop cores=2");
    assert_eq!(client.wait_for(&plain).await, "OK");
    ok!(client, "PUT {VM}/config tags=a");
}

#[tokio::test]
async fn the_cluster_can_restrict_tags() {
    let cluster = Cluster::with_vm("").await;
    let client = cluster.connect_with(&[("/vms", "PVEVMAdmin")]).await;
    ok!(cluster, "PUT /cluster/options user-tag-access=user-allow=list,user-allow-list=a;b registered-tags=b");
    assert_eq!(ok!(client, "GET /cluster/options"), json!({ "allowed-tags": ["a"] }));
    ok!(client, "PUT {VM}/config tags=a");
    for tag in ["b", "c"] {
        assert_eq!(
            refused!(client, "PUT {VM}/config tags=a;{tag}"),
            denied(&format!("/, Sys.Modify for modifying tag '{tag}'"))
        );
    }
}

#[tokio::test]
async fn a_separated_token_has_only_what_it_shares_with_its_user() {
    let cluster = Cluster::with_vm("").await;
    ok!(cluster, "POST /access/users userid=ops@pve");
    let client = cluster.connect_as_token("").await;
    ok!(cluster, "PUT /access/acl path=/vms roles=PVEAuditor users=ops@pve");
    ok!(cluster, "PUT /access/acl path=/vms/100 roles=PVEVMAdmin tokens=ops@pve!ci");
    assert_eq!(column(&ok!(client, "GET {QEMU}"), "vmid"), ["100"]);
    assert_eq!(refused!(client, "DELETE {VM}"), denied("/vms/100, VM.Allocate"));
}
