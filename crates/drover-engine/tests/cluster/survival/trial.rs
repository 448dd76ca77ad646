//! One story under one schedule of faults, and the rerun after it.

use std::cell::OnceCell;
use std::fmt;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use drover_api::Credentials;
use drover_engine::{CancellationToken, Engine};
use drover_plan::{Diagnostic, Goal, Wanted};
use drover_sim::{FaultKind, Release, Schedule, Settings, Simulator, StoredVolume};
use fastrand::Rng;
use futures_util::future::join_all;

use super::picture::{self, Data};
use super::stories::Story;
use super::wire::{Mishap, Sabotage, Strangers, Wire};

/// A distant cluster, which also keeps the number of polls down.
const LATENCY: Duration = Duration::from_millis(300);
/// No run takes this long unless it waits without bound.
const LONGEST_RUN: Duration = Duration::from_secs(3600);
/// One guest's failure can keep a run from reaching the next, and no story has more than four.
const MOST_ROUNDS_OF_ADVICE: usize = 4;

/// What befalls the runs before the clean one.
pub(super) struct Ordeal {
    pub(super) seed: u64,
    /// When each run begins, and when it dies.
    pub(super) runs: Vec<(Duration, Option<Mishap>)>,
    pub(super) fault_rate: f64,
    pub(super) stranger_rate: f64,
    pub(super) tickets_expire: Option<Duration>,
    pub(super) workers_die: bool,
    pub(super) sabotage: Sabotage,
}

impl Ordeal {
    pub(super) fn of_mishap(mishap: Mishap) -> Self {
        Self { runs: vec![(Duration::ZERO, Some(mishap))], ..Self::calm() }
    }

    pub(super) fn calm() -> Self {
        let runs = vec![(Duration::ZERO, None)];
        Self {
            seed: 0,
            runs,
            fault_rate: 0.0,
            stranger_rate: 0.0,
            tickets_expire: None,
            workers_die: false,
            sabotage: Sabotage::None,
        }
    }

    pub(super) fn drawn(seed: u64) -> Self {
        let random = &mut Rng::with_seed(seed);
        let moment = |random: &mut Rng| {
            Duration::from_millis(random.choice([0, 3000, 30_000]).map_or(0, |it| random.u64(0..=it)))
        };
        let run = |random: &mut Rng| {
            let (start, write) = (moment(random), random.usize(..16));
            (start, random.choice([None, Some(Mishap::KillBefore(write)), Some(Mishap::KillAfter(write))]).flatten())
        };
        let count = if random.u8(..3) == 0 { random.usize(2..=5) } else { 1 };
        Self {
            seed,
            runs: (0..count).map(|_| run(random)).collect(),
            fault_rate: random.choice([0.0, 0.02, 0.1]).unwrap(),
            stranger_rate: random.choice([0.0, 0.3]).unwrap(),
            tickets_expire: random.bool().then(|| moment(random)),
            workers_die: random.u8(..4) == 0,
            sabotage: Sabotage::None,
        }
    }
}

pub(super) struct Trial<'a> {
    story: &'a Story,
    release: Release,
    calm: OnceCell<Calm>,
}

/// What an undisturbed run leaves, and how many writes it makes.
pub(super) struct Calm {
    picture: Vec<String>,
    pub(super) writes: usize,
}

/// How a schedule was survived.
#[derive(Debug, PartialEq)]
pub(super) struct Survival {
    faults: Vec<String>,
    /// Whether the rerun named commands for an administrator, which were then run.
    pub(super) took_advice: bool,
    /// Whether Proxmox, cut short, left a volume that no config ever named or that it had already struck.
    pub(super) has_debris: bool,
}

impl fmt::Display for Trial<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} on release {}", self.story.name, self.release.major())
    }
}

fn in_virtual_time<T>(seed: u64, work: impl Future<Output = T>) -> T {
    // The client's jitter comes from this thread's generator.
    fastrand::seed(seed);
    tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap().block_on(work)
}

impl<'a> Trial<'a> {
    pub(super) fn new(story: &'a Story, release: Release) -> Self {
        Self { story, release, calm: OnceCell::new() }
    }

    pub(super) fn calm(&self) -> &Calm {
        self.calm.get_or_init(|| {
            in_virtual_time(0, async {
                let site = Site::new(self.story, self.release, &Ordeal::calm()).await;
                let writes = site.run(&self.story.wanted, &self.story.goal, None, Sabotage::None).await.unwrap();
                let picture = picture::take(&site.sim, &site.data).await;
                assert!(!picture.iter().any(|line| line.contains("orphan") || line.contains("todo=")), "{picture:#?}");
                Calm { picture, writes }
            })
        })
    }

    pub(super) fn undergo(&self, ordeal: &Ordeal) -> Result<Survival, String> {
        let expected = &self.calm().picture;
        in_virtual_time(ordeal.seed, async {
            let site = Site::new(self.story, self.release, ordeal).await;
            site.disturb(self.story, ordeal).await?;
            self.judge(&site, ordeal, expected).await
        })
    }

    async fn judge(&self, site: &Site, ordeal: &Ordeal, expected: &[String]) -> Result<Survival, String> {
        let (Story { wanted, goal, .. }, faults) = (self.story, site.sim.dealt_faults());
        let mut rounds = 0;
        while let Err(why) = site.run(wanted, goal, None, ordeal.sabotage).await {
            rounds += 1;
            // A task that was doomed before the rerun began may fail during it.
            let has_cause = site.is_torn() || faults.iter().any(|it| it.contains("FailedTask"));
            if !has_cause || rounds > MOST_ROUNDS_OF_ADVICE || !site.follow_advice(&why).await {
                return Err(format!("the rerun failed: {why}"));
            }
        }
        let strangers = std::mem::replace(&mut *site.strangers.lock().unwrap(), Strangers::new(0));
        let mut found = picture::take(&site.sim, &site.data).await;
        let has_debris = found.extract_if(.., |line| site.is_torn() && line.starts_with("orphan")).count() > 0;
        if found != expected {
            let only = |these: &[String], those: &[String]| {
                let count = |lines: &[String], line| lines.iter().filter(|it| *it == line).count();
                these.iter().filter(|line| count(these, *line) > count(those, *line)).cloned().collect::<Vec<_>>()
            };
            return Err(format!(
                "it differs: has {:?}, and lacks {:?}",
                only(&found, expected),
                only(expected, &found)
            ));
        }
        picture::harm_to(&site.sim, &strangers).await.map_or(Ok(()), Err)?;
        match site.run(wanted, goal, None, Sabotage::None).await {
            Ok(0) => Ok(Survival { faults, took_advice: rounds > 0, has_debris }),
            outcome => Err(format!("the next run is not empty: {outcome:?}")),
        }
    }
}

impl Strangers {
    fn new(seed: u64) -> Self {
        Self { random: Rng::with_seed(!seed), rate: 0.0, guests: Default::default(), edits: Vec::new() }
    }
}

struct Site {
    sim: Simulator,
    data: Data,
    strangers: Arc<Mutex<Strangers>>,
    is_traced: bool,
}

impl Site {
    async fn new(story: &Story, release: Release, ordeal: &Ordeal) -> Self {
        let mut settings = Settings::default();
        (settings.release, settings.seed, settings.latency) = (release, ordeal.seed, LATENCY);
        let (sim, strangers) = (Simulator::new(settings), Arc::new(Mutex::new(Strangers::new(ordeal.seed))));
        let mut site = Self { sim, data: Data::new(), strangers, is_traced: false };
        if let Some(before) = &story.before {
            site.run(before, &Goal::apply(), None, Sabotage::None).await.unwrap();
        }
        site.data = picture::fill(&site.sim).await;
        site.sim.set_time_scale(1.0);
        site.is_traced = std::env::var("DROVER_TEST_SEEDS").is_ok_and(|seeds| seeds == ordeal.seed.to_string());
        site
    }

    async fn disturb(&self, story: &Story, ordeal: &Ordeal) -> Result<(), String> {
        let mut schedule = Schedule::new(ordeal.seed, ordeal.fault_rate);
        // The wire has strangers of its own, who keep a record.
        schedule
            .kinds
            .retain(|kind| *kind != FaultKind::Stranger && (ordeal.workers_die || *kind != FaultKind::KilledWorker));
        self.sim.schedule_faults(Some(schedule));
        self.strangers.lock().unwrap().rate = ordeal.stranger_rate;
        let runs = ordeal.runs.iter().map(async |(start, mishap)| {
            tokio::time::sleep(*start).await;
            self.run(&story.wanted, &story.goal, *mishap, ordeal.sabotage).await
        });
        let expiry = join_all(ordeal.tickets_expire.map(async |moment| {
            tokio::time::sleep(moment).await;
            self.sim.expire_tickets();
        }));
        let (outcomes, _) = tokio::join!(join_all(runs), expiry);
        self.sim.schedule_faults(None);
        self.strangers.lock().unwrap().rate = 0.0;
        if self.is_traced {
            println!("{:?}\n{outcomes:#?}\n{:#?}", ordeal.runs, self.sim.dealt_faults());
        }
        outcomes.into_iter().find(|it| it.as_ref().is_err_and(|why| why == ENDLESS)).transpose().map(drop)
    }

    /// Whether Proxmox's own work has been cut short.
    fn is_torn(&self) -> bool {
        self.sim.operations_cut_short() > 0 || self.sim.dealt_faults().iter().any(|it| it.contains("KilledWorker"))
    }

    /// Runs the commands that a message names, and says whether there were any.
    async fn follow_advice(&self, message: &str) -> bool {
        // Proxmox renames a template's volume before it writes the config. Cut short between the two, it ruins it.
        let ruined =
            message.split_once("clone failed: no such logical volume pve/vm-").and_then(|it| it.1.split('-').next());
        let removal = ruined.map(|vmid| format!("qm destroy {vmid}"));
        let mut has_acted = message.contains("run again to see a new plan");
        for command in message.split('`').chain(removal.as_deref()) {
            if let ["ha-manager", "set", sid, "--state", state] = command.split(' ').collect::<Vec<_>>()[..] {
                self.sim.call("PUT", &format!("/cluster/ha/resources/{sid}"), &[("state", state)]).await.unwrap();
                has_acted = true;
            }
            if let Some(vmid) = command.strip_prefix("pvesm list STORAGE --vmid ") {
                has_acted |= self.free_cloud_init_drive(vmid).await;
            }
            let ["qm" | "pct", verb, vmid, ref flags @ ..] = command.split(' ').collect::<Vec<_>>()[..] else {
                continue;
            };
            let vmid = vmid.parse().unwrap();
            let guest = picture::guests(&self.sim).await.into_iter().find(|guest| guest.vmid == vmid);
            match (verb, guest) {
                ("unlock", _) => self.sim.unlock(vmid),
                ("destroy", Some(guest)) => {
                    let purge = if flags == ["--purge"] { "1" } else { "0" };
                    self.sim.call("DELETE", &guest.path, &[("purge", purge)]).await.ok();
                    self.strangers.lock().unwrap().edits.retain(|(edited, ..)| *edited != vmid);
                }
                _ => continue,
            }
            has_acted = true;
        }
        has_acted
    }

    /// It is the one volume with a fixed name, so no other can be in the way.
    async fn free_cloud_init_drive(&self, vmid: &str) -> bool {
        let name = format!("vm-{vmid}-cloudinit");
        let guest = picture::guests(&self.sim).await.into_iter().find(|guest| guest.vmid.to_string() == vmid);
        let is_left =
            |it: &StoredVolume| it.volid.contains(&name) && guest.as_ref().is_none_or(|guest| !guest.uses(it));
        let Some(volume) = self.sim.volumes().into_iter().find(is_left) else { return false };
        let (node, storage) = (volume.node.as_deref().unwrap_or("pve1"), volume.volid.split(':').next().unwrap());
        self.sim
            .call("DELETE", &format!("/nodes/{node}/storage/{storage}/content/{}", volume.volid), &[])
            .await
            .unwrap();
        true
    }

    /// Plans and applies as a new process would, and gives the number of its writes.
    async fn run(
        &self,
        wanted: &Wanted,
        goal: &Goal,
        mishap: Option<Mishap>,
        sabotage: Sabotage,
    ) -> Result<usize, String> {
        let (sim, strangers, death) = (self.sim.clone(), self.strangers.clone(), CancellationToken::new());
        let wire = Arc::new(Wire { sim, mishap, sabotage, strangers, death, writes: 0.into() });
        let engine = Engine::new(wire.client(Credentials::password("root@pam", &self.sim.password()).unwrap()));
        let name = fastrand::alphabetic();
        let tell = |event: drover_engine::Event| {
            if self.is_traced {
                println!("{name} {}: {}", event.guest, event.text);
            }
        };
        let work = async {
            let plan = engine.plan(wanted, goal).await.map_err(|error| error.to_string())?;
            let is_of_lock = |problem: &Diagnostic| matches!(problem.code, "locked" | "remains");
            let errors = plan.diagnostics.iter().filter(|it| it.is_error() || is_of_lock(it) && self.is_torn());
            let mut faults: Vec<_> =
                errors.map(|it| format!("{}: {} {:?}", it.guests.join(","), it.summary, it.help)).collect();
            let report = engine.apply(&plan, &wire.death, &tell).await;
            faults.extend(report.guests.iter().filter(|it| !plan.has_errors() && !it.outcome.is_success()).map(|it| {
                let error = it.error.as_ref().map(|error| (error.message(), error.log().last()));
                format!("{} {:?} while {:?}: {:?} {error:?}", it.key, it.outcome, it.step, it.reason)
            }));
            // HA may start a guest that was down when the plan was made.
            let is_pending = goal.restart && report.guests.iter().any(|it| !it.pending.is_empty());
            faults.extend(is_pending.then(|| "a change is pending; run again to see a new plan".to_owned()));
            if faults.is_empty() { Ok(wire.writes.load(Ordering::Relaxed)) } else { Err(faults.join("; ")) }
        };
        tokio::time::timeout(LONGEST_RUN, work).await.unwrap_or_else(|_| Err(ENDLESS.to_owned()))
    }
}

const ENDLESS: &str = "a run does not end";
