//! Which volume a block stands for.

use super::*;
use crate::support::OS_TEMPLATE;

fn container(mounts: Value) -> Value {
    let system = json!([{"template_file_id": OS_TEMPLATE}]);
    json!({"node_name": "pve1", "initialization": [{"hostname": "db"}], "disk": [{"datastore_id": "local-lvm"}], "operating_system": system, "mount_point": mounts})
}

fn mount(path: &str, volume: &str, size: &str) -> Value {
    json!({"path": path, "volume": volume, "size": size})
}

#[tokio::test]
async fn no_data_is_mounted_in_the_place_of_other_data() {
    let [cache, db] = ["/cache", "/db"].map(|path| mount(path, "local-lvm", "8G"));
    for after in [json!([mount("/var/db", "local-lvm", "8G")]), json!([mount("/scratch", "local-lvm", "20G"), db])] {
        let bridge = Bridge::new().await;
        let made = bridge.apply(CT, &Kept::default(), &container(json!([cache, db]))).await.without_errors();
        let cached = bridge.lab.config("db").await["mp0"].as_str().unwrap().split(',').next().unwrap().to_owned();
        bridge.plan(CT, &made, &container(after.clone())).await.says("which was at /cache");
        bridge.apply(CT, &made, &container(after)).await.without_errors();
        assert_eq!(bridge.lab.config("db").await["unused0"], cached);
    }
}

#[tokio::test]
async fn a_size_beside_an_allocation_or_a_path_settles() {
    let lab = Lab::of(Release::V9, None).await;
    let root = json!({"username": "root@pam", "password": lab.cluster.password()});
    let bridge = Bridge::start(lab, root).await;
    let config = container(json!([mount("/a", "local-lvm:8", "16G"), mount("/b", "/srv/b", "10G")]));
    bridge.is_settled(CT, &bridge.apply(CT, &Kept::default(), &config).await.without_errors(), &config).await;
}

#[tokio::test]
async fn an_iso_is_no_cloud_init_drive_for_its_name() {
    let scene = "format: 1\nstorages: [{id: local, type: dir, content: [iso], files: [{name: iso/web-cloudinit.iso, size: 1M}]}]";
    let bridge = Bridge::start(Lab::of(Release::V9, Some(scene)).await, json!({})).await;
    let config = json!({"node_name": "pve1", "cdrom": [{"file_id": "local:iso/web-cloudinit.iso"}]});
    bridge.is_settled(VM, &bridge.apply(VM, &Kept::default(), &config).await.without_errors(), &config).await;
}

#[tokio::test]
async fn a_disk_takes_the_place_of_a_drive_and_of_its_turn_to_boot() {
    let bridge = Bridge::new().await;
    let vm =
        |block: &str, entry: Value| json!({"name": "web", "node_name": "pve1", "boot_order": ["ide0"], block: [entry]});
    let made = bridge.apply(VM, &Kept::default(), &vm("cdrom", json!({"interface": "ide0", "file_id": "none"}))).await;
    let config =
        vm("disk", json!({"interface": "ide0", "import_from": "local:import/debian-13-genericcloud-amd64.qcow2"}));
    let changed = bridge.apply(VM, &made.without_errors(), &config).await.without_errors();
    assert!(bridge.lab.writes().iter().any(|it| it.params.get("ide0").is_some_and(|it| it.contains("import-from"))));
    assert_eq!(bridge.lab.config("web").await["boot"], "order=ide0");
    bridge.is_settled(VM, &changed, &config).await;
}
