//! What lies between a run and the simulator: the kill, strangers who watch its requests, and sabotage.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use drover_api::{Client, Connection, Credentials, Pace, Trust};
use drover_engine::CancellationToken;
use drover_sim::Simulator;
use fastrand::Rng;
use hyper::{Method, Request, Response, header};

pub(super) const STRANGERS_NAME: &str = "billing";

/// What befalls a run at one write, by the number of its writes so far.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Mishap {
    KillBefore(usize),
    KillAfter(usize),
    LostAnswer(usize),
}

/// Takes one of the client's safeguards away, on its way to the server.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Sabotage {
    None,
    NoDigest,
    /// A write whose answer is lost is sent again at once, with no read in between, and so with no fresh digest.
    BlindResend,
    NoTodo,
}

/// Others who use the cluster, and what they expect to find of their work.
pub(super) struct Strangers {
    pub(super) random: Rng,
    pub(super) rate: f64,
    /// The digest of each VM that they made.
    pub(super) guests: BTreeMap<u32, String>,
    /// The text that they put in each option of a guest, by its VMID.
    pub(super) edits: Vec<(u32, &'static str, String)>,
}

pub(super) struct Wire {
    pub(super) sim: Simulator,
    pub(super) mishap: Option<Mishap>,
    pub(super) sabotage: Sabotage,
    pub(super) strangers: Arc<Mutex<Strangers>>,
    pub(super) death: CancellationToken,
    pub(super) writes: AtomicUsize,
}

type Form = BTreeMap<String, String>;

impl Wire {
    pub(super) fn client(self: &Arc<Self>, credentials: Credentials) -> Client {
        let (wire, endpoint) = (self.clone(), "https://127.0.0.1".parse().unwrap());
        let connection = Connection::new(endpoint, credentials, Trust::Insecure);
        Client::new(connection.through(move |request| Box::pin(wire.clone().carry(request)))).unwrap()
    }

    async fn carry(self: Arc<Self>, mut request: Request<Vec<u8>>) -> Option<Response<Vec<u8>>> {
        let path = request.uri().path().trim_start_matches("/api2/json").to_owned();
        if request.method() == Method::GET || path == "/access/ticket" {
            return self.deliver(request).await;
        }
        let number = self.writes.fetch_add(1, Ordering::Relaxed);
        if self.mishap == Some(Mishap::KillBefore(number)) {
            self.death.cancel();
            return std::future::pending().await;
        }
        let is_form =
            request.headers().get(header::CONTENT_TYPE).is_some_and(|it| it.as_bytes().ends_with(b"urlencoded"));
        let mut form: Form = form_urlencoded::parse(if is_form { request.body() } else { &[] }).into_owned().collect();
        // A stranger does not die with the run.
        let (wire, seen) = (self.clone(), form.clone());
        tokio::spawn(async move { wire.let_strangers_act(&path, &seen).await }).await.unwrap();
        if is_form && matches!(self.sabotage, Sabotage::NoDigest | Sabotage::NoTodo) {
            form.retain(|name, _| self.sabotage != Sabotage::NoDigest || name != "digest");
            let description = form.get_mut("description").filter(|_| self.sabotage == Sabotage::NoTodo);
            description.into_iter().for_each(|text| *text = text.replace(" todo=", " was="));
            set_form(&mut request, &form);
        }
        let mut again = (is_form && self.sabotage == Sabotage::BlindResend).then(|| request.clone());
        let mut answer = self.deliver(request).await.filter(|_| self.mishap != Some(Mishap::LostAnswer(number)));
        if let Some(mut again) = again.take_if(|_| answer.as_ref().is_none_or(|it| it.status().as_u16() == 596)) {
            form.remove("digest");
            set_form(&mut again, &form);
            answer = self.deliver(again).await;
        }
        if self.mishap == Some(Mishap::KillAfter(number)) {
            self.death.cancel();
            return std::future::pending().await;
        }
        answer
    }

    /// A request that has left arrives, whatever becomes of its sender.
    async fn deliver(&self, request: Request<Vec<u8>>) -> Option<Response<Vec<u8>>> {
        let sim = self.sim.clone();
        tokio::spawn(async move { sim.handle(request).await }).await.unwrap()
    }

    async fn let_strangers_act(&self, path: &str, form: &Form) {
        let number = {
            let strangers = &mut *self.strangers.lock().unwrap();
            if strangers.random.f64() >= strangers.rate {
                return;
            }
            strangers.random.u32(1000..10_000)
        };
        match form.get("newid").or(form.get("vmid")) {
            Some(vmid) => self.take_vmid(vmid).await,
            None if path.ends_with("/config") => self.edit(path, form, number).await,
            None => {}
        }
    }

    async fn take_vmid(&self, vmid: &str) {
        if self.sim.call("POST", "/nodes/pve2/qemu", &[("vmid", vmid), ("name", STRANGERS_NAME)]).await.is_ok() {
            let (path, pace) = (format!("/nodes/pve2/qemu/{vmid}/config"), Pace::begin());
            let config = loop {
                match self.sim.call("GET", &path, &[]).await {
                    Err(outage) if outage.status == 595 => pace.pause().await,
                    answer => break answer.unwrap(),
                }
            };
            self.strangers.lock().unwrap().guests.insert(vmid.parse().unwrap(), config["digest"].to_string());
        }
    }

    /// Changes a part of an option that is about to be written whole.
    async fn edit(&self, path: &str, form: &Form, number: u32) {
        let Some(option) = ["net0", "description"].into_iter().find(|option| form.contains_key(*option)) else {
            return;
        };
        let Ok(config) = self.sim.call("GET", path, &[]).await else { return };
        let (Some(present), Some(digest)) = (config[option].as_str(), config["digest"].as_str()) else { return };
        let (own, text) = match option {
            "net0" if present.contains("rate=") => return,
            "net0" => (format!("rate={number}"), format!("{present},rate={number}")),
            _ => (format!("note {number}"), format!("note {number}\n{present}")),
        };
        if self.sim.call("PUT", path, &[(option, &text), ("digest", digest)]).await.is_ok()
            && !present.contains("rebuild")
        {
            let vmid = path.split('/').nth(4).unwrap().parse().unwrap();
            self.strangers.lock().unwrap().edits.push((vmid, option, own));
        }
    }
}

fn set_form(request: &mut Request<Vec<u8>>, form: &Form) {
    let body = form_urlencoded::Serializer::new(String::new()).extend_pairs(form).finish();
    request.headers_mut().insert(header::CONTENT_LENGTH, body.len().into());
    *request.body_mut() = body.into_bytes();
}
