//! The real binary, killed while Proxmox has a write of its in hand.

use rustix::process::Signal;
use tokio::sync::oneshot;

use crate::support::{Lab, OS_TEMPLATE, columns};

fn fleet() -> String {
    format!(
        "\
fleet: lab
guests:
  app: {{clone: debian-13, cores: 2, scsi0: {{size: 9G}}, scsi1: 1G, cipassword: hunter22, pool: p}}
  db: {{ostemplate: '{OS_TEMPLATE}', storage: local-lvm, password: hunter22}}
"
    )
}

/// Kills a run when a request arrives, or when it has acted and its answer has not left.
async fn kill_at(lab: &Lab, arguments: &str, (method, suffix): (&str, &str), has_acted: bool) {
    let ((arrive, arrived), (release, released)) = (oneshot::channel(), oneshot::channel::<()>());
    let hold = async move |_| {
        arrive.send(()).unwrap();
        released.await.ok();
    };
    match has_acted {
        true => lab.cluster.after_next(method, suffix, hold),
        false => lab.cluster.before_next(method, suffix, hold),
    }
    let mut run = lab.user.start(arguments);
    arrived.await.unwrap();
    run.signal(Signal::KILL);
    run.end().await;
    drop(release);
}

#[tokio::test]
async fn a_killed_apply_is_finished_by_the_next() {
    let writes = [("POST", "/clone"), ("POST", "/lxc"), ("POST", "/config"), ("PUT", "/resize"), ("POST", "/start")];
    for (write, has_acted) in writes.into_iter().flat_map(|write| [(write, false), (write, true)]) {
        let lab = Lab::new(&fleet()).await;
        kill_at(&lab, "apply --yes", write, has_acted).await;
        lab.run("apply --yes").await.exits(0);
        let mut guests = columns(&lab.guests().await.into(), &["name", "status"]);
        guests.sort();
        assert_eq!(guests, ["app running", "db running"], "{write:?}");
        assert!(lab.config("app").await.get("cipassword").is_some(), "{write:?}");
        lab.run("plan --exit-code").await.exits(0);
    }
}

#[tokio::test]
async fn a_killed_destroy_is_finished_by_the_next() {
    for (write, has_acted) in [(("POST", "/shutdown"), true), (("DELETE", ""), false), (("DELETE", ""), true)] {
        let lab = Lab::new(&fleet()).await;
        let volumes = lab.cluster.volumes().len();
        lab.run("apply --yes").await.exits(0);
        kill_at(&lab, "destroy --yes", write, has_acted).await;
        lab.run("destroy --yes").await.exits(0);
        assert_eq!((lab.names().await.len(), lab.cluster.volumes().len()), (0, volumes), "{write:?}");
    }
}
