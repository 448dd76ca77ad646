//! `drover login`, on a terminal and without one.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use drover_sim::Release;
use insta::assert_snapshot;
use rustix::process::Signal;
use serde_json::Value;

use crate::support::{Ended, Lab, User, text};
use crate::terminal::OnTerminal;

pub(crate) const SAVED: &str = ".config/drover/clusters.json";
pub(crate) const PASSWORD: &str = " open sesame ";
pub(crate) const SECRET: &str = "1b2c3d4e-0000-4000-8000-000000000000";
const RECOVERY_KEY: &str = "0a1b-2c3d-4e5f-6a7b";

/// A cluster with some users, and somebody whose environment says nothing of it.
pub(crate) async fn stranger() -> Lab {
    let scene = format!(
        "format: 1
users:
  - id: ops@pve
    password: '{PASSWORD}'
    tokens: [{{name: ci, secret: {SECRET}, privsep: false}}, {{name: bare, secret: {SECRET}, privsep: true}}]
  - {{id: careful@pve, password: '{PASSWORD}', totp: GEZDGNBVGY3TQOJQ, recovery-keys: [{RECOVERY_KEY}]}}
  - {{id: new@pve, password: '{PASSWORD}'}}
  - {{id: tenant@pve, password: '{PASSWORD}'}}
acl:
  - {{path: /, roles: [Administrator], users: [ops@pve, careful@pve]}}
  - {{path: /vms/9000, roles: [PVEVMUser], users: [tenant@pve]}}
"
    );
    Lab { user: User::new(), ..Lab::of(Release::V9, Some(&scene)).await }
}

impl Lab {
    /// `login` with the right fingerprint, and with these variables for that command alone.
    pub(crate) async fn login(&self, user: &User, variables: &[(&str, &str)], flags: &str) -> Ended {
        let arguments = format!("login {} --fingerprint {} {flags}", self.server.url(), self.server.fingerprint());
        user.run_with(variables, &arguments).await
    }

    /// The output without what differs from run to run.
    pub(crate) fn steady(&self, ended: &Ended) -> String {
        let home = self.user.path("").display().to_string();
        let shown = ended.to_string().replace("\r\n", "\n").replace(&home, "~/");
        shown.replace(self.server.fingerprint(), "[SHA-256]").replace(self.server.url(), "[URL]")
    }

    async fn tokens_of(&self, user: &str) -> Vec<String> {
        let tokens = self.by_hand("GET", &format!("/access/users/{user}/token"), &[]).await;
        tokens.as_array().unwrap().iter().map(|token| text(&token["tokenid"])).collect()
    }

    async fn past_the_fingerprint(&self, flags: &str) -> OnTerminal {
        let mut login = OnTerminal::start(&self.user, &format!("login {} {flags}", self.server.url()));
        login.type_at("Is it the same? [y/N] ", "y\n").await;
        login
    }
}

pub(crate) fn saved(user: &User) -> Value {
    serde_json::from_slice(&fs::read(user.path(SAVED)).unwrap()).unwrap()
}

#[tokio::test]
async fn it_asks_for_each_thing_in_turn_and_saves_a_token_that_works() {
    let lab = stranger().await;
    let mut login = OnTerminal::start(&lab.user, &format!("login {}", lab.server.url()));
    login.wait_for("[y/N] ").await;
    assert_eq!(lab.cluster.requests(), []);
    login.type_at("[y/N] ", "y\n").await;
    login.type_at("[root@pam]: ", "careful@pve\n").await;
    login.type_at("Password of careful@pve: ", &format!("{PASSWORD}\n")).await;
    login.type_at("recovery key): ", &format!("{RECOVERY_KEY}\n")).await;
    login.type_at("[Y/n] ", "\n").await;
    let ended = login.end().await.exits(0);

    let token = lab.tokens_of("careful@pve").await.remove(0);
    assert_snapshot!(lab.steady(&ended).replace(&token, "[NAME]"), @r"
    --- stdout
    Saved the cluster simulated, the default.
        login  the token careful@pve![NAME]
        nodes  [URL]

    Next: `drover init` writes a first fleet file, and `drover list` shows the guests.
    --- stderr
    The certificate of [URL] has this SHA-256 fingerprint:

        [SHA-256]

    Compare it with the one that `pvenode cert info` shows on the node, or its
    System > Certificates page: that of pveproxy-ssl.pem if there is one, else of
    pve-ssl.pem.

    Is it the same? [y/N] y
    User, or the id of an API token [root@pam]: careful@pve
    Password of careful@pve: 
    Second factor (an authenticator's code, or a recovery key): 

    The password is never saved. An API token can be, so that commands need not ask.
    Make a token with all the rights of careful@pve? [Y/n] 
    note: only this node is saved, since the others' addresses may not hold from here
     |
     = help: to go on when it is down, name more of them: `drover login URL,URL`

    note: the saved clusters are in ~/.config/drover/clusters.json
    ");
    let mode = |path| fs::metadata(lab.user.path(path)).unwrap().permissions().mode() & 0o777;
    assert_eq!((mode(SAVED), mode(".config/drover")), (0o600, 0o700));
    assert!(!saved(&lab.user).to_string().contains(PASSWORD.trim()));
    assert!(lab.run("list").await.exits(0).stdout.contains("debian-13"));
}

#[tokio::test]
async fn no_yes_stands_for_comparing_the_fingerprint() {
    let lab = stranger().await;
    let arguments = format!("login {} --yes", lab.server.url());
    let mut login = OnTerminal::start(&lab.user, &arguments);
    login.type_at("[y/N] ", "\n").await;
    login.end().await.refuses(2, "declined");

    let token = [("DROVER_TOKEN", lab.server.token())];
    lab.user.run_with(&token, &arguments).await.refuses(2, &format!("add --fingerprint {}", lab.server.fingerprint()));
    let wrong = format!("{arguments} --fingerprint {}", "AB".repeat(32));
    lab.user.run_with(&token, &wrong).await.refuses(2, "it is not the one whose fingerprint was given");
    assert_eq!(lab.cluster.requests(), []);
    assert!(!lab.user.path(".config").exists());
}

#[tokio::test]
async fn ctrl_c_at_the_password_turns_the_echo_on_again() {
    let lab = stranger().await;
    let mut login = lab.past_the_fingerprint("--user ops@pve").await;
    login.wait_for("Password of ops@pve: ").await;
    assert!(!login.echoes());
    login.process.signal(Signal::INT);
    login.wait_for("interrupted").await;
    assert!(login.echoes());
    login.end().await.exits(1);
}

#[tokio::test]
async fn an_existing_token_can_be_typed_and_its_secret_is_not_shown() {
    let lab = stranger().await;
    let mut login = lab.past_the_fingerprint("-v").await;
    login.type_at("[root@pam]: ", "ops@pve!ci\n").await;
    login.type_at("Secret of the token: ", &format!("{SECRET}\n")).await;
    assert!(!login.end().await.exits(0).to_string().contains(SECRET));
    assert_eq!(saved(&lab.user)["clusters"]["simulated"]["token"], format!("ops@pve!ci={SECRET}"));
    assert_eq!(lab.writes(), []);
}

#[tokio::test]
async fn with_the_token_turned_down_each_command_needs_the_password() {
    let lab = stranger().await;
    let typed = format!("{}\n", lab.server.password());
    let mut login = lab.past_the_fingerprint("").await;
    login.type_at("[root@pam]: ", "\n").await;
    login.type_at("Password of root@pam: ", &typed).await;
    login.type_at("[Y/n] ", "no\n").await;
    login.end().await.exits(0);
    assert!(lab.writes().is_empty() && !saved(&lab.user).to_string().contains(lab.server.password()));

    let mut list = OnTerminal::start(&lab.user, "list");
    list.type_at("Password of root@pam on simulated: ", &typed).await;
    list.end().await.exits(0);
    lab.run("list").await.refuses(2, "set DROVER_PASSWORD to that of root@pam");
    lab.user.run_with(&[("DROVER_PASSWORD", lab.server.password())], "list --cluster simulated").await.exits(0);
}

#[tokio::test]
async fn with_no_terminal_a_password_and_a_code_come_from_the_environment() {
    let lab = stranger().await;
    let careful = |code| [("DROVER_USER", "careful@pve"), ("DROVER_PASSWORD", PASSWORD), ("DROVER_OTP", code)];
    lab.login(&lab.user, &careful(RECOVERY_KEY), "").await.refuses(2, "add --yes to make one");
    lab.login(&lab.user, &careful(""), "--yes").await.refuses(2, "set DROVER_OTP");
    lab.login(&lab.user, &careful("1234567"), "--yes").await.refuses(2, "the second factor of careful@pve was refused");
    assert!(!lab.user.path(SAVED).exists());

    let ended =
        lab.login(&lab.user, &careful(RECOVERY_KEY), "--token-name laptop --cluster lab --json -v").await.exits(0);
    assert_eq!(ended.json()["token"], "careful@pve!laptop");
    let token = text(&saved(&lab.user)["clusters"]["lab"]["token"]);
    for secret in [token.rsplit('=').next().unwrap(), RECOVERY_KEY, PASSWORD.trim()] {
        assert!(!ended.to_string().contains(secret), "{ended}");
    }
    lab.run("list --cluster lab").await.exits(0);
}

#[tokio::test]
async fn a_login_that_may_not_see_the_cluster_is_saved_under_its_host() {
    let lab = stranger().await;
    let ended = lab.login(&lab.user, &[("DROVER_PASSWORD", PASSWORD)], "--user tenant@pve --yes").await.exits(0);
    assert!(ended.stderr.contains("the other nodes cannot be looked up"), "{ended}");
    assert!(lab.run("list --cluster 127.0.0.1").await.exits(0).stdout.contains("debian-13"));
}

#[tokio::test]
async fn an_authority_is_saved_whole_but_for_a_key_and_insecure_is_saved_as_a_pin() {
    let lab = stranger().await;
    let (login, token) = (format!("login {}", lab.server.url()), ("DROVER_TOKEN", lab.server.token()));
    let key = rcgen::KeyPair::generate().unwrap().serialize_pem();
    fs::write(lab.user.path("ca.pem"), key + lab.server.ca_pem()).unwrap();
    lab.user.run_with(&[token], &format!("{login} --ca ca.pem --cluster by-ca")).await.exits(0);
    fs::remove_file(lab.user.path("ca.pem")).unwrap();
    lab.run("list --cluster by-ca").await.exits(0);

    lab.user.run_with(&[token, ("DROVER_INSECURE", "1")], &format!("{login} --cluster blind")).await.exits(0);
    let clusters = &saved(&lab.user)["clusters"];
    assert_eq!(clusters["by-ca"]["endpoints"][0]["ca"], lab.server.ca_pem());
    assert_eq!(clusters["blind"]["endpoints"][0]["fingerprint"], lab.server.fingerprint());
}

#[tokio::test]
async fn a_changed_certificate_is_refused_until_it_is_confirmed_and_the_token_stays() {
    let lab = stranger().await;
    lab.login(&lab.user, &[("DROVER_TOKEN", lab.server.token())], "").await.exits(0);
    let before = fs::read_to_string(lab.user.path(SAVED)).unwrap();
    fs::write(lab.user.path(SAVED), before.replace(lab.server.fingerprint(), &["AB"; 32].join(":"))).unwrap();
    lab.cluster.record_requests();
    assert_snapshot!(lab.steady(&lab.run("list").await.exits(2)), @r"
    --- stdout
    --- stderr
    error: the certificate of [URL] is not trusted: it is not the one whose fingerprint was given
     |
     = note: no credential was sent
     = note: its SHA-256 fingerprint is [SHA-256]
     = help: if it was renewed, confirm the new one with `drover login [URL] --cluster simulated`
    ");
    assert_eq!(lab.cluster.requests(), []);

    let ended = lab.past_the_fingerprint("--cluster simulated").await.end().await.exits(0);
    assert!(ended.stderr.contains("has changed since it was saved"), "{ended}");
    assert_eq!(fs::read_to_string(lab.user.path(SAVED)).unwrap(), before);
}

#[tokio::test]
async fn a_saved_token_is_not_replaced_unasked() {
    let lab = stranger().await;
    let ci = format!("ops@pve!ci={SECRET}");
    lab.login(&lab.user, &[("DROVER_TOKEN", &ci)], "").await.exits(0);
    let root = [("DROVER_TOKEN", lab.server.token())];
    lab.login(&lab.user, &root, "").await.refuses(2, "`simulated` is saved already, as ops@pve!ci");
    assert_eq!(saved(&lab.user)["clusters"]["simulated"]["token"], ci);
    let replaced = lab.login(&lab.user, &root, "--yes").await.exits(0);
    assert!(replaced.stderr.contains("pveum user token remove ops@pve ci"), "{replaced}");
    assert_eq!(saved(&lab.user)["clusters"]["simulated"]["user"], "root@pam");
}

#[tokio::test]
async fn a_token_that_cannot_be_saved_is_revoked() {
    let lab = stranger().await;
    fs::write(lab.user.path(".config"), "a file where the folder should be").unwrap();
    lab.login(&lab.user, &[("DROVER_PASSWORD", PASSWORD)], "--user ops@pve --yes").await.refuses(1, "cannot write");
    assert_eq!(lab.writes().iter().map(|write| write.method.as_str()).collect::<Vec<_>>(), ["POST", "DELETE"]);
    assert_eq!(lab.tokens_of("ops@pve").await, ["bare", "ci"]);
}

#[tokio::test]
async fn the_login_of_another_address_is_not_sent_here() {
    let (here, elsewhere) = (stranger().await, Lab::of(Release::V9, None).await);
    here.login(&elsewhere.user, &[], "").await.refuses(2, "DROVER_URL names another address");
    assert!(here.cluster.requests().iter().all(|request| request.path == "/access/domains"));
}
