//! Several nodes for one cluster.

use std::sync::{Arc, Mutex};

use drover_api::{Client, Connection, Credentials, Endpoint, ErrorKind, Trust, Upload};
use serde_json::json;
use tokio::net::TcpSocket;

use crate::certificates::Identity;
use crate::server::{Reply, Server};
use crate::{password, read, token, write};

type Node = (Endpoint, Trust);

fn node(server: &Server) -> Node {
    let connection = server.connection(token());
    (connection.endpoint, connection.trust)
}

/// Bound but not listening, so that nobody else can take the port.
fn closed_port() -> (TcpSocket, Node) {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let endpoint = socket.local_addr().unwrap().to_string().parse().unwrap();
    (socket, (endpoint, Trust::Insecure))
}

/// A client, and what it has told of each failover.
fn client_of(credentials: Credentials, nodes: &[Node]) -> (Client, Arc<Mutex<Vec<String>>>) {
    let told = Arc::new(Mutex::new(Vec::new()));
    let record = told.clone();
    let mut connection = Connection::new(nodes[0].0.clone(), credentials, nodes[0].1.clone())
        .on_failover(move |reason, next| record.lock().unwrap().push(format!("{:?} -> {next}", reason.kind())));
    connection.fallbacks = nodes[1..].to_vec();
    (Client::new(connection).unwrap(), told)
}

fn lost_answers() -> [Reply; 3] {
    let cut_short = Reply::Closing("HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n{\"data\":".to_owned());
    [Reply::hang_up(), cut_short, Reply::raw("504 Gateway Timeout", "")]
}

#[tokio::test]
async fn writes_that_were_not_delivered_go_on_and_that_is_told_once() {
    let ((_socket, closed), up) = (closed_port(), Server::presenting(Identity::new()).await);
    let (client, told) = client_of(token(), &[closed.clone(), closed, node(&up)]);
    let (first, second, third) = tokio::join!(write(&client), write(&client), write(&client));
    assert_eq!([first.unwrap(), second.unwrap(), third.unwrap()], [1, 1, 1]);
    assert_eq!(up.paths(), ["/pools"; 3]);
    assert_eq!(*told.lock().unwrap(), [format!("Unreachable -> https://{}", up.address)]);
}

#[tokio::test]
async fn a_write_whose_answer_is_lost_goes_to_no_other_node() {
    for lost in lost_answers() {
        let (_socket, closed) = closed_port();
        let (failing, up) = (Server::replying([lost]).await, Server::presenting(Identity::new()).await);
        let (client, _) = client_of(token(), &[closed, node(&failing), node(&up)]);
        assert_eq!(write(&client).await.unwrap_err().kind(), ErrorKind::OutcomeUnknown);
        read(&client).await.unwrap();
        assert_eq!((failing.paths(), up.paths()), (vec!["/pools".to_owned()], vec!["/version".to_owned()]));
    }
}

#[tokio::test]
async fn an_upload_goes_on_whole_only_if_it_was_not_delivered() {
    let (_socket, closed) = closed_port();
    let (failing, spare) = (Server::answering(|_| Reply::hang_up()).await, Server::presenting(Identity::new()).await);
    let (client, _) = client_of(token(), &[closed, node(&failing), node(&spare)]);
    let upload = Upload::of_bytes("pve1", "local", "iso", "a.iso", "the image's bytes");
    assert_eq!(client.upload(&upload, &|_, _| ()).await.unwrap_err().kind(), ErrorKind::OutcomeUnknown);
    assert!(failing.seen()[0].body.contains("the image's bytes") && spare.seen().is_empty());
}

#[tokio::test]
async fn a_read_whose_answer_is_lost_goes_on_and_the_next_call_starts_there() {
    for lost in lost_answers() {
        let failing = Server::replying([lost.clone(), lost]).await;
        let up = Server::presenting(Identity::new()).await;
        let (client, _) = client_of(token(), &[node(&failing), node(&failing), node(&up)]);
        read(&client).await.unwrap();
        write(&client).await.unwrap();
        assert_eq!(failing.paths(), ["/version"; 2]);
        assert_eq!(up.paths(), ["/version", "/pools"]);
    }
}

#[tokio::test]
async fn a_refusal_is_an_answer_and_moves_nothing() {
    let refusals = [401, 403, 500, 595, 596].map(|status| Reply::refusal(status, "no"));
    let (first, second) = (Server::replying(refusals.clone()).await, Server::presenting(Identity::new()).await);
    let (client, _) = client_of(token(), &[node(&first), node(&second)]);
    for _ in refusals {
        write(&client).await.unwrap_err();
    }
    assert!(second.seen().is_empty());
}

#[tokio::test]
async fn each_node_is_held_to_its_own_certificate() {
    let (changed, up) = (Server::presenting(Identity::new()).await, Server::presenting(Identity::new()).await);
    let (client, told) = client_of(token(), &[(node(&changed).0, node(&up).1), node(&up)]);
    write(&client).await.unwrap();
    assert!(changed.seen().is_empty());
    assert_eq!(*told.lock().unwrap(), [format!("Certificate -> https://{}", up.address)]);
}

#[tokio::test]
async fn when_no_node_answers_each_is_named() {
    let ((_first, one), (_second, other)) = (closed_port(), closed_port());
    let (client, told) = client_of(token(), &[one.clone(), other.clone()]);
    let error = write(&client).await.unwrap_err();
    let named: Vec<_> = error.message().lines().map(|line| line.split(": ").next().unwrap().to_owned()).collect();
    assert_eq!(named, [one.0, other.0].map(|endpoint| format!("cannot connect to {endpoint}")));
    assert!(error.kind() == ErrorKind::Unreachable && told.lock().unwrap().is_empty());
}

#[tokio::test]
async fn a_password_goes_on_to_the_next_node_and_a_code_does_not() {
    let half = Reply::data(json!({ "ticket": "PVE:!tfa!half", "NeedTFA": 1 }));
    let (first, second) =
        (Server::replying([Reply::hang_up()]).await, Server::replying([half, Reply::hang_up()]).await);
    let (client, _) = client_of(password().with_second_factor("123456"), &[node(&first), node(&second)]);
    write(&client).await.unwrap_err();
    assert_eq!(first.paths(), ["/access/ticket"]);
    assert_eq!(second.seen()[1].field("password").unwrap(), "totp:123456");
}
