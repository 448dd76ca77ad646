//! The typed calls read what Proxmox sends, not what its schema promises.

use drover_api::{Client, ErrorKind, GuestRef};
use drover_schema::{GuestKind, Release};
use serde_json::{Value, json};

use crate::server::{Reply, Server};
use crate::token;

async fn answered_with(data: Value) -> Client {
    Server::replying([Reply::data(data)]).await.client(token())
}

#[tokio::test]
async fn numbers_may_be_text_and_text_may_be_numbers() {
    let rows = json!([
        { "type": "lxc", "vmid": "200", "node": 1, "name": 42, "template": "1", "maxmem": "536870912", "tags": "a;b" },
        { "type": "qemu", "vmid": 100, "node": "pve1", "template": 0 },
        { "type": "node", "node": "pve1", "status": "online", "maxcpu": "8", "maxmem": 1e15 },
        { "type": "network", "id": "of a later release" },
    ]);
    let resources = answered_with(rows).await.resources().await.unwrap();
    let [bare, full] = &resources.guests[..] else { panic!("{resources:?}") };
    assert_eq!((bare.vmid, bare.name.as_deref(), bare.template, bare.maxmem), (100, None, false, None));
    assert_eq!((full.vmid, &*full.node, full.name.as_deref(), full.template), (200, "1", Some("42"), true));
    assert_eq!((full.maxmem, full.tags.join(" ")), (Some(512 << 20), "a b".to_owned()));
    assert_eq!((resources.nodes[0].maxcpu, resources.nodes[0].maxmem), (Some(8), Some(10u64.pow(15))));
}

#[tokio::test]
async fn config_values_are_text_whatever_their_type() {
    let rows =
        json!([{ "key": "cores", "value": 2, "pending": "4" }, { "key": "cpulimit", "value": 0.5, "delete": 2 }]);
    let config = answered_with(rows).await.config(&GuestRef::new("pve1", GuestKind::Qemu, 100)).await.unwrap();
    let read: Vec<_> = config.iter().map(|row| (row.value.as_deref(), row.pending.as_deref(), row.delete)).collect();
    assert_eq!(read, [(Some("2"), Some("4"), false), (Some("0.5"), None, true)]);
}

#[tokio::test]
async fn a_guest_in_a_node_s_list_learns_its_node_and_type() {
    let guests = answered_with(json!([{ "vmid": "100" }])).await.guests_on("pve2", GuestKind::Lxc).await.unwrap();
    assert_eq!((guests[0].vmid, &*guests[0].node, guests[0].kind), (100, "pve2", GuestKind::Lxc));
}

#[tokio::test]
async fn releases_from_8_on_are_accepted() {
    for (version, release) in [("7.4-3", None), ("8.4.1", Some(Release::V8)), ("10.0", Some(Release::V9)), ("", None)] {
        assert_eq!(answered_with(json!({ "version": version })).await.release().await.ok(), release, "{version}");
    }
}

#[tokio::test]
async fn an_answer_of_another_shape_is_an_error() {
    for data in [json!(null), json!("text"), json!([{ "type": "qemu", "vmid": "many", "node": "pve1" }])] {
        assert_eq!(answered_with(data).await.resources().await.unwrap_err().kind(), ErrorKind::BadAnswer);
    }
}

#[tokio::test]
async fn only_a_taken_vmid_counts_as_taken() {
    let refused = |reason: &str| Reply::raw("400 Bad", &json!({ "errors": { "vmid": reason } }).to_string());
    let replies = [Reply::data(json!("100")), refused("VM 100 already exists"), refused("invalid format")];
    let client = Server::replying(replies).await.client(token());
    for expected in [Some(false), Some(true), None] {
        assert_eq!(client.is_vmid_taken(100).await.ok(), expected);
    }
}

#[tokio::test]
async fn raw_lines_keep_their_order_and_the_present_is_no_snapshot() {
    let config = json!({ "cores": 1, "lxc": [["lxc.cap.drop", ""], ["lxc.cap.drop", "mknod"], ["lxc.tty.max", 4]] });
    let snapshots = json!([{ "name": "current" }, { "name": "before" }]);
    let client = Server::replying([config, json!({ "cores": 1 }), snapshots].map(Reply::data)).await.client(token());
    let guest = GuestRef::new("pve1", GuestKind::Lxc, 100);
    let lines = [("lxc.cap.drop", ""), ("lxc.cap.drop", "mknod"), ("lxc.tty.max", "4")];
    assert_eq!(client.raw_lines(&guest).await.unwrap(), lines.map(|(key, value)| (key.to_owned(), value.to_owned())));
    assert_eq!(client.raw_lines(&guest).await.unwrap(), []);
    assert_eq!(Vec::from_iter(client.snapshot_rows(&guest).await.unwrap().into_iter().map(|it| it.name)), ["before"]);
}
