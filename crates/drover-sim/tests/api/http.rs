//! The wire: TLS, logins, encodings and the shapes of errors.

use drover_sim::Release;
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::support::*;

#[tokio::test]
async fn the_fingerprint_is_that_of_the_certificate_served() {
    let client = Cluster::new().connect().await;
    let response = client.request("GET", "/version").send().await.unwrap();
    let certificate = response.extensions().get::<reqwest::tls::TlsInfo>().unwrap().peer_certificate().unwrap();
    assert_eq!(client.server.fingerprint().replace(':', ""), hex::encode_upper(Sha256::digest(certificate)));
    assert_eq!(body(response).await["data"]["release"], "9.2");
}

#[tokio::test]
async fn a_ticket_needs_its_csrf_token_to_write_and_can_expire() {
    let cluster = Cluster::new();
    let mut client = cluster.connect().await;
    client.headers = vec![("Authorization", "PVEAPIToken=root@pam!sim=wrong".to_owned())];
    assert_eq!(refused!(client, "GET /version"), "401 Authentication failed!");
    client.headers.clear();
    assert_eq!(refused!(client, "GET /version"), "401 No ticket");
    assert_eq!(refused!(client, "POST /access/ticket username=root@pam password=wrong"), "401 authentication failure");

    let login =
        ok!(client, "POST /access/ticket username={} password={}", client.server.user(), client.server.password());
    let ticket = login["ticket"].as_str().unwrap();
    client.headers.push(("Cookie", format!("PVEAuthCookie={ticket}")));
    ok!(client, "GET /version");
    assert_eq!(refused!(client, "POST /pools poolid=a"), "401 Permission denied - invalid csrf token");
    client.headers.push(("CSRFPreventionToken", login["CSRFPreventionToken"].as_str().unwrap().to_owned()));
    ok!(client, "POST /pools poolid=a");
    ok!(client, "POST /access/ticket username=root@pam password={ticket}");
    cluster.0.expire_tickets();
    assert_eq!(refused!(client, "GET /version"), "401 Authentication failed!");
}

#[tokio::test]
async fn only_release_9_repeats_the_reason_in_the_body() {
    let reason = "Configuration file 'nodes/pve1/qemu-server/100.conf' does not exist";
    for (release, expected) in [
        (Release::V8, json!({ "data": null })),
        (Release::V9, json!({ "data": null, "message": format!("{reason}\n") })),
    ] {
        let client = Cluster::of(release).connect().await;
        let response = client.request("GET", &format!("{VM}/config")).send().await.unwrap();
        assert_eq!(status_line(&response), format!("500 {reason}"));
        assert_eq!(body(response).await, expected);
    }
}

#[tokio::test]
async fn a_form_also_splits_at_a_semicolon() {
    let cluster = Cluster::with_vm("").await;
    let client = cluster.connect().await;
    let put = || client.request("PUT", &format!("{VM}/config"));
    let response = put().body("tags=a;b").send().await.unwrap();
    assert!(body(response).await["errors"]["b"].is_string());
    put().header("Content-Type", "application/json").body(r#"{"tags": "a;b"}"#).send().await.unwrap();
    assert_eq!(cluster.config(VM).await["tags"], "a;b");
}

#[tokio::test]
async fn what_is_not_understood_gets_501() {
    let client = Cluster::new().connect().await;
    assert_eq!(refused!(client, "POST {VM}/vncproxy"), format!("501 Method 'POST {VM}/vncproxy' not implemented"));
    assert_eq!(refused!(client, "POST /pools comment={}", "a".repeat(600_000)), "501 for data too large");
    let response = client.request("DELETE", VM).body("purge=1").send().await.unwrap();
    assert_eq!(status_line(&response), "501 Unexpected content for method 'DELETE'");
}

#[tokio::test]
async fn requests_are_recorded_without_their_secrets() {
    let cluster = Cluster::with_vm("").await;
    let client = cluster.connect().await;
    ok!(client, "GET /version");
    cluster.0.record_requests();
    ok!(client, "GET {VM}/config");
    ok!(client, "PUT {VM}/config cipassword=hunter2");
    ok!(cluster, "PUT {VM}/config cores=2");
    let requests = cluster.0.requests();
    assert_eq!(requests.iter().map(|request| request.is_write()).collect::<Vec<_>>(), [false, true]);
    assert_eq!((&*requests[1].params["cipassword"], &requests[1].path), ("**********", &format!("{VM}/config")));
}
