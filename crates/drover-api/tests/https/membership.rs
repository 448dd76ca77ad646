//! Which other nodes are offered as endpoints.

use drover_api::Membership;
use serde_json::json;

use crate::server::{Reply, Server};
use crate::token;

/// A cluster that knows the node that answers by `own_address`.
async fn membership(own_address: &str) -> (Server, Membership) {
    let status = json!([
        { "type": "node", "name": "pve3", "ip": "::1", "local": 0 },
        { "type": "cluster", "name": "lab" },
        { "type": "node", "name": "pve1", "ip": own_address, "local": 1 },
        { "type": "node", "name": "pve2", "ip": "127.0.0.2", "local": 0 },
        { "type": "node", "name": "no-certificate", "ip": "127.0.0.4" },
        { "type": "node", "name": "no-address" },
    ]);
    let certificate = |node: &str, byte: &str| json!({ "node": node, "ssl_fingerprint": ([byte; 32].join(":")) });
    let named = [("pve1", "11"), ("pve2", "22"), ("pve3", "33"), ("no-address", "55")];
    let nodes =
        named.map(|(node, byte)| certificate(node, byte)).into_iter().chain([json!({ "node": "no-certificate" })]);
    let server = Server::replying([Reply::data(status), Reply::data(nodes.collect())]).await;
    let membership = server.client(token()).membership().await.unwrap();
    (server, membership)
}

#[tokio::test]
async fn each_other_node_comes_with_its_own_fingerprint() {
    let (server, membership) = membership("127.0.0.1").await;
    let peers: Vec<_> = membership.peers.iter().map(|(at, pin)| format!("{at} {}", &pin.to_string()[..2])).collect();
    let port = server.address.port();
    assert_eq!(peers, [format!("https://127.0.0.2:{port} 22"), format!("https://[::1]:{port} 33")]);
    assert_eq!((membership.name.as_deref(), membership.size), (Some("lab"), 5));
}

#[tokio::test]
async fn through_a_tunnel_the_clusters_addresses_are_not_taken() {
    let (_, membership) = membership("127.0.0.9").await;
    assert_eq!((membership.peers, membership.size), (vec![], 5));
}
