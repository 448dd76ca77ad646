//! The example fleet, from its first plan to its end.

use insta::assert_snapshot;

use crate::support::{Lab, Running, SHOP, User, columns, text};

const RUNNING: [&str; 4] = ["db lxc running", "web-1 qemu running", "web-2 qemu running", "web-3 qemu running"];

#[tokio::test]
async fn comes_up_with_sim_and_no_set_up() {
    let mut user = User::new();
    user.unset("DROVER_SIM_TIME_SCALE");
    let mut apply = user.command("apply --sim -f examples/shop.yaml --yes");
    apply.current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../.."));
    let applied = Running::start(apply).end().await.exits(0);
    assert!(applied.stdout.ends_with("Done: 4 created (simulated).\n"), "{applied}");

    let mut guests = columns(&user.run("list --sim --json").await.exits(0).json(), &["name", "type", "status"]);
    guests.retain(|guest| !guest.starts_with("debian-13"));
    guests.sort();
    assert_eq!(guests, RUNNING);
}

#[tokio::test]
async fn the_first_plan_shows_all_that_is_made_and_writes_nothing() {
    let lab = Lab::new(SHOP).await;
    assert_snapshot!(lab.run("plan").await.exits(0), @r#"
    --- stdout
    + web-1: create VM 29207 on pve1, linked clone of debian-13 (9000), after db
        ciuser      ops
        cores       1 -> 2
        ipconfig0   gw=192.0.2.1,ip=192.0.2.11/24
        memory      1024 -> 2048
        name        debian-13 -> web-1
        net0.tag    20
        scsi0.size  3G -> 20G
        tags        web
        state       running

    + web-2: create VM 52449 on pve2, linked clone of debian-13 (9000), after db
        ciuser      ops
        cores       1 -> 2
        ipconfig0   gw=192.0.2.1,ip=192.0.2.12/24
        memory      1024 -> 2048
        name        debian-13 -> web-2
        net0.tag    20
        scsi0.size  3G -> 20G
        tags        web
        state       running

    + web-3: create VM 23141 on pve3, linked clone of debian-13 (9000), after db
        ciuser      ops
        cores       1 -> 2
        ipconfig0   gw=192.0.2.1,ip=192.0.2.13/24
        memory      1024 -> 4096
        name        debian-13 -> web-3
        net0.tag    20
        scsi0.size  3G -> 20G
        tags        web
        state       running

    + db: create container 23431 on pve1, local:vztmpl/debian-12-standard_12.7-1_amd64.tar.zst
        features      nesting=1
        hostname      db
        memory        1024
        mp0           local-lvm:50,mp=/var/lib/postgresql
        net0          name=eth0,bridge=vmbr0,gw=192.0.2.1,ip=192.0.2.20/24,tag=20
        rootfs        local-lvm:8
        unprivileged  1
        tags          db
        state         running

    Plan for shop: 4 to create.
    --- stderr
    "#);
    lab.run("plan --exit-code").await.exits(3);
    assert_eq!(lab.writes(), []);
}

#[tokio::test]
async fn comes_up_over_https() {
    let lab = Lab::new(SHOP).await;
    let applied = lab.run("apply --yes").await.exits(0);
    assert_snapshot!(applied.stdout[applied.stdout.find("GUEST").unwrap()..], @r#"
    GUEST  RESULT   TYPE  VMID   NODE  NOTE
    web-1  created  qemu  29207  pve1  -
    web-2  created  qemu  52449  pve2  -
    web-3  created  qemu  23141  pve3  -
    db     created  lxc   23431  pve1  -

    Done: 4 created.
    "#);
    let events: Vec<_> = applied.stderr.lines().filter(|line| line.starts_with("db ")).collect();
    assert_snapshot!(events.join("\n"), @r#"
    db     creating container 23431 on pve1
    db     configuring
    db     starting
    db     created
    "#);

    assert_eq!(columns(&lab.guests().await.into(), &["name", "type", "status"]), RUNNING);
    let (web, db) = (lab.config("web-3").await, lab.config("db").await);
    assert_eq!([&web["memory"], &web["ipconfig0"]].map(text), ["4096", "gw=192.0.2.1,ip=192.0.2.13/24"]);
    assert!(text(&web["scsi0"]).contains("base-9000-disk-0") && text(&web["scsi0"]).contains("size=20G"), "{web}");
    assert!(text(&db["mp0"]).contains("size=50G"), "{db}");
}

#[tokio::test]
async fn a_second_apply_makes_no_write_and_asks_nothing() {
    let lab = Lab::applied(SHOP).await;
    for arguments in ["apply --yes", "apply", "plan --exit-code"] {
        let again = lab.run(arguments).await.exits(0);
        assert_eq!((&*again.stdout, &*again.stderr), ("Nothing to do for shop: 4 unchanged.\n", ""));
    }
    assert_eq!(lab.writes(), []);
}

#[tokio::test]
async fn memory_and_a_vlan_tag_are_two_lines_and_the_mac_stays() {
    let lab = Lab::applied(SHOP).await;
    let card = text(&lab.config("web-3").await["net0"]);
    lab.user.write_fleet(&SHOP.replace("memory: 4G", "memory: 8G\n    net0: {tag: 30}"));

    assert_snapshot!(lab.run("plan --exit-code").await.exits(3), @r#"
    --- stdout
    ~ web-3: update VM 23141 on pve3
        restart  memory    4096 -> 8192
        live     net0.tag  20 -> 30

    Plan for shop: 1 to update, 3 unchanged.
    --- stderr
    "#);
    assert_snapshot!(lab.run("apply --yes").await.exits(0), @r#"
    --- stdout
    ~ web-3: update VM 23141 on pve3
        restart  memory    4096 -> 8192
        live     net0.tag  20 -> 30

    Plan for shop: 1 to update, 3 unchanged.

    GUEST  RESULT   TYPE  VMID   NODE  NOTE
    web-3  updated  qemu  23141  pve3  needs a restart for memory

    Done: 1 updated, 3 unchanged.
    A restart is pending for 1 guest: `apply --restart` does it.
    --- stderr
    web-3  configuring
    web-3  updated
    "#);
    assert!(card.starts_with("virtio=BC:24:11:"), "{card}");
    assert_eq!(text(&lab.config("web-3").await["net0"]), card.replace("tag=20", "tag=30"));

    assert_snapshot!(lab.run("plan --exit-code").await.exits(3), @r#"
    --- stdout
    = web-3: keep VM 23141 on pve3
        pending  memory  4096 -> 8192 (at its next restart)

    Nothing to do for shop: 4 unchanged; a restart is pending for 1 (`apply --restart`).
    --- stderr
    "#);
}

#[tokio::test]
async fn a_var_and_a_selection_change_only_the_guests_named() {
    let lab = Lab::applied(SHOP).await;
    lab.run("apply web-1 tag:db --var vlan=30 --yes").await.exits(0);
    for (name, tag) in [("web-1", "tag=30"), ("web-2", "tag=20"), ("db", "tag=30")] {
        assert!(text(&lab.config(name).await["net0"]).contains(tag), "{name}");
    }
}

#[tokio::test]
async fn destroy_spares_a_manual_clone_of_one_of_ours() {
    let lab = Lab::applied(SHOP).await;
    let clone = format!("{}/clone", lab.path_of("web-1").await);
    lab.by_hand("POST", &clone, &[("newid", "500"), ("name", "experiment"), ("full", "1")]).await;
    assert!(text(&lab.config("experiment").await["description"]).contains("guest=web-1"));

    let destroyed = lab.run("destroy --yes").await.exits(0);
    assert_snapshot!(destroyed.stdout, @r#"
    - web-1: destroy VM 29207 on pve1
        destructive  scsi0  shared:9000/base-9000-disk-0.qcow2/29207/vm-29207-disk-0.qcow2 (20G)

    - web-2: destroy VM 52449 on pve2
        destructive  scsi0  shared:9000/base-9000-disk-0.qcow2/52449/vm-52449-disk-0.qcow2 (20G)

    - web-3: destroy VM 23141 on pve3
        destructive  scsi0  shared:9000/base-9000-disk-0.qcow2/23141/vm-23141-disk-0.qcow2 (20G)

    - db: destroy container 23431 on pve1
        destructive  rootfs  local-lvm:vm-23431-disk-0 (8G)
        destructive  mp0     local-lvm:vm-23431-disk-1 (50G)

    Plan for shop: 4 to destroy.

    GUEST  RESULT     TYPE  VMID   NODE  NOTE
    web-1  destroyed  qemu  29207  pve1  -
    web-2  destroyed  qemu  52449  pve2  -
    web-3  destroyed  qemu  23141  pve3  -
    db     destroyed  lxc   23431  pve1  -

    Done: 4 destroyed.
    "#);
    assert_eq!(lab.names().await, ["experiment"]);
    assert!(lab.writes().iter().all(|write| !write.path.contains("/500/")));
    assert_eq!(lab.run("destroy").await.exits(0).stdout, "Nothing to do for shop: 4 absent.\n");
}

#[tokio::test]
async fn hard_skips_the_shutdown() {
    let lab = Lab::applied(SHOP).await;
    for (arguments, action) in [("destroy web-1 --yes", "shutdown"), ("destroy web-2 --hard --yes", "stop")] {
        lab.cluster.record_requests();
        lab.run(arguments).await.exits(0);
        let writes = lab.writes();
        let actions: Vec<_> = writes.iter().filter_map(|write| Some(write.path.split_once("/status/")?.1)).collect();
        assert_eq!(actions, [action]);
    }
    assert_eq!(lab.names().await, ["db", "web-3"]);
}

#[tokio::test]
async fn a_stray_is_reported_and_goes_only_when_named() {
    let lab = Lab::applied(SHOP).await;
    lab.user.write_fleet(&SHOP.replace("web-(1..3)", "web-(2..3)"));
    let plan = lab.run("plan --exit-code").await.exits(0);
    assert_snapshot!(plan, @r#"
    --- stdout
    ? web-1: VM 29207 on pve1 is no longer in the file, and stays until `drover destroy 29207`

    Nothing to do for shop: 3 unchanged.
    --- stderr
    "#);

    lab.run("destroy --yes").await.exits(0);
    assert_eq!(lab.names().await, ["web-1"]);
    let advice = plan.stdout.split('`').nth(1).unwrap().strip_prefix("drover ").unwrap();
    lab.run(&format!("{advice} --yes")).await.exits(0);
    assert!(lab.names().await.is_empty());
}

#[tokio::test]
async fn a_destroy_needs_no_secret_of_its_guests() {
    let lab = Lab::applied(SHOP).await;
    lab.user.write_fleet(&SHOP.replace("# password:", "password:").replace("# sshkeys:", "sshkeys:"));
    assert!(lab.run("plan").await.exits(2).stderr.contains("DB_ROOT_PASSWORD"));
    lab.run("destroy --yes").await.exits(0);
    assert!(lab.names().await.is_empty());
}
