//! Several saved clusters, which of them a command uses, and their file.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use drover_sim::Release;
use insta::assert_snapshot;
use serde_json::json;

use crate::login::{SAVED, SECRET, saved, stranger};
use crate::support::{Lab, ONE_VM, User, columns};

/// Two clusters that the first one's user has saved: `home`, the default, and `work`.
async fn home_and_work() -> (Lab, Lab) {
    let (home, work) = (stranger().await, Lab::of(Release::V8, None).await);
    for (lab, name) in [(&home, "home"), (&work, "work")] {
        lab.login(&home.user, &[("DROVER_TOKEN", lab.server.token())], &format!("--cluster {name}")).await.exits(0);
        lab.cluster.record_requests();
    }
    (home, work)
}

fn environment(lab: &Lab) -> [(&str, &str); 3] {
    let server = &lab.server;
    [("DROVER_URL", server.url()), ("DROVER_FINGERPRINT", server.fingerprint()), ("DROVER_TOKEN", server.token())]
}

/// Which of the two a command reaches.
async fn reached((home, work): &(Lab, Lab), variables: &[(&str, &str)], arguments: &str) -> &'static str {
    [home, work].iter().for_each(|lab| lab.cluster.record_requests());
    home.user.run_with(variables, arguments).await.exits(0);
    match [home, work].map(|lab| lab.cluster.requests().is_empty()) {
        [false, true] => "home",
        [true, false] => "work",
        _ => "not one",
    }
}

#[tokio::test]
async fn the_flag_comes_before_the_environment_and_that_before_the_default() {
    let labs = home_and_work().await;
    let work = environment(&labs.1);
    assert_eq!(reached(&labs, &[], "list").await, "home");
    assert_eq!(reached(&labs, &[], "--cluster work list").await, "work");
    assert_eq!(reached(&labs, &work, "list").await, "work");
    assert_eq!(reached(&labs, &work[..1], "list").await, "work");
    assert_eq!(reached(&labs, &work, "list --cluster home").await, "home");
    assert_eq!(labs.0.run("list").await.stderr, "note: using the default cluster, `home`\n");
    labs.0.run("list --cluster work --sim").await.refuses(2, "--sim and --cluster name two clusters");
    labs.0.run("list --cluster wrok").await.refuses(2, "did you mean `work`?");
}

#[tokio::test]
async fn a_login_in_the_environment_replaces_the_saved_one_unless_the_flag_is_given() {
    let (home, _work) = home_and_work().await;
    let token = format!("ops@pve!bare={SECRET}");
    home.user.run_with(&[("DROVER_TOKEN", &token)], "list").await.refuses(2, "ops@pve!bare has no privileges");
    home.user.run_with(&[("DROVER_TOKEN", &token)], "list --cluster home").await.exits(0);
}

#[tokio::test]
async fn a_fleet_goes_to_the_cluster_that_it_names_by_any_way_that_leads_there() {
    let labs = home_and_work().await;
    let (home, work) = &labs;
    home.user.write_fleet(&format!("cluster: work\n{ONE_VM}"));
    work.login(&home.user, &[("DROVER_TOKEN", work.server.token())], "--cluster work-again").await.exits(0);
    let other_name = work.server.url().replace("127.0.0.1", "localhost");
    assert_eq!(reached(&labs, &[], "plan").await, "work");
    assert_eq!(reached(&labs, &[], "plan --cluster work-again").await, "work");
    assert_eq!(reached(&labs, &environment(work), "plan").await, "work");
    assert_eq!(reached(&labs, &[("DROVER_URL", &other_name), environment(work)[1]], "plan").await, "work");
    assert_eq!(reached(&labs, &[], "plan --sim").await, "not one");
}

#[tokio::test]
async fn a_connection_to_another_cluster_than_the_files_is_refused_before_any_request() {
    let (home, work) = home_and_work().await;
    home.user.write_fleet(&format!("cluster: work\n{ONE_VM}"));
    for command in ["plan", "apply --yes", "destroy --yes", "rebuild app --yes", "adopt --yes"] {
        home.run(&format!("{command} --cluster home")).await.refuses(2, "and --cluster home is another");
    }
    // As when a tunnel has come to lead elsewhere.
    let same_address = [environment(&work)[0], environment(&home)[1]];
    home.user.run_with(&same_address, "apply --yes").await.refuses(2, "the environment names another");
    let by_environment = home.user.run_with(&environment(&home), "apply --yes").await.exits(2);

    let unsaved = User::new();
    unsaved.write_fleet(&format!("cluster: work\n{ONE_VM}"));
    unsaved.run("validate").await.exits(0);
    let not_saved = unsaved.run_with(&environment(&work), "apply --yes").await.exits(2);
    assert_snapshot!(work.steady(&by_environment) + &not_saved.stderr, @r"
    --- stdout
    --- stderr
    error: this fleet is for the cluster `work`, and the environment names another
     --> fleet.yaml:1:10
      |
    1 | cluster: work
      |          ^^^^ this fleet may only go on that cluster
      |
      = note: `work` is [URL]
      = help: unset DROVER_URL, and the DROVER_TOKEN or DROVER_USER that goes with it

    error: no cluster is saved as `work`
     --> fleet.yaml:1:10
      |
    1 | cluster: work
      |          ^^^^ this fleet may only go on that cluster
      |
      = help: save it with `drover login URL --cluster work`
    ");
    assert_eq!((home.cluster.requests(), work.cluster.requests()), (vec![], vec![]));
}

#[tokio::test]
async fn clusters_are_listed_chosen_and_forgotten() {
    let labs = home_and_work().await;
    let (home, work) = &labs;
    let listed = home.run("clusters --json").await.exits(0);
    assert_eq!(
        columns(&listed.json(), &["name", "default", "token"]),
        ["home true root@pam!sim", "work false root@pam!sim"]
    );
    let endpoint =
        json!({ "url": work.server.url(), "trust": "fingerprint", "fingerprint": work.server.fingerprint() });
    assert_eq!(listed.json()[1]["endpoints"], json!([endpoint]));

    home.run("clusters default nowhere").await.refuses(2, "no cluster is saved as `nowhere`");
    home.run("clusters default work").await.exits(0);
    assert_eq!(reached(&labs, &[], "list").await, "work");
    home.run("clusters forget work").await.refuses(2, "add --yes");
    assert_snapshot!(home.steady(&home.run("clusters forget work --yes").await.exits(0)), @r"
    --- stdout
    NAME  DEFAULT  LOGIN         ENDPOINTS
    home  -        root@pam!sim  [URL]
    --- stderr
    note: the token root@pam!sim is not revoked
     |
     = help: if nothing else uses it, run this on a node:
             pveum user token remove root@pam sim
    ");
    assert!(!saved(&home.user).to_string().contains(work.server.token()));
    home.run("list").await.refuses(2, "choose one with `drover clusters default NAME`");
}

#[tokio::test]
async fn logins_at_the_same_time_lose_nothing_and_namesakes_are_kept_apart() {
    let (one, other) = (stranger().await, stranger().await);
    let token = [("DROVER_TOKEN", one.server.token())];
    let named = |flag| one.login(&one.user, &token, flag);
    let ended =
        tokio::join!(named("--cluster a"), named("--cluster b"), named("--cluster c"), named("--cluster simulated"));
    [ended.0, ended.1, ended.2, ended.3].into_iter().for_each(|ended| _ = ended.exits(0));
    other.login(&one.user, &[("DROVER_TOKEN", other.server.token())], "").await.exits(0);
    assert_eq!(
        columns(&one.run("clusters --json").await.json(), &["name"]),
        ["a", "b", "c", "simulated", "simulated-2"]
    );
}

#[tokio::test]
async fn a_file_of_version_1_is_read_and_keeps_its_link_and_later_fields() {
    let mut lab = stranger().await;
    let endpoint = json!({ "url": lab.server.url(), "fingerprint": lab.server.fingerprint() });
    let cluster = json!({ "endpoints": [endpoint], "user": "root@pam", "token": lab.server.token(), "later": 1 });
    let mut file = json!({ "version": 1, "default": null, "clusters": { "lab": cluster }, "later": 2 });
    fs::write(lab.user.path("real.json"), file.to_string()).unwrap();
    fs::set_permissions(lab.user.path("real.json"), fs::Permissions::from_mode(0o644)).unwrap();
    symlink("real.json", lab.user.path("clusters.json")).unwrap();
    lab.user.set("DROVER_CONFIG_DIR", ".");

    assert!(lab.run("clusters default lab").await.exits(0).stderr.starts_with("warning: other users can read"));
    assert_eq!(lab.run("list").await.exits(0).stderr, "");
    file["default"] = "lab".into();
    assert_eq!(
        serde_json::from_slice::<serde_json::Value>(&fs::read(lab.user.path("real.json")).unwrap()).unwrap(),
        file
    );
}

#[tokio::test]
async fn a_damaged_or_later_file_is_left_alone_and_not_quoted() {
    let (home, work) = home_and_work().await;
    for (content, words) in [
        (String::new(), "is damaged"),
        (format!(r#"{{"version": 1, "clusters": "{SECRET}"}}"#), "is damaged at or before line 1"),
        (r#"{"version": 1, "clusters": {"a": {"endpoints": [], "user": "root@pam"}}}"#.to_owned(), "is damaged"),
        (r#"{"version": 2}"#.to_owned(), "is of version 2, from a later drover"),
    ] {
        fs::write(home.user.path(SAVED), &content).unwrap();
        assert!(!home.run("list").await.refuses(2, words).stderr.contains(SECRET));
        home.login(&home.user, &environment(&home), "").await.refuses(2, words);
        assert_eq!(fs::read_to_string(home.user.path(SAVED)).unwrap(), content);
        home.user.run_with(&environment(&work), "list").await.exits(0);
    }
}
