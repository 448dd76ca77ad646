//! Fleets of several files.

use crate::project::Project;

#[test]
fn included_files_come_first_in_name_order_and_only_once() {
    let project = Project::new()
        .file("parts/b.yaml", "include: ../common.yaml\nguests: {b: }")
        .file("parts/a.yaml", "include: ../common.yaml\nguests: {a-(1..1): }")
        .file("parts/.a.yaml", "not: [read")
        .file("common.yaml", "defaults: {cores: 1}");
    let result = project.load("defaults: {cores: 2}\nguests: {c: , a-1: {cores: 3}}\ninclude: parts/*.yaml");
    assert_eq!(result.guests(), ["a-1: cores=1 cores=2 cores=3", "b: cores=1 cores=2", "c: cores=1 cores=2"]);
}

#[test]
fn the_including_file_has_the_last_word() {
    let project = Project::new()
        .file("base.yaml", "fleet: base\nvmid_range: 200-300\nvars: {a: base, b: base, c: base}")
        .file("test.yaml", "vars: {b: test}");
    let result = project.load(
        "vars: {a: main, stage: test}
include: [base.yaml, '{{ stage }}.yaml']
guests: {g: {x: '{{ a }} {{ b }} {{ c }}'}}",
    );
    assert_eq!(result.guests(), ["g: x=main test base"]);
    let wanted = result.loaded.wanted.unwrap();
    assert_eq!((&*wanted.fleet.value, wanted.vmid_range), ("shop", 200..=300));
}

#[test]
fn a_name_in_two_files_is_shown_in_both() {
    let text = "profiles: {p: }\nguests: {g: }";
    let result = Project::new().file("a.yaml", text).load(&format!("{text}\ninclude: a.yaml"));
    assert_eq!(result.problems(), ["1,a.yaml:1: `p` is written twice", "2,a.yaml:2: the guest `g` is written twice"]);
    assert_eq!(result.unreadable(), ["g"]);
}

#[test]
fn with_an_unreadable_file_there_is_no_fleet_and_each_is_reported() {
    let project = Project::new().file("a.yaml", "include: fleet.yaml").file("b.yaml", "guests: {}\nvars: 'open");
    let result = project.load("include:\n- a.yaml\n- b.yaml\n- c.yaml\n- '*.yml'");
    let expected = [
        "4: cannot read `c.yaml`: no such file",
        "5: no file matches `*.yml`",
        "a.yaml:1: includes go round in a circle: fleet.yaml -> a.yaml -> fleet.yaml",
        "b.yaml:2: this is not valid YAML",
    ];
    assert_eq!(result.problems(), expected);
    assert!(result.loaded.wanted.is_none());
}

#[test]
fn a_missing_fleet_file_is_an_error_with_no_place() {
    let project = Project::new();
    let loaded = drover_fleet::load(project.path().join("none.yaml"), &project.inputs);
    let [problem] = &loaded.diagnostics[..] else { panic!() };
    assert_eq!((problem.code, problem.labels.len()), ("unreadable-file", 0));
}
