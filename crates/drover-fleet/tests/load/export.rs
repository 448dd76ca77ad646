//! The file that is written for existing guests, and what the loader reads back from it.

use drover_fleet::{ExistingGuest, export};
use drover_plan::{Mark, Written};
use drover_schema::GuestKind;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::project::Project;

fn guest(kind: GuestKind, vmid: u32, options: &[(&str, &str)]) -> ExistingGuest {
    let mut guest = ExistingGuest::new(kind, vmid, "pve1".to_owned());
    guest.options = options.iter().map(|(key, value)| ((*key).to_owned(), (*value).to_owned())).collect();
    guest
}

fn mark(fleet: &str, key: &str, vmid: u32) -> String {
    format!("<!-- drover:1 fleet={fleet} guest={key} vmid={vmid} born=1 -->")
}

/// The keys that the loader reads from the file, in which it must find no fault.
#[track_caller]
fn keys(guests: &[ExistingGuest]) -> Vec<String> {
    let lines = Project::new().load_exactly(export(None, guests).yaml).guests();
    lines.iter().map(|line| line.split(": <").next().unwrap().to_owned()).collect()
}

#[test]
fn the_file_holds_what_people_chose_and_says_what_it_leaves_out() {
    let notes = format!("# Shop\n\nAsk {{{{ ops }}}}.\n\n{}", mark("shop", "web", 100));
    let mut vm = guest(
        GuestKind::Qemu,
        100,
        &[
            ("agent", "1,fstrim_cloned_disks=1"),
            ("boot", " "),
            ("cipassword", "hunter2"),
            ("cores", "2"),
            ("description", &notes),
            ("digest", "0123"),
            ("hologram", "on"),
            ("ide0", "local:iso/a.iso,media=cdrom,size=4000K"),
            ("ide2", "local:iso/drover-seed-100-0123abcd.iso,media=cdrom"),
            ("lock", "backup"),
            ("meta", "creation-qemu=9.0.2,ctime=1730000000"),
            ("name", "www"),
            ("net10", "virtio=BC:24:11:00:00:02,bridge=vmbr0,warp=9"),
            ("net2", "virtio=BC:24:11:00:00:01,bridge=vmbr0"),
            ("onboot", "1"),
            ("ostype", "win99"),
            ("parent", "before"),
            ("scsi0", "local-lvm:vm-100-disk-0,bps=1000,size=4G"),
            ("smbios1", "uuid=0b2c7d0e-58d3-4f0a-9d5e-2c6a7c1f0a11"),
            (
                "sshkeys",
                "ssh-ed25519%20AAAAC3NzaC1lZDI1NTE5AAAAIAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8g%20a%40b%0A",
            ),
            ("tags", "drover-shop;drover-fan;prod"),
            ("unused0", "local-lvm:vm-100-disk-1"),
            ("vault-token", "hunter2"),
            ("vmgenid", "0b2c7d0e-58d3-4f0a-9d5e-2c6a7c1f0a11"),
        ],
    );
    vm.pool = Some("team".to_owned());
    vm.ha = Some(
        [("sid", "vm:100"), ("max_restart", "3"), ("max_relocate", "1")].map(|(a, b)| (a.into(), b.into())).into(),
    );
    let rootfs = ("rootfs", "local-lvm:base-101-disk-0,size=8G");
    let mut container = guest(GuestKind::Lxc, 101, &[("hostname", "db"), ("template", "1"), rootfs]);
    let raw = [("lxc.idmap", "u 0 100000 500"), ("lxc.cap.drop", ""), ("lxc.idmap", "g 0 100000 500")];
    container.raw_lines = raw.map(|(key, value)| (key.into(), value.into())).into();

    let exported = export(None, &[container, vm]);
    insta::assert_snapshot!(exported.yaml, @r"
    fleet: shop

    guests:
      web:
        type: qemu
        vmid: 100
        node: pve1
        pool: team
        name: www
        description: |-
          {% raw %}# Shop

          Ask {{ ops }}.{% endraw %}
        tags: [drover-fan, prod]
        cores: 2
        # scsi0 also has bps=1000, which stays as it is
        scsi0: local-lvm:vm-100-disk-0,size=4G
        ide0: local:iso/a.iso,media=cdrom
        # ide2 holds the `user_data`, which cannot be read back; it stays as it is
        # unused0: local-lvm:vm-100-disk-1 is detached, and stays as it is
        net2: virtio=BC:24:11:00:00:01,bridge=vmbr0
        # cipassword is set, and cannot be read back; it stays as it is
        sshkeys:
          - ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8g a@b
        agent: 1,fstrim_cloned_disks=1
        onboot: true
        # vault-token is left out, as it may be a secret
        ha:
          max_restart: 3
        raw:
          ostype: win99
          net10: virtio=BC:24:11:00:00:02,bridge=vmbr0,warp=9
          hologram: 'on'

      db:
        type: lxc
        vmid: 101
        node: pve1
        template: true
        unprivileged: false
        rootfs: local-lvm:base-101-disk-0,size=8G
        lxc.idmap:
          - u 0 100000 500
          - g 0 100000 500
        lxc.cap.drop: ''
    ");
    let from_yaml = Project::new().load_exactly(&exported.yaml).guests();
    assert_eq!(Project::new().load_exactly(exported.json.to_string()).guests().len(), from_yaml.len());
    assert_eq!(exported.json["guests"]["web"]["cores"], 2);
    assert_eq!(exported.json["guests"]["db"]["template"], true);
}

#[test]
fn every_guest_gets_a_key_of_its_own() {
    let names = ["web", "web", "web-100", "", "a (1..3) {{ b }}", "db", "x", "copy", "password", "123", "no", "each"];
    let mut guests: Vec<_> =
        names.iter().zip(100..).map(|(name, vmid)| guest(GuestKind::Qemu, vmid, &[("name", name)])).collect();
    guests[6].options.insert("description".into(), mark("shop", "db", 106));
    guests[7].options.insert("description".into(), mark("shop", "db", 106));
    assert_eq!(
        keys(&guests),
        [
            "web-100-100",
            "web-101",
            "web-100",
            "vm-103",
            "a-1.3-b",
            "db-105",
            "db",
            "copy",
            "password",
            "123",
            "no",
            "each"
        ]
    );
}

#[test]
fn guests_that_cannot_be_adopted_are_warned_of() {
    let notes = [mark("shop", "a", 100), mark("lab", "a", 101), "<!-- drover:1 -->".to_owned()];
    let guests: Vec<_> =
        notes.iter().zip(100..).map(|(notes, vmid)| guest(GuestKind::Qemu, vmid, &[("description", notes)])).collect();
    let exported = export(Some("lab"), &guests);
    let warnings: Vec<_> =
        exported.warnings.iter().map(|it| format!("{}: {}", it.guests.concat(), it.summary)).collect();
    assert_eq!(
        warnings,
        [
            "a-100: the fleet `lab` cannot adopt guests of `shop`",
            "vm-102: guest 102 cannot be adopted: its notes hold a damaged drover mark"
        ]
    );
    assert_eq!(export(None, &guests).json["fleet"], "main");
    assert_eq!(export(None, &guests[1..]).json["fleet"], "lab");
}

#[test]
fn nothing_in_a_config_becomes_a_command() {
    let guests =
        [guest(GuestKind::Qemu, 100, &[("from_command", "exit 1"), ("description", "{from_command: exit 1}")])];
    assert_eq!(
        Project::new().load_exactly(export(None, &guests).yaml).guests(),
        ["vm-100: <type qemu> <node [pve1]> <vmid 100> description={from_command: exit 1}"]
    );
}

fn awkward_text() -> impl Strategy<Value = String> {
    let pieces = [
        "{{",
        "}}",
        "{%",
        "%}",
        "{#",
        "#}",
        "{",
        "endraw",
        "{% endraw %}",
        "{%- endraw -%}",
        " ",
        "\n",
        "\n",
        "\r",
        "\t",
        "#",
        " #",
        ": ",
        ":",
        "-",
        "'",
        "\"",
        "\\",
        "%0A",
        "%25",
        "null",
        "a",
        "0",
        "é",
        "\0",
        "\u{85}",
        "\u{a0}",
        "\u{2028}",
        " **********",
        "description: ",
        "password: ",
        "## template: jinja\n",
        "---",
        "=",
        "|",
        "<b>",
        "🦀",
    ];
    prop::collection::vec(prop::sample::select(pieces.to_vec()), 1..10).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_notes_are_read_back_as_they_are(text in awkward_text()) {
        let exported = export(None, &[guest(GuestKind::Qemu, 100, &[("description", &text), ("cores", "2")])]);
        for file in [exported.yaml, format!("{:#}", exported.json)] {
            let result = Project::new().load_exactly(&file);
            prop_assert_eq!(result.problems(), [""; 0], "{}", file);
            let options = result.loaded.wanted.unwrap().guests.remove(0).options;
            let read = options.into_iter().find(|it| it.key.value == "description").map(|it| it.value.value);
            let notes = Some(Mark::notes(&text)).filter(|notes| !notes.is_empty());
            prop_assert_eq!(read, notes.map(Written::Text), "{}", file);
        }
    }
}
