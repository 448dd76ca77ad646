//! Which guests a file asks for, and what applies to each.

use drover_plan::{Source, Written};

use crate::project::{Project, load};

pub(crate) const SHOP: &str = include_str!("shop.yaml");

pub(crate) fn shop() -> Project {
    Project::new().env("DB_ROOT_PASSWORD", "0123")
}

#[test]
fn a_typical_file_gives_its_guests_in_order() {
    let web = |number| {
        format!(
            "web-{number}: <storage local-lvm> <source url https://example.org/debian.qcow2> <after [db]> cores=2 \
             memory=2G net0={{bridge=vmbr0|tag=20}} ipconfig0=ip=192.0.2.1{number}/24"
        )
    };
    let db = "db: <type lxc> description=Café orders.\n# Not a comment.\n ostemplate=local:vztmpl/debian-12.tar.zst \
              tags=[sql|24.10] password=0123";
    assert_eq!(shop().load_exactly(SHOP).guests(), [web(1), web(2), web(3) + " memory=4G", db.to_owned()]);
}

#[test]
fn every_value_keeps_its_place_and_guests_share_it() {
    let loaded = shop().load_exactly(SHOP).loaded;
    let guests = &loaded.wanted.as_ref().unwrap().guests;
    let shown = |origin| {
        let place = loaded.sources.locate(origin).unwrap();
        (place.line, place.column, place.text[place.span].to_owned())
    };
    let Written::Map(card) = &guests[0].options[2].value.value else { panic!() };
    let Source::Image(image) = &guests[0].source.as_ref().unwrap().value else { panic!() };

    assert_eq!(shown(card[1].value.origin), (16, 32, "20".into()));
    assert_eq!(shown(guests[2].options[4].key.origin), (23, 11, "memory".into()));
    assert_eq!(shown(guests[1].key.origin), (19, 3, "web-(1..3)".into()));
    assert_eq!(shown(image.checksum.as_ref().unwrap().origin), (8, 63, "\"sha256:9f2c\"".into()));
    assert_eq!(shown(image.storage.as_ref().unwrap().origin), (8, 87, "local".into()));
    assert_eq!(guests[0].options[3].value.origin, guests[1].options[3].value.origin);
    assert_eq!(loaded.sources.locate(drover_plan::Origin::NONE), None);
}

#[test]
fn layers_come_weakest_first_and_a_shared_parent_comes_once() {
    let result = load(
        "defaults: {cores: 1, node: a, pool: p}
profiles:
  base: {cores: 2}
  left: {extends: base, cores: 3, node: [b, c]}
  right: {extends: base, cores: 4, vmid: '200'}
guests:
  w-1: {cores: 6, pool: null, full: no, state: stopped}
  w-(1..1): {extends: [left, right], cores: 5}",
    );
    let expected =
        "w-1: <node [b|c]> <vmid 200> <full false> <state Stopped> cores=1 cores=2 cores=3 cores=4 cores=5 cores=6";
    assert_eq!(result.guests(), [expected]);
}

#[test]
fn a_stronger_source_replaces_a_weaker_one() {
    let result = load(
        "profiles: {vm: {clone: 9000}, ct: {ostemplate: t}}
guests:
  a: {extends: vm, image: local:import/d.qcow2}
  b: {extends: vm, ostemplate: u}
  c: {extends: ct, clone: base}
  d: {extends: vm, clone: null}
  e: {extends: ct, ostemplate: null}
  f: {extends: vm, image: null}",
    );
    let expected = [
        "a: <source volume local:import/d.qcow2>",
        "b: ostemplate=u",
        "c: <source clone base>",
        "d:",
        "e:",
        "f: <source clone 9000>",
    ];
    assert_eq!(result.guests(), expected);
}

#[test]
fn ranges_pad_and_take_their_ends_from_variables() {
    let result = load("vars: {last: 10}\nguests:\n  n(09..{{ last }}).lan: {cores: '{{ index }}'}\n  z-(0..1):");
    assert_eq!(result.guests(), ["n09.lan: cores=9", "n10.lan: cores=10", "z-0:", "z-1:"]);
}

#[test]
fn what_only_looks_like_a_range_is_refused() {
    for key in ["w-[1..3]", "w-{1..3}", "w-(1-3)", "w-(3..1)", "w-(1..2)-(1..2)", "w-(a..c)", "w-1..3", "w-(1...3)"] {
        let result = load(&format!("guests:\n  {key}: {{}}"));
        assert_eq!(result.problems(), [format!("2: a guest's key cannot be `{key}`")]);
        assert_eq!(result.unreadable(), [key]);
    }
}

#[test]
fn each_takes_a_list_a_variable_a_file_or_other_text() {
    let project =
        Project::new().file("hosts.yaml", "- {id: a}\n- {id: b}\n").env("HOSTS", r#"[{"id": "a"}, {"id": "b"}]"#);
    for each in ["[{id: a}, {id: b}]", "'{{ hosts }}'", "hosts.yaml", "{from_file: hosts.yaml}", "{from_env: HOSTS}"] {
        let result = project.load(&format!(
            "vars: {{hosts: [{{id: a}}, {{id: b}}]}}
guests:
  'x-{{{{ item.id }}}}': {{each: {each}, tags: '{{{{ name }}}}.{{{{ index }}}}'}}
  x-b: {{description: '{{{{ item.id }}}}'}}"
        ));
        assert_eq!(result.guests(), ["x-a: tags=x-a.1", "x-b: tags=x-b.2 description=b"], "{each}");
    }
}

#[test]
fn each_and_a_range_multiply() {
    let result = load("guests:\n  '{{ item }}-(5..6)': {each: [a, b], cores: '{{ index }}'}");
    assert_eq!(result.guests(), ["a-5: cores=5", "a-6: cores=6", "b-5: cores=5", "b-6: cores=6"]);
}

#[test]
fn anchors_and_merge_keys_share_settings() {
    let result = load("x-base: &base {cores: 1, memory: 1G}\nguests:\n  a: {<<: *base, cores: 2}\n  b: *base");
    assert_eq!(result.guests(), ["a: memory=1G cores=2", "b: cores=1 memory=1G"]);
}

#[test]
fn absence_is_never_inherited() {
    let result = load(
        "profiles: {old: {state: absent}}
guests:
  a: {extends: old}
  b: &b {state: absent}
  c: {<<: *b}
  d: *b
  e-(1..2): {state: absent}
  e-2: {state: running}",
    );
    assert_eq!(result.readable(), ["b: <state Absent>", "e-1: <state Absent>", "e-2: <state Running>"]);
    assert_eq!(result.unreadable(), ["a", "c", "d"]);
    assert_eq!(result.problems(), ["1: `state: absent` cannot be inherited", "4: `state: absent` cannot be inherited"]);
    assert_eq!(load("defaults: {state: absent}\nguests: {a: }").unreadable(), ["a"]);
}

#[test]
fn a_pasted_container_config_keeps_its_raw_lines_in_order() {
    let result = load(
        "guests:
  ct:
    #owner%3A ops
    net0: name=eth0,hwaddr=52:54:00:10:20:30,ip=dhcp
    tags:  
    lxc.idmap: u 0 100000 500
    lxc.cap.drop:
    lxc.idmap: g 0 100000 500
    lxc.cgroup2.devices.allow: c 226:* rwm
    lxc.idmap: u 500 500 1",
    );
    let expected = "ct: net0=name=eth0,hwaddr=52:54:00:10:20:30,ip=dhcp tags= \
                    lxc.idmap=[u 0 100000 500|g 0 100000 500|u 500 500 1] lxc.cap.drop= \
                    lxc.cgroup2.devices.allow=c 226:* rwm";
    assert_eq!(result.guests(), [expected]);
}

#[test]
fn a_vmid_range_has_three_spellings() {
    for range in ["2000-2999", "2000..2999", "[2000, 2999]", "2000 - 2999"] {
        assert_eq!(load(&format!("vmid_range: {range}")).loaded.wanted.unwrap().vmid_range, 2000..=2999);
    }
    for range in ["3000-2000", "1-200", "2000", "100-200-300"] {
        assert_eq!(load(&format!("vmid_range: {range}")).problems(), [format!("1: `vmid_range` cannot be `{range}`")]);
    }
}

#[test]
fn null_takes_back_an_inherited_option() {
    let result = load(
        "defaults: {cores: 2, tags: a, net0: {tag: 1}, password: {from_env: UNSET}}
guests:
  a: {tags: null, net0: '{{ none }}', password: ~}",
    );
    assert_eq!(result.guests(), ["a: cores=2"]);
}

#[test]
fn a_refinement_that_misses_its_range_is_warned_of() {
    let result = load("guests:\n  w-(01..02).a:\n  w-2.a: {cores: 2}\n  w-9.a: {clone: t}\n  w-01.a:\n  v-2.a:");
    assert_eq!(result.problems(), ["3,2: `w-2.a` is outside the range that it looks like"]);
    assert!(!result.loaded.diagnostics[0].is_error());
    assert_eq!(result.readable().len(), 5);
}
