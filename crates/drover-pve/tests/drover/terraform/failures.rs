//! What the state holds when something goes wrong.

use super::*;

fn web() -> Value {
    json!({"name": "web", "node_name": "pve1", "clone": [{"vm_id": 9000}]})
}

#[tokio::test]
async fn c30_a_failed_create_is_in_the_state_only_if_the_guest_exists() {
    let bridge = Bridge::new().await;
    bridge.lab.cluster.fail_next_task("qmclone", "no room");
    assert!(bridge.apply(VM, &Kept::default(), &web()).await.says("no room").state.is_null());
    bridge.lab.cluster.fail_next_task("qmstart", "no such luck");
    let partial = bridge.apply(VM, &Kept::default(), &web()).await.says("no such luck");
    assert_eq!(partial.state["id"], "100");
    bridge.apply(VM, &partial, &Value::Null).await.without_errors();
    assert!(bridge.lab.names().await.is_empty());
}

/// So it goes under `create_before_destroy`.
#[tokio::test]
async fn a_tainted_guest_that_its_successor_has_finished_is_not_destroyed() {
    let bridge = Bridge::new().await;
    let mut config = web();
    config["tags"] = json!(["a"]);
    bridge.lab.cluster.refuse_next("PUT", "/config", 400, "not now", &[]);
    let tainted = bridge.apply(VM, &Kept::default(), &config).await.says("not now");
    let bridge = bridge.restarted().await;
    assert_eq!(bridge.apply(VM, &Kept::default(), &config).await.without_errors().state["id"], tainted.state["id"]);
    bridge.apply(VM, &tainted, &Value::Null).await.without_errors();
    assert_eq!(bridge.lab.names().await, ["web"]);
}

#[tokio::test]
async fn c25_a_failed_update_keeps_what_is_true_and_shows_no_secret() {
    let bridge = Bridge::new().await;
    let made = bridge.apply(VM, &Kept::default(), &web()).await.without_errors();
    let mut config = web();
    config["initialization"] = json!([{"datastore_id": "shared", "user_account": [{"password": "canary-of-ops"}]}]);
    config["tags"] = json!(["a"]);
    bridge.lab.cluster.refuse_next(
        "PUT",
        "/config",
        400,
        "Parameter verification failed.",
        &[("tags", "not with canary-of-ops")],
    );
    let failed = bridge.apply(VM, &made, &config).await.says("tags: not with");
    assert!(!failed.said.contains("canary") && failed.state["tags"].is_null(), "{}", failed.said);
    bridge.is_settled(VM, &bridge.apply(VM, &failed, &config).await.without_errors(), &config).await;
}

#[tokio::test]
async fn a_stopped_create_ends_at_once_and_the_next_run_finishes_it() {
    let bridge = Bridge::new().await;
    let (held, nothing, config) = (bridge.lab.cluster.hold_next_task("qmclone"), Kept::default(), web());
    let stopping = async {
        held.reached().await;
        bridge.call::<()>("StopProvider", ()).await
    };
    let (stopped, ()) = tokio::join!(bridge.apply(VM, &nothing, &config), stopping);
    assert!(stopped.says("Interrupted while cloning").state.is_null());
    drop(held);
    let pace = drover_api::Pace::begin();
    while bridge.lab.by_hand("GET", "/nodes/pve1/qemu/100/config", &[]).await["lock"].is_string() {
        pace.pause().await;
    }
    let bridge = bridge.restarted().await;
    assert_eq!(bridge.apply(VM, &nothing, &config).await.without_errors().state["id"], "100");
    assert!(!bridge.lab.config("web").await["description"].to_string().contains("drover"));
}

#[tokio::test]
async fn c16_a_silent_agent_costs_an_apply_its_timeout_and_a_refresh_one_request() {
    let bridge = Bridge::new().await;
    let config = json!({"name": "web", "node_name": "pve1", "agent": [{"enabled": true, "timeout": "100ms"}], "network_device": [{}]});
    (0..1000).for_each(|_| {
        bridge.lab.cluster.refuse_next("GET", "/network-get-interfaces", 500, "QEMU guest agent is not running", &[])
    });
    let made = bridge.apply(VM, &Kept::default(), &config).await.without_errors().says("never answered");
    assert_eq!(made.state["mac_addresses"][0], made.state["network_device"][0]["mac_address"]);
    bridge.lab.cluster.record_requests();
    assert_eq!(bridge.is_settled(VM, &made, &config).await.said, "");
    assert_eq!(bridge.lab.cluster.requests().iter().filter(|it| it.path.contains("/agent/")).count(), 1);
}

#[tokio::test]
async fn c24_a_guest_out_of_reach_is_not_forgotten() {
    let bridge = Bridge::new().await;
    let made = bridge.apply(VM, &Kept::default(), &json!({"node_name": "pve3"})).await.without_errors();
    bridge.lab.cluster.set_node_online("pve3", false);
    assert_eq!(bridge.read(VM, &made).await.without_errors().says("cannot be reached").state, made.state);
    assert_eq!(bridge.apply(VM, &made, &Value::Null).await.says("error: ").state, made.state);
}

#[tokio::test]
async fn random_ids_stay_in_their_range() {
    let block = json!({"random_vm_ids": true, "random_vm_id_start": 9000, "random_vm_id_end": 9001});
    let (bridge, config) =
        (Bridge::start(Lab::of(Release::V8, None).await, block).await, json!({"node_name": "pve1", "vm_id": -1}));
    bridge.is_settled(VM, &bridge.apply(VM, &Kept::default(), &config).await.without_errors(), &config).await;
    assert_eq!(bridge.lab.guests().await[0]["vmid"], 9001);
    bridge.apply(VM, &Kept::default(), &config).await.says("No free VMID");
}
