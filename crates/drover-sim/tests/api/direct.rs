//! A client with no socket, which therefore works under a paused clock.

use drover_sim::{Release, Simulator};
use hyper::ext::ReasonPhrase;
use hyper::{Request, Response};
use serde_json::Value;

use crate::support::*;

pub(crate) fn scene(text: &str) -> Cluster {
    Cluster(Simulator::from_scene(&format!("format: 1\n{text}"), settings(Release::V9, 0.0)).unwrap())
}

/// At a real cluster's pace.
pub(crate) fn paced() -> Cluster {
    Cluster(Simulator::new(settings(Release::V9, 1.0)))
}

/// Waits for no task.
#[derive(Clone)]
pub(crate) struct Direct {
    simulator: Simulator,
    pub(crate) headers: Vec<(String, String)>,
}

impl Direct {
    pub(crate) fn admin(cluster: &Cluster) -> Self {
        Self::with_token(cluster, &cluster.0.token())
    }

    pub(crate) fn with_token(cluster: &Cluster, token: &str) -> Self {
        Self::anonymous(cluster).with("Authorization", &format!("PVEAPIToken={token}"))
    }

    pub(crate) fn anonymous(cluster: &Cluster) -> Self {
        Self { simulator: cluster.0.clone(), headers: Vec::new() }
    }

    pub(crate) fn with_ticket(cluster: &Cluster, login: &Value) -> Self {
        Self::anonymous(cluster)
            .with("Cookie", &format!("PVEAuthCookie={}", login["ticket"].as_str().unwrap()))
            .with("CSRFPreventionToken", login["CSRFPreventionToken"].as_str().unwrap())
    }

    pub(crate) fn with(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.to_owned(), value.to_owned()));
        self
    }

    pub(crate) async fn raw(&self, method: &str, uri: &str, body: &[u8]) -> Option<Response<Vec<u8>>> {
        let request = Request::builder().method(method).uri(uri);
        let request = self.headers.iter().fold(request, |request, (name, value)| request.header(name, value));
        self.simulator.handle(request.body(body.to_vec()).unwrap()).await
    }

    pub(crate) async fn send(&self, line: &str) -> Result<Value, String> {
        let mut words = line.split_whitespace();
        let (method, path) = (words.next().unwrap(), words.next().unwrap());
        let pairs = words.map(|word| word.split_once('=').unwrap());
        let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish();
        data(self.raw(method, &format!("/api2/json{path}?{query}"), &[]).await)
    }

    pub(crate) fn spawn(&self, line: String) -> tokio::task::JoinHandle<Result<Value, String>> {
        let client = self.clone();
        tokio::spawn(async move { client.send(&line).await })
    }
}

/// A failure is its status and reason phrase, or `closed`.
pub(crate) fn data(response: Option<Response<Vec<u8>>>) -> Result<Value, String> {
    let response = response.ok_or("closed")?;
    match response.extensions().get::<ReasonPhrase>() {
        Some(phrase) => Err(format!("{} {}", response.status().as_u16(), String::from_utf8_lossy(phrase.as_bytes()))),
        None => Ok(serde_json::from_slice::<Value>(response.body()).unwrap()["data"].take()),
    }
}

/// The exit status of a task on `pve1`, once it has one.
pub(crate) async fn ended(cluster: &Cluster, upid: &Value) -> Value {
    loop {
        match cluster.exit_status(upid).await {
            Value::Null => tokio::task::yield_now().await,
            status => return status,
        }
    }
}
