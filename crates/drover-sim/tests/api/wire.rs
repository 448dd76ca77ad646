//! Limits, compression and closing, and the one static file.

use std::io::Read;

use drover_sim::{ErrorStyle, Release, Simulator};
use serde_json::Value;

use crate::direct::*;
use crate::support::*;

#[tokio::test]
async fn too_many_or_too_long_headers_get_no_answer() {
    let client = Direct::admin(&Cluster::new());
    let with_more = |count| (0..count).fold(client.clone(), |client, number| client.with(&format!("x-{number}"), "a"));
    ok!(with_more(61), "GET /version");
    assert_eq!(refused!(with_more(62), "GET /version"), "closed");
    ok!(client.clone().with("x", &"a".repeat(8000)), "GET /version");
    assert_eq!(refused!(client.with("x", &"a".repeat(8192)), "GET /version"), "closed");
}

#[tokio::test]
async fn release_8_can_have_either_error_style_and_its_body_limit() {
    for (style, is_newer) in [(ErrorStyle::ReasonPhrase, false), (ErrorStyle::Message, true)] {
        let mut settings = settings(Release::V8, 0.0);
        settings.error_style = Some(style);
        let client = Direct::admin(&Cluster(Simulator::new(settings)));
        let refusal = client.raw("GET", "/api2/json/pools/a", &[]).await.unwrap();
        assert_eq!(String::from_utf8_lossy(refusal.body()).contains("does not exist"), is_newer);
        let large = format!("poolid=a&comment={}", "a".repeat(70_000));
        assert_eq!(data(client.raw("POST", "/api2/json/pools", large.as_bytes()).await).is_ok(), is_newer);
    }
}

#[tokio::test]
async fn long_answers_are_compressed_on_request_and_refusals_close() {
    let plain = Direct::admin(&Cluster::new());
    let client = plain.clone().with("Accept-Encoding", "deflate, gzip");
    let get = async |client: &Direct, path| client.raw("GET", &format!("/api2/json{path}"), &[]).await.unwrap();
    let (packed, mut unpacked) = (get(&client, "/access/roles").await, Vec::new());
    flate2::read::GzDecoder::new(packed.body().as_slice()).read_to_end(&mut unpacked).unwrap();
    assert_eq!(unpacked, get(&plain, "/access/roles").await.into_body());
    assert_eq!(packed.headers()["Content-Encoding"], "gzip");

    let short = get(&client, "/version").await;
    assert!(!short.headers().contains_key("Content-Encoding") && short.headers()["Connection"] == "Keep-Alive");
    assert_eq!(get(&client, "/nothing").await.headers()["Connection"], "close");
}

#[tokio::test]
async fn a_repeated_key_is_joined_only_where_a_list_is_expected() {
    let cluster = Cluster::with_container("").await;
    ok!(cluster, "PUT {CT}/config tags=b tags=a");
    assert_eq!(cluster.config(CT).await["tags"], "a;b");
    assert!(refused!(cluster, "PUT {CT}/config hostname=a hostname=b").ends_with("got ARRAY"));
}

#[tokio::test]
async fn the_api_viewer_names_a_calls_parameters_to_anyone() {
    let response = Direct::anonymous(&Cluster::new()).raw("GET", "/pve-docs/api-viewer/apidoc.js", &[]).await.unwrap();
    let script = String::from_utf8(response.into_body()).unwrap();
    let (tree, _) = script.split_once(" apiSchema = ").unwrap().1.rsplit_once("\n;").unwrap();
    let top = serde_json::json!({ "children": serde_json::from_str::<Value>(tree).unwrap() });
    let create = ["/nodes", "/nodes/{node}", "/nodes/{node}/qemu"].iter().fold(&top, |parent, path| {
        parent["children"].as_array().unwrap().iter().find(|child| child["path"] == *path).unwrap()
    });
    let parameters = &create["info"]["POST"]["parameters"]["properties"];
    assert_eq!([&parameters["vmid"]["type"], &parameters["net[n]"]["type"]], ["integer", "string"]);
}

#[tokio::test]
async fn a_connection_serves_a_hundred_requests() {
    let cluster = Cluster::new();
    let client = cluster.connect().await;
    cluster.0.record_requests();
    for _ in 0..101 {
        ok!(client, "GET /version");
    }
    let requests = cluster.0.requests();
    let on_first = requests.iter().filter(|request| request.connection == requests[0].connection).count();
    assert!((2..=100).contains(&on_first));
}
