//! A canary in every secret input is found nowhere, however a run ends.

use std::fs;

use drover_sim::{Loss, Release};

use crate::support::{Ended, Lab, OS_TEMPLATE};

/// Every secret holds this word, so that a piece of one is noticed too.
const CANARY: &str = "canary";

const SCENE: &str = "\
format: 1
users:
  - {id: ops@pve, password: login-canary, tokens: [{name: ci, secret: 00000000-0000-0000-0000-canary000000, privsep: false}]}
acl:
  - {path: /, roles: [Administrator], users: [ops@pve]}
";

/// Each secret shares its line with a place, `MORE`, at which a mistake can be made.
const FLEET: &str = r#"
fleet: lab
vars: {root: var-canary, given: unset, signature: query-canary-0123, MORE}
images:
  disk: {url: "https://me:url-canary@images.invalid/a.qcow2?sig={{ signature }}&x=url-canary", MORE}
profiles:
  vm: {clone: debian-13, node: pve1}
  ct: {ostemplate: 'OS_TEMPLATE', rootfs: 'local-lvm:8', node: pve1}
guests:
  written: {extends: ct, password: written-canary, MORE}
  variable: {extends: ct, password: "{{ root }}", MORE}
  environment: {extends: ct, password: {from_env: ROOT_PASSWORD}, MORE}
  given: {extends: vm, cipassword: "{{ given }}", MORE}
  file: {extends: vm, cipassword: {from_file: password.txt}, MORE}
  command: {extends: vm, cipassword: {from_command: echo command-canary}, MORE}
  "item-{{ item.id }}": {extends: vm, each: [{id: a, word: item-canary}], cipassword: "{{ item.word }}", MORE}
  seeded: {extends: vm, cipassword: seed-canary, user_data: {password: data-canary, runcmd: [mysql -pcanary]}, MORE}
  fetched: {image: disk, storage: local-lvm, node: pve1, MORE}
"#;

struct Aviary {
    lab: Lab,
}

impl Aviary {
    async fn new() -> Self {
        let mut lab = Lab::of(Release::V9, Some(SCENE)).await;
        lab.user.set("DROVER_TOKEN", "ops@pve!ci=00000000-0000-0000-0000-canary000000");
        lab.user.set("ROOT_PASSWORD", "env-canary");
        fs::write(lab.user.path("password.txt"), "file-canary\n").unwrap();
        let aviary = Self { lab };
        aviary.write("");
        aviary
    }

    fn write(&self, more: &str) {
        self.lab.user.write_fleet(&FLEET.replace("OS_TEMPLATE", OS_TEMPLATE).replace("MORE", more));
    }

    fn log_in_with_password(&mut self) {
        self.lab.user.unset("DROVER_TOKEN");
        self.lab.user.set("DROVER_USER", "ops@pve");
        self.lab.user.set("DROVER_PASSWORD", "login-canary");
    }

    async fn run(&self, command: &str) -> Ended {
        let reads_file = ["validate", "plan", "apply", "destroy"].iter().any(|name| command.starts_with(name));
        let ended =
            self.lab.run(&format!("{command} -v {}", if reads_file { "--var given=given-canary" } else { "" })).await;
        assert!(!ended.to_string().contains(CANARY), "{command}: {ended}");
        ended
    }

    /// Runs in text and in JSON, each after `prepare`, and expects `reason` to be shown.
    async fn fails(&self, command: &str, code: i32, reason: &str, prepare: impl Fn(&Lab)) {
        for form in ["", "--json"] {
            prepare(&self.lab);
            let ended = self.run(&format!("{command} {form}")).await.exits(code);
            assert!(ended.to_string().contains(reason), "no `{reason}` in {ended}");
        }
    }

    /// Notes, marks, tags, the names of volumes and all else that a guest's config shows.
    async fn assert_configs_are_clean(&self) {
        for name in self.lab.names().await {
            let config = self.lab.config(&name).await.to_string();
            assert!(!config.contains(CANARY), "{config}");
        }
    }
}

#[tokio::test]
async fn c25_a_refused_password_is_in_no_output_or_file_and_the_reason_is_shown() {
    let mut lab = Lab::new("").await;
    let secret = lab.server.token().rsplit('=').next().unwrap().to_owned();
    let fleet = |password| {
        format!(
            "fleet: lab\nguests:\n  db: {{ostemplate: '{OS_TEMPLATE}', rootfs: 'local-lvm:8', password: {password}}}\n"
        )
    };
    // Ids and times are made of letters and digits too.
    let has_password =
        |shown: &str| shown.split(|character: char| !character.is_alphanumeric()).any(|word| word == "abc");
    let assert_reason_alone = |shown: String| {
        assert!(shown.contains("password") && shown.contains("5 characters"), "{shown}");
        assert!(!has_password(&shown) && !shown.contains(&secret), "{shown}");
    };
    lab.user.write_fleet(&fleet("abc"));
    for arguments in ["apply --yes -v", "apply --yes -v --json"] {
        assert_reason_alone(lab.run(arguments).await.to_string());
    }
    assert!(lab.names().await.is_empty());
    assert_eq!(fs::read_dir(lab.user.path("")).unwrap().count(), 1);

    // No check comes before this one, so the words are Proxmox's.
    let create = format!("api POST /nodes/pve1/lxc vmid=200 ostemplate={OS_TEMPLATE} password=abc --yes -v");
    assert_reason_alone(lab.run(&create).await.exits(1).to_string());
    lab.cluster.refuse_next("POST", "/lxc", 400, "no", &[("password", "'abc' has fewer than 5 characters")]);
    assert_reason_alone(lab.run(&create).await.exits(1).to_string());

    lab.user.set("DROVER_SIM_DIR", "kept");
    lab.user.set("DROVER_SIM_LOG", "requests.jsonl");
    assert_reason_alone(lab.run(&format!("{create} --sim")).await.exits(1).to_string());
    lab.user.write_fleet(&fleet("long-canary"));
    lab.run("apply --yes --sim").await.exits(0);
    for file in ["kept/sim.json", "requests.jsonl"] {
        let written = fs::read_to_string(lab.user.path(file)).unwrap();
        assert!(!written.contains("\"abc\"") && !written.contains(CANARY), "{written}");
    }
}

#[tokio::test]
async fn a_fleet_s_whole_life_shows_no_secret() {
    let mut aviary = Aviary::new().await;
    for command in ["validate", "plan", "plan --json", "apply --yes --json"] {
        aviary.run(command).await.exits(0);
    }
    let sent = aviary.lab.writes().iter().map(|write| format!("{write:?}")).collect::<String>();
    assert!(sent.contains("cipassword") && sent.contains("download-url"), "{sent}");
    aviary.assert_configs_are_clean().await;

    aviary.log_in_with_password();
    for command in ["apply --yes --rotate-secrets", "list", "show seeded", "export", "images", "destroy --yes"] {
        aviary.run(command).await.exits(0);
    }
}

#[tokio::test]
async fn a_mistake_beside_a_secret_shows_its_line_and_not_the_secret() {
    let aviary = Aviary::new().await;
    for (mistake, reason) in [
        ("cores: many", "many"),
        ("coers: 2", "coers"),
        ("cores: '{{ nope }}'", "nope"),
        ("storage: nowhere", "nowhere"),
        ("a: 1, a: 2", "written twice"),
    ] {
        aviary.write(mistake);
        aviary.fails("plan", 2, reason, |_| ()).await;
    }
    // A syntax error ends the reading, so each line takes its turn.
    for (at, _) in FLEET.match_indices("MORE") {
        let broken = format!("{}@{}", &FLEET[..at], &FLEET[at..]);
        aviary.fails("validate", 2, "not valid YAML", |lab| lab.user.write_fleet(&broken)).await;
    }
    assert!(aviary.lab.writes().is_empty());
}

#[tokio::test]
async fn a_refused_or_mistyped_login_is_not_repeated() {
    let mut aviary = Aviary::new().await;
    for token in ["ops@pve!ci=wrong-canary", "canary", "ops@pve=canary", "ops@pve!ci canary"] {
        aviary.lab.user.set("DROVER_TOKEN", token);
        aviary.fails("plan", 2, "error", |_| ()).await;
    }
    aviary.log_in_with_password();
    aviary.lab.user.set("DROVER_PASSWORD", "wrong-canary");
    aviary.fails("plan", 2, "error", |_| ()).await;
    // A login may be tried more than once.
    (0..8).for_each(|_| aviary.lab.cluster.refuse_next("POST", "/access/ticket", 500, "wrong-canary is no good", &[]));
    aviary.fails("plan", 1, "is no good", |_| ()).await;
    let url = aviary.lab.server.url().replace("://", "://ops:canary@");
    aviary.lab.user.set("DROVER_URL", &url);
    aviary.fails("plan", 2, "error", |_| ()).await;
}

#[tokio::test]
async fn refusals_and_failed_tasks_that_repeat_a_secret_are_masked() {
    let aviary = Aviary::new().await;
    for (guest, secret) in [("written", "written-canary"), ("variable", "var-canary"), ("environment", "env-canary")] {
        let (apply, echo) = (format!("apply --yes {guest}"), format!("{secret} is no good"));
        let refuse =
            |lab: &Lab| lab.cluster.refuse_next("POST", "/lxc", 400, &echo, &[("password", &echo), (secret, "?")]);
        aviary.fails(&apply, 1, "is no good", refuse).await;
        aviary.fails(&apply, 1, "is no good", |lab| lab.cluster.fail_next_task("vzcreate", &echo)).await;
    }
    for guest in ["given", "file", "command", "item-a"] {
        let echo = format!("{}-canary is no good", guest.trim_end_matches("-a"));
        aviary.lab.cluster.fail_next_task("qmstart", &echo);
        assert!(aviary.run(&format!("apply --yes --json {guest}")).await.exits(1).stderr.contains("is no good"));
    }
    aviary.assert_configs_are_clean().await;
}

#[tokio::test]
async fn a_failed_download_shows_no_part_of_its_login_or_query() {
    let aviary = Aviary::new().await;
    for echo in [
        "user me with url-canary: 403 Forbidden",
        "signature query-canary-0123: 403 Forbidden",
        "Location: https://mirror.invalid/a.qcow2?signed=canary [following] 403 Forbidden",
    ] {
        aviary
            .fails("apply --yes fetched", 1, "403 Forbidden", |lab| lab.cluster.fail_next_task("download", echo))
            .await;
    }
}

#[tokio::test]
async fn lost_requests_and_answers_show_no_secret() {
    for loss in [Loss::Undelivered, Loss::TimedOutAfter, Loss::ClosedBefore, Loss::ClosedAfter] {
        let mut aviary = Aviary::new().await;
        aviary.log_in_with_password();
        for (method, path) in
            [("POST", "/lxc"), ("PUT", "/config"), ("POST", "/config"), ("POST", "/download-url"), ("POST", "/upload")]
        {
            aviary.lab.cluster.lose_next(method, path, loss);
        }
        let ended = aviary.run("apply --yes --json written given seeded fetched").await;
        assert!(["-> no answer", "-> 595", "-> 596"].iter().any(|sign| ended.stderr.contains(sign)), "{ended}");
        aviary.assert_configs_are_clean().await;
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn no_secret_is_an_argument_of_a_process() {
    let aviary = Aviary::new().await;
    let report = "description: {from_command: 'cat /proc/$$/cmdline /proc/$PPID/cmdline > arguments; echo x'}";
    aviary.lab.user.write_fleet(&format!(
        "fleet: lab\nguests:\n  app: {{clone: debian-13, cipassword: {{from_env: ROOT_PASSWORD}}, {report}}}"
    ));
    aviary.lab.run("apply --yes").await.exits(0);
    let arguments = fs::read_to_string(aviary.lab.user.path("arguments")).unwrap();
    assert!(arguments.contains("--yes") && !arguments.contains(CANARY), "{arguments}");
}
