//! Images and ISOs, from a file or a URL.

use std::{fs, io};

use drover_engine::Outcome::{Created, Failed};
use drover_plan::{Goal, Prerequisite, Wanted};
use tempfile::TempDir;

use crate::lab::{Lab, codes, fleet_with, outcomes};

const SHA256_OF_ABC: &str = "sha256:ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
const VM: &str = "image: it, storage: local-lvm";
const CONTAINER: &str = "type: lxc, image: it, storage: local-lvm";

/// A file on this machine, which fleets know as the image `it`.
struct Local(TempDir, &'static str);

impl Local {
    fn new(name: &'static str, bytes: impl AsRef<[u8]>) -> Self {
        let local = Self(TempDir::new().unwrap(), name);
        fs::write(local.path(), bytes).unwrap();
        local
    }

    fn path(&self) -> String {
        self.0.path().join(self.1).display().to_string()
    }

    fn fleet(&self, keys: &str, guests: &str) -> Wanted {
        fleet_with(&format!("images: {{it: {{file: '{}', {keys}}}}}", self.path()), guests)
    }
}

fn from_url(name: &str, keys: &str, guests: &str) -> Wanted {
    fleet_with(&format!("images: {{it: {{url: 'https://example.org/{name}', {keys}}}}}"), guests)
}

#[tokio::test]
async fn one_copy_of_an_image_serves_every_guest() {
    for (name, guest, slot) in [("my_disk.qcow2", VM, "scsi0"), ("my_root.tar.zst", CONTAINER, "rootfs")] {
        let (local, guests) = (Local::new(name, "abc"), format!("a(1..4): {{{guest}}}"));
        let url = from_url(name, &format!("checksum: '{SHA256_OF_ABC}'"), &guests);
        for (wanted, verb) in [(local.fleet("", &guests), "POST upload"), (url, "POST download-url")] {
            let lab = Lab::new().await;
            let vmids = lab.apply(&wanted).await;
            let [fetch] = lab
                .writes()
                .into_iter()
                .filter(|it| it.params.contains_key("checksum"))
                .collect::<Vec<_>>()
                .try_into()
                .unwrap();
            assert_eq!((lab.sent(verb), format!("sha256:{}", fetch.params["checksum"])), (1, SHA256_OF_ABC.to_owned()));
            let [image] = lab
                .sim
                .volumes()
                .into_iter()
                .filter(|it| it.volid.contains("/my_"))
                .collect::<Vec<_>>()
                .try_into()
                .unwrap();
            assert!(vmids.iter().all(|&vmid| lab.sim.content_of(vmid, slot).unwrap().is_copy_of(image.content)));

            lab.apply(&local.fleet("", &format!("b: {{{guest}}}"))).await;
            assert_eq!(lab.sent("POST upload"), 0, "{name}: the same name and checksum are the same image");
        }
    }
}

#[tokio::test]
async fn local_storage_gets_one_copy_on_each_node_that_needs_it() {
    let (lab, local) = (Lab::new().await, Local::new("mine.qcow2", "abc"));
    let guests = format!("a(1..2): {{{VM}, node: pve2}}\nb(1..2): {{{VM}, node: pve3}}");
    lab.apply(&local.fleet("storage: local", &guests)).await;
    let files = lab.files_named("mine");
    let places: Vec<_> = files.iter().map(|file| file.split_once('/').unwrap().0).collect();
    assert_eq!((places, lab.sent("POST upload")), (vec!["pve2 local:import", "pve3 local:import"], 2));
    assert_eq!(lab.sim.bytes_of("pve3", &files[1]["pve3 ".len()..]).unwrap(), b"abc");
}

#[tokio::test]
async fn a_changed_file_is_another_image_and_an_existing_guest_needs_none() {
    let (lab, local) = (Lab::new().await, Local::new("mine.qcow2", "abc"));
    let vmid = lab.apply(&local.fleet("", &format!("a: {{{VM}}}"))).await[0];
    let disk = lab.sim.content_of(vmid, "scsi0");
    fs::write(local.path(), "abd").unwrap();
    let both = local.fleet("", &format!("a: {{{VM}}}\nb: {{{VM}}}"));
    lab.apply(&both).await;
    assert_eq!((lab.files_named("mine").len(), lab.sim.content_of(vmid, "scsi0")), (2, disk));
    fs::remove_file(local.path()).unwrap();
    lab.assert_settled(&both).await;
}

#[tokio::test]
async fn a_wrong_checksum_fails_only_the_guests_of_that_image_and_stores_nothing() {
    let (lab, local) = (Lab::new().await, Local::new("mine.qcow2", "abc"));
    let wanted = local.fleet(&format!("checksum: '{SHA256_OF_ABC}'"), &format!("a(1..2): {{{VM}}}\nb: {{}}"));
    let plan = lab.plan(&wanted).await;
    fs::write(local.path(), "abd").unwrap();
    assert_eq!(codes(&lab.refusal(&wanted, &Goal::apply()).await), ["invalid-checksum"]);
    let report = lab.run(&plan).await;
    assert_eq!((outcomes(&report), lab.sent("POST upload")), (vec![Failed, Failed, Created], 1));
    assert!(report.guests[1].error.as_ref().unwrap().message().contains("checksum mismatch"), "{report:#?}");
    assert_eq!((lab.files_named("mine"), lab.vmids().await.len()), (vec![], 1));
}

#[tokio::test]
async fn a_file_that_cannot_be_sent_is_refused_before_any_write() {
    let lab = Lab::new().await;
    let spoilers: [fn(&str) -> io::Result<()>; 3] = [
        |path| fs::remove_file(path),
        |path| fs::remove_file(path).and_then(|()| fs::create_dir(path)),
        |path| fs::write(path, ""),
    ];
    for spoil in spoilers {
        for keys in [String::new(), format!("checksum: '{SHA256_OF_ABC}'")] {
            let local = Local::new("mine.qcow2", "abc");
            let wanted = local.fleet(&keys, &format!("a: {{{VM}}}\nb: {{}}"));
            spoil(&local.path()).unwrap();
            let plan = lab.refusal(&wanted, &Goal::apply()).await;
            assert_eq!(codes(&plan), ["unreadable-image"]);
            assert!(plan.diagnostics[0].labels[0].text.contains(&local.path()));
        }
    }
}

#[tokio::test]
async fn a_file_that_changes_after_the_plan_is_not_stored_under_the_old_name() {
    let (lab, local) = (Lab::new().await, Local::new("mine.qcow2", "abc"));
    let plan = lab.plan(&local.fleet("", &format!("a: {{{VM}}}"))).await;
    fs::write(local.path(), "abd").unwrap();
    assert_eq!(outcomes(&lab.run(&plan).await), [Failed]);
    fs::remove_file(local.path()).unwrap();
    let report = lab.run(&plan).await;
    assert!(report.guests[0].error.as_ref().unwrap().message().contains(&local.path()), "{report:#?}");
    assert_eq!((lab.files_named("mine"), lab.vmids().await), (vec![], vec![]));
}

#[tokio::test]
async fn an_upload_is_planned_and_its_progress_told() {
    let (lab, local) = (Lab::new().await, Local::new("mine.qcow2", vec![7; 2 << 20]));
    let wanted = local.fleet("", &format!("a: {{{VM}}}"));
    let plan = lab.plan(&wanted).await;
    let [Prerequisite::Upload { file, .. }] = plan.prerequisites.as_slice() else { panic!("{plan:#?}") };
    assert_eq!(*file, local.path());
    lab.apply(&wanted).await;
    assert!(lab.events().iter().filter(|event| event.contains('%')).count() > 1, "{:#?}", lab.events());
}

#[tokio::test]
async fn a_lost_upload_or_answer_ends_in_one_copy() {
    let local = Local::new("mine.qcow2", "abc");
    let guest = format!("a: {{{VM}}}");
    for (wanted, path) in [(local.fleet("", &guest), "/upload"), (from_url("mine.qcow2", "", &guest), "/download-url")]
    {
        let lab = Lab::new().await;
        lab.sim.lose_next_answer("POST", path);
        lab.apply(&wanted).await;
        assert!(lab.writes().iter().any(|write| write.status == 596), "{path}");
        assert_eq!(lab.files_named("mine").len(), 1);
    }
}

#[tokio::test]
async fn an_iso_is_attached_to_a_new_vm_and_swapped_in_a_running_one() {
    let (lab, local) = (Lab::new().await, Local::new("setup \"ü\".iso", "abc"));
    let guests = "a(1..2): {ide2: {image: it}}";
    let vmids = lab.apply(&local.fleet("", guests)).await;
    assert_eq!(lab.sent("POST upload"), 1);
    for (wanted, name) in [(local.fleet("", guests), "setup"), (from_url("tools.iso", "", guests), "tools")] {
        lab.apply(&wanted).await;
        let [iso] = lab.files_named(name).try_into().unwrap();
        for &vmid in &vmids {
            assert!(lab.config(vmid).await["ide2"].starts_with(&format!("{iso},media=cdrom")));
        }
    }
}

#[tokio::test]
async fn a_run_killed_at_any_write_is_finished_with_one_image() {
    let local = Local::new("mine.qcow2", "abc");
    let guest = format!("a: {{{VM}, scsi0: {{size: 20G}}}}");
    for wanted in [local.fleet("", &guest), from_url("mine.qcow2", "", &guest)] {
        for write in 1.. {
            let lab = Lab::new().await;
            if !lab.run_killed_at(&lab.plan(&wanted).await, write).await {
                assert!(write > 3);
                break;
            }
            lab.apply(&wanted).await;
            assert_eq!((lab.files_named("mine").len(), lab.vmids().await.len()), (1, 1), "write {write}");
        }
    }
}

#[tokio::test]
async fn a_query_with_no_checksum_is_warned_of() {
    let wanted = crate::lab::fleet_with(
        "images: {mine: {url: 'https://example.org/a.qcow2?release=12'}}",
        "a: {image: mine, storage: local-lvm}",
    );
    assert_eq!(codes(&Lab::new().await.plan(&wanted).await), ["ignored-query"]);
}
