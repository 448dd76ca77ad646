//! Many guests at once, with realistic task times on a paused clock: what they ask of a node, and of its other users.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use drover_api::{Client, Connection, Credentials, Method, Request, Trust};
use drover_engine::{CancellationToken, Engine, inventory};
use drover_plan::{Goal, Wanted};
use drover_sim::{Settings, Simulator};
use tokio::time::{Instant, sleep};

use crate::lab::{OSTEMPLATE, fleet};

const ROUND_TRIP: Duration = Duration::from_millis(50);
const LOCK_TIMEOUT: &str = "can't lock file '/var/lock/pve-manager/pve-storage-local-lvm' - got timeout";

#[derive(Clone)]
struct Site {
    sim: Simulator,
    /// When each request was sent, as its method and path.
    sent: Arc<Mutex<Vec<(Instant, String)>>>,
}

impl Site {
    fn new() -> Self {
        let mut settings = Settings::default();
        (settings.time_scale, settings.latency) = (1.0, ROUND_TRIP);
        Self { sim: Simulator::new(settings), sent: Arc::default() }
    }

    fn client(&self) -> Client {
        let (site, token) = (self.clone(), Credentials::token(&self.sim.token()).unwrap());
        let connection = Connection::new("https://127.0.0.1".parse().unwrap(), token, Trust::Insecure);
        let connection = connection.through(move |request| {
            let told = format!("{} {}", request.method(), request.uri().path().trim_start_matches("/api2/json"));
            site.sent.lock().unwrap().push((Instant::now(), told));
            let sim = site.sim.clone();
            Box::pin(async move { sim.handle(request).await })
        });
        Client::new(connection).unwrap()
    }

    /// Gives the time that it took.
    async fn achieve(&self, wanted: &Wanted, goal: &Goal) -> Duration {
        let (engine, began) = (Engine::new(self.client()), Instant::now());
        let plan = engine.plan(wanted, goal).await.unwrap();
        let report = engine.apply(&plan, &CancellationToken::new(), &|_| {}).await;
        assert!(report.is_success(), "{:#?} {report:#?}", plan.diagnostics);
        began.elapsed()
    }

    fn times_of(&self, is_meant: impl Fn(&str) -> bool) -> Vec<Instant> {
        self.sent.lock().unwrap().iter().filter(|(_, told)| is_meant(told)).map(|(at, _)| *at).collect()
    }

    /// The most creates that were sent within less than the time of one, from this one on.
    fn most_creates_at_once(&self, first: usize) -> usize {
        let times = self.times_of(|told| told == "POST /nodes/pve1/lxc").split_off(first);
        let beside = |at: &Instant| times.iter().filter(|it| (*at..*at + Duration::from_secs(6)).contains(it)).count();
        times.iter().map(beside).max().unwrap()
    }
}

fn containers(count: usize, options: &str) -> Wanted {
    fleet(&format!("ct-(1..{count}): {{ostemplate: '{OSTEMPLATE}', memory: 256, features: nesting=1, {options}}}"))
}

#[tokio::test(start_paused = true)]
async fn a_hundred_tasks_are_watched_by_the_node_and_another_user_is_still_answered() {
    let (site, wanted, goal) = (Site::new(), containers(100, "rootfs: 'local-lvm:1'"), Goal::apply());
    let (other, mut longest_wait) = (site.client(), Duration::ZERO);
    let needs_a_worker = Request::new(Method::Get, ["nodes", "pve1", "storage", "local", "status"]);
    let asking = async {
        loop {
            let asked = Instant::now();
            other.call(&needs_a_worker).await.unwrap();
            longest_wait = longest_wait.max(asked.elapsed());
        }
    };
    let taken = tokio::select! {
        taken = site.achieve(&wanted, &goal) => taken,
        never = asking => never,
    };
    assert!(longest_wait < Duration::from_millis(500), "{longest_wait:?}");
    for node in ["pve1", "pve2", "pve3"] {
        let lists = site.times_of(|told| told == format!("GET /nodes/{node}/tasks")).len();
        assert!((1..=20 * taken.as_secs() as usize).contains(&lists), "{lists} in {taken:?}");
    }
    // Each of the 200 tasks is asked about at its end, and again only while it is alone on its node.
    let statuses = site.times_of(|told| told.contains("/tasks/UPID")).len();
    assert!((200..250).contains(&statuses), "{statuses}");
}

#[tokio::test(start_paused = true)]
async fn only_containers_with_one_local_volume_are_made_by_the_dozen() {
    for (volumes, most) in [
        ("rootfs: 'local-lvm:1'", 24),
        ("rootfs: 'shared:1'", 4),
        ("rootfs: 'local-lvm:1', mp0: 'local-lvm:1,mp=/a'", 4),
    ] {
        let site = Site::new();
        site.achieve(&containers(most + 1, &format!("node: pve1, {volumes}")), &Goal::apply()).await;
        assert_eq!(site.most_creates_at_once(0), most, "{volumes}");
    }
}

#[tokio::test(start_paused = true)]
async fn creates_that_a_storage_had_no_time_for_are_tried_again_a_few_at_once() {
    let site = Site::new();
    (0..6).for_each(|_| site.sim.fail_next_task("vzcreate", LOCK_TIMEOUT));
    site.achieve(&containers(6, "node: pve1, rootfs: 'local-lvm:1'"), &Goal::apply()).await;
    assert_eq!(site.most_creates_at_once(6), 4);
}

#[tokio::test(start_paused = true)]
async fn a_guest_is_looked_at_just_before_its_destroy_however_long_it_has_queued() {
    let (site, wanted) = (Site::new(), containers(14, "node: pve1, rootfs: 'local-lvm:1'"));
    site.achieve(&wanted, &Goal::apply()).await;
    site.achieve(&wanted, &Goal::destroy()).await;
    let sent = site.sent.lock().unwrap().clone();
    let destroys: Vec<_> = sent.iter().filter_map(|(at, told)| Some((at, told.strip_prefix("DELETE ")?))).collect();
    assert_eq!(destroys.len(), 14);
    for (at, path) in destroys {
        let looked = site.times_of(|told| told == format!("GET {path}/pending")).pop().unwrap();
        assert!(*at - looked < 4 * ROUND_TRIP, "{path}: {:?}", *at - looked);
    }
}

#[tokio::test(start_paused = true)]
async fn a_list_asks_a_node_only_while_the_cluster_cannot_name_its_guest() {
    let site = Site::new();
    site.sim.call("POST", "/nodes/pve2/qemu", &[("vmid", "100"), ("name", "new")]).await.unwrap();
    for asked in [&["GET /cluster/resources", "GET /nodes/pve2/qemu"][..], &["GET /cluster/resources"]] {
        let guests = inventory::listed_guests(&site.client()).await.unwrap().items;
        let names: Vec<_> = guests.iter().map(|guest| (guest.name.as_deref().unwrap(), &*guest.status)).collect();
        assert_eq!(names, [("new", "stopped"), ("debian-13", "stopped")]);
        assert_eq!(site.sent.lock().unwrap().drain(..).map(|(_, told)| told).collect::<Vec<_>>(), asked);
        sleep(Duration::from_secs(20)).await;
    }
}

#[tokio::test(start_paused = true)]
async fn the_last_of_many_guests_is_checked_as_well_as_the_first() {
    let odd = "odd: {$CT, net0: 'name=eth0,bridge=vmbr7'}";
    let wanted = fleet(&format!("ct-(1..150): {{$CT, rootfs: 'local-lvm:1', memory: 256}}\n{odd}"));
    let plan = Engine::new(Site::new().client()).plan(&wanted, &Goal::apply()).await.unwrap();
    let errors: Vec<_> = plan.diagnostics.iter().filter(|it| it.is_error()).map(|it| &it.summary).collect();
    assert!(matches!(&*errors, [only] if only.contains("vmbr7")), "{errors:?}");
    assert_eq!(plan.guests.len(), 151);
}
