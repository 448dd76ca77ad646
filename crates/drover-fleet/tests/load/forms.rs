//! Files as people save, type and paste them.

use crate::guests::{SHOP, shop};
use crate::project::load;

fn utf_16(text: &str, bytes_of: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(bytes_of).collect()
}

#[test]
fn encodings_and_line_ends_change_neither_values_nor_places() {
    let forms = |text: &str| -> [(&str, Vec<u8>); 7] {
        [
            ("byte-order mark", format!("\u{feff}{text}").into()),
            ("CRLF", text.replace('\n', "\r\n").into()),
            ("CR", text.replace('\n', "\r").into()),
            ("UTF-16LE", utf_16(&text.replace('\n', "\r\n"), u16::to_le_bytes)),
            ("UTF-16BE", utf_16(text, u16::to_be_bytes)),
            ("no last line end", text.trim_end().into()),
            ("tab after a key", text.replace("cores: ", "cores:\t").into()),
        ]
    };
    let clean = shop().load_exactly(SHOP).guests();
    for (name, bytes) in forms(SHOP) {
        assert_eq!(shop().load_exactly(bytes).guests(), clean, "{name}");
    }
    for (name, bytes) in forms(&SHOP.replace("type: lxc", "type: é")) {
        let loaded = shop().load_exactly(bytes).loaded;
        let place = loaded.sources.locate(loaded.diagnostics[0].labels[0].origin).unwrap();
        assert_eq!((place.line, place.column, &*place.text, place.span), (25, 11, "    type: é", 10..12), "{name}");
    }
}

#[test]
fn what_cannot_be_read_names_its_cause() {
    let forms: [(Vec<u8>, &str); 11] = [
        (SHOP.replace("    cores", "\tcores").into(), "indent with spaces"),
        (SHOP.replace("cores: ", "cores:\u{a0}").into(), "no-break space"),
        (SHOP.replace("    after", "\u{a0}\u{a0}\u{a0}\u{a0}after").into(), "plain spaces"),
        (SHOP.replace("type: lxc", "type lxc").into(), "line above has no `: `"),
        (format!("```yaml\n{SHOP}```\n").into(), "backticks"),
        (SHOP.replace("  db:", "{% for n in [1] %}\n  db:").into(), "one value at a time"),
        (SHOP.replace("  db:\n", "  db:\n    root@pve:~# qm config 100\n").into(), "pasted with its output"),
        (format!("{SHOP}    lxc.apparmor.profile = unconfined\n").into(), "`lxc.key: value`"),
        (format!("{SHOP}---\nfleet: other\n").into(), "file of its own"),
        (SHOP.chars().map(|character| character as u8).collect(), "save it as UTF-8"),
        (utf_16(&SHOP.replace('é', "e"), u16::to_le_bytes)[2..].into(), "UTF-16 without a byte-order mark"),
    ];
    for (bytes, cause) in forms {
        let result = shop().load_exactly(bytes);
        assert!(result.help().contains(cause), "{cause}: {}", result.help());
        assert!(result.loaded.wanted.is_none());
    }
}

#[test]
fn a_pasted_vm_config_comes_through_as_printed() {
    let lines = [
        ("args", "-cpu 'host,kvm=off'"),
        ("boot", ""),
        ("cipassword", "**********"),
        ("hostpci0", "0000:03:00,,pcie=1"),
        ("meta", "creation-qemu=9.0.2,ctime=1730000000"),
        ("net0", "virtio=52:54:00:10:20:30,bridge=vmbr0"),
        ("scsi0", "local-lvm:vm-203-disk-0,size=4G"),
        ("sshkeys", "ssh-ed25519%20AAAA%0A"),
    ];
    let pasted = lines.map(|(key, value)| format!("    {key}: {value}\n")).concat();
    let expected = lines.map(|(key, value)| format!(" {key}={value}")).concat();
    assert_eq!(load(&format!("guests:\n  vm:\n{pasted}")).guests(), [format!("vm:{expected}")]);
}

#[test]
fn a_value_that_yaml_takes_for_a_comment_is_missing() {
    let result = load("guests:\n  g:\n    description: # Title\n    password: ##fill-in##\n    tags:\n    # Note.");
    assert_eq!(result.problems(), ["3: `description` has no value", "4: `password` has no value"]);
}

#[test]
fn a_value_that_yaml_splits_is_refused() {
    let result = load("guests:\n  a: {net0: virtio,bridge=vmbr0}\n  b: {cores:2}");
    assert_eq!(result.problems(), ["2: `bridge=vmbr0` is read as a key", "3: `cores:2` is read as a key"]);
}

#[test]
fn a_no_break_space_in_a_template_is_named() {
    assert!(load("guests: {g: {tags: '{{\u{a0}name }}'}}").help().contains("no-break space"));
}

#[test]
fn a_fleet_may_be_json() {
    let result = shop().load_exactly("{\n\t\"fleet\": \"shop\",\n\t\"guests\": {\"a\": {\"net0\": {\"tag\": 2}}}\n}");
    assert_eq!(result.guests(), ["a: net0={tag=2}"]);
}

#[test]
fn an_identity_is_just_what_it_looks_like() {
    assert_eq!(shop().load_exactly("fleet: “shop”").problems(), ["1: `fleet` cannot be `“shop”`"]);
    assert_eq!(load("guests: {g: {renamed_from: “a”}}").problems(), ["1: `renamed_from` cannot be `“a”`"]);
    assert_eq!(load("guests: {web\u{200b}: }").problems(), ["1: a guest's key cannot be `web\\u{200b}`"]);
}
