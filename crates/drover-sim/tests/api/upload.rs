//! Uploading a file.

use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::direct::*;
use crate::support::*;

async fn upload(client: &Direct, node: &str, fields: &[(&str, &str)], name: &str, file: &str) -> Result<Value, String> {
    let head = "--edge\r\nContent-Disposition: form-data; name=";
    let mut body: String = fields.iter().map(|(name, value)| format!("{head}\"{name}\"\r\n\r\n{value}\r\n")).collect();
    body += &format!("{head}\"filename\"; filename=\"{name}\"\r\nContent-Type: a/b\r\n\r\n{file}\r\n--edge--\r\n");
    let client = client.clone().with("Content-Type", "multipart/form-data; boundary=edge");
    data(client.raw("POST", &format!("/api2/json/nodes/{node}/storage/local/upload"), body.as_bytes()).await)
}

async fn sizes(cluster: &Cluster, node: &str) -> Vec<String> {
    column(&ok!(cluster, "GET /nodes/{node}/storage/local/content content=iso"), "size")
}

#[tokio::test]
async fn the_receiving_node_copies_the_file_and_overwrites_silently() {
    let cluster = Cluster::new();
    let login =
        ok!(Direct::anonymous(&cluster), "POST /access/ticket username=root@pam password={}", cluster.0.password());
    let mut client = Direct::with_ticket(&cluster, &login);
    client.headers.retain(|(name, _)| name == "Cookie");
    for file in ["a".repeat(1 << 20), "b".repeat((1 << 20) + 1), "short\r\n".to_owned()] {
        let upid = upload(&client, "pve2", &[("content", "iso")], "my disc.iso", &file).await.unwrap();
        assert!(upid.as_str().unwrap().starts_with("UPID:pve1:") && upid.as_str().unwrap().contains(":imgcopy::"));
        assert_eq!(ended(&cluster, &upid).await, "OK");
        assert_eq!(sizes(&cluster, "pve2").await, [file.len().to_string()]);
        let kept = (file.len() <= 1 << 20).then(|| file.into_bytes());
        assert!(cluster.0.bytes_of("pve2", "local:iso/my_disc.iso") == kept);
    }
    ok!(cluster, "GET /nodes/pve2/storage/local/content/local:iso/my_disc.iso");
    assert!(sizes(&cluster, "pve1").await.is_empty());
}

#[tokio::test]
async fn a_checksum_counts_only_in_its_turn() {
    let cluster = Cluster::new();
    let client = Direct::admin(&cluster);
    let sum = hex::encode(Sha256::digest("right"));
    let [content, algorithm, checksum] = [("content", "iso"), ("checksum-algorithm", "sha256"), ("checksum", &sum)];
    let end = async |fields: &[_], file| {
        ended(&cluster, &upload(&client, "pve1", fields, "a.iso", file).await.unwrap()).await.to_string()
    };
    assert!(end(&[content, algorithm, checksum], "wrong").await.contains("checksum mismatch"));
    assert!(sizes(&cluster, "pve1").await.is_empty());
    assert_eq!(end(&[content, algorithm, checksum], "right").await, "\"OK\"");
    assert_eq!(end(&[algorithm, checksum, content], "wrong").await, "\"OK\"");
    assert!(
        upload(&client, "pve1", &[content, checksum, algorithm], "a.iso", "right")
            .await
            .unwrap_err()
            .starts_with("400")
    );
}

#[tokio::test]
async fn what_cannot_be_uploaded_is_refused() {
    let client = Direct::admin(&Cluster::new());
    for (content, name) in [("snippets", "a.yaml"), ("iso", "a.txt")] {
        assert!(upload(&client, "pve1", &[("content", content)], name, "a").await.unwrap_err().starts_with("400"));
    }
    let huge = client.with("Content-Length", "300000000");
    assert_eq!(upload(&huge, "pve1", &[], "a.iso", "a").await.unwrap_err(), "501 for data too large");
}
