//! Several endpoints for one cluster.

use std::net::SocketAddr;
use std::sync::Arc;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::pki_types::PrivateKeyDer;
use tokio_rustls::rustls::{ServerConfig, crypto};

use crate::login::{PASSWORD, saved, stranger};
use crate::support::{Lab, ONE_VM, columns};

const ANY_PORT: ([u8; 4], u16) = ([127, 0, 0, 1], 0);

#[tokio::test]
async fn an_apply_outlives_the_node_that_it_began_on_and_writes_nothing_twice() {
    let mut lab = Lab::new(ONE_VM).await;
    let first = lab.cluster.serve(ANY_PORT.into()).await.unwrap();
    lab.user.set("DROVER_URL", &format!("{}, {}", first.url(), lab.server.url()));
    lab.user.set("DROVER_FINGERPRINT", &format!("{},{}", first.fingerprint(), lab.server.fingerprint()));
    // It dies with the clone begun and not yet answered.
    lab.cluster.after_next("POST", "/clone", async move |_| drop(first));
    lab.cluster.lose_next_answer("POST", "/clone");

    let applied = lab.run("apply --yes").await.exits(0);
    assert_eq!(applied.stderr.matches(&format!("; going on with {}", lab.server.url())).count(), 1, "{applied}");
    assert_eq!(lab.writes().iter().filter(|write| write.path.ends_with("/clone")).count(), 1);
    assert_eq!(columns(&lab.guests().await.into(), &["name", "status"]), ["app running"]);
}

#[tokio::test]
async fn fingerprints_must_pair_up_with_the_nodes() {
    let lab = Lab::new(ONE_VM).await;
    let three = [lab.server.url(); 3].join(",");
    let two = [lab.server.fingerprint(); 2].join(",");
    let listed = lab.user.run_with(&[("DROVER_URL", &three), ("DROVER_FINGERPRINT", &two)], "list").await;
    listed.refuses(2, "give one for each node");
}

#[tokio::test]
async fn login_pins_each_node_that_is_named_and_keeps_them_at_the_next_login() {
    let lab = stranger().await;
    let first = lab.cluster.serve(ANY_PORT.into()).await.unwrap();
    let (urls, pins) = ([first.url(), lab.server.url()], [first.fingerprint(), lab.server.fingerprint()]);
    let login = format!("login {} --fingerprint {}", urls.join(","), pins.join(","));
    lab.user.run_with(&[("DROVER_TOKEN", lab.server.token())], &login).await.exits(0);
    lab.run(&format!("login {}", first.url())).await.exits(0);
    assert_eq!(columns(&saved(&lab.user)["clusters"]["simulated"]["endpoints"], &["fingerprint"]), pins);

    drop(first);
    assert!(lab.run("list").await.exits(0).stderr.starts_with("warning: cannot connect to"));
    drop(lab.server);
    let failed = lab.user.run("list").await.refuses(1, "check that the cluster `simulated` is up");
    assert_eq!(failed.stderr.matches("cannot connect to").count(), 2, "{failed}");
}

#[tokio::test]
async fn nodes_of_two_clusters_are_not_saved_as_one() {
    let (one, other) = (stranger().await, stranger().await);
    let (first, second) = (&one.server, &other.server);
    let pins = [first.fingerprint(), second.fingerprint()].join(",");
    let login = format!("login {},{} --fingerprint {pins} --user ops@pve --yes", first.url(), second.url());
    let refused = one.user.run_with(&[("DROVER_PASSWORD", PASSWORD)], &login).await;
    refused.refuses(2, &format!("{} is of another cluster", second.url()));
    assert_eq!(one.run("clusters --json").await.json(), json!([]));
}

#[tokio::test]
async fn the_nodes_that_a_cluster_tells_of_are_pinned_and_take_over() {
    let lab = stranger().await;
    let listener = TcpListener::bind(SocketAddr::from(ANY_PORT)).await.unwrap();
    let address = listener.local_addr().unwrap();
    let peer = lab.cluster.serve(([127, 0, 0, 2], address.port()).into()).await.unwrap();
    let answers = json!({
        "/access/domains": [],
        "/access/permissions?path=%2F": { "/": { "Sys.Audit": 1 } },
        "/version": { "version": "9.0.3" },
        "/cluster/status": [
            { "type": "cluster", "name": "lab" },
            { "type": "node", "name": "pve1", "ip": "127.0.0.1", "local": 1 },
            { "type": "node", "name": "pve2", "ip": "127.0.0.2", "local": 0 },
        ],
        "/nodes": [{ "node": "pve2", "ssl_fingerprint": peer.fingerprint() }],
    });
    let first = tokio::spawn(answer_from(answers, listener));
    let variables = [("DROVER_TOKEN", lab.server.token()), ("DROVER_INSECURE", "1")];
    for (flags, count) in [("--no-discovery", 1), ("", 2)] {
        let ended = lab.user.run_with(&variables, &format!("login {address} --json {flags}")).await.exits(0);
        assert_eq!(ended.json()["endpoints"].as_array().unwrap().len(), count);
    }
    assert_eq!(lab.cluster.requests(), []);

    first.abort();
    first.await.unwrap_err();
    let listed = lab.run("list --cluster lab").await.exits(0);
    assert!(listed.stderr.contains(&format!("going on with {}", peer.url())) && listed.stdout.contains("debian-13"));
}

/// A node whose cluster knows it by a loopback address, as the simulator's never does.
async fn answer_from(answers: Value, listener: TcpListener) {
    let identity = rcgen::generate_simple_self_signed(["pve1".to_owned()]).unwrap();
    let key = PrivateKeyDer::Pkcs8(identity.signing_key.serialize_der().into());
    let config = ServerConfig::builder_with_provider(Arc::new(crypto::aws_lc_rs::default_provider()));
    let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let acceptor =
        TlsAcceptor::from(Arc::new(config.with_single_cert(vec![identity.cert.der().clone()], key).unwrap()));
    loop {
        let Ok(stream) = acceptor.accept(listener.accept().await.unwrap().0).await else { continue };
        let (mut stream, mut head) = (BufReader::new(stream), String::new());
        while stream.read_line(&mut head).await.unwrap() > "\r\n".len() {}
        let path = head.split(' ').nth(1).unwrap().trim_start_matches("/api2/json");
        let body = json!({ "data": answers[path] }).to_string();
        let answer = format!("HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}", body.len());
        stream.write_all(answer.as_bytes()).await.unwrap();
        stream.flush().await.unwrap();
    }
}
