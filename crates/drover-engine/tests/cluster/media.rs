//! Files that drover puts on a storage: images, ISOs and seeds.

mod images;
mod seeds;

use std::sync::atomic::{AtomicUsize, Ordering};

use drover_api::{Client, Connection, Credentials, Exchange, Trust};
use drover_engine::{CancellationToken, Engine};
use drover_plan::Plan;

use crate::lab::Lab;

impl Lab {
    /// How many of the recorded writes were such as `POST upload`.
    fn sent(&self, verb: &str) -> usize {
        self.verbs().iter().filter(|it| *it == verb).count()
    }

    /// Each file whose name holds this text, as `NODE VOLUME`, or as `VOLUME` on shared storage.
    fn files_named(&self, text: &str) -> Vec<String> {
        let volumes = self.sim.volumes().into_iter().filter(|it| it.volid.contains(text));
        let mut files: Vec<_> =
            volumes.map(|it| format!("{} {}", it.node.unwrap_or_default(), it.volid).trim().to_owned()).collect();
        files.sort();
        files
    }

    /// Runs a plan, and drops the run at the answer to its write of this number. Says whether it came that far.
    async fn run_killed_at(&self, plan: &Plan, write: usize) -> bool {
        let server = self.sim.serve(([127, 0, 0, 1], 0).into()).await.unwrap();
        let (killer, writes) = (CancellationToken::new(), AtomicUsize::new(0));
        let stop = killer.clone();
        let count = move |exchange: &Exchange| {
            if !exchange.request.starts_with("GET") && writes.fetch_add(1, Ordering::SeqCst) + 1 == write {
                killer.cancel();
            }
        };
        let trust = Trust::Fingerprint(server.fingerprint().parse().unwrap());
        let connection =
            Connection::new(server.url().parse().unwrap(), Credentials::token(server.token()).unwrap(), trust);
        Engine::new(Client::new(connection.observed(count)).unwrap()).apply(plan, &stop, &|_| {}).await;
        stop.is_cancelled()
    }
}
