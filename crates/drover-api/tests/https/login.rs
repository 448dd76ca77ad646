//! Tokens, tickets and second factors.

use std::time::Duration;

use drover_api::ErrorKind;
use serde_json::json;

use crate::server::{Reply, Seen, Server};
use crate::{PASSWORD, TOKEN, password, read, skip, token, write};

const HOUR: Duration = Duration::from_secs(3600);
const LOGIN: &str = "/access/ticket";
const CHALLENGE: &str = "PVE:!tfa!%7B%7D:1::half";

fn ticket(name: &str) -> Reply {
    Reply::data(json!({ "ticket": format!("PVE:{name}+/="), "CSRFPreventionToken": format!("csrf:{name}") }))
}

fn challenge() -> Reply {
    Reply::data(json!({ "ticket": CHALLENGE, "CSRFPreventionToken": "csrf:half", "NeedTFA": 1 }))
}

fn done() -> Reply {
    Reply::data(json!(null))
}

fn denied() -> Reply {
    Reply::refusal(401, "authentication failure")
}

fn assert_carries(seen: &Seen, name: &str) {
    assert_eq!(seen.header("cookie"), Some(&*format!("PVEAuthCookie=PVE:{name}+/=")));
    assert_eq!(seen.header("csrfpreventiontoken"), Some(&*format!("csrf:{name}")));
}

fn passwords_sent(server: &Server) -> Vec<String> {
    server.seen().iter().filter_map(|seen| seen.field("password")).collect()
}

#[tokio::test]
async fn a_token_goes_in_its_header_and_needs_no_login() {
    let server = Server::replying([done()]).await;
    write(&server.client(token())).await.unwrap();
    let seen = &server.seen()[0];
    assert_eq!(seen.header("authorization"), Some(&*format!("PVEAPIToken={TOKEN}")));
    assert_eq!((seen.header("cookie"), seen.header("csrfpreventiontoken")), (None, None));
}

#[tokio::test]
async fn a_refused_token_is_not_sent_again() {
    let server = Server::replying([denied()]).await;
    assert_eq!(read(&server.client(token())).await.unwrap_err().kind(), ErrorKind::Unauthenticated);
    assert_eq!(server.seen().len(), 1);
}

#[tokio::test]
async fn calls_at_the_same_time_share_one_login() {
    let server = Server::replying([ticket("first"), done(), done()]).await;
    let client = server.client(password());
    tokio::try_join!(write(&client), write(&client)).unwrap();
    assert_eq!(server.paths(), [LOGIN, "/pools", "/pools"]);
    let seen = server.seen();
    assert_eq!((&*seen[0].method, &*seen[0].query), ("POST", ""));
    assert_eq!(
        (seen[0].field("username").unwrap(), passwords_sent(&server)),
        ("ops@pve".into(), vec![PASSWORD.into()])
    );
    seen[1..].iter().for_each(|seen| assert_carries(seen, "first"));
}

#[tokio::test]
async fn a_wrong_password_is_tried_once() {
    let server = Server::replying([denied()]).await;
    let client = server.client(password());
    let (first, second) = tokio::join!(read(&client), read(&client));
    for outcome in [first, second, read(&client).await] {
        assert_eq!(outcome.unwrap_err().kind(), ErrorKind::Unauthenticated);
    }
    assert_eq!(server.paths(), [LOGIN]);
}

#[tokio::test]
async fn a_login_that_broke_down_fails_those_waiting_and_no_later_call() {
    for failure in [Reply::raw("595 Connection refused", ""), Reply::raw("200 OK", "<p>Back soon</p>")] {
        let server = Server::replying([failure, ticket("first"), done()]).await;
        let client = server.client(password());
        let (first, second) = tokio::join!(write(&client), write(&client));
        assert_eq!(first.unwrap_err().message(), second.unwrap_err().message());
        write(&client).await.unwrap();
        assert_eq!(server.paths(), [LOGIN, LOGIN, "/pools"]);
    }
}

#[tokio::test]
async fn a_write_is_known_to_be_unsent_when_the_login_got_no_answer() {
    let server = Server::replying([Reply::hang_up()]).await;
    assert_eq!(write(&server.client(password())).await.unwrap_err().kind(), ErrorKind::Unreachable);
}

#[tokio::test]
async fn an_old_ticket_is_traded_for_a_new_one() {
    let server = Server::replying([ticket("first"), done(), done(), ticket("second"), done()]).await;
    let client = server.client(password());
    for time in [Duration::ZERO, HOUR / 2, HOUR / 2] {
        skip(time).await;
        write(&client).await.unwrap();
    }
    assert_eq!(passwords_sent(&server), [PASSWORD, "PVE:first+/="]);
    assert_carries(&server.seen()[2], "first");
    assert_carries(&server.seen()[4], "second");
}

#[tokio::test]
async fn a_ticket_too_old_to_trade_is_replaced_by_password() {
    let server = Server::replying([ticket("first"), done(), ticket("second"), done()]).await;
    let client = server.client(password());
    write(&client).await.unwrap();
    skip(HOUR * 2).await;
    write(&client).await.unwrap();
    assert_eq!(passwords_sent(&server), [PASSWORD, PASSWORD]);
}

#[tokio::test]
async fn a_refused_trade_falls_back_on_the_password() {
    let server = Server::replying([ticket("first"), done(), denied(), ticket("second"), done()]).await;
    let client = server.client(password());
    write(&client).await.unwrap();
    skip(HOUR).await;
    write(&client).await.unwrap();
    assert_eq!(passwords_sent(&server), [PASSWORD, "PVE:first+/=", PASSWORD]);
}

#[tokio::test]
async fn a_ticket_stays_in_use_while_it_cannot_be_traded() {
    let server = Server::replying([ticket("first"), done(), Reply::hang_up(), done()]).await;
    let client = server.client(password());
    write(&client).await.unwrap();
    skip(HOUR).await;
    write(&client).await.unwrap();
    assert_carries(&server.seen()[3], "first");
}

#[tokio::test]
async fn calls_refused_for_an_expired_ticket_share_one_new_login() {
    let logins = std::sync::Mutex::new(["first", "second"].into_iter());
    let server = Server::answering(move |seen| match seen.header("csrfpreventiontoken") {
        None => logins.lock().unwrap().next().map_or_else(denied, ticket),
        Some("csrf:second") => done(),
        Some(_) => denied(),
    })
    .await;
    let client = server.client(password());
    tokio::try_join!(write(&client), write(&client), write(&client)).unwrap();
    assert_eq!(passwords_sent(&server), [PASSWORD, PASSWORD]);
}

#[tokio::test]
async fn a_call_that_a_fresh_ticket_does_not_help_fails() {
    let server = Server::replying([ticket("first"), denied(), ticket("second"), denied()]).await;
    assert_eq!(write(&server.client(password())).await.unwrap_err().kind(), ErrorKind::Unauthenticated);
    assert_eq!(server.paths(), [LOGIN, "/pools", LOGIN, "/pools"]);
}

#[tokio::test]
async fn a_second_factor_without_an_answer_is_reported() {
    let server = Server::replying([challenge()]).await;
    let error = read(&server.client(password())).await.unwrap_err();
    assert_eq!((error.kind(), error.message()), (ErrorKind::SecondFactor, "ops@pve has a second factor"));
    assert_eq!(server.paths(), [LOGIN]);
}

#[tokio::test]
async fn a_second_factor_is_answered() {
    for (typed, sent) in [("123 456\n", "totp:123456"), ("recovery:ab12-cd34", "recovery:ab12-cd34")] {
        let server = Server::replying([challenge(), ticket("full"), done()]).await;
        write(&server.client(password().with_second_factor(typed))).await.unwrap();
        assert_eq!(passwords_sent(&server), [PASSWORD, sent]);
        assert_eq!(server.seen()[1].field("tfa-challenge").unwrap(), CHALLENGE);
        assert_carries(&server.seen()[2], "full");
    }
}

#[tokio::test]
async fn a_wrong_second_factor_is_told_from_a_wrong_password() {
    let server = Server::replying([challenge(), denied()]).await;
    let error = read(&server.client(password().with_second_factor("000000"))).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::SecondFactor);
    assert_eq!(error.message(), "the second factor of ops@pve was refused: authentication failure");
}

#[tokio::test]
async fn a_second_factor_is_never_answered_twice_with_one_code() {
    let server = Server::replying([challenge(), ticket("full"), denied(), challenge()]).await;
    let error = write(&server.client(password().with_second_factor("123456"))).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::SecondFactor);
    assert_eq!(passwords_sent(&server), [PASSWORD, "totp:123456", PASSWORD]);
}
