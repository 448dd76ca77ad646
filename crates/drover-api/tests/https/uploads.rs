//! Files on their way to a storage, and off it.

use std::fs::File;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use drover_api::{Client, Error, ErrorKind, Upload};
use serde_json::json;
use tempfile::NamedTempFile;
use tokio::sync::watch;

use crate::server::{Reply, Seen, Server};
use crate::tasks::{ended, log, upid};
use crate::{password, skip, token};

/// More than the buffers of a connection hold.
const LARGE: u64 = 48 << 20;

fn file_of(size: u64) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    file.as_file().set_len(size).unwrap();
    file
}

fn iso(file: &NamedTempFile) -> Upload {
    Upload::of_file("pve1", "local", "iso", "a.iso", file.path())
}

fn stores(seen: &Seen) -> Reply {
    if seen.method == "POST" { Reply::data(json!(upid(1))) } else { ended("OK") }
}

async fn failure(server: &Server, upload: &Upload) -> Error {
    server.client(token()).upload(upload, &|_, _| {}).await.unwrap_err()
}

#[tokio::test]
async fn the_form_has_the_order_and_the_length_that_proxmox_needs() {
    let server = Server::answering(stores).await;
    let exchanges = Arc::new(Mutex::new(Vec::new()));
    let noted = exchanges.clone();
    let connection = server.connection(token()).observed(move |it| noted.lock().unwrap().push(it.clone()));
    let upload = Upload::of_bytes("pve1", "local", "iso", "a b.iso", "abc");
    Client::new(connection).unwrap().upload(&upload, &|_, _| {}).await.unwrap();

    let seen = &server.seen()[0];
    let boundary = seen.header("content-type").unwrap().strip_prefix("multipart/form-data; boundary=").unwrap();
    assert_eq!(
        seen.body.replace(boundary, "B"),
        "--B\r\nContent-Disposition: form-data; name=\"content\"\r\n\r\niso\r\n\
         --B\r\nContent-Disposition: form-data; name=\"checksum-algorithm\"\r\n\r\nsha256\r\n\
         --B\r\nContent-Disposition: form-data; name=\"checksum\"\r\n\r\n\
         ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad\r\n\
         --B\r\nContent-Disposition: form-data; name=\"filename\"; filename=\"a b.iso\"\r\n\
         Content-Type: application/octet-stream\r\n\r\nabc\r\n--B--\r\n"
    );
    assert_eq!(seen.header("transfer-encoding"), None);
    let status = format!("/nodes/pve2/tasks/{}/status", upid(1));
    assert_eq!(server.paths(), ["/nodes/pve1/storage/local/upload", &status]);
    let shown = &exchanges.lock().unwrap()[0];
    assert_eq!((shown.status, shown.parameters.last()), (Some(200), Some(&("filename".into(), "a b.iso".into()))));
}

#[tokio::test]
async fn a_file_arrives_whole_and_its_progress_is_told() {
    let (server, file) = (Server::answering(stores).await, file_of(0));
    let text: String = (0..120_000).map(|number| format!("{number}\n")).collect();
    std::fs::write(&file, &text).unwrap();
    let told = Mutex::new(Vec::new());
    server.client(token()).upload(&iso(&file), &|sent, total| told.lock().unwrap().push((sent, total))).await.unwrap();
    assert!(server.seen()[0].body.contains(&format!("\r\n\r\n{text}\r\n--")));
    let (told, size) = (told.into_inner().unwrap(), text.len() as u64);
    assert_eq!((told.first(), told.last()), (Some(&(0, size)), Some(&(size, size))));
    assert!(told.len() > 3 && told.is_sorted(), "{told:?}");
}

#[tokio::test]
async fn a_refusal_before_the_end_of_the_body_keeps_its_words() {
    let server = Server::hasty(|_| Reply::refusal(401, "authentication failure")).await;
    let error = failure(&server, &iso(&file_of(LARGE))).await;
    assert_eq!((error.kind(), error.message()), (ErrorKind::Unauthenticated, "authentication failure"));
}

#[tokio::test]
async fn a_hang_up_is_explained_only_if_the_login_is_refused() {
    for (version, kind) in [
        (Reply::refusal(401, "authentication failure"), ErrorKind::Unauthenticated),
        (Reply::data(json!({})), ErrorKind::OutcomeUnknown),
    ] {
        let server = Server::hasty(move |seen| if seen.method == "GET" { version.clone() } else { Reply::hang_up() });
        let error = failure(&server.await, &iso(&file_of(LARGE))).await;
        assert_eq!((error.kind(), error.request()), (kind, "POST /nodes/pve1/storage/local/upload"));
    }
}

#[tokio::test]
async fn the_file_is_sent_again_under_a_new_ticket() {
    let ticket = |text| Reply::data(json!({ "ticket": text, "CSRFPreventionToken": "csrf" }));
    let replies = [ticket("PVE:old"), Reply::refusal(401, "invalid ticket"), ticket("PVE:new")];
    let server = Server::replying(replies.into_iter().chain([Reply::data(json!(upid(1))), ended("OK")])).await;
    let upload = Upload::of_bytes("pve1", "local", "iso", "a.iso", "the bytes");
    server.client(password()).upload(&upload, &|_, _| {}).await.unwrap();
    let again = &server.seen()[3];
    assert_eq!(again.header("cookie"), Some("PVEAuthCookie=PVE:new"));
    assert!(again.body.contains("the bytes"));
}

#[tokio::test]
async fn an_upload_that_stands_still_is_given_up_with_the_rest_unread() {
    let (server, file) = (Server::hasty(|_| Reply::Never).await, file_of(LARGE));
    let (client, upload, sent) = (server.client(token()), iso(&file), Mutex::new(0));
    let clock = async {
        server.until_seen(1).await;
        loop {
            skip(Duration::from_secs(70)).await;
        }
    };
    let progress = |now, _| *sent.lock().unwrap() = now;
    let error =
        tokio::select! { outcome = client.upload(&upload, &progress) => outcome.unwrap_err(), never = clock => never };
    assert_eq!(error.kind(), ErrorKind::OutcomeUnknown);
    assert!(error.message().ends_with("the upload stalled") && *sent.lock().unwrap() < LARGE, "{error}");
}

#[tokio::test]
async fn an_upload_that_moves_may_outlast_the_timeout() {
    let (server, file) = (Server::answering(stores).await, file_of(8 << 20));
    let (client, upload, (teller, mut sent)) = (server.client(token()), iso(&file), watch::channel(0));
    let progress = |now, _| _ = teller.send(now);
    let clock = async {
        for mebibytes in 1..=3 {
            sent.wait_for(|sent| *sent >= mebibytes << 20).await.unwrap();
            skip(Duration::from_secs(30)).await;
        }
    };
    let (outcome, ()) = tokio::join!(client.upload(&upload, &progress), clock);
    assert_eq!(outcome.unwrap().upid, Some(upid(1)));
}

#[tokio::test]
async fn a_file_that_changes_size_is_not_completed() {
    for size in [10, (1 << 20) + 1] {
        let (server, file) = (Server::answering(|_| Reply::Never).await, file_of(1 << 20));
        let resize = |_, _| File::options().write(true).open(&file).unwrap().set_len(size).unwrap();
        let error = server.client(token()).upload(&iso(&file), &resize).await.unwrap_err();
        assert_eq!((error.kind(), error.kind().is_transient()), (ErrorKind::Unreadable, false));
        assert!(error.message().ends_with("its size changed while it was being sent"), "{error}");
    }
}

#[tokio::test]
async fn what_cannot_be_sent_is_refused_before_any_request() {
    let (server, folder) = (Server::answering(stores).await, tempfile::tempdir().unwrap());
    for path in [folder.path().join("gone.iso"), folder.path().to_owned()] {
        let error = failure(&server, &Upload::of_file("pve1", "local", "iso", "a.iso", &path)).await;
        assert_eq!(error.kind(), ErrorKind::Unreadable);
        assert!(error.message().starts_with(&format!("cannot read {}: ", path.display())), "{error}");
    }
    for name in ["", "a\".iso", "a\r\nb.iso"] {
        let error = failure(&server, &Upload::of_bytes("pve1", "local", "iso", name, "x")).await;
        assert_eq!(error.kind(), ErrorKind::Parameter);
    }
    assert!(server.seen().is_empty());
}

#[tokio::test]
async fn deleting_a_volume_that_is_gone_is_no_error() {
    for (exit, is_ok) in [("OK", true), ("volume 'local:iso/a.iso' does not exist", true), ("unlink failed", false)] {
        let server = Server::replying([Reply::data(json!(upid(1))), ended(exit), log(&[])]).await;
        assert_eq!(server.client(token()).delete_volume("pve1", "local:iso/a.iso").await.is_ok(), is_ok, "{exit}");
        assert_eq!(server.paths()[0], "/nodes/pve1/storage/local/content/local:iso%2Fa.iso");
    }
}
