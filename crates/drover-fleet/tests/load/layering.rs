//! How `unset`, `raw`, `ha`, `spread` and `renamed_from` pass through the layers.

use crate::project::{Project, load};

#[test]
fn each_unset_follows_the_options_of_its_own_layer() {
    let result = load(
        "vars: {more: [agent, lxc.idmap]}
defaults: {unset: scsi1, net0: {tag: 1}}
guests:
  a: {unset: [net0.tag, '{{ more }}'], scsi1: x, net0: {mtu: 1}}
  b: {unset: null}
  c: {unset: 'ide2, net0.tag', scsi1: null}",
    );
    assert_eq!(
        result.guests(),
        [
            "a: net0={tag=1} scsi1=Unset scsi1=x net0={mtu=1} net0={tag=Unset} agent=Unset lxc.idmap=Unset",
            "b: net0={tag=1}",
            "c: net0={tag=1} ide2=Unset net0={tag=Unset}",
        ]
    );
}

#[test]
fn unsetting_one_of_drovers_keys_drops_what_is_weaker() {
    let result = load(
        "defaults: {pool: p, ha: {group: g}, spread: s, user_data: {from_env: UNSET}, cipassword: {from_env: UNSET}}
profiles: {bare: {unset: [pool, ha, spread, user_data, cipassword]}}
guests:
  a: {extends: bare}
  b: {extends: bare, pool: q, ha: true, spread: null}
  c: {extends: bare, unset: null, user_data: null, cipassword: null}",
    );
    assert_eq!(
        result.guests(),
        [
            "a: pool=Unset ha=Unset spread=Unset user_data=Unset cipassword=Unset",
            "b: <pool q> <ha true> user_data=Unset cipassword=Unset",
            "c: <pool p> <ha {group=g}> <spread s>",
        ]
    );
}

#[test]
fn one_layer_cannot_set_and_unset_the_same_thing() {
    for (set, name) in [
        ("scsi1: x", "scsi1"),
        ("net0: {tag: 1}", "net0"),
        ("net0: {tag: 1}", "net0.tag"),
        ("net0: virtio, tag=1", "net0.tag"),
        ("features: [nesting=1]", "features.nesting"),
        ("raw: {new: 1}", "new"),
        ("pool: p", "pool"),
    ] {
        let result = load(&format!("guests:\n  g:\n    {set}\n    unset: [{name}]"));
        assert_eq!(result.problems(), [format!("4,3: `{name}` is both set and unset")]);
        assert_eq!(result.unreadable(), ["g"]);
    }
}

#[test]
fn unset_takes_only_names_of_what_can_be_removed() {
    for name in ["vmid", "node", "clone", "ha.group", "net0.", ".tag", "a.b.c", "net0.tag=1"] {
        let result = load(&format!("guests: {{g: {{unset: {name}}}}}"));
        assert_eq!(result.problems(), [format!("1: a name in `unset` cannot be `{name}`")]);
    }
    assert_eq!(load("guests: {g: {unset: {a: b}}}").problems(), ["1: a name in `unset` must be a single value"]);
    assert_eq!(load("guests: {g: {unset: }}").problems(), ["1: `unset` has no value"]);
}

#[test]
fn raw_merges_key_by_key() {
    let result = load(
        "defaults: {raw: {a: 1, b: 'x=1,y=2', c: 3}}
guests:
  g: {raw: {a: '{{ name }}', c: null}, cores: 1}
  h: {raw: null}",
    );
    assert_eq!(result.guests(), [r#"g: b=Raw("x=1,y=2") cores=1 a=Raw("g")"#, "h:"]);
}

#[test]
fn an_empty_text_in_raw_is_passed_on_in_place_of_a_weaker_value() {
    let result = load("defaults: {raw: {a: 1}}\nguests: {g: {raw: {a: '', b: ' '}}}");
    assert_eq!(result.guests(), [r#"g: a=Raw("") b=Raw("")"#]);
}

#[test]
fn raw_takes_only_scalars_and_no_secret() {
    for (body, problem) in [
        ("raw: a", "1: `raw` must be a map"),
        ("raw: {a: [b]}", "1: an option in `raw` must be a single value"),
        ("raw: {a: }", "1: `a` has no value"),
        ("raw: {a: b=1,c=2}", "1: `c=2` is read as a key"),
        ("raw: {cores: 1}, cores: 2", "1,1: `cores` is written twice"),
        ("raw: {cipassword: hunter2}", "1: `raw` cannot hold `cipassword`"),
        ("raw: {api-token: hunter2}", "1: `raw` cannot hold `api-token`"),
    ] {
        let result = load(&format!("guests: {{g: {{{body}}}}}"));
        assert_eq!(result.problems(), [problem]);
        assert!(!result.all_that_shows().contains("hunter"));
    }
}

#[test]
fn ha_merges_property_by_property() {
    let result = load(
        "defaults: {ha: {nodes: [a, b], max_restart: 1, comment: c}}
profiles: {off: {ha: false}}
guests:
  a: {ha: {max_restart: 2, comment: null}}
  b: {ha: yes}
  c: {ha: false}
  d: {extends: off, ha: {failback: 0}}
  e: {ha: null}",
    );
    assert_eq!(
        result.guests(),
        [
            "a: <ha {nodes=[a|b]|max_restart=2}>",
            "b: <ha {nodes=[a|b]|max_restart=1|comment=c}>",
            "c: <ha false>",
            "d: <ha {failback=0}>",
            "e:",
        ]
    );
    assert_eq!(load("guests: {g: {ha: [a]}}").problems(), ["1: `ha` must be a map, `true` or `false`"]);
}

#[test]
fn a_former_key_is_inherited_only_as_a_template() {
    let result = load("defaults: {renamed_from: 'old-{{ index }}', spread: web}\nguests: {w-(1..2): }");
    assert_eq!(result.guests(), ["w-1: <renamed_from old-1> <spread web>", "w-2: <renamed_from old-2> <spread web>"]);
    assert_eq!(
        load("defaults: {renamed_from: a}\nguests: {g: }").problems(),
        ["1: `renamed_from` cannot be inherited"]
    );
}

#[test]
fn a_destroy_reads_what_a_guest_is_cloned_from_if_it_can() {
    let mut project = Project::new();
    project.inputs.identities_only = true;
    let file = "vars: {lost: {from_env: UNSET}}
images: {i: {url: {from_env: UNSET}}}
defaults: {clone: base, user_data: {from_env: UNSET}}
guests:
  a:
  b: {image: i}
  c: {clone: '{{ lost }}'}";
    assert_eq!(project.load(file).guests(), ["a: <source clone base>", "b:", "c:"]);
    let needed = project.load(&format!("{file}\n  d: {{name: '{{{{ lost }}}}'}}"));
    assert_eq!(needed.problems(), ["1: the environment variable `UNSET` is not set"]);
}
