//! `--sim`, `sim serve` and `sim reset`.

use drover_sim::{Settings, Simulator};
use rustix::process::Signal;
use serde_json::Value;

use crate::support::{Lab, ONE_VM, SHOP, User, columns, text};

async fn simulated_names(user: &User) -> Vec<String> {
    columns(&user.run("list --sim --json").await.exits(0).json(), &["name"])
}

#[tokio::test]
async fn serve_says_how_to_reach_it_and_takes_the_shop_on_both_releases() {
    for release in ["8", "9"] {
        let mut user = User::new();
        let mut server = user.start(&format!("sim serve --listen 127.0.0.1:0 --time-scale 0 --pve-version {release}"));
        let access: Value = serde_json::from_str(&server.stdout_line().await).unwrap();
        for name in ["url", "fingerprint", "user", "password"] {
            user.set(&format!("DROVER_{}", name.to_uppercase()), &text(&access[name]));
        }
        assert!(text(&user.run("api GET /version").await.exits(0).json()["version"]).starts_with(release));

        user.set("DROVER_TOKEN", &text(&access["token"]));
        user.write_fleet(SHOP);
        assert!(user.run("apply --yes").await.exits(0).stdout.ends_with("Done: 4 created.\n"));
        user.run("plan --exit-code").await.exits(0);

        server.signal(Signal::INT);
        assert_eq!(server.end().await.exits(0).stdout, "");
    }
}

#[tokio::test]
async fn serve_reports_a_port_that_is_taken() {
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap();
    User::new().run(&format!("sim serve --listen {address}")).await.refuses(1, &format!("cannot listen on {address}"));
}

#[tokio::test]
async fn sim_keeps_its_cluster_until_reset_and_leaves_the_real_one_alone() {
    let lab = Lab::new(ONE_VM).await;
    let applied = lab.run("apply --sim --yes").await.exits(0);
    assert!(applied.stderr.starts_with("note: this cluster is simulated"), "{applied}");
    assert!(lab.user.path(".local/state/drover/sim.json").exists());
    assert_eq!(simulated_names(&lab.user).await, ["app", "debian-13"]);

    lab.run("sim reset").await.exits(0);
    lab.run("sim reset --yes").await.exits(0);
    assert_eq!(simulated_names(&lab.user).await, ["debian-13"]);
    assert_eq!(lab.cluster.requests(), []);
}

#[tokio::test]
async fn a_damaged_cluster_is_kept_until_reset() {
    let mut user = User::new();
    user.set("DROVER_SIM_DIR", ".");
    std::fs::write(user.path("sim.json"), "{").unwrap();
    user.run("list --sim").await.refuses(1, "drover sim reset");
    user.run("sim reset").await.exits(0);
    assert_eq!(simulated_names(&user).await, ["debian-13"]);
}

#[tokio::test]
async fn a_second_command_waits_for_the_first() {
    let mut user = User::new();
    user.set("DROVER_SIM_DIR", ".");
    let first = Simulator::open(&user.path("sim.json"), Settings::default()).await.unwrap();
    let mut second = user.start("--sim list");
    assert!(second.stderr_line().await.contains("in use by another process; waiting"));

    first.call("POST", "/nodes/pve1/qemu", &[("vmid", "100"), ("name", "meanwhile")]).await.unwrap();
    first.close().await.unwrap();
    assert!(second.end().await.exits(0).stdout.contains("meanwhile"));
}

#[tokio::test]
async fn an_interrupted_run_leaves_a_cluster_that_the_next_one_finishes() {
    let mut user = User::new();
    user.write_fleet(ONE_VM);
    user.set("DROVER_SIM_TIME_SCALE", "1");
    let mut apply = user.start("apply --sim --yes");
    apply.stderr_line().await;
    assert!(apply.stderr_line().await.starts_with("app "));
    apply.signal(Signal::INT);
    apply.end().await;

    user.set("DROVER_SIM_TIME_SCALE", "0");
    user.run("apply --sim --yes").await.exits(0);
    let guests = user.run("list --sim --json").await.exits(0).json();
    assert_eq!(columns(&guests, &["name", "status", "lock"]), ["app running null", "debian-13 stopped null"]);
}

#[tokio::test]
async fn a_time_scale_that_is_no_number_is_refused() {
    let mut user = User::new();
    user.set("DROVER_SIM_TIME_SCALE", "fast");
    user.run("list --sim").await.refuses(2, "DROVER_SIM_TIME_SCALE");
}

#[tokio::test]
async fn serve_takes_a_cluster_file_and_writes_its_authority_and_a_log() {
    let mut user = User::new();
    let scene = "format: 1\nguests: { type: lxc, vmid: 100, count: 2, config: { hostname: 'ct-{n}' } }";
    std::fs::write(user.path("cluster.yaml"), scene).unwrap();
    let mut server = user.start("sim serve --time-scale 0 --cluster cluster.yaml --ca ca.pem --log log --seed 7");
    let access: Value = serde_json::from_str(&server.stdout_line().await).unwrap();
    for (name, value) in [("URL", text(&access["url"])), ("TOKEN", text(&access["token"])), ("CA", "ca.pem".into())] {
        user.set(&format!("DROVER_{name}"), &value);
    }
    let guests = user.run("api GET /cluster/resources type=vm").await.exits(0).json();
    assert_eq!(columns(&guests, &["name"]), ["ct-1", "ct-2", "debian-13"]);
    assert!(std::fs::read_to_string(user.path("log")).unwrap().contains("ct-2"));
    server.signal(Signal::INT);
    server.end().await.exits(0);
}

#[tokio::test]
async fn serve_names_the_place_of_a_mistake_in_its_cluster_file() {
    let user = User::new();
    user.run("sim serve --cluster cluster.yaml").await.refuses(2, "cluster.yaml: cannot read it");
    std::fs::write(user.path("cluster.yaml"), "format: 1\nnode: []").unwrap();
    user.run("sim serve --cluster cluster.yaml").await.refuses(2, "cluster.yaml:2:1: unknown key `node`");
}

#[tokio::test]
async fn sim_logs_its_requests_where_the_environment_says() {
    let mut user = User::new();
    user.set("DROVER_SIM_LOG", "log");
    user.run("api GET /cluster/nextid --sim").await.exits(0);
    assert!(std::fs::read_to_string(user.path("log")).unwrap().contains(r#""path":"/cluster/nextid""#));
}
