//! The fleet files of `examples/`: each applies on both releases, and a second apply makes no write.

use std::collections::BTreeSet;
use std::fs;

use drover_sim::Release;
use serde_json::Value;

use crate::support::{Lab, Running, User, columns, text};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples");
const K3S_TOKEN: &str = "a-long-secret";

/// A cluster of each release on which the example was applied twice. Only the home lab may need more than a token.
async fn applied_twice(name: &str) -> Vec<Lab> {
    let mut labs = Vec::new();
    for release in [Release::V8, Release::V9] {
        let mut lab = Lab::of(release, None).await;
        lab.user.set("K3S_TOKEN", K3S_TOKEN);
        if name == "home-lab" {
            lab.log_in_as_root();
        }
        for is_first in [true, false] {
            lab.cluster.record_requests();
            let mut apply = lab.user.command(&format!("apply --yes -f {name}.yaml"));
            apply.current_dir(FOLDER);
            let apply = Running::start(apply).end().await.exits(0);
            assert_eq!(lab.writes().is_empty(), !is_first, "{release:?}: {apply}{:#?}", lab.writes());
            assert!(!apply.to_string().contains(K3S_TOKEN), "{apply}");
            assert!(is_first || apply.stderr.is_empty(), "{release:?}: {apply}");
        }
        labs.push(lab);
    }
    labs
}

#[track_caller]
fn assert_has(config: &Value, key: &str, part: &str) {
    assert!(text(&config[key]).contains(part), "no `{part}` in `{key}` of {config:#}");
}

async fn vmid_of(lab: &Lab, name: &str) -> u32 {
    lab.path_of(name).await.rsplit('/').next().unwrap().parse().unwrap()
}

#[tokio::test]
async fn every_fleet_file_has_a_test_and_applies_with_sim() {
    let mut names = BTreeSet::new();
    for file in fs::read_dir(FOLDER).unwrap().map(|entry| entry.unwrap().path()).filter(|path| path.is_file()) {
        if fs::read_to_string(&file).unwrap().lines().any(|line| line.starts_with("fleet:")) {
            names.insert(file.file_stem().unwrap().to_str().unwrap().to_owned());
            let mut user = User::new();
            user.set("K3S_TOKEN", K3S_TOKEN);
            let mut apply = user.command("apply --sim --yes -f");
            apply.arg(file);
            Running::start(apply).end().await.exits(0);
        }
    }
    assert_eq!(Vec::from_iter(names), ["classroom", "home-lab", "kubernetes", "shop", "template", "windows"]);
}

#[tokio::test]
async fn the_shop_refines_one_member_of_its_range() {
    for lab in applied_twice("shop").await {
        assert_eq!([&lab.config("web-2").await["memory"], &lab.config("web-3").await["memory"]], ["2048", "4096"]);
    }
}

#[tokio::test]
async fn the_home_lab_shares_a_folder_and_follows_its_devices() {
    for lab in applied_twice("home-lab").await {
        assert_has(&lab.config("files").await, "mp0", "/tank/media,");
        assert_has(&lab.config("jellyfin").await, "mp0", "/tank/media,");
        assert_has(&lab.config("jellyfin").await, "dev0", "/dev/dri/renderD128");
        let guests = columns(&lab.guests().await.into(), &["name", "node", "status"]);
        assert_eq!(guests[2..], ["home-assistant pve1 running", "jellyfin pve1 running", "llm pve2 running"]);
    }
}

#[tokio::test]
async fn the_control_planes_are_apart_under_ha_and_only_the_first_founds_the_cluster() {
    for lab in applied_twice("kubernetes").await {
        let rows = lab.guests().await;
        let managed = rows.iter().filter(|row| row["hastate"] == "started");
        assert_eq!(managed.map(|row| text(&row["node"])).collect::<BTreeSet<_>>().len(), 3, "{rows:#?}");
        for (name, arguments) in [
            ("control-1", "server --token-file /etc/k3s-token --cluster-init"),
            ("control-2", "server --token-file /etc/k3s-token --server https://192.0.2.11:6443"),
            ("worker-3", "agent --token-file /etc/k3s-token --server https://192.0.2.11:6443"),
        ] {
            let drive = text(&lab.config(name).await["ide2"]);
            let seed = lab.cluster.bytes_of("pve1", drive.split(',').next().unwrap()).unwrap();
            let seed = String::from_utf8_lossy(&seed);
            assert!(seed.contains(arguments) && seed.contains(K3S_TOKEN), "{name}");
        }
    }
}

#[tokio::test]
async fn windows_has_what_its_installer_checks_for() {
    for lab in applied_twice("windows").await {
        let config = lab.config("win11").await;
        assert_has(&config, "efidisk0", "pre-enrolled-keys=1");
        assert_has(&config, "tpmstate0", "version=v2.0");
        assert_has(&config, "ide2", ":iso/Win11_English_x64-");
        assert_has(&config, "ide0", ":iso/virtio-win-");
        let file = fs::read_to_string(format!("{FOLDER}/windows.yaml")).unwrap();
        lab.user.write_fleet(&file.replace("{image: windows}", "none,media=cdrom"));
        lab.run("apply --yes").await.exits(0);
        assert_eq!(lab.config("win11").await["ide2"], "none,media=cdrom");
    }
}

#[tokio::test]
async fn each_of_thirty_students_has_a_vm_in_the_pool() {
    for lab in applied_twice("classroom").await {
        assert_eq!(columns(&lab.guests().await.into(), &["pool", "status"]), ["linux-101 running"; 30]);
        let config = lab.config("lab-chen").await;
        assert_eq!([&config["ciuser"], &config["memory"]], ["chen", "4096"]);
        assert_has(&config, "ipconfig0", "ip=192.0.2.104/24");
    }
}

#[tokio::test]
async fn the_clones_hold_what_the_template_of_the_same_file_holds() {
    for lab in applied_twice("template").await {
        assert_eq!(lab.names().await, ["cache", "runner-1", "runner-2", "runner-3"]);
        let base = lab.cluster.content_of(9100, "scsi0").unwrap();
        for (name, volume) in [("runner-2", "shared:9100/base-9100-disk-0"), ("cache", "local-lvm:vm-")] {
            assert_has(&lab.config(name).await, "scsi0", volume);
            assert!(lab.cluster.content_of(vmid_of(&lab, name).await, "scsi0").unwrap().is_copy_of(base), "{name}");
        }
    }
}
