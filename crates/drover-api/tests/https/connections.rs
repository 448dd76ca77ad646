//! What goes on the wire, and what happens when nothing sensible comes back.

use std::io::ErrorKind::WouldBlock;
use std::process::Command;
use std::time::Duration;

use drover_api::{Client, ErrorKind, Method, Request, Trust};
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpSocket};

use crate::certificates::Identity;
use crate::server::{Reply, Server};
use crate::{client_at, read, skip, token, write};

#[tokio::test]
async fn calls_in_a_row_share_a_connection() {
    let server = Server::presenting(Identity::new()).await;
    let client = server.client(token());
    for _ in 0..3 {
        read(&client).await.unwrap();
        write(&client.clone()).await.unwrap();
    }
    assert_eq!(server.seen().iter().map(|seen| seen.connection).collect::<Vec<_>>(), [0; 6]);
}

#[tokio::test]
async fn parameters_go_where_proxmox_reads_them() {
    let server = Server::presenting(Identity::new()).await;
    let client = server.client(token());
    for method in [Method::Get, Method::Delete, Method::Post, Method::Put] {
        client.call(&Request::new(method, ["pools", "a b"]).with("tags", "x;y")).await.unwrap();
    }
    client.call(&Request::new(Method::Post, ["start"])).await.unwrap();
    let seen = server.seen();
    let sent: Vec<_> = seen.iter().map(|s| (&*s.method, &*s.path, &*s.query, &*s.body)).collect();
    let (path, form) = ("/pools/a%20b", "tags=x%3By");
    assert_eq!(sent[..2], [("GET", path, form, ""), ("DELETE", path, form, "")]);
    assert_eq!(sent[2..4], [("POST", path, "", form), ("PUT", path, "", form)]);
    assert_eq!(seen[2].header("content-type"), Some("application/x-www-form-urlencoded"));
    assert_eq!(seen[4].header("content-length"), Some("0"));
}

#[tokio::test]
async fn a_name_cannot_turn_a_call_into_another() {
    let server = Server::presenting(Identity::new()).await;
    let request = Request::new(Method::Delete, ["nodes", "pve1", "qemu", "100", "snapshot", ".."]);
    assert_eq!(server.client(token()).call(&request).await.unwrap_err().kind(), ErrorKind::Parameter);
    assert!(server.seen().is_empty());
}

#[tokio::test]
async fn a_lost_answer_repeats_a_read_once_and_a_write_never() {
    let cut_short = Reply::Closing("HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n{\"data\":".to_owned());
    for lost in [Reply::hang_up(), cut_short, Reply::raw("596 Connection timed out", "")] {
        let server = Server::replying([lost.clone(), Reply::data(json!(1)), lost.clone(), lost.clone(), lost]).await;
        let client = server.client(token());
        assert_eq!(read(&client).await.unwrap(), 1);
        assert_eq!(read(&client).await.unwrap_err().kind(), ErrorKind::OutcomeUnknown);
        assert_eq!(write(&client).await.unwrap_err().kind(), ErrorKind::OutcomeUnknown);
        assert_eq!(server.paths(), ["/version", "/version", "/version", "/version", "/pools"]);
    }
}

#[tokio::test]
async fn a_write_that_times_out_may_have_run() {
    let server = Server::replying([Reply::Never]).await;
    let mut connection = server.connection(token());
    connection.timeout = Duration::from_secs(20);
    let client = Client::new(connection).unwrap();
    let (outcome, ()) = tokio::join!(write(&client), async {
        server.until_seen(1).await;
        skip(Duration::from_secs(20)).await;
    });
    let error = outcome.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::OutcomeUnknown);
    assert_eq!(error.message(), format!("no answer from https://{}: timed out", server.address));
}

#[tokio::test(start_paused = true)]
async fn a_handshake_that_times_out_delivered_nothing() {
    let silent = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let error = write(&client_at(silent.local_addr().unwrap(), token(), Trust::Insecure)).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unreachable);
    assert!(error.message().ends_with("timed out"), "{error}");
}

#[tokio::test]
async fn a_closed_port_is_reported_with_the_reason() {
    // Bound but not listening, so that nobody else can take the port.
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = socket.local_addr().unwrap();
    let error = write(&client_at(address, token(), Trust::Insecure)).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unreachable);
    assert!(error.message().starts_with(&format!("cannot connect to https://{address}: ")), "{error}");
    assert!(error.message().contains("refused"), "{error}");
}

#[tokio::test]
async fn plain_http_on_the_port_is_explained() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let client = client_at(listener.local_addr().unwrap(), token(), Trust::Insecure);
    let (outcome, _socket) = tokio::join!(write(&client), async {
        let (mut socket, _) = listener.accept().await.unwrap();
        socket.read_u8().await.unwrap();
        socket.write_all(b"HTTP/1.1 400 Bad Request\r\n\r\n").await.unwrap();
        socket
    });
    let error = outcome.unwrap_err();
    assert!(error.message().ends_with("does not speak HTTPS; Proxmox's API is usually on port 8006"), "{error}");
    assert!(!error.kind().is_transient());
}

#[tokio::test]
async fn a_redirect_is_shown_and_not_followed() {
    let elsewhere = Server::presenting(Identity::new()).await;
    let target = format!("https://{}/api2/json/pools", elsewhere.address);
    let server = Server::replying([Reply::raw(&format!("307 Temporary Redirect\r\nLocation: {target}"), "")]).await;
    let error = write(&client_at(server.address, token(), Trust::Insecure)).await.unwrap_err();
    assert!(elsewhere.seen().is_empty());
    assert_eq!((error.kind(), error.status()), (ErrorKind::BadAnswer, Some(307)));
    assert_eq!(error.message(), format!("the server redirects to {target}, and redirects are not followed"));
}

/// A process cannot safely change its own environment, so this runs another test in a child.
#[test]
fn proxy_variables_are_ignored() {
    let proxy = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    proxy.set_nonblocking(true).unwrap();
    let url = format!("http://{}", proxy.local_addr().unwrap());
    let child = Command::new(std::env::current_exe().unwrap())
        .args(["--exact", "connections::calls_in_a_row_share_a_connection"])
        .envs(["HTTPS_PROXY", "https_proxy", "ALL_PROXY", "all_proxy"].map(|name| (name, &url)))
        .env_remove("NO_PROXY")
        .env_remove("no_proxy")
        .output()
        .unwrap();
    assert_eq!(proxy.accept().unwrap_err().kind(), WouldBlock);
    assert!(String::from_utf8_lossy(&child.stdout).contains("ok. 1 passed"), "{child:?}");
}
