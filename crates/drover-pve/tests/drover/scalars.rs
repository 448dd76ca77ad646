//! Scalars that YAML 1.1 would retype reach the cluster as their writer meant them.

use crate::support::{Lab, OS_TEMPLATE, User, text};

/// Applies a VM with these lines, twice, and checks that each option of its config then holds the expected text.
async fn assert_vm(lines: &str, expected: &[(&str, &str)]) {
    assert_guest(&format!("clone: debian-13\n{lines}"), expected).await;
}

async fn assert_container(lines: &str, expected: &[(&str, &str)]) {
    assert_guest(&format!("ostemplate: {OS_TEMPLATE}\nrootfs: local-lvm:8\n{lines}"), expected).await;
}

async fn assert_guest(lines: &str, expected: &[(&str, &str)]) {
    let mut lab = Lab::new(&fleet(&format!("vmid: '210'\nstate: stopped\n{lines}"))).await;
    lab.log_in_as_root();
    lab.run("apply --yes").await.exits(0);
    lab.run("plan --exit-code").await.exits(0);
    let guest = &lab.guests().await[0];
    assert_eq!(guest["vmid"], 210);
    let config = lab.config(&text(&guest["name"])).await;
    for (key, value) in expected {
        let found = text(&config[key]);
        let is_there = match *key {
            "description" => found.starts_with(&format!("{value}\n")),
            _ => found == *value || found.split(',').any(|property| property == *value),
        };
        assert!(is_there, "`{key}` lacks `{value}` in {config:#}");
    }
}

fn fleet(lines: &str) -> String {
    format!("fleet: lab\nguests:\n  app:\n    {}\n", lines.replace('\n', "\n    "))
}

async fn assert_refused(lines: &str, words: &[&str]) {
    let user = User::new();
    user.write_fleet(&fleet(&format!("clone: debian-13\n{lines}")));
    let ended = user.run("validate").await.exits(2);
    assert!(words.iter().all(|word| ended.stderr.contains(word)), "{ended}");
}

#[tokio::test]
async fn booleans_have_many_spellings() {
    let lines = "onboot: yes\nnuma: True\nlocaltime: on\nfreeze: 1\nprotection: '1'\ntablet: \"no\"\nacpi: off\nkvm: n";
    let (on, off) = (["onboot", "numa", "localtime", "freeze", "protection"], ["tablet", "acpi", "kvm"]);
    assert_vm(lines, &[&on.map(|key| (key, "1"))[..], &off.map(|key| (key, "0"))].concat()).await;
}

#[tokio::test]
async fn a_boolean_word_in_a_text_option_is_text() {
    assert_vm("scsi0: {discard: on}", &[("scsi0", "discard=on")]).await;
    assert_container("hostname: no", &[("hostname", "no")]).await;
}

#[tokio::test]
async fn the_agent_is_a_boolean_or_a_property_string() {
    for (written, expected) in
        [("true", "1"), ("'enabled=1'", "1"), ("1,fstrim_cloned_disks=1", "fstrim_cloned_disks=1")]
    {
        assert_guest(&format!("type: qemu\nagent: {written}"), &[("agent", "1"), ("agent", expected)]).await;
    }
}

#[tokio::test]
async fn quoted_numbers_and_leading_zeros_are_decimal() {
    assert_vm("memory: \"768\"\ncpuunits: 0123", &[("memory", "768"), ("cpuunits", "123")]).await;
}

#[tokio::test]
async fn a_password_is_the_text_as_written() {
    for (written, meant) in [("424242", "424242"), ("012345", "012345"), ("two words  ", "two words")] {
        let lab =
            Lab::new(&fleet(&format!("ostemplate: {OS_TEMPLATE}\nrootfs: local-lvm:8\npassword: {written}"))).await;
        // The simulator keeps no password, but only the text that was sent is masked in an answer.
        lab.cluster.refuse_next("POST", "/lxc", 400, &format!("<{meant}>"), &[]);
        assert!(lab.run("apply --yes").await.exits(1).stderr.contains("<********>"), "{written}");
    }
}

#[tokio::test]
async fn digits_with_colons_are_a_mac_or_a_pci_address() {
    let lines = "net0:\n  name: eth0\n  bridge: vmbr0\n  hwaddr: 52:54:00:10:20:30";
    assert_container(lines, &[("net0", "hwaddr=52:54:00:10:20:30")]).await;
    assert_vm("node: pve1\nhostpci0: 00:02.0", &[("hostpci0", "00:02.0")]).await;
}

#[tokio::test]
async fn versions_and_dates_are_text() {
    assert_vm("tags: 24.10\ndescription: 2025-03-01", &[("tags", "24.10;drover-lab"), ("description", "2025-03-01")])
        .await;
}

#[tokio::test]
async fn colons_and_spaces_stay_in_a_plain_value() {
    let lines = format!("image: {OS_TEMPLATE}\nrootfs: local-lvm:8\nnameserver: 192.0.2.1 192.0.2.2  ");
    assert_guest(&lines, &[("ostype", "debian"), ("nameserver", "192.0.2.1 192.0.2.2")]).await;
}

#[tokio::test]
async fn a_folded_property_string_is_trimmed() {
    assert_container("net0: >-\n  name=eth0,\n  bridge=vmbr0", &[("net0", "name=eth0"), ("net0", "bridge=vmbr0")])
        .await;
}

#[tokio::test]
async fn a_block_keeps_its_hash_signs() {
    assert_vm("description: |-\n  # Title\n  text # more", &[("description", "# Title\ntext # more")]).await;
}

#[tokio::test]
async fn keys_in_place_win_over_merged_ones() {
    let lines = "net0: &card {bridge: vmbr0, tag: 10}\nnet1:\n  tag: 20\n  <<: *card";
    assert_vm(lines, &[("net0", "tag=10"), ("net1", "tag=20"), ("net1", "bridge=vmbr0")]).await;
}

#[tokio::test]
async fn unquoted_jinja_is_rendered() {
    assert_vm("ciuser: {{name}}", &[("ciuser", "app")]).await;
}

#[tokio::test]
async fn what_has_no_one_meaning_is_refused_at_its_line() {
    assert_refused("cipassword: ##fill-in##", &["`cipassword` has no value", "fleet.yaml:5"]).await;
    assert_refused("cores: 1\ncores: 2", &["`cores` is written twice", "cores: 1", "cores: 2"]).await;
    assert_refused("vmid: 3XX", &["`vmid`", "fleet.yaml:5"]).await;

    let user = User::new();
    user.write_fleet("fleet: lab\nimages:\n  disk:\n    url: <address>\nguests:\n  app: {image: disk}\n");
    user.run("validate").await.refuses(2, "fleet.yaml:4");
}
