//! Storages, their content, and downloads.

use sha2::{Digest, Sha256};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;

use crate::support::*;

const LOCAL: &str = "/nodes/pve1/storage/local";

/// Gives every request the same answer, and returns its own URL.
async fn web_server(status: &'static str, body: Vec<u8>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/image", listener.local_addr().unwrap());
    tokio::spawn(async move {
        while let Ok((mut stream, _)) = listener.accept().await {
            let mut lines = BufReader::new(&mut stream).lines();
            while lines.next_line().await.unwrap().is_some_and(|line| !line.is_empty()) {}
            let head = format!("HTTP/1.1 {status}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n", body.len());
            stream.write_all(&[head.as_bytes(), &body].concat()).await.unwrap();
        }
    });
    url
}

#[tokio::test]
async fn storages_are_listed_by_what_they_take() {
    let cluster = Cluster::new();
    let named = async |filter| column(&ok!(cluster, "GET /nodes/pve2/storage {filter}"), "storage");
    assert_eq!(named("content=rootdir").await, ["local-lvm", "shared"]);
    assert_eq!(named("content=import").await, ["local", "shared"]);
    assert_eq!(named("target=pve1").await, ["shared"]);
}

#[tokio::test]
async fn only_shared_volumes_show_on_other_nodes() {
    let cluster = Cluster::with_vm("scsi0=local-lvm:1 scsi1=shared:1").await;
    for (storage, count) in [("local-lvm", 0), ("shared", 1)] {
        assert_eq!(column(&ok!(cluster, "GET /nodes/pve2/storage/{storage}/content vmid=100"), "volid").len(), count);
    }
}

#[tokio::test]
async fn an_image_is_listed_by_its_file_and_described_by_its_disk() {
    let cluster = Cluster::new();
    assert_eq!(ok!(cluster, "GET {LOCAL}/content content=import")[0]["size"], 320 << 20);
    assert_eq!(ok!(cluster, "GET {LOCAL}/content/{IMAGE}")["size"], 3_u64 << 30);
    ok!(cluster, "DELETE {LOCAL}/content/{IMAGE}");
    assert!(refused!(cluster, "GET {LOCAL}/content/{IMAGE}").ends_with("failed - no format"));
}

#[tokio::test]
async fn a_download_from_loopback_is_measured_and_verified() {
    let image = [b"QFI\xfb".as_slice(), &[0; 20], &(5_u64 << 30).to_be_bytes()].concat();
    let (sum, url) = (hex::encode(Sha256::digest(&image)), web_server("200 OK", image).await);
    let cluster = Cluster::new();
    let download = format!("POST {LOCAL}/download-url url={url} content=import filename=a+b.qcow2");
    let checked = format!("{download} checksum-algorithm=sha256 checksum");
    assert_eq!(refused!(cluster, "{checked}=00"), format!("checksum mismatch: got '{sum}' != expect '00'"));
    ok!(cluster, "{checked}={sum}");
    ok!(cluster, "{checked}={sum}");
    assert_eq!(refused!(cluster, "{download}"), "refusing to override existing file '/var/lib/vz/import/a_b.qcow2'");
    ok!(cluster, "POST {QEMU} vmid=100 scsi0=local-lvm:0,import-from=local:import/a_b.qcow2");
    assert_eq!(cluster.config(VM).await["scsi0"], "local-lvm:vm-100-disk-0,size=5G");
}

#[tokio::test]
async fn a_failed_download_stores_nothing() {
    let (cluster, url) = (Cluster::new(), web_server("404 Not Found", Vec::new()).await);
    let before = cluster.volumes("local").await;
    for (storage, file, reason) in [
        ("local", "a.qcow2", "download failed: exit code 8"),
        ("local", "a.img", "filename: invalid filename or wrong extension"),
        ("local-lvm", "a.qcow2", "not a file based storage!"),
    ] {
        let refusal = refused!(
            cluster,
            "POST /nodes/pve1/storage/{storage}/download-url url={url} content=import filename={file}"
        );
        assert!(refusal.ends_with(reason), "{refusal}");
    }
    assert_eq!(cluster.volumes("local").await, before);
}
