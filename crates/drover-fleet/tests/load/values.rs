//! Templates, variables, and values from outside the file.

use crate::project::{Project, load};

#[test]
fn scalars_stay_as_written_also_through_variables() {
    for text in ["0123", "1.10", "no", "on", "00:02.0", "2025-03-01", "1e3", "0x10", "+5", "-0", "1.5", "true", "1_000"]
    {
        let result = Project::new().var("given", text).load(&format!(
            "vars: {{v: {text}}}\nguests: {{a: {{x: {text}, y: '{{{{ v }}}}', z: '={{{{ given }}}}'}}}}"
        ));
        assert_eq!(result.guests(), [format!("a: x={text} y={text} z=={text}")]);
    }
}

#[test]
fn variables_use_each_other_and_the_command_line_wins() {
    let result = Project::new().var("count", "2").var("stage", "test").load_exactly(
        "fleet: 'shop-{{ stage }}'
vars: {double: '{{ count * 2 }}', count: 9, slot: net1, debug: no, unused: {from_command: exit 1}}
guests:
  a:
    cores: '{{ double + 1 }}'
    '{{ slot }}': {tag: '{{ count }}'}
    onboot: '{{ debug | bool }}'
    name: \"{{ 'a.b'.split('.')[1] | upper }}{% if count > 1 %}!{% endif %}\"",
    );
    assert_eq!(result.guests(), ["a: cores=5 net1={tag=2} onboot=false name=B!"]);
    assert_eq!(result.loaded.wanted.unwrap().fleet.value, "shop-test");
}

#[test]
fn a_sole_expression_may_give_a_list_or_a_map() {
    let result = load(
        "vars: {nodes: [a, b], card: {bridge: vmbr1}}
guests: {g: {node: '{{ nodes }}', net0: '{{ card }}', tags: [x, '{{ nodes }}']}}",
    );
    assert_eq!(result.guests(), ["g: <node [a|b]> net0={bridge=vmbr1} tags=[x|a|b]"]);
}

#[test]
fn a_template_needs_no_quotes() {
    let result = load("vars: {n: pve1}\nguests:\n  {{ n }}-a:\n    node: {{n}}\n    net0: {tag: {{ {'a': 1}.a + 1 }}}");
    assert_eq!(result.guests(), ["pve1-a: <node [pve1]> net0={tag=2}"]);
}

#[test]
fn an_undefined_name_is_an_error_wherever_it_is_used() {
    for template in [
        "{{ zome }}",
        "{{ zome + 1 }}",
        "{{ x | default(1) }}{{ zome }}",
        "{% if zome %}{% endif %}",
        "{{ zome | upper }}",
        "{{ [zome] }}",
        "a{{ [zome] }}",
        "{{ 'a' ~ zome }}",
    ] {
        let result = load(&format!("vars: {{zone: a}}\nguests: {{g: {{x: \"{template}\"}}}}"));
        assert_eq!(result.problems(), ["2: `zome` is not defined"], "{template}");
        assert_eq!(result.help(), "did you mean `zone`?");
    }
}

#[test]
fn a_missing_field_names_only_the_guests_that_lack_it() {
    let result =
        load("guests:\n  '{{ item.id }}':\n    each: [{id: a, c: 1}, {id: b}, {id: c}]\n    cores: '{{ item.c }}'");
    assert_eq!(result.problems(), ["4: `item.c` is not defined"]);
    assert_eq!(result.loaded.diagnostics[0].guests, ["b", "c"]);
    assert_eq!(result.readable(), ["a: cores=1"]);
}

#[test]
fn paths_are_relative_to_the_file_that_holds_them() {
    let mut project = Project::new()
        .file("parts/keys.yaml", "profiles: {p: {a: {from_file: key}, b: {from_file: ~/key}}}")
        .file("parts/key", "near\r\nby\r\n")
        .file("home/key", "\u{feff}home\n")
        .file("key", "{{ main }}");
    project.inputs.home = Some(project.path().join("home"));
    let result = project.load("include: parts/keys.yaml\nguests: {key: {extends: p, c: {from_file: '{{ name }}'}}}");
    assert_eq!(result.guests(), ["key: a=near\nby b=home c={{ main }}"]);
}

#[test]
fn the_process_environment_and_home_are_not_read() {
    let result = load("guests:\n  g:\n    a: {from_env: CARGO_MANIFEST_DIR}\n    b: {from_file: ~/.profile}");
    let expected = [
        "3: the environment variable `CARGO_MANIFEST_DIR` is not set",
        "4: `~` is used, but the home directory is not known",
    ];
    assert_eq!(result.problems(), expected);
}

#[test]
fn an_overridden_password_is_not_fetched() {
    let result = load("defaults: {password: {from_env: UNSET}}\nguests: {g: {password: abcde}}");
    assert_eq!(result.guests(), ["g: password=abcde"]);
}

#[cfg(unix)]
#[test]
fn a_command_runs_once_beside_its_file_with_the_given_environment() {
    let project = Project::new().env("WHO", "ops");
    let result = project.load(
        "guests:
  g-(1..2):
    a: {from_command: 'echo run >> log; echo $WHO$CARGO_MANIFEST_DIR'}
    b: {from_command: [echo, '$WHO', '{{ index }}']}",
    );
    assert_eq!(result.guests(), ["g-1: a=ops b=$WHO 1", "g-2: a=ops b=$WHO 2"]);
    assert_eq!(std::fs::read_to_string(project.path().join("log")).unwrap(), "run\n");
}

#[cfg(unix)]
#[test]
fn a_failed_command_is_shown_in_its_own_words() {
    let result = load("guests: {g: {a: {from_command: 'echo vault is sealed >&2; exit 3'}}}");
    assert_eq!(result.problems(), ["1: the command failed (exit status: 3)"]);
    assert_eq!(result.loaded.diagnostics[0].labels[0].text, "it said: vault is sealed");
}

#[test]
fn text_around_an_expression_is_kept() {
    let result =
        load("guests: {g: {a: '{{ 1 }} }}', b: \"{{ {'x': {'y': 2}}.x }}\", c: '{% raw %}{{ 1 }}{% endraw %}'}}");
    assert_eq!(result.guests(), ["g: a=1 }} b={y=2} c={{ 1 }}"]);
}

#[test]
fn text_that_reads_as_false_is_not_taken_for_true() {
    let with = |template: &str| {
        load(&format!("vars: {{big: no, host: {{ha: 'false'}}, small: false}}\nguests: {{g: {{x: \"{template}\"}}}}"))
    };
    for (template, path) in [
        ("{{ 4 if big else 2 }}", "big"),
        ("{% if true and host.ha %}x{% endif %}", "host.ha"),
        ("{{ not big }}", "big"),
    ] {
        assert_eq!(with(template).problems(), [format!("2: `{path}` reads as false, but is text")]);
    }
    for template in ["{{ 4 if big | bool else 2 }}", "{{ 2 if big == 'no' else 4 }}", "{{ 4 if small else 2 }}"] {
        assert_eq!(with(template).guests(), ["g: x=2"]);
    }
    assert_eq!(with("{{ small or big }}").guests(), ["g: x=no"]);
}

#[test]
fn a_mistyped_var_is_warned_of() {
    let project = Project::new().var("cuont", "3").var("spare", "1").var("given", "1");
    let result = project.load("vars: {count: 1, spare: 2}\nguests: {g: {cores: '{{ count + given }}'}}");
    assert_eq!(result.problems(), [": `--var` sets `cuont`, which nothing uses"]);
    assert_eq!(result.help(), "did you mean `count`?");
}
