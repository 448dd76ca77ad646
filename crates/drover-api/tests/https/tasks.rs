//! Waiting for tasks.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use drover_api::{Client, Error, ErrorKind, Method, Request, TaskEnd, Upid};
use serde_json::{Value, json};
use tokio::task::JoinSet;

use crate::server::{Reply, Server};
use crate::{skip, token};

const LISTING: &str = "/nodes/pve2/tasks";
const MANY: usize = 30;

pub(crate) fn upid(number: usize) -> Upid {
    Upid::in_answer(&json!(format!("UPID:pve2:{number:08X}:00000001:60000000:qmstart:100:ci@pve!deploy:"))).unwrap()
}

pub(crate) fn ended(exit: &str) -> Reply {
    Reply::data(json!({ "status": "stopped", "exitstatus": exit }))
}

pub(crate) fn log(lines: &[&str]) -> Reply {
    Reply::data(lines.iter().zip(1..).map(|(line, n)| json!({ "n": n, "t": line })).collect())
}

fn running() -> Reply {
    Reply::data(json!({ "status": "running" }))
}

fn no_route() -> Reply {
    Reply::raw("595 No route to host", "")
}

/// Starts a task, about which the server then says these things.
async fn run(replies: impl IntoIterator<Item = Reply>) -> (Result<TaskEnd, Error>, Server) {
    let server = Server::replying([Reply::data(json!(upid(1)))].into_iter().chain(replies)).await;
    let outcome = server.client(token()).run(&Request::new(Method::Post, ["nodes", "pve1", "start"])).await;
    (outcome, server)
}

#[tokio::test]
async fn a_task_is_followed_to_its_end_on_its_own_node() {
    let (outcome, server) = run([running(), running(), ended("OK")]).await;
    let end = outcome.unwrap();
    assert_eq!((end.upid, end.warnings), (Some(upid(1)), vec![]));
    assert_eq!(server.paths()[1..], vec![format!("{LISTING}/{}/status", upid(1)); 3]);
}

#[tokio::test]
async fn a_call_without_a_task_is_done_at_once() {
    let client = Server::replying([Reply::data(Value::Null)]).await.client(token());
    assert_eq!(client.run(&Request::new(Method::Put, ["config"])).await.unwrap().upid, None);
}

#[tokio::test]
async fn warnings_are_a_success_with_their_text() {
    let (outcome, _) = run([ended("WARNINGS: 1"), log(&["starting", "WARN: no efidisk", "TASK WARNINGS: 1"])]).await;
    assert_eq!(outcome.unwrap().warnings, ["no efidisk"]);
    let (outcome, _) = run([ended("WARNINGS: 1"), no_route()]).await;
    assert_eq!(outcome.unwrap().warnings, ["WARNINGS: 1"]);
}

#[tokio::test]
async fn an_error_that_begins_like_a_warning_is_a_failure() {
    let (outcome, _) = run([ended("WARNINGS from the hook script are fatal"), log(&[])]).await;
    assert_eq!(outcome.unwrap_err().kind(), ErrorKind::Refused);
}

#[tokio::test]
async fn a_failure_carries_its_reason_and_the_end_of_its_log() {
    let steps: Vec<_> = (1..=100).map(|step| format!("step {step}")).collect();
    let mut lines: Vec<_> = steps.iter().map(String::as_str).collect();
    lines.extend(["transferred 1.0 GiB of 2.0 GiB", "", "TASK ERROR: VM is locked (backup)"]);
    let (outcome, server) = run([ended("VM is locked (backup)"), log(&lines)]).await;
    let error = outcome.unwrap_err();
    assert_eq!((error.kind(), error.message()), (ErrorKind::Locked, "VM is locked (backup)"));
    assert_eq!((error.request(), error.task()), ("POST /nodes/pve1/start", Some(&upid(1))));
    assert_eq!(error.log(), &steps[80..]);
    assert_eq!(server.seen()[2].query, "limit=0");
}

#[tokio::test]
async fn a_worker_that_left_no_result_has_an_unknown_outcome() {
    for status in [ended("unexpected status"), Reply::data(json!({ "status": "stopped" }))] {
        let error = run([status, log(&["no content"])]).await.0.unwrap_err();
        assert_eq!((error.kind(), error.message()), (ErrorKind::OutcomeUnknown, "unexpected status"));
        assert!(error.log().is_empty());
    }
}

#[tokio::test]
async fn a_node_may_stop_answering_for_a_while() {
    let outage = [no_route(), Reply::hang_up(), Reply::hang_up(), Reply::raw("596 Broken pipe", ""), no_route()];
    let (outcome, _) = run([running()].into_iter().chain(outage).chain([running(), ended("OK")])).await;
    assert_eq!(outcome.unwrap().upid, Some(upid(1)));
}

#[tokio::test]
async fn a_node_that_stays_silent_leaves_the_outcome_unknown() {
    let server = Server::answering(|_| no_route()).await;
    let (client, task) = (server.client(token()), upid(1));
    let (outcome, ()) = tokio::join!(client.wait(&task), async {
        server.until_seen(2).await;
        skip(Duration::from_secs(61)).await;
    });
    let error = outcome.unwrap_err();
    assert_eq!((error.kind(), error.task()), (ErrorKind::OutcomeUnknown, Some(&task)));
    assert!(error.message().starts_with("lost sight of the task: "), "{error}");
}

#[tokio::test]
async fn a_task_that_may_not_be_read_is_not_reported_as_failed() {
    let error = run([Reply::refusal(403, "Permission check failed")]).await.0.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::OutcomeUnknown);
    assert_eq!(error.message(), "lost sight of the task: Permission check failed");
}

/// A node that gives `early` to the first five listings, during which every task runs. Then they have all ended.
async fn node_listing(early: Reply) -> Server {
    let listings = AtomicUsize::new(0);
    Server::answering(move |seen| match seen.path == LISTING {
        true if listings.fetch_add(1, Ordering::SeqCst) < 5 => early.clone(),
        true => Reply::data(json!([])),
        false if listings.load(Ordering::SeqCst) <= 5 => running(),
        false => ended("OK"),
    })
    .await
}

async fn wait_for_many(client: Client) {
    let wait = |number| {
        let client = client.clone();
        async move { client.wait(&upid(number)).await }
    };
    for outcome in (0..MANY).map(wait).collect::<JoinSet<_>>().join_all().await {
        outcome.unwrap();
    }
}

/// Each task is asked about once at its end. The first may also be asked about before the others have joined it.
fn assert_watched_together(server: &Server) {
    let (listings, statuses): (Vec<_>, Vec<_>) = server.seen().into_iter().partition(|seen| seen.path == LISTING);
    assert!(listings[0].query.contains("source=active"));
    assert!(listings.len() < MANY / 2, "{} listings", listings.len());
    assert!((MANY..=MANY + 1).contains(&statuses.len()), "{} statuses", statuses.len());
}

#[tokio::test]
async fn tasks_on_one_node_share_a_listing() {
    let server = node_listing(Reply::data((0..MANY).map(|number| json!({ "upid": upid(number) })).collect())).await;
    wait_for_many(server.client(token())).await;
    assert_watched_together(&server);
}

#[tokio::test]
async fn tasks_on_a_silent_node_share_the_wait_for_it() {
    let server = node_listing(no_route()).await;
    wait_for_many(server.client(token())).await;
    assert_watched_together(&server);
}

#[tokio::test]
async fn tasks_are_asked_about_singly_when_the_listing_is_refused() {
    let script =
        |path: &str| if path == LISTING { Reply::refusal(403, "Permission check failed") } else { ended("OK") };
    let server = Server::answering(move |seen| script(&seen.path)).await;
    wait_for_many(server.client(token())).await;
    assert_eq!(server.paths().iter().filter(|path| path.ends_with("/status")).count(), MANY);
}
