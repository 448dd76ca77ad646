//! Files and arguments that are wrong. Each exits with 2, and nothing is written.

use insta::assert_snapshot;

use crate::support::{Lab, ONE_VM, SHOP, User};

const TYPO: &str = "fleet: lab\nguests:\n  web-(1..2):\n    clone: debian-13\n    memroy: 2G\n";

#[tokio::test]
async fn validate_needs_no_cluster() {
    let user = User::new();
    user.write_fleet(SHOP);
    assert_eq!(user.run("validate").await.exits(0).stdout, "The fleet shop is valid, with 4 guests.\n");
    user.write_fleet(TYPO);
    assert_snapshot!(user.run("validate").await.exits(2), @r#"
    --- stdout
    --- stderr
    error: unknown option `memroy`
     --> fleet.yaml:5:5
      |
    5 |     memroy: 2G
      |     ^^^^^^ a VM has no such option
      |
      = note: this concerns `web-1`, `web-2`
      = help: did you mean `memory`?
    "#);
}

#[tokio::test]
async fn a_bad_file_gives_one_error_and_no_write() {
    for (fleet, words) in [(TYPO, "fleet.yaml:5:5"), ("fleet: lab\nguests: [a, b\n", "fleet.yaml:2:"), ("", "fleet")] {
        let lab = Lab::new(fleet).await;
        for arguments in ["plan", "plan --exit-code", "apply --yes"] {
            lab.run(arguments).await.refuses(2, words);
        }
        assert_eq!(lab.writes(), []);
    }
}

#[tokio::test]
async fn a_missing_file_is_named() {
    User::new().run("plan -f nowhere.yaml").await.refuses(2, "cannot read `nowhere.yaml`");
}

#[tokio::test]
async fn mistakes_of_the_file_and_against_the_cluster_come_together_in_line_order() {
    let fleet = "\
fleet: lab
guests:
  first:
    clone: debian-13
    net0: {bridge: vmbr9}
  second:
    extends: nothing
  sound:
    clone: debian-13
";
    let lab = Lab::new(fleet).await;
    assert_snapshot!(lab.run("apply --yes").await.exits(2), @r"
    --- stdout
    --- stderr
    error: bridge `vmbr9` was not found on pve1
     --> fleet.yaml:5:20
      |
    5 |     net0: {bridge: vmbr9}
      |                    ^^^^^ no bridge or VNet has this name
      |
      = note: this concerns `first`
      = help: choose from: vmbr0, vmbr1

    error: there is no profile `nothing`
     --> fleet.yaml:7:14
      |
    7 |     extends: nothing
      |              ^^^^^^^ not in `profiles`
      |
      = note: this concerns `second`
      = help: define it under `profiles`; several are written `[first, second]`
    ");
    assert_eq!(lab.writes(), []);
}

#[tokio::test]
async fn a_files_mistakes_are_shown_even_when_the_cluster_is_not_given() {
    let user = User::new();
    user.write_fleet(TYPO);
    let ended = user.run("plan").await.exits(2);
    assert!(ended.stderr.contains("fleet.yaml:5:5") && ended.stderr.contains("no cluster is given"), "{ended}");
}

#[tokio::test]
async fn a_selection_that_matches_nothing_is_refused() {
    let lab = Lab::applied(ONE_VM).await;
    lab.run("destroy apq --yes").await.refuses(2, "apq");
    assert_eq!(lab.writes(), []);
}

#[tokio::test]
async fn with_no_terminal_and_no_yes_the_plan_is_shown_and_refused() {
    let lab = Lab::new(ONE_VM).await;
    let refused = lab.run("apply").await.refuses(2, "add --yes");
    assert!(refused.stderr.contains("+ app: create VM 200 on pve1"), "{refused}");
    assert_eq!(lab.writes(), []);

    let lab = Lab::applied(ONE_VM).await;
    lab.run("destroy").await.refuses(2, "add --yes");
    assert_eq!(lab.writes(), []);
}

#[tokio::test]
async fn bad_usage_names_the_mistake() {
    let user = User::new();
    for (arguments, words) in [
        ("aply", "apply"),
        ("apply --force", "--force"),
        ("show", "<GUEST>"),
        ("validate --var a=1 --var b", "--var number 2"),
        ("api PATCH /version", "GET, POST, PUT or DELETE"),
        ("sim serve --time-scale -1", "from 0 up"),
        ("sim serve --time-scale NaN", "from 0 up"),
        ("sim serve --pve-version 7", "8 or 9"),
        ("sim serve --pve-version 10", "8 or 9"),
    ] {
        user.run(arguments).await.refuses(2, words);
    }
    assert!(user.run("").await.exits(2).stderr.contains("Usage: drover"));
}

#[tokio::test]
async fn help_and_the_version_are_data() {
    let user = User::new();
    assert!(user.run("--help").await.exits(0).stdout.contains("DROVER_TOKEN"));
    assert_eq!(user.run("--version").await.exits(0).stdout, format!("drover {}\n", env!("CARGO_PKG_VERSION")));
}

#[tokio::test]
async fn a_mistake_in_a_wait_hides_no_other_of_its_guest_and_stops_the_run() {
    let user = User::new();
    user.run("plan --sim").await.refuses(2, "`drover init`");
    user.write_fleet("fleet: a\nguests:\n  g: {clone: debian-13, wait: adress, net0: {bridge: vmbr9}}\n");
    let told = user.run("apply --sim --yes").await.exits(2).stderr;
    assert!(told.contains("`wait`") && told.contains("`vmbr9`"), "{told}");
    user.write_fleet("fleet: a\nguests:\n  g: {clone: debian-13, wait: adress}\n");
    user.run("apply --sim --yes").await.refuses(2, "`wait`");
    user.run("show g --sim").await.exits(2);
}
