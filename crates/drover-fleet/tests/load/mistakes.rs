//! Each mistake is reported once, at its line, with its fix.

use crate::project::{Project, load};

#[test]
fn all_mistakes_are_reported_at_once_and_sound_guests_are_kept() {
    let result = load(
        "profile: {}
images: {debian: {url: u}, bad: {ulr: u}}
profiles: {server: {vmid: 3XX}}
guests:
  a-(1..2): {extends: server}
  b: {extends: sever, type: vm}
  c: {image: debain, state: runing}
  d: {clone: t, image: debian}
  e: {cores: 1, cores: 2}
  f: {net0: {from_fiel: x}, node: {a: b}}
  g: {cores: 1}",
    );
    let helps = result.loaded.diagnostics.iter().map(|problem| problem.help.as_deref().unwrap_or("NO HELP"));
    let shown: Vec<_> = result.problems().iter().zip(helps).map(|(what, help)| format!("{what}\n  {help}")).collect();
    insta::assert_snapshot!(shown.join("\n"), @r#"
    1: `profile` is not a key of a fleet file
      did you mean `profiles`?
    2: `ulr` is not a key of an image
      did you mean `url`?
    3: `vmid` cannot be `3XX`
      write a number from 100 to 999999999, or leave it out for drover to choose
    6: there is no profile `sever`
      did you mean `server`?
    6: `type` cannot be `vm`
      write `qemu` for a virtual machine, or `lxc` for a container
    7: there is no image `debain`
      did you mean `debian`?
    7: `state` cannot be `runing`
      did you mean `running`?
    8,8: `clone` and `image` both say what the guest is made from
      keep one of them
    9,9: `cores` is written twice
      remove one of them, or join the two
    10: `from_fiel` is not a key of a value
      did you mean `from_file`?
    10: `node` must be a single value
      put it in quotes if its `: `, `-` or brackets are part of the text
    "#);
    assert_eq!(result.loaded.diagnostics[2].guests, ["a-1", "a-2"]);
    assert_eq!(result.readable(), ["g: cores=1"]);
    assert_eq!(result.unreadable(), ["a-1", "a-2", "b", "c", "d", "e", "f"]);
}

#[test]
fn a_fleet_whose_cluster_cannot_be_read_is_for_no_cluster() {
    let result = load("vars: {site: lab}\ncluster: '{{ site }}'");
    assert_eq!(result.loaded.cluster.unwrap().value, "lab");
    for text in ["cluster:", "cluster: [a, b]", "cluster: '{{ site }}'"] {
        let result = load(text);
        assert!(result.problems().len() == 1 && result.loaded.wanted.is_none(), "{text}");
    }
}

#[test]
fn a_circle_is_named_once() {
    let result = load("profiles:\n  a: {extends: b}\n  b: {extends: a}\nguests: {g: {extends: a}, h: {extends: b}}");
    assert_eq!(result.problems(), ["3: profiles go round in a circle: a -> b -> a"]);
    assert_eq!(result.unreadable(), ["g", "h"]);
    let result = load("vars:\n  a: '{{ b }}'\n  b: '{{ a }}'\nguests: {g-(1..2): {x: '{{ a }}'}}");
    assert_eq!(result.problems(), ["3: variables go round in a circle: a -> b -> a"]);
}

#[test]
fn two_guests_never_share_a_key() {
    let result = load("guests:\n  w-(1..3):\n  w-(2..4):\n  '{{ item }}': {each: [a, a]}\n  b: {each: [1]}");
    let expected = [
        "3,2: the guest `w-2` is written twice",
        "4: `each` gives the guest `a` twice",
        "5: `each` would give every guest the same key",
    ];
    assert_eq!(result.problems(), expected);
    assert_eq!(result.readable(), ["w-1:", "w-4:"]);
}

#[test]
fn only_version_1_is_read() {
    assert_eq!(load("version: 1\nguests: {g: }").guests(), ["g:"]);
    let result = load("version: 2\nnovelty: x");
    assert_eq!(result.problems(), ["1: `version` cannot be `2`"]);
    assert!(result.loaded.wanted.is_none());
}

#[test]
fn a_fleet_needs_a_name() {
    for text in ["", "# Nothing yet.\n", "guests: {g: }"] {
        assert_eq!(Project::new().load_exactly(text).problems(), ["1: the fleet has no name"]);
    }
}

#[test]
fn a_wrong_shape_is_refused_with_a_fix() {
    for (text, problem) in [
        ("guests: [a]", "`guests` must be a map"),
        ("guests: {g: server}", "a guest must be a map"),
        ("defaults: server", "`defaults` must be a map"),
        ("images: {i: x}", "an image must be a map with a `url` or a `file`"),
        ("include: {a: b}", "`include` must be a path or a list of paths"),
        ("guests: {g: {net0: {tag: {a: b}}}}", "a property must be a single value"),
        ("guests: {g: {x: {from_env: A, b: c}}}", "`from_env` must be alone in its map"),
        ("guests: {'{{ item }}': {each: {a: b}}}", "`each` must be a list, or a file of one"),
    ] {
        let result = load(text);
        assert_eq!(result.problems(), [format!("1: {problem}")]);
        assert!(!result.help().is_empty());
    }
}
