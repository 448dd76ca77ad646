//! Input past each limit is refused, with no more than 512 MB of address space.
#![cfg(target_os = "linux")]

use std::fs;
use std::process::{Command, Stdio};

use crate::support::{Ended, Lab, Running, User};

async fn run_capped(user: &User, arguments: &str) -> Ended {
    let drover = user.command(arguments);
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", "ulimit -v 500000 && exec \"$@\"", "sh"]).arg(drover.get_program()).args(drover.get_args());
    shell.current_dir(user.path("")).env_clear();
    shell.envs(drover.get_envs().filter_map(|(name, value)| Some((name, value?))));
    shell.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    Running::start(shell).end().await
}

async fn assert_refused(user: &User, text: &str, limit: &str) {
    user.write_fleet(&format!("fleet: lab\n{text}\n"));
    run_capped(user, "validate").await.refuses(2, limit);
}

fn numbered(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(line).collect()
}

#[tokio::test]
async fn files_that_are_too_large_deep_or_many() {
    let user = User::new();
    run_capped(&user, "validate -f /dev/zero").await.refuses(2, "16 MiB");
    assert_refused(&user, "guests: {g: {description: {from_file: /dev/zero}}}", "1 MiB").await;
    assert_refused(&user, &format!("x-a: {}", "[".repeat(100_000)), "64").await;

    let aliases = numbered(40, |level| format!("x-{0}: &a{0} [*a{level}, *a{level}]\n", level + 1));
    assert_refused(&user, &format!("x-0: &a0 x\n{aliases}"), "aliases written out").await;

    fs::create_dir(user.path("parts")).unwrap();
    (0..2_000).for_each(|number| fs::write(user.path(format!("parts/{number}")), "").unwrap());
    assert_refused(&user, "include: parts/*", "2000 files").await;
    (0..40).for_each(|link| fs::write(user.path(link.to_string()), format!("include: '{}'", link + 1)).unwrap());
    assert_refused(&user, "include: '0'", "includes nest").await;
}

#[tokio::test]
async fn guests_and_templates_that_multiply() {
    let user = User::new();
    assert_refused(&user, "guests: {g-(0..4294967295): }", "50000 guests").await;
    assert_refused(&user, &format!("guests: {{g-(1..9000): {{description: {}}}}}", "x".repeat(200_000)), "written out")
        .await;
    let options = numbered(200, |number| format!("k{number}: 1, "));
    assert_refused(&user, &format!("guests: {{g-(1..50000): {{{options}}}}}"), "written out").await;
    for template in ["([[[1] * 1000] * 1000] * 1000) | string", "([1] * 99999999) ~ ''", "'x' * 99999999"] {
        assert_refused(&user, &format!("guests: {{g: {{description: \"{{{{ {template} }}}}\"}}}}"), "1000000 steps")
            .await;
    }
}

#[tokio::test]
async fn an_answer_that_is_too_large() {
    let lab = Lab::new("").await;
    let reason = "x".repeat(1 << 20);
    let names: Vec<_> = (0..65).map(|number| number.to_string()).collect();
    let reasons: Vec<_> = names.iter().map(|name| (name.as_str(), reason.as_str())).collect();
    lab.cluster.refuse_next("GET", "/version", 400, "refused", &reasons);
    run_capped(&lab.user, "api GET /version").await.refuses(1, "larger than 64 MiB");

    lab.cluster.refuse_next("GET", "/version", 400, "refused", &[("list", &"0,".repeat(2_000_000))]);
    run_capped(&lab.user, "api GET /version").await.refuses(1, "2000000 values");
}
