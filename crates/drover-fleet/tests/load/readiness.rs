//! `wait`, `connection` and `bootstrap`.

use std::sync::Arc;

use drover_plan::{Act, Condition, Readiness};

use crate::project::{Project, Result, load};

#[track_caller]
fn readiness(result: Result) -> Arc<Readiness> {
    assert_eq!(result.problems(), [""; 0]);
    result.loaded.wanted.unwrap().guests.remove(0).readiness
}

#[test]
fn waits_and_connections_merge_property_by_property() {
    let defaults = "defaults: {wait: {timeout: 90}, connection: {user: ops, port: 2222}}";
    let read = readiness(load(&format!("{defaults}\nguests: {{g: {{wait: 'port: 80', connection: {{port: null}}}}}}")));
    let wait = &read.wait.as_ref().unwrap().value;
    assert_eq!((wait.condition, wait.timeout.as_secs()), (Condition::Port(80), 90));
    assert_eq!((read.access.user.as_deref(), read.access.port), (Some("ops"), None));
    assert!(readiness(load(&format!("{defaults}\nguests: {{g: {{wait: false}}}}"))).wait.is_none());
}

#[test]
fn a_script_saved_on_windows_is_the_same_script() {
    let read = readiness(
        Project::new().file("a.sh", "\u{feff}#!/bin/sh\r\ndate\r\n").load("guests: {g: {bootstrap: {script: a.sh}}}"),
    );
    assert!(matches!(&read.steps[0].value.act, Act::Run { script, .. } if script == "#!/bin/sh\ndate\n"));
}

#[test]
fn no_label_tells_a_secret() {
    let steps = "[run: 'join {{ t | upper }}', {run: join, env: {T: '{{ t }}'}, name: joining}, run: mysql --password=x, run: date]";
    let read = readiness(
        Project::new()
            .env("T", "canary")
            .load(&format!("vars: {{t: {{from_env: T}}}}\nguests: {{g: {{bootstrap: {steps}}}}}")),
    );
    let labels: Vec<_> = read.steps.iter().map(|step| &step.value.label).collect();
    assert_eq!(labels, ["run (not shown)", "joining", "run (not shown)", "run date"]);
    assert_eq!(read.steps[1].value.secrets, ["canary"]);
}

#[test]
fn each_mistake_is_named() {
    for (keys, summary) in [
        ("wait: shh", "`wait` cannot be `shh`"),
        ("wait: 'port:0'", "`wait` cannot be `port:0`"),
        ("wait: {timeout: soon}", "`timeout` cannot be `soon`"),
        ("wait: {cidr: 192.0.2.0}", "`cidr` cannot be `192.0.2.0`"),
        ("connection: {user: '-oProxyCommand=x'}", "`user` cannot be `-oProxyCommand=x`"),
        ("connection: {key: id.pub}", "`key` takes the path of a private key"),
        ("bootstrap: [date]", "a step must have one of `run`, `script`, `upload` and `local`"),
        ("bootstrap: {run: a, local: b}", "a step must have one of `run`, `script`, `upload` and `local`"),
        ("bootstrap: {rnu: a}", "`rnu` is not a key of a step"),
        ("bootstrap: {upload: {content: a}}", "`upload` needs `to`, and either `from` or `content`"),
        ("bootstrap: {upload: {content: a, to: b, mode: 999}}", "`mode` cannot be `999`"),
        ("bootstrap: {run: a, env: {'a b': c}}", "a variable's name cannot be `a b`"),
    ] {
        assert_eq!(load(&format!("guests: {{g: {{{keys}}}}}")).problems(), [format!("1: {summary}")]);
    }
}
