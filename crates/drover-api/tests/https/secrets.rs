//! Nothing that was sent in confidence comes back out.

use std::sync::{Arc, Mutex};

use drover_api::{Client, Error, Method, Request};
use serde_json::json;

use crate::server::{Reply, Server};
use crate::tasks::{ended, log, upid};
use crate::{password, token};

fn assert_hidden(shown: &str, secrets: &[&str]) {
    assert!(shown.contains("********"), "{shown}");
    for secret in secrets {
        assert!(!shown.contains(secret), "{secret} is in {shown}");
    }
}

fn every_form_of(error: &Error) -> String {
    format!("{error} {error:?} {}", serde_json::to_string(error).unwrap())
}

fn set_password(secret: &str) -> Request {
    Request::new(Method::Post, ["config"]).with("cipassword", secret)
}

#[tokio::test]
async fn a_server_that_repeats_the_request_reveals_nothing() {
    let server = Server::answering(|seen| {
        if seen.path == "/access/ticket" {
            return Reply::data(json!({ "ticket": "PVE:ops@pve::signature", "CSRFPreventionToken": "1:forgery" }));
        }
        let echo = format!("{:?} {} {:?}", seen.headers, seen.body, seen.field("cipassword"));
        Reply::raw("400 Bad", &json!({ "message": echo, "errors": { "cipassword": echo } }).to_string())
    })
    .await;
    for credentials in [token(), password()] {
        let error = server.client(credentials).call(&set_password("hunter2 & co")).await.unwrap_err();
        assert_hidden(&every_form_of(&error), &["hunter2", "0a1b2c3d", "signature", "forgery"]);
    }
}

#[tokio::test]
async fn a_secret_read_with_its_newline_is_masked_without_it() {
    let server = Server::replying([Reply::refusal(500, "cannot use hunter2")]).await;
    let error = server.client(token()).call(&set_password("hunter2\n")).await.unwrap_err();
    assert_eq!(error.message(), "cannot use ********");
}

#[tokio::test]
async fn a_task_s_status_log_and_warnings_are_masked() {
    let (started, lines) = (Reply::data(json!(upid(1))), log(&["WARN: hunter2 is weak"]));
    let replies = [started.clone(), ended("bad hunter2"), lines.clone(), started, ended("WARNINGS: 1"), lines];
    let client = Server::replying(replies).await.client(token());
    assert_hidden(&every_form_of(&client.run(&set_password("hunter2")).await.unwrap_err()), &["hunter2"]);
    assert_eq!(client.run(&set_password("hunter2")).await.unwrap().warnings, ["******** is weak"]);
}

#[tokio::test]
async fn the_observer_sees_every_exchange_and_no_secret() {
    let server = Server::replying([Reply::data(json!({ "ticket": "PVE:signature" })), Reply::hang_up()]).await;
    let exchanges = Arc::new(Mutex::new(Vec::new()));
    let record = exchanges.clone();
    let connection = server.connection(password()).observed(move |seen| record.lock().unwrap().push(seen.clone()));
    let request = set_password("abc").with("password", "hunter2").with("description", "root: hunter2");
    Client::new(connection).unwrap().call(&request).await.unwrap_err();

    let exchanges = exchanges.lock().unwrap();
    let outline: Vec<_> = exchanges.iter().map(|exchange| (&*exchange.request, exchange.status)).collect();
    assert_eq!(outline, [("POST /access/ticket", Some(200)), ("POST /config", None)]);
    assert_eq!(exchanges[0].parameters[0], ("username".to_owned(), "ops@pve".to_owned()));
    assert_hidden(&format!("{exchanges:?}"), &["sesame", "abc", "hunter2", "signature"]);
}

#[tokio::test]
async fn debug_output_names_the_login_and_no_more() {
    let server = Server::replying([]).await;
    for credentials in [token(), password().with_second_factor("123456")] {
        let shown = format!("{credentials:?} {:?}", server.client(credentials.clone()));
        assert!(shown.contains(credentials.identity()), "{shown}");
        assert!(["0a1b2c3d", "sesame", "123456"].iter().all(|secret| !shown.contains(secret)), "{shown}");
    }
}

#[tokio::test]
async fn a_password_that_is_one_of_proxmoxs_words_does_not_change_what_they_mean() {
    let server = Server::answering(|_| Reply::raw("500 QEMU guest agent is not running", "")).await;
    let error = server.client(token()).call(&set_password("guest")).await.unwrap_err();
    assert_hidden(&every_form_of(&error), &["guest"]);
    assert!(error.is_of_silent_agent());
}
