//! A simulated cluster with an engine pointed at it.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Mutex;

use drover_api::{Client, Connection, Credentials, Trust};
use drover_engine::{CancellationToken, Engine, Event, Outcome, Report};
use drover_plan::{Goal, Plan, Selector, Wanted};
use drover_sim::{LoggedRequest, Release, Server, Settings, Simulator};
use serde_json::Value;

pub(crate) const OSTEMPLATE: &str = "local:vztmpl/debian-12-standard_12.7-1_amd64.tar.zst";
pub(crate) const IMAGE: &str = "local:import/debian-13-genericcloud-amd64.qcow2";

pub(crate) struct Lab {
    pub(crate) sim: Simulator,
    pub(crate) engine: Engine,
    server: Server,
    events: Mutex<Vec<Event>>,
}

/// The fleet `lab` with these guests, given as the lines of a YAML map. `$CT` stands for what a container needs.
pub(crate) fn fleet(guests: &str) -> Wanted {
    fleet_with("", guests)
}

pub(crate) fn fleet_with(top: &str, guests: &str) -> Wanted {
    let guests: String = guests.lines().map(|line| format!("  {}\n", line.trim())).collect();
    let guests = guests.replace("$CT", &format!("ostemplate: '{OSTEMPLATE}', storage: local-lvm"));
    let name = if top.contains("fleet:") { "" } else { "fleet: lab\n" };
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, format!("{name}{top}\nguests:\n{guests}")).unwrap();
    let loaded = drover_fleet::load(file.path(), &Default::default());
    assert_eq!(loaded.diagnostics, []);
    loaded.wanted.unwrap()
}

pub(crate) fn selecting(mut goal: Goal, selectors: &[&str]) -> Goal {
    goal.selection = selectors.iter().map(|text| Selector::new(text)).collect();
    goal
}

/// The seeds that `DROVER_TEST_SEEDS` names, as `7` or `8..200`, or else the usual ones.
pub(crate) fn seeds(usual: Range<u64>) -> Range<u64> {
    let Ok(text) = std::env::var("DROVER_TEST_SEEDS") else { return usual };
    match text.split_once("..") {
        Some((first, end)) => first.parse().unwrap()..end.parse().unwrap(),
        None => text.parse().map(|seed| seed..seed + 1).unwrap(),
    }
}

/// An apply with the leave that these words name.
pub(crate) fn with_leave(words: &str) -> Goal {
    let mut goal = Goal::apply();
    (goal.restart, goal.migrate) = (words.contains("restart"), words.contains("migrate"));
    (goal.delete_disks, goal.rotate_secrets) = (words.contains("delete-disks"), words.contains("rotate-secrets"));
    goal
}

/// Each change as `key path: old -> new (effect)`.
pub(crate) fn changes(plan: &Plan) -> Vec<String> {
    let changes = plan.guests.iter().flat_map(|guest| guest.changes.iter().map(move |change| (guest, change)));
    changes
        .map(|(guest, change)| {
            let [old, new] = [&change.old, &change.new].map(|value| value.as_deref().unwrap_or("-"));
            format!("{} {}: {old} -> {new} ({:?})", guest.key, change.path(), change.effect)
        })
        .collect()
}

pub(crate) fn codes(plan: &Plan) -> Vec<&'static str> {
    plan.diagnostics.iter().map(|diagnostic| diagnostic.code).collect()
}

pub(crate) fn outcomes(report: &Report) -> Vec<Outcome> {
    report.guests.iter().map(|guest| guest.outcome).collect()
}

impl Lab {
    /// `conformance/schemas` runs the suite again on release 8, so a test that needs one release names it with `of`.
    pub(crate) async fn new() -> Self {
        let is_older = std::env::var_os("DROVER_TEST_RELEASE").is_some_and(|release| release == "8");
        Self::of(if is_older { Release::V8 } else { Release::V9 }).await
    }

    pub(crate) async fn of(release: Release) -> Self {
        Self::with(None, |settings| settings.release = release).await
    }

    /// The cluster that `scene` describes, or the default one.
    pub(crate) async fn with(scene: Option<&str>, adjust: impl FnOnce(&mut Settings)) -> Self {
        let mut settings = Settings::default();
        settings.log = std::env::var_os("DROVER_TEST_TRAFFIC").map(Into::into);
        adjust(&mut settings);
        let sim = match scene {
            Some(scene) => Simulator::from_scene(scene, settings).unwrap(),
            None => Simulator::new(settings),
        };
        let server = sim.serve(([127, 0, 0, 1], 0).into()).await.unwrap();
        let engine = engine(&server, server.token());
        sim.record_requests();
        Self { sim, engine, server, events: Mutex::default() }
    }

    /// Goes on with the token of a new user who has these roles on these paths.
    pub(crate) async fn limit_to(&mut self, grants: &[(&str, &str)]) {
        self.call("POST /access/users", &[("userid", "ops@pve")]).await;
        let token = self.call("POST /access/users/ops@pve/token/ci", &[("privsep", "0")]).await;
        for (path, role) in grants {
            self.call("PUT /access/acl", &[("path", path), ("roles", role), ("users", "ops@pve")]).await;
        }
        self.engine = engine(&self.server, &format!("ops@pve!ci={}", token["value"].as_str().unwrap()));
    }

    pub(crate) fn client(&self, credentials: Credentials) -> Client {
        client(&self.server, credentials)
    }

    /// Acts as an administrator would by hand.
    pub(crate) async fn call(&self, request: &str, parameters: &[(&str, &str)]) -> Value {
        let (method, path) = request.split_once(' ').unwrap();
        self.sim.call(method, path, parameters).await.unwrap_or_else(|refusal| panic!("{request}: {refusal:?}"))
    }

    async fn rows(&self) -> Vec<Value> {
        self.call("GET /cluster/resources", &[("type", "vm")]).await.as_array().unwrap().clone()
    }

    /// Every guest but the cluster's own template.
    pub(crate) async fn vmids(&self) -> Vec<u32> {
        let mut vmids: Vec<u32> = self.rows().await.iter().map(|row| row["vmid"].as_u64().unwrap() as u32).collect();
        vmids.retain(|&vmid| vmid != 9000);
        vmids.sort_unstable();
        vmids
    }

    pub(crate) async fn row(&self, vmid: u32) -> Value {
        self.rows().await.into_iter().find(|row| row["vmid"] == vmid).unwrap_or_else(|| panic!("no guest {vmid}"))
    }

    /// Makes a request to a guest's path, such as `POST /status/start`.
    pub(crate) async fn on(&self, vmid: u32, request: &str, parameters: &[(&str, &str)]) -> Value {
        let (method, below) = request.split_once(' ').unwrap_or((request, ""));
        let row = self.row(vmid).await;
        let [node, kind] = ["node", "type"].map(|field| row[field].as_str().unwrap());
        self.call(&format!("{method} /nodes/{node}/{kind}/{vmid}{below}"), parameters).await
    }

    pub(crate) async fn config(&self, vmid: u32) -> BTreeMap<String, String> {
        let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let config = self.on(vmid, "GET /config", &[]).await;
        config.as_object().unwrap().iter().map(|(key, value)| (key.clone(), text(value))).collect()
    }

    pub(crate) async fn is_running(&self, vmid: u32) -> bool {
        self.on(vmid, "GET /status/current", &[]).await["status"] == "running"
    }

    /// A running VM that was made by hand, with the mark of the key `key`.
    pub(crate) async fn marked_vm(&self, key: &str, vmid: u32, options: &[(&str, &str)]) {
        let (id, mark) = (vmid.to_string(), format!("<!-- drover:1 fleet=lab guest={key} vmid={vmid} born=1 -->"));
        let own = [("vmid", id.as_str()), ("name", key), ("description", &mark), ("start", "1")];
        self.call("POST /nodes/pve1/qemu", &[&own, options].concat()).await;
    }

    pub(crate) async fn plan(&self, wanted: &Wanted) -> Plan {
        self.plan_for(wanted, &Goal::apply()).await
    }

    /// A plan, and the requests that were made for it alone.
    pub(crate) async fn plan_with_requests(&self, wanted: &Wanted) -> (Plan, Vec<String>) {
        let (sender, requests) = std::sync::mpsc::channel();
        let connection = connection(&self.server, Credentials::token(self.server.token()).unwrap());
        let client = Client::new(connection.observed(move |it| sender.send(it.request.to_string()).unwrap()));
        let plan = Engine::new(client.unwrap()).plan(wanted, &Goal::apply()).await.unwrap();
        (plan, requests.try_iter().collect())
    }

    /// A plan that is not refused for what the login may not do, so that Proxmox is the one to refuse.
    pub(crate) async fn heedless_plan(&self, wanted: &Wanted) -> Plan {
        let mut goal = Goal::apply();
        goal.lists_privileges = true;
        self.plan_for(wanted, &goal).await
    }

    pub(crate) async fn plan_for(&self, wanted: &Wanted, goal: &Goal) -> Plan {
        self.engine.plan(wanted, goal).await.unwrap()
    }

    pub(crate) async fn run(&self, plan: &Plan) -> Report {
        self.run_until(plan, &CancellationToken::new()).await
    }

    pub(crate) async fn run_until(&self, plan: &Plan, stop: &CancellationToken) -> Report {
        self.engine.apply(plan, stop, &|event| self.events.lock().unwrap().push(event)).await
    }

    /// Applies a fleet, checks that this succeeds and settles, and gives the VMIDs. The writes stay on record.
    pub(crate) async fn apply(&self, wanted: &Wanted) -> Vec<u32> {
        self.achieve(wanted, &Goal::apply()).await.1.guests.iter().filter_map(|guest| guest.vmid).collect()
    }

    /// The same for any goal that leaves the guests there.
    pub(crate) async fn achieve(&self, wanted: &Wanted, goal: &Goal) -> (Plan, Report) {
        self.sim.record_requests();
        let plan = self.plan_for(wanted, goal).await;
        assert!(!plan.has_errors(), "{:#?}", plan.diagnostics);
        let report = self.run(&plan).await;
        assert!(report.is_success(), "{report:#?}");
        self.assert_settled(wanted).await;
        (plan, report)
    }

    /// Checks that each guest's volume is in its config, and on its node.
    pub(crate) async fn assert_no_orphans(&self) {
        let vmids = self.vmids().await;
        for volume in self.sim.volumes() {
            let Some(vmid) = volume.owner.filter(|&vmid| vmid != 9000) else { continue };
            assert!(vmids.contains(&vmid), "{volume:?}");
            let node = self.row(vmid).await["node"].as_str().map(str::to_owned);
            let is_used = self
                .config(vmid)
                .await
                .values()
                .any(|text| text.contains(&volume.volid[volume.volid.find(':').unwrap() + 1..]));
            assert!(is_used && (volume.node.is_none() || volume.node == node), "{volume:?}");
        }
    }

    /// Checks that there is nothing to do, and that applying that makes no write.
    pub(crate) async fn assert_settled(&self, wanted: &Wanted) {
        let before = self.writes().len();
        let plan = self.plan(wanted).await;
        assert!(!plan.has_errors() && !plan.has_work(), "{:#?} {:#?}", changes(&plan), plan.diagnostics);
        assert!(self.run(&plan).await.is_success());
        assert_eq!(self.writes()[before..], []);
    }

    /// Checks that the plan has errors, and that applying it all the same makes no write.
    pub(crate) async fn refusal(&self, wanted: &Wanted, goal: &Goal) -> Plan {
        self.sim.record_requests();
        let plan = self.plan_for(wanted, goal).await;
        assert!(plan.has_errors(), "{:#?}", changes(&plan));
        self.run(&plan).await;
        assert_eq!(self.writes(), []);
        plan
    }

    pub(crate) fn writes(&self) -> Vec<LoggedRequest> {
        self.sim.requests().into_iter().filter(LoggedRequest::is_write).collect()
    }

    /// Each write as its method and the last part of its path.
    pub(crate) fn verbs(&self) -> Vec<String> {
        self.writes()
            .iter()
            .map(|write| format!("{} {}", write.method, write.path.rsplit('/').next().unwrap()))
            .collect()
    }

    /// Each event as `key: text`.
    pub(crate) fn events(&self) -> Vec<String> {
        self.events.lock().unwrap().iter().map(|event| format!("{}: {}", event.guest, event.text)).collect()
    }

    /// Waits for an event that holds this text.
    pub(crate) async fn event(&self, text: &str) {
        let pace = drover_api::Pace::begin();
        while !self.events().iter().any(|event| event.contains(text)) {
            assert!(pace.waited().as_secs() < 60, "no event says `{text}`: {:#?}", self.events());
            pace.pause().await;
        }
    }
}

fn engine(server: &Server, token: &str) -> Engine {
    Engine::new(client(server, Credentials::token(token).unwrap()))
}

fn client(server: &Server, credentials: Credentials) -> Client {
    Client::new(connection(server, credentials)).unwrap()
}

fn connection(server: &Server, credentials: Credentials) -> Connection {
    let trust = Trust::Fingerprint(server.fingerprint().parse().unwrap());
    Connection::new(server.url().parse().unwrap(), credentials, trust)
}
