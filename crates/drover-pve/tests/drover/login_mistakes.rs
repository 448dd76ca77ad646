//! Each usual mistake in an address or a login has a message of its own, in `login` and in any other command.

use insta::assert_snapshot;

use crate::login::{PASSWORD, SAVED, SECRET, stranger};
use crate::support::{Lab, ONE_VM};

/// What `apply` says, after checking that `login` refuses for the same reason.
async fn refusal(lab: &Lab, variables: &[(&str, &str)]) -> String {
    lab.user.write_fleet(ONE_VM);
    let reach = [("DROVER_URL", lab.server.url()), ("DROVER_FINGERPRINT", lab.server.fingerprint())];
    let applied = lab.user.run_with(&[&reach, variables].concat(), "apply --yes").await.exits(2);
    let logged_in = lab.login(&lab.user, variables, "--yes").await.exits(2);
    assert_eq!(logged_in.stderr, applied.stderr);
    assert!(lab.writes().is_empty() && !lab.user.path(SAVED).exists());
    assert!(!applied.stderr.contains(&SECRET[..8]) && !applied.stderr.contains(PASSWORD.trim()), "{applied}");
    applied.stderr
}

#[tokio::test]
async fn a_wrong_realm() {
    let (lab, mut messages) = (stranger().await, String::new());
    for user in ["ops", "ops@ldap", "ops@pam", "root@pve", "root@pam", "ops@pve!ci"] {
        messages +=
            &format!("# {user}\n{}", refusal(&lab, &[("DROVER_USER", user), ("DROVER_PASSWORD", PASSWORD)]).await);
    }
    assert_snapshot!(messages, @r"
    # ops
    error: DROVER_USER cannot be used: a user needs its realm, as in root@pam or ops@pve
     |
     = help: pam is for root and the nodes' other Linux users, and pve for users that were made in Proxmox

    # ops@ldap
    error: this cluster has no realm `ldap`
     |
     = note: its realms are pam, pve
     = help: log in as ops@pam or ops@pve
             pam is for root and the nodes' other Linux users, and pve for users that were made in Proxmox

    # ops@pam
    error: the login was refused: authentication failure
     |
     = note: it was that of ops@pam
     = help: if the password is right, the realm may be wrong: try ops@pve
             pam is for root and the nodes' other Linux users, and pve for users that were made in Proxmox
             check DROVER_USER and DROVER_PASSWORD

    # root@pve
    error: the login was refused: authentication failure
     |
     = note: it was that of root@pve
     = help: root is in the realm pam: log in as root@pam
             check DROVER_USER and DROVER_PASSWORD

    # root@pam
    error: the login was refused: authentication failure
     |
     = note: it was that of root@pam
     = help: check DROVER_USER and DROVER_PASSWORD

    # ops@pve!ci
    error: DROVER_USER cannot be used: it is the id of an API token, and not a user
     |
     = help: set DROVER_TOKEN to user@realm!name=secret, or give the user without the `!` and what follows
    ");
}

#[tokio::test]
async fn a_malformed_token() {
    let (lab, mut headlines) = (stranger().await, String::new());
    for form in ["S", "ops@pve!ci", "ops@pve=S", "ops!ci=S", "'ops@pve!ci=S'", r"ops@pve\!ci=S", "ops@pve!ci S"] {
        let message = refusal(&lab, &[("DROVER_TOKEN", &form.replace('S', SECRET))]).await;
        assert!(message.contains("join the Token ID and the Secret"), "{message}");
        headlines += &format!("{form:15} {}\n", message.lines().next().unwrap());
    }
    assert_snapshot!(headlines, @r"
    S               error: DROVER_TOKEN cannot be used: it lacks the token's id, user@realm!name, before the secret
    ops@pve!ci      error: DROVER_TOKEN cannot be used: it lacks the `=` and the secret after the token's id
    ops@pve=S       error: DROVER_TOKEN cannot be used: it lacks the `!` and the token's name after the user
    ops!ci=S        error: DROVER_TOKEN cannot be used: its user lacks a realm, as in root@pam or ops@pve
    'ops@pve!ci=S'  error: DROVER_TOKEN cannot be used: the quotes around it have become part of it
    ops@pve\!ci=S   error: DROVER_TOKEN cannot be used: it has a backslash before its `!`
    ops@pve!ci S    error: DROVER_TOKEN cannot be used: it has a space or an unusual character in it
    ");
}

#[tokio::test]
async fn a_token_that_is_refused() {
    let (lab, mut messages) = (stranger().await, String::new());
    for token in
        [format!("ops@pve!ci={}", &SECRET[..30]), format!("ops@pve!gone={SECRET}"), format!("ops@PVE!ci={SECRET}")]
    {
        messages += &refusal(&lab, &[("DROVER_TOKEN", &token)]).await;
    }
    assert_snapshot!(messages, @r"
    error: the login was refused: Authentication failed!
     |
     = note: it was that of ops@pve!ci
     = help: the token's secret is not of the 36 characters that Proxmox gives, so it may be cut short
             check DROVER_TOKEN

    error: the login was refused: Authentication failed!
     |
     = note: it was that of ops@pve!gone
     = help: the token's secret is wrong, or the token has expired or was removed
             check DROVER_TOKEN

    error: this cluster has no realm `PVE`
     |
     = note: its realms are pam, pve
     = help: log in as ops@pam or ops@pve
             pam is for root and the nodes' other Linux users, and pve for users that were made in Proxmox
    ");
}

#[tokio::test]
async fn a_login_with_no_rights() {
    let (lab, token) = (stranger().await, format!("ops@pve!bare={SECRET}"));
    let of_token = refusal(&lab, &[("DROVER_TOKEN", &token)]).await;
    let of_user = refusal(&lab, &[("DROVER_USER", "new@pve"), ("DROVER_PASSWORD", PASSWORD)]).await;
    assert_snapshot!(format!("{of_token}{of_user}"), @r"
    error: the token ops@pve!bare has no privileges at all
     |
     = note: a token with privilege separation, which is Proxmox's default, does not inherit its user's rights
     = help: on a node, give it all the rights of ops@pve:
             pveum user token modify ops@pve bare --privsep 0
             or grant it some of its own, which count only where ops@pve has them too:
             pveum acl modify / --tokens 'ops@pve!bare' --roles PVEVMAdmin,PVEDatastoreAdmin,PVESDNUser,PVEAuditor

    error: the user new@pve has no privileges at all
     |
     = help: have an administrator grant some on a node, for example:
             pveum acl modify / --users new@pve --roles PVEVMAdmin,PVEDatastoreAdmin,PVESDNUser,PVEAuditor
    ");

    let variables =
        [("DROVER_URL", lab.server.url()), ("DROVER_FINGERPRINT", lab.server.fingerprint()), ("DROVER_TOKEN", &token)];
    lab.user.run_with(&variables, "list").await.refuses(2, "has no privileges at all");
    lab.user.run_with(&variables, "api GET /version").await.exits(0);

    let roles = of_token.split("--roles ").nth(1).unwrap().trim();
    lab.by_hand("PUT", "/access/acl", &[("path", "/"), ("tokens", "ops@pve!bare"), ("roles", roles)]).await;
    lab.user.run_with(&variables, "init -f first.yaml").await.exits(0);
    assert!(lab.user.run_with(&variables, "apply -f first.yaml --yes").await.exits(0).stdout.contains("2 created"));
}

#[tokio::test]
async fn plain_http() {
    let lab = stranger().await;
    let url = lab.server.url().replace("https", "http");
    let logged_in = lab.run(&format!("login {url}")).await.exits(2);
    let listed = lab.user.run_with(&[("DROVER_URL", &url)], "list").await.exits(2);
    assert_snapshot!(logged_in.stderr + &listed.stderr, @r"
    error: the address cannot be used: Proxmox's API is served over HTTPS only; start the address with https://
    error: DROVER_URL cannot be used: Proxmox's API is served over HTTPS only; start the address with https://
    ");
}

#[tokio::test]
async fn an_address_from_the_browser_is_cut_down_and_that_is_said() {
    let lab = Lab::new(ONE_VM).await;
    let note = format!("note: that is the address of a page in the browser; only {} is needed", lab.server.url());
    for page in ["/#v1:0:=qemu%2F100:4:::::::", "/?console=kvm&novnc=1&vmid=100", "/pve-docs/api-viewer/index.html"] {
        let url = format!("{}{page}", lab.server.url());
        for ended in [lab.user.run_with(&[("DROVER_URL", &url)], "list").await, lab.run(&format!("login {url}")).await]
        {
            assert!(ended.stderr.starts_with(&note), "{ended}");
            ended.exits(0);
        }
    }
}

#[tokio::test]
async fn a_path_with_no_api_behind_it() {
    let lab = Lab::new(ONE_VM).await;
    let login = format!("login {}/dashboard --fingerprint {}", lab.server.url(), lab.server.fingerprint());
    lab.run(&login).await.refuses(1, "no Proxmox VE API answers there");
}

#[tokio::test]
async fn a_name_that_could_not_be_used_is_refused_before_anything_is_sent() {
    let lab = stranger().await;
    lab.login(&lab.user, &[], "--cluster a/b").await.refuses(2, "no name that a cluster can have");
    lab.login(&lab.user, &[], "--token-name 1st").await.refuses(2, "no name that a token can have");
    lab.login(&lab.user, &[], "--sim").await.refuses(2, "the simulated cluster needs no login");
    assert_eq!(lab.cluster.requests(), []);
}
