//! Clones of both types.

use drover_plan::Goal;

use crate::lab::{Lab, OSTEMPLATE, codes, fleet};

const KEY: &str = "ssh-ed25519%20AAAAC3NzaC1lZDI1NTE5AAAAIDAxMjM0NTY3ODlhYmNkZWYwMTIzNDU2Nzg5YWJjZGVm%20ops";

async fn local_template(lab: &Lab, node: &str, vmid: &str) {
    let options = [("vmid", vmid), ("name", "debian"), ("scsi0", "local-lvm:2")];
    lab.call(&format!("POST /nodes/{node}/qemu"), &options).await;
    lab.call(&format!("POST /nodes/{node}/qemu/{vmid}/template"), &[]).await;
}

#[tokio::test]
async fn c08_a_clone_has_its_settings_before_its_first_start() {
    let lab = Lab::new().await;
    let template = lab.config(9000).await;
    let wanted =
        fleet("a: {clone: 9000, name: app1, cores: 4, memory: 4096, net0: 'virtio,bridge=vmbr1', ipconfig0: ip=dhcp}");
    let vmid = lab.apply(&wanted).await[0];
    assert_eq!(lab.verbs(), ["POST clone", "PUT config", "POST start", "PUT config"]);
    let in_effect = lab.on(vmid, "GET /config", &[("current", "1")]).await;
    let values = ["name", "cores", "memory", "ipconfig0"].map(|key| in_effect[key].to_string().replace('"', ""));
    assert_eq!(values, ["app1", "4", "4096", "ip=dhcp"]);
    assert!(in_effect["net0"].as_str().unwrap().ends_with(",bridge=vmbr1"));
    assert!(!lab.plan(&wanted).await.differs());
    assert_eq!(lab.config(9000).await, template);
}

#[tokio::test]
async fn c09_a_clone_keeps_what_it_inherits() {
    let lab = Lab::new().await;
    let extras = [
        ("cores", "4"),
        ("memory", "8192"),
        ("ciuser", "ops"),
        ("sshkeys", KEY),
        ("tags", "gold"),
        ("description", "Base"),
    ];
    lab.on(9000, "PUT /config", &extras).await;
    let vmid = lab.apply(&fleet("a: {clone: debian-13, ipconfig0: ip=192.0.2.20/24}")).await[0];
    let (template, clone) = (lab.config(9000).await, lab.config(vmid).await);
    let differing: Vec<&str> =
        clone.keys().filter(|key| template.get(*key) != clone.get(*key)).map(String::as_str).collect();
    assert_eq!(
        differing,
        ["description", "digest", "ide2", "ipconfig0", "name", "net0", "scsi0", "smbios1", "tags", "vmgenid"]
    );
    assert_eq!(template.keys().filter(|key| !clone.contains_key(*key)).collect::<Vec<_>>(), ["template"]);
    assert!(clone["ide2"].contains("cloudinit") && clone["description"].starts_with("Base\n\n<!-- drover:1"));
    assert_eq!(clone["tags"], "drover-lab;gold");
}

#[tokio::test]
async fn a_clone_is_linked_unless_it_is_told_otherwise_or_changes_storage() {
    let lab = Lab::new().await;
    let wanted = fleet(
        "linked: {clone: debian-13, scsi0: {size: 10G}}
         full: {clone: debian-13, full: true}
         moved: {clone: debian-13, storage: local-lvm}
         by-disk: {clone: debian-13, scsi0: 'local-lvm:4'}",
    );
    let mut disks = Vec::new();
    for vmid in lab.apply(&wanted).await {
        disks.push(lab.config(vmid).await["scsi0"].replace(&vmid.to_string(), "N"));
    }
    let expected = [
        "shared:9000/base-9000-disk-0.qcow2/N/vm-N-disk-0.qcow2,size=10G",
        "shared:N/vm-N-disk-0.qcow2,size=3G",
        "local-lvm:vm-N-disk-0,size=3G",
        "local-lvm:vm-N-disk-0,size=4G",
    ];
    assert_eq!(disks, expected);
}

#[tokio::test]
async fn containers_are_cloned_one_at_a_time() {
    let lab = Lab::new().await;
    let options = [("vmid", "800"), ("hostname", "base"), ("ostemplate", OSTEMPLATE), ("rootfs", "local-lvm:2")];
    lab.call("POST /nodes/pve2/lxc", &options).await;
    lab.on(800, "POST /template", &[]).await;
    let vmids =
        lab.apply(&fleet("a(1..3): {clone: base, memory: 1G}\nb: {clone: base, full: true, rootfs: {size: 4G}}")).await;
    assert!(lab.writes().iter().all(|write| write.status == 200), "{:#?}", lab.writes());
    assert!(lab.events().contains(&"a2: waiting for its turn".to_owned()));
    let (linked, full) = (lab.config(vmids[0]).await, lab.config(vmids[3]).await);
    assert_eq!((linked["hostname"].as_str(), linked["memory"].as_str()), ("a1", "1024"));
    assert!(full["rootfs"].ends_with("size=4G") && lab.is_running(vmids[3]).await);
    let fulls: Vec<_> = lab.writes().into_iter().filter_map(|write| write.params.get("full").cloned()).collect();
    assert_eq!(fulls, ["0", "0", "0", "1"]);

    assert_eq!(
        codes(&lab.refusal(&fleet("c: {clone: base, password: hunter22}"), &Goal::apply()).await),
        ["not-for-clones"]
    );
}

#[tokio::test]
async fn c10_the_template_on_the_guests_own_node_is_the_source() {
    let lab = Lab::new().await;
    local_template(&lab, "pve1", "901").await;
    local_template(&lab, "pve2", "902").await;
    lab.apply(&fleet("a: {clone: debian, node: pve2}")).await;
    assert_eq!(lab.writes()[0].path, "/nodes/pve2/qemu/902/clone");
    let neither = fleet("b: {clone: debian, node: pve3}");
    assert_eq!(codes(&lab.refusal(&neither, &Goal::apply()).await), ["template-elsewhere"]);
}

#[tokio::test]
async fn a_password_is_sent_once_and_never_shown() {
    let lab = Lab::new().await;
    let wanted = fleet("a: {clone: debian-13, cipassword: hunter22}");
    let plan = lab.plan(&wanted).await;
    assert!(!format!("{plan:?}{}", serde_json::to_string(&plan).unwrap()).contains("hunter22"));
    lab.apply(&wanted).await;
    assert_eq!(lab.writes().iter().filter(|write| write.params.contains_key("cipassword")).count(), 1);
}

#[tokio::test]
async fn a_guest_from_another_source_is_outdated_and_left_alone() {
    let lab = Lab::new().await;
    local_template(&lab, "pve1", "901").await;
    lab.apply(&fleet("a: {clone: debian-13}")).await;
    for (source, is_outdated) in [("debian-13", false), ("9000", false), ("debian", true)] {
        let plan = lab.plan(&fleet(&format!("a: {{clone: {source}}}"))).await;
        assert_eq!((plan.guests[0].outdated, plan.differs()), (is_outdated, false), "{source}");
    }
}
