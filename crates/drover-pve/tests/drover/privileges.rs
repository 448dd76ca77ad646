//! `--privileges`, and logins that may do less than a plan needs.

use insta::assert_snapshot;

use crate::support::{Lab, ONE_VM, SHOP, text};

/// Does through the API what these `pveum` commands do, and gives the token that they make.
async fn run_pveum(lab: &Lab, script: &str) -> Option<String> {
    let mut token = None;
    for words in script.lines().filter_map(shlex::split).filter(|words| !words.is_empty()) {
        let words: Vec<&str> = words.iter().map(String::as_str).collect();
        let (method, path, id, options) = match words.as_slice() {
            ["pveum", "user", "add", id] => ("POST", "/access/users".to_owned(), Some(("userid", *id)), [].as_slice()),
            ["pveum", "user", "token", "add", user, name, rest @ ..] => {
                ("POST", format!("/access/users/{user}/token/{name}"), None, rest)
            }
            ["pveum", "role", "add", id, rest @ ..] => {
                ("POST", "/access/roles".to_owned(), Some(("roleid", *id)), rest)
            }
            ["pveum", "acl", "modify", path, rest @ ..] => {
                ("PUT", "/access/acl".to_owned(), Some(("path", *path)), rest)
            }
            other => panic!("{other:?}"),
        };
        let parameters: Vec<_> = options.chunks(2).map(|pair| (&pair[0][2..], pair[1])).chain(id).collect();
        let answer = lab.by_hand(method, &path, &parameters).await;
        token =
            answer.get("value").map(|secret| format!("{}={}", text(&answer["full-tokenid"]), text(secret))).or(token);
    }
    token
}

async fn log_in_with(lab: &mut Lab, role: &str) {
    let script = format!(
        "pveum user add ops@pve\npveum user token add ops@pve ci --privsep 1\npveum acl modify / --roles {role} --users ops@pve --tokens 'ops@pve!ci'"
    );
    let token = run_pveum(lab, &script).await.unwrap();
    lab.user.set("DROVER_TOKEN", &token);
}

#[tokio::test]
async fn the_commands_make_a_login_that_applies_the_plan() {
    let mut lab = Lab::new(SHOP).await;
    let listing = lab.run("plan --privileges").await.exits(0);
    assert_eq!(lab.writes(), []);
    let token = run_pveum(&lab, &listing.stdout).await.unwrap();
    lab.user.set("DROVER_TOKEN", &token);
    lab.run("apply --yes").await.exits(0);
    lab.run("plan --exit-code").await.exits(0);
}

#[tokio::test]
async fn an_auditor_can_plan_and_is_told_what_it_takes_to_apply() {
    let mut lab = Lab::new(ONE_VM).await;
    log_in_with(&mut lab, "PVEAuditor").await;
    assert!(lab.run("plan --exit-code").await.exits(3).stderr.starts_with("warning: ops@pve!ci may only read"));
    lab.run("apply --yes").await.refuses(2, "may only read");
    let listing = lab.run("plan --privileges").await.exits(0);
    assert_snapshot!(listing, @r"
    --- stdout
    # The least rights for this plan. Run these as root on any node.
    pveum role add drover-c2a2a3e9 --privs SDN.Use
    pveum role add drover-1ae33714 --privs Datastore.AllocateSpace
    pveum role add drover-dd88f715 --privs VM.Allocate,VM.Audit,VM.Config.Options,VM.PowerMgmt
    pveum role add drover-0c02878e --privs VM.Audit,VM.Clone
    pveum acl modify /sdn/zones/localnetwork/vmbr0 --roles drover-c2a2a3e9 --users ops@pve --tokens 'ops@pve!ci' --propagate 0
    pveum acl modify /storage/shared --roles drover-1ae33714 --users ops@pve --tokens 'ops@pve!ci' --propagate 0
    pveum acl modify /vms/200 --roles drover-dd88f715 --users ops@pve --tokens 'ops@pve!ci' --propagate 0
    pveum acl modify /vms/9000 --roles drover-0c02878e --users ops@pve --tokens 'ops@pve!ci' --propagate 0
    --- stderr
    ");
    run_pveum(&lab, &listing.stdout).await;
    lab.run("apply --yes").await.exits(0);
}

#[tokio::test]
async fn destroy_with_privileges_only_prints() {
    let lab = Lab::applied(ONE_VM).await;
    let grants =
        lab.run("destroy --yes --privileges --json").await.exits(0).json()["plan"]["privileges"]["grants"].clone();
    let needed = ["VM.Allocate", "VM.Audit", "VM.PowerMgmt"];
    assert_eq!(grants, serde_json::json!([{"path": "/vms/200", "privileges": needed, "propagates": false}]));
    assert_eq!(lab.writes(), []);
}
