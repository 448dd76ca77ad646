//! Proxmox's reason reaches the caller whole, wherever the server put it.

use drover_api::{Error, ErrorKind};
use serde_json::json;

use crate::server::{Reply, Server};
use crate::{token, write};

const NO_DATA: &str = r#"{"data":null}"#;

async fn error_from(reply: Reply) -> Error {
    write(&Server::replying([reply]).await.client(token())).await.unwrap_err()
}

#[tokio::test]
async fn each_refused_parameter_keeps_its_reason() {
    let errors = json!({ "net0": "invalid format - format error\nnet0.tag: too large\n", "cores": "too few" });
    let body = json!({ "data": null, "errors": errors }).to_string();
    let error = error_from(Reply::raw("400 Parameter verification failed.", &body)).await;
    assert_eq!((error.kind(), error.status(), error.request()), (ErrorKind::Parameter, Some(400), "POST /pools"));
    assert_eq!(
        error.to_string(),
        "Parameter verification failed.\ncores: too few\nnet0: invalid format - format error\nnet0.tag: too large"
    );
}

#[tokio::test]
async fn the_message_outranks_the_phrase_that_holds_its_first_line() {
    let message = "clone failed:\ncan't lock file '/var/lock/é' - got timeout";
    let error = error_from(Reply::refusal(500, message)).await;
    assert_eq!((error.kind(), error.message()), (ErrorKind::Busy, message));
}

#[tokio::test]
async fn older_servers_give_only_the_phrase() {
    let long = format!("VM is locked (backup) {}", "x".repeat(20_000));
    for (phrase, body) in [("VM is locked (backup)", NO_DATA), ("VM is locked (backup)", ""), (&long, NO_DATA)] {
        let error = error_from(Reply::raw(&format!("500 {phrase}"), body)).await;
        assert_eq!((error.kind(), error.message()), (ErrorKind::Locked, phrase));
    }
}

#[tokio::test]
async fn a_body_that_is_not_json_is_shown_unless_it_is_a_page() {
    for (head, body, kind, message) in [
        ("501 for data", "for data too large\n", ErrorKind::Refused, "for data too large"),
        ("502 Bad Gateway", "<html>nginx</html>", ErrorKind::OutcomeUnknown, "502 Bad Gateway"),
        ("404 Not Found", "\n<!DOCTYPE html>", ErrorKind::BadAnswer, "404 Not Found"),
    ] {
        let error = error_from(Reply::raw(head, body)).await;
        assert_eq!((error.kind(), error.message()), (kind, message));
    }
}

#[tokio::test]
async fn errors_of_an_odd_shape_do_not_hide_the_message() {
    let error = error_from(Reply::raw("500 first", r#"{"message":"first\nsecond","errors":[]}"#)).await;
    assert_eq!(error.to_string(), "first\nsecond");
}

#[tokio::test]
async fn a_refusal_with_no_words_shows_its_status() {
    for (head, message) in [("500 Internal Server Error", "500 Internal Server Error"), ("595 ", "HTTP status 595")] {
        assert_eq!(error_from(Reply::raw(head, "")).await.message(), message);
    }
}

#[tokio::test]
async fn a_failed_hop_says_whether_the_request_may_have_run() {
    for (status, kind) in [(595, ErrorKind::NodeUnreachable), (596, ErrorKind::OutcomeUnknown)] {
        let error = error_from(Reply::raw(&format!("{status} Connection timed out"), "")).await;
        assert_eq!((error.kind(), error.status(), error.message()), (kind, Some(status), "Connection timed out"));
    }
}

#[tokio::test]
async fn a_success_that_is_not_proxmox_s_is_a_bad_answer() {
    for body in ["", "<html>Sign in</html>", "{}", "[]", r#"{"data":"#, &"[".repeat(100_000)] {
        assert_eq!(error_from(Reply::raw("200 OK", body)).await.kind(), ErrorKind::BadAnswer);
    }
}

#[tokio::test]
async fn a_migration_to_the_guest_s_own_node_has_nothing_to_do() {
    let body = json!({ "data": null, "errors": { "target": "target is local node." } }).to_string();
    let error = error_from(Reply::raw("400 Parameter verification failed.", &body)).await;
    assert_eq!(error.kind(), ErrorKind::AlreadyInState);
}
