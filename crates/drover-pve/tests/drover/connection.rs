//! The `DROVER_*` variables, and clusters that cannot be reached or trusted.

use insta::assert_snapshot;
use tokio::net::TcpSocket;

use crate::support::{Lab, ONE_VM, User};

const WRONG_SECRET: &str = "00000000-1111-2222-3333-444444444444";

#[tokio::test]
async fn a_wrong_token_gives_one_error_and_no_write() {
    let mut lab = Lab::new(ONE_VM).await;
    lab.user.set("DROVER_TOKEN", &format!("root@pam!sim={WRONG_SECRET}"));
    for arguments in ["apply --yes -v", "list", "api GET /version"] {
        let refused = lab.run(arguments).await.refuses(2, "the login was refused");
        assert!(refused.stderr.contains("DROVER_TOKEN") && !refused.stderr.contains(WRONG_SECRET), "{refused}");
    }
    assert_eq!(lab.writes(), []);
}

#[tokio::test]
async fn an_unknown_certificate_is_refused_before_any_request_and_the_advice_works() {
    let mut lab = Lab::new(ONE_VM).await;
    lab.user.unset("DROVER_FINGERPRINT");
    let refused = lab.run("apply --yes").await.refuses(2, lab.server.fingerprint());
    assert_snapshot!(refused.stderr.replace(lab.server.fingerprint(), "[SHA-256]").replace(lab.server.url(), "[URL]"), @r#"
    error: the certificate of [URL] is not trusted: no trusted authority issued it
     |
     = note: no credential was sent
     = note: its SHA-256 fingerprint is [SHA-256]
     = help: compare it with the one under the node's System > Certificates, and if they match:
             export DROVER_FINGERPRINT=[SHA-256]
             or set DROVER_CA to a copy of the cluster's /etc/pve/pve-root-ca.pem
    "#);
    assert_eq!(lab.cluster.requests(), []);

    let advice = refused.stderr.lines().find_map(|line| line.trim().strip_prefix("export ")?.split_once('=')).unwrap();
    lab.user.set(advice.0, advice.1);
    lab.run("list").await.exits(0);
}

#[tokio::test]
async fn a_closed_port_gives_one_error() {
    // Bound but not listening, so that the port is closed and no other test can take it.
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let url = format!("https://{}", socket.local_addr().unwrap());
    let mut lab = Lab::new(ONE_VM).await;
    lab.user.set("DROVER_URL", &url);
    lab.run("apply --yes").await.refuses(1, &format!("cannot connect to {url}"));
    assert!(!lab.user.path(".local").exists(), "the simulator is no fallback");
}

#[tokio::test]
async fn a_password_logs_in_when_there_is_no_token() {
    let mut lab = Lab::new(ONE_VM).await;
    lab.user.set("DROVER_USER", lab.server.user());
    lab.user.set("DROVER_PASSWORD", "not the password");
    lab.run("list").await.exits(0);

    lab.user.set("DROVER_TOKEN", "");
    lab.run("list").await.refuses(2, "the login was refused");
    lab.user.set("DROVER_PASSWORD", lab.server.password());
    let applied = lab.run("apply --yes -v").await.exits(0);
    assert!(!applied.to_string().contains(lab.server.password()));
    assert_eq!(lab.names().await, ["app"]);
}

#[tokio::test]
async fn an_authority_or_insecure_stands_in_for_the_fingerprint() {
    let mut lab = Lab::new(ONE_VM).await;
    lab.user.unset("DROVER_FINGERPRINT");
    lab.user.set("DROVER_INSECURE", "0");
    lab.run("list").await.refuses(2, "is not trusted");
    lab.user.set("DROVER_INSECURE", "1");
    assert!(lab.run("list").await.exits(0).stderr.starts_with("warning: DROVER_INSECURE"));

    std::fs::write(lab.user.path("ca.pem"), lab.server.ca_pem()).unwrap();
    lab.user.set("DROVER_CA", "ca.pem");
    assert_eq!(lab.run("list").await.exits(0).stderr, "");
}

#[tokio::test]
async fn insecure_does_not_override_a_fingerprint() {
    let mut lab = Lab::new(ONE_VM).await;
    lab.user.set("DROVER_INSECURE", "1");
    lab.user.set("DROVER_FINGERPRINT", &["AB"; 32].join(":"));
    lab.run("list").await.refuses(2, lab.server.fingerprint());
    assert_eq!(lab.cluster.requests(), []);
}

#[tokio::test]
async fn a_variable_that_cannot_be_used_is_named_and_not_repeated() {
    for (name, value) in [
        ("DROVER_URL", "http://127.0.0.1"),
        ("DROVER_URL", "https://root:hunter2@127.0.0.1"),
        ("DROVER_TOKEN", WRONG_SECRET),
        ("DROVER_FINGERPRINT", "AB:CD"),
        ("DROVER_CA", "missing.pem"),
        ("DROVER_CA", "fleet.yaml"),
        ("DROVER_INSECURE", "perhaps"),
    ] {
        let mut lab = Lab::new(ONE_VM).await;
        lab.user.unset("DROVER_FINGERPRINT");
        lab.user.set(name, value);
        let refused = lab.run("list").await.refuses(2, &format!("{name} cannot be used"));
        assert!(!refused.stderr.contains(value), "{refused}");
    }
}

#[tokio::test]
async fn what_is_missing_is_named() {
    assert_snapshot!(User::new().run("list").await.exits(2), @r"
    --- stdout
    --- stderr
    error: no cluster is given
     |
     = help: run `drover login URL`, with the address of a node, or set DROVER_URL and DROVER_TOKEN
             or add --sim to try this on a simulated cluster
    ");
    let mut lab = Lab::new(ONE_VM).await;
    lab.user.unset("DROVER_TOKEN");
    lab.run("list").await.refuses(2, "no login is given");
    lab.user.set("DROVER_USER", "root@pam");
    lab.run("list").await.refuses(2, "DROVER_PASSWORD is not");
}
