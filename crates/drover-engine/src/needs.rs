//! Makes pools and HA groups and fetches images, each once for all the guests that need it.

use std::collections::HashMap;

use drover_api::{Client, Error, ErrorKind, Method, Request, TaskEnd, Upload};
use drover_plan::Plan;
use drover_plan::internal::{Fetch, Need, Supplier};
use tokio::sync::OnceCell;

use crate::Engine;
use crate::journal::Journal;
use crate::patience::Patience;

pub(crate) struct Needs(HashMap<String, OnceCell<Result<(), Error>>>);

impl Needs {
    pub(crate) fn of(plan: &Plan) -> Self {
        let needs = plan.guests.iter().filter_map(|guest| guest.job.as_ref()).flat_map(|job| &job.needs);
        Self(needs.map(|need| (need.identity(), OnceCell::new())).collect())
    }

    pub(crate) fn is_met(&self, need: &Need) -> bool {
        self.0.get(&need.identity()).and_then(OnceCell::get).is_some_and(Result::is_ok)
    }

    /// The guest that is first to need an upload is told of its progress.
    pub(crate) async fn meet(&self, engine: &Engine, need: &Need, journal: &Journal<'_>) -> Result<(), Error> {
        match self.0.get(&need.identity()) {
            Some(once) => once.get_or_init(|| meet(engine, need, journal)).await.clone(),
            None => meet(engine, need, journal).await,
        }
    }
}

pub(crate) fn words(need: &Need) -> String {
    match need {
        Need::Pool(name) => format!("creating the pool {name}"),
        Need::Image(fetch @ Fetch { from: Supplier::Url(_), .. }) => format!("downloading {}", fetch.volume()),
        Need::Image(fetch) => format!("uploading {}", fetch.volume()),
        Need::HaGroup { name, .. } => format!("creating the HA group {name}"),
    }
}

async fn meet(engine: &Engine, need: &Need, journal: &Journal<'_>) -> Result<(), Error> {
    let (client, mut patience) = (&engine.client, Patience::new(engine.patience));
    loop {
        let outcome = match need {
            Need::Pool(name) => {
                client.call(&Request::new(Method::Post, ["pools"]).with("poolid", name)).await.map(drop)
            }
            Need::Image(image) => fetch(client, image, journal).await.map(drop),
            Need::HaGroup { name, nodes, is_strict } => {
                let request = Request::new(Method::Post, ["cluster", "ha", "groups"]).with("group", name);
                client.call(&request.with("nodes", nodes).with("restricted", u8::from(*is_strict))).await.map(drop)
            }
        };
        match outcome {
            // Another run got there first. The name of an image or a group says what is in it.
            Err(error) if error.kind() == ErrorKind::AlreadyExists => return Ok(()),
            Err(error) if error.kind().is_transient() && patience.allows_another().await => {}
            outcome => return outcome,
        }
    }
}

async fn fetch(client: &Client, image: &Fetch, journal: &Journal<'_>) -> Result<TaskEnd, Error> {
    let Fetch { node, storage, content, filename, from, checksum, .. } = image;
    match from {
        Supplier::Url(url) => {
            let verification = checksum
                .iter()
                .flat_map(|(algorithm, digits)| [("checksum-algorithm", algorithm), ("checksum", digits)]);
            let request = Request::new(Method::Post, ["nodes", node, "storage", storage, "download-url"]);
            let request = request.with("content", content).with("filename", filename).with("url", url);
            client.run(&request.with_all(verification)).await
        }
        Supplier::File(path) => {
            let upload = Upload::of_file(node, storage, content, filename, path);
            let upload = checksum.iter().fold(upload, |it, (algorithm, digits)| it.with_checksum(algorithm, digits));
            let tell = |sent: u64, size: u64| {
                let tenths = (sent.saturating_mul(10)).checked_div(size).filter(|&tenths| tenths > 0);
                tenths.into_iter().for_each(|it| journal.progress(format!("uploading {}: {it}0%", image.volume())));
            };
            client.upload(&upload, &tell).await
        }
    }
}
