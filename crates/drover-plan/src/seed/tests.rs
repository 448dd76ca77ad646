use super::*;
use crate::{Origin, Severity};

const TEXT: &str = "#cloud-config\npackages: [htop]\n";
const OPTIONS: [(&str, &str); 7] = [
    ("name", "web-1"),
    ("ciuser", "ops"),
    ("sshkeys", "ssh-ed25519%20AAAA%20b%0Assh-ed25519%20AAAA%20a%0A"),
    ("net0", "virtio=BC:24:11:00:00:01,bridge=vmbr0"),
    ("ipconfig0", "ip=192.0.2.5/24,gw=192.0.2.1,ip6=2001:db8::5/64"),
    ("nameserver", "192.0.2.53 192.0.2.54"),
    ("searchdomain", "example.org"),
];

fn config(options: &[(&str, &str)]) -> Config {
    let mut config = Config::default();
    options.iter().for_each(|(key, value)| config.set(key, value));
    config
}

fn data(text: &str) -> Sourced<UserData> {
    Sourced::new(UserData::new(text.to_owned()), Origin::new(1))
}

fn seed(edits: &[(&str, &str)], text: &str, password: Option<&str>) -> Seed {
    Seed::of(100, &config(&[&OPTIONS, edits].concat()), &data(text).value, password)
}

fn file<'a>(seed: &'a Seed, name: &str) -> Option<&'a str> {
    seed.files.iter().find(|(it, _)| *it == name).map(|(_, text)| text.as_str())
}

#[test]
fn the_name_is_a_stored_format() {
    assert_eq!(seed(&[], TEXT, Some("hunter2")).name, "drover-seed-100-bcf4dd02.iso");
    assert_eq!(
        Seed::of(100, &Config::default(), &data("#!/bin/sh\n").value, None).name,
        "drover-seed-100-9fceea47.iso"
    );
}

#[test]
fn the_name_ignores_spelling_order_and_other_options() {
    let plain = seed(&[], TEXT, None);
    for edit in [
        ("cores", "4"),
        ("ciupgrade", "1"),
        ("cipassword", "**********"),
        ("sshkeys", "ssh-ed25519 AAAA a\r\n\r\nssh-ed25519 AAAA b"),
        ("net0", "bridge=vmbr1,e1000=bc:24:11:00:00:01,tag=7"),
        ("net1", "virtio=BC:24:11:00:00:02,bridge=vmbr0"),
        ("ipconfig0", "ip6=2001:DB8:0::5/64,gw=192.0.2.1,ip=192.0.2.5/24"),
        ("ipconfig2", "ip=dhcp"),
        ("nameserver", "192.0.2.53,192.0.2.54"),
    ] {
        let edited = seed(&[edit], TEXT, None);
        assert_eq!((&edited.name, &edited.files), (&plain.name, &plain.files), "{edit:?}");
    }
    assert_eq!(seed(&[], &format!("\u{feff}\n{}", TEXT.replace('\n', "\r\n")), None).files, plain.files);
}

#[test]
fn whatever_reaches_the_files_changes_the_name() {
    let edits = [
        ("name", "web-2"),
        ("ciuser", "root"),
        ("ciupgrade", "0"),
        ("sshkeys", "ssh-ed25519%20AAAA%20a"),
        ("net0", "virtio=BC:24:11:00:00:02,bridge=vmbr0"),
        ("ipconfig0", "ip=192.0.2.5/24,gw=192.0.2.2,ip6=2001:db8::5/64"),
        ("ipconfig0", "ip=192.0.2.5/24,gw=192.0.2.1,ip6=auto"),
        ("ipconfig0", "ip=192.0.2.5/24,gw=192.0.2.1,ip6=dhcp"),
        ("nameserver", "192.0.2.54 192.0.2.53"),
        ("searchdomain", "example.org example.net"),
    ];
    let others = [seed(&[], TEXT, None), seed(&[], TEXT, Some("x")), seed(&[], "#cloud-config\n", None)];
    let seeds = edits.map(|edit| seed(&[edit], TEXT, None)).into_iter().chain(others);
    let names: std::collections::BTreeSet<_> = seeds.map(|seed| seed.name).collect();
    assert_eq!(names.len(), edits.len() + 3);
}

#[test]
fn a_new_password_keeps_the_name_and_makes_a_new_instance() {
    let (old, new) = (seed(&[], TEXT, Some("hunter2")), seed(&[], TEXT, Some("$6$salt$hash")));
    assert_eq!(old.name, new.name);
    assert_ne!(file(&old, "meta-data"), file(&new, "meta-data"));
    assert!(file(&new, "vendor-data").unwrap().contains("$6$salt$hash"));
    assert!(old.files.iter().all(|(_, text)| !text.contains("hunter2")));
}

#[test]
fn a_password_is_hashed_as_crypt_would() {
    assert_eq!(
        password::hashed("$6$hunter2", &[0; 28]),
        "$6$rounds=5000$................$TYN4IswBNVy.thN3vFzPulX0O1ln8kSQ9RdE7vjoozh2XAOSaz5cT3J5hUtGpymHu3vyu8YGe7ZRDaMgYCrF40"
    );
}

#[test]
fn without_addresses_the_first_card_asks_for_one() {
    let network =
        |options| file(&Seed::of(100, &config(options), &data(TEXT).value, None), "network-config").map(str::to_owned);
    let text = network(&[("net10", "virtio=BC:24:11:00:00:10"), ("net2", "virtio=BC:24:11:00:00:02")]).unwrap();
    assert!(text.contains("eth2") && text.contains("dhcp4") && !text.contains("eth10"), "{text}");
    assert_eq!(network(&[]), None);
}

#[test]
fn only_a_whole_seed_name_has_an_owner() {
    assert_eq!(Seed::owner("local:iso/drover-seed-100-0123abcd.iso"), Some(100));
    for name in
        ["iso/drover-seed-100-backup.iso", "iso/drover-seed-100-0123abcd.img", "iso/debian.iso", "vm-100-disk-0"]
    {
        assert_eq!(Seed::owner(&format!("local:{name}")), None, "{name}");
    }
}

#[test]
fn what_a_guest_can_read_is_accepted() {
    for text in [
        "#cloud-config",
        "\u{feff}#cloud-config\r\npackages:\r\n  - htop\r\n",
        "\n#Cloud-Config\n---\nruncmd: [[ls, -l]]",
        "#cloud-config\nwrite_files:\n- content: !!binary |\n    H4sI\n",
        "#cloud-config\npackages: [\n  htop,\n  jq\n]\n",
        "#cloud-config\napt:\n  list: [\n  a,\n  b\n]\n",
        "#cloud-config\nruncmd:\n  - \"echo a\n  b\"\n",
        "#cloud-config-archive\n- content: x",
        "#!/bin/sh\necho a: b: c",
        "## template: jinja\n#cloud-config\n{% if a %}",
        "#include\nhttps://example.org/a",
        "Content-Type: multipart/mixed; boundary=b\nMIME-Version: 1.0\n\n--b--",
        "#ps1_sysnative\nGet-Date",
        "{\"ignition\": {\"version\": \"3.4.0\"}}",
        "version: v1alpha1\nmachine: {}",
    ] {
        assert!(!problems(&data(text)).iter().any(Diagnostic::is_error), "{text}");
    }
}

#[test]
fn what_a_guest_would_ignore_is_refused_unquoted() {
    for (text, label) in [
        (" \n", "it is empty"),
        ("sesame.yaml", "its first line does not say what it is"),
        ("Content-Type: multipart/mixed; boundary=sesame\n\n", "its first line does not say what it is"),
        ("# cloud-config\na: sesame", "its first line is misspelt"),
        ("# sesame\n#cloud-config\n", "`#cloud-config` is not its first line"),
        ("#cloud-config\n- sesame", "it is not a map"),
        ("#cloud-config\na: 1\nb: sesame: c\n", "its line 3 is not valid YAML"),
        ("#cloud-config\na:\n\tb: sesame\n", "its line 3 is not valid YAML"),
        (&format!("#!{}", "x".repeat(3 << 20)), "this does not fit on a seed"),
    ] {
        let [problem] = problems(&data(text)).try_into().unwrap();
        assert_eq!((problem.severity, problem.labels[0].text.as_str()), (Severity::Error, label));
        assert!(!format!("{problem:?}").contains("sesame"));
    }
    let [repeat] = problems(&data("#cloud-config\nruncmd: [a]\nruncmd: [b]")).try_into().unwrap();
    assert_eq!((repeat.severity, &*repeat.labels[0].text), (Severity::Warning, "its line 3 repeats the key of line 2"));
}

#[test]
fn plain_signs_of_a_secret_are_seen() {
    for (text, expected) in [
        ("password: x", true),
        ("  hashed_passwd: x", true),
        ("chpasswd: {}", true),
        ("-----BEGIN OPENSSH PRIVATE KEY-----", true),
        ("K3S_TOKEN=abc sh -", true),
        ("kubeadm join --token abc", true),
        ("{\"client_secret\": \"x\"}", true),
        ("lock_passwd: true\nsudo: ALL=(ALL) NOPASSWD:ALL\nssh_pwauth: false", false),
        ("echo 'PasswordAuthentication no'; cat /etc/passwd", false),
    ] {
        assert_eq!(holds_secret(&data(text).value), expected, "{text}");
    }
}

#[test]
fn options_that_would_have_no_effect_are_warned_of() {
    let codes = |options: &[(&str, &str)], text| {
        warnings(&config(options), &data(text), false).iter().map(|it| it.code).collect::<Vec<_>>()
    };
    let own_users = "#cloud-config\nusers: [{name: ada}]";
    assert_eq!(codes(&OPTIONS[2..5], own_users), ["no-nameserver", "no-default-user"]);
    assert_eq!(codes(&OPTIONS, own_users), [""; 0]);
    assert_eq!(codes(&OPTIONS, "#cloud-config\nusers: [{name: ops, sudo: null}]"), ["user-given-twice"]);
    assert_eq!(codes(&OPTIONS[2..4], "#cloud-config\nusers: [default, {name: ada}]"), [""; 0]);
}
