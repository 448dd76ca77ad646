//! Makes pools and fetches images, each once for all the guests that need it.

use std::collections::HashMap;

use drover_api::{Error, ErrorKind, Method, Request};
use drover_plan::Plan;
use drover_plan::internal::{Download, Need};
use tokio::sync::OnceCell;

use crate::Engine;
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

    pub(crate) async fn meet(&self, engine: &Engine, need: &Need) -> Result<(), Error> {
        match self.0.get(&need.identity()) {
            Some(once) => once.get_or_init(|| meet(engine, need)).await.clone(),
            None => meet(engine, need).await,
        }
    }
}

pub(crate) fn words(need: &Need) -> String {
    match need {
        Need::Pool(name) => format!("creating the pool {name}"),
        Need::Download(download) => format!("downloading {}", download.volume()),
    }
}

async fn meet(engine: &Engine, need: &Need) -> Result<(), Error> {
    let mut patience = Patience::new(engine.patience);
    loop {
        let outcome = match need {
            Need::Pool(name) => {
                engine.client.call(&Request::new(Method::Post, ["pools"]).with("poolid", name)).await.map(drop)
            }
            Need::Download(download) => fetch(engine, download).await,
        };
        match outcome {
            // Another run got there first. A download's name says what is in it.
            Err(error) if error.kind() == ErrorKind::AlreadyExists => return Ok(()),
            Err(error) if error.kind().is_transient() && patience.allows_another().await => {}
            outcome => return outcome,
        }
    }
}

async fn fetch(engine: &Engine, download: &Download) -> Result<(), Error> {
    let Download { node, storage, content, filename, url, checksum, .. } = download;
    let verification =
        checksum.iter().flat_map(|(algorithm, digits)| [("checksum-algorithm", algorithm), ("checksum", digits)]);
    let request = Request::new(Method::Post, ["nodes", node, "storage", storage, "download-url"]);
    let request = request.with("content", content).with("filename", filename).with("url", url).with_all(verification);
    engine.client.run(&request).await.map(drop)
}
