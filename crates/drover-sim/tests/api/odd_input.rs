//! No value, however odd, may crash a handler or a worker.

use drover_schema::{GuestKind, options};

use crate::support::*;

const ODD: [&str; 16] = [
    "",
    " ",
    "0",
    "1",
    "a\nb",
    "é",
    ",=;",
    "/",
    "99999999999999999999999999",
    "+99999999999T",
    "shared:99999999999999999999",
    "shared:99999999999,mp=/a",
    "shared:0",
    "shared:/",
    "local-lvm:vm--disk",
    "shared:cloudinit",
];

/// A worker that panics never ends its task, and a handler that panics says so in its answer.
async fn assert_survives(cluster: &Cluster, method: &str, path: &str, params: &[(&str, &str)]) {
    let refusal = cluster.0.call(method, path, params).await.err();
    assert!(refusal.is_none_or(|refusal| !refusal.message.contains("panicked")), "{path} {params:?}");
    assert!(column(&ok!(cluster, "GET /nodes/pve1/tasks source=active"), "upid").is_empty(), "{path} {params:?}");
}

#[tokio::test]
async fn any_option_survives_any_value() {
    for (kind, guest) in [(GuestKind::Qemu, VM), (GuestKind::Lxc, CT)] {
        for option in options(kind) {
            let key = format!("{}{}", option.name(), option.slots().map_or("", |_| "0"));
            let cluster =
                if kind == GuestKind::Qemu { Cluster::with_vm("").await } else { Cluster::with_container("").await };
            for value in ODD {
                assert_survives(&cluster, "PUT", &format!("{guest}/config"), &[(&key, value)]).await;
                assert_survives(&cluster, "POST", &format!("{guest}/status/start"), &[]).await;
                assert_survives(&cluster, "GET", "/cluster/resources", &[]).await;
            }
            assert_survives(&cluster, "POST", &format!("{guest}/status/stop"), &[]).await;
            assert_survives(&cluster, "POST", &format!("{guest}/clone"), &[("newid", "300")]).await;
            assert_survives(&cluster, "DELETE", guest, &[]).await;
        }
    }
}

#[tokio::test]
async fn any_path_or_size_survives_any_value() {
    let cluster = Cluster::with_vm("scsi0=shared:1").await;
    for value in ODD {
        assert_survives(&cluster, "PUT", &format!("{VM}/resize"), &[("disk", "scsi0"), ("size", value)]).await;
        assert_survives(&cluster, "GET", "/access/permissions", &[("path", value)]).await;
        for path in [
            "/nodes/#/qemu",
            "/nodes/pve1/qemu/#/config",
            "/nodes/pve1/tasks/#/log",
            "/nodes/pve1/storage/shared/content/#",
        ] {
            assert_survives(&cluster, "GET", &path.replace('#', value), &[]).await;
        }
    }
}
