//! Faults at random.
//!
//! Each draw depends on the seed, on what is asked, and on how often that has been asked before. It does not depend
//! on the order of requests, so a client that works side by side meets the same faults in every run.

use std::collections::HashMap;

use sha2::{Digest, Sha256};

use super::{Loss, RequestFate, RequestFault, Stranger, TaskFate, seeded_point};

/// Outages are counted in requests, so that they last at any time scale.
const LONGEST_OUTAGE: u32 = 8;
const LONGEST_STALL: f64 = 60.0;
const LOSSES: [Loss; 5] =
    [Loss::Undelivered, Loss::TimedOutBefore, Loss::TimedOutAfter, Loss::ClosedBefore, Loss::ClosedAfter];

/// What a [`Schedule`] can do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FaultKind {
    /// A request meets one of the kinds of [`Loss`].
    LostRequest,
    /// The node that a request names is offline for up to eight requests.
    NodeOutage,
    /// The cluster has no quorum for up to eight requests.
    QuorumLoss,
    /// Just before a request, someone takes the VMID that it asks for, or sets `cpuunits` in the config that it writes.
    Stranger,
    /// A task takes up to a minute longer, with its locks held.
    StalledTask,
    /// A task fails, and cleans up.
    FailedTask,
    /// A worker is killed at a seeded step.
    KilledWorker,
}

impl FaultKind {
    fn strikes_tasks(self) -> bool {
        matches!(self, Self::StalledTask | Self::FailedTask | Self::KilledWorker)
    }
}

/// Faults at random, which one seed replays.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Schedule {
    /// Decides every draw.
    pub seed: u64,
    /// The chance, from 0 to 1, that a request or a task is struck.
    pub rate: f64,
    /// Those to choose from.
    pub kinds: Vec<FaultKind>,
}

impl Schedule {
    /// With every kind of fault.
    pub fn new(seed: u64, rate: f64) -> Self {
        use FaultKind::{FailedTask, KilledWorker, LostRequest, NodeOutage, QuorumLoss, StalledTask, Stranger};
        let kinds = vec![LostRequest, NodeOutage, QuorumLoss, Stranger, StalledTask, FailedTask, KilledWorker];
        Self { seed, rate, kinds }
    }
}

/// The beginning or the end of an outage: of one node, or else of the quorum.
pub(crate) struct Outage {
    pub(crate) node: Option<String>,
    pub(crate) is_over: bool,
}

#[derive(Default)]
pub(crate) struct Dealer {
    schedule: Option<Schedule>,
    seen: HashMap<String, u64>,
    /// The node that is out, if it is not the quorum, and for how many more requests.
    outage: Option<(Option<String>, u32)>,
    pub(crate) dealt: Vec<String>,
}

impl Dealer {
    /// Returns the end of an outage that the last schedule began.
    pub(crate) fn follow(&mut self, schedule: Option<Schedule>) -> Option<Outage> {
        self.schedule = schedule;
        self.seen.clear();
        self.end_outage()
    }

    fn end_outage(&mut self) -> Option<Outage> {
        self.outage.take().map(|(node, _)| Outage { node, is_over: true })
    }

    fn draw(&mut self, event: &str, fits: impl Fn(FaultKind) -> bool) -> Option<(FaultKind, fastrand::Rng)> {
        let schedule = self.schedule.as_ref()?;
        let seen = self.seen.entry(event.to_owned()).or_default();
        *seen += 1;
        let digest = Sha256::digest(format!("{} {seen} {event}", schedule.seed));
        let mut random = fastrand::Rng::with_seed(u64::from_le_bytes(*digest.first_chunk()?));
        let kinds: Vec<FaultKind> = schedule.kinds.iter().copied().filter(|kind| fits(*kind)).collect();
        let kind = (random.f64() < schedule.rate).then(|| random.choice(kinds))??;
        Some((kind, random))
    }

    pub(super) fn deal_to_task(&mut self, task_type: &str, subject: &str) -> TaskFate {
        let (event, mut fate) = (format!("{task_type} {subject}"), TaskFate::default());
        let Some((kind, mut random)) = self.draw(&event, FaultKind::strikes_tasks) else { return fate };
        match kind {
            FaultKind::KilledWorker => fate.kill = Some(seeded_point(&mut random)),
            FaultKind::FailedTask => fate.failure = Some("Input/output error".to_owned()),
            _ => fate.stall = random.f64() * LONGEST_STALL,
        }
        let point = fate.kill.map(|point| format!(" at {point:?}")).unwrap_or_default();
        self.dealt.push(format!("{event}: {kind:?}{point}"));
        fate
    }

    pub(super) fn deal_to_request(&mut self, method: &str, path: &str, new_vmid: Option<&str>) -> RequestFate {
        let mut fate = RequestFate::default();
        if self.schedule.is_none() {
            return fate;
        }
        let event = format!("{method} {} {}", without_task_numbers(path), new_vmid.unwrap_or_default());
        let event = event.trim_end();
        let node = path.strip_prefix("/nodes/").and_then(|rest| rest.split('/').next());
        let has_stranger = new_vmid.is_some() || (method != "GET" && path.ends_with("/config"));
        let drawn = self.draw(event, |kind| match kind {
            FaultKind::NodeOutage => node.is_some(),
            FaultKind::Stranger => has_stranger,
            _ => !kind.strikes_tasks(),
        });
        let was_out = self.outage.is_some();
        match &mut self.outage {
            Some((_, left)) if *left > 0 => *left -= 1,
            _ => fate.outage = self.end_outage(),
        }
        let Some((kind, mut random)) = drawn else { return fate };
        let mut told = format!("{kind:?}");
        match kind {
            FaultKind::LostRequest => {
                let loss = random.choice(LOSSES).unwrap_or(Loss::Undelivered);
                (told, fate.fault) = (format!("{loss:?}"), Some(RequestFault::Lose(loss)));
            }
            FaultKind::Stranger => fate.before = Some(stranger(path, node, new_vmid, &mut random)),
            // One outage at a time.
            _ if was_out => return fate,
            _ => {
                let node = node.filter(|_| kind == FaultKind::NodeOutage).map(str::to_owned);
                self.outage = Some((node.clone(), random.u32(..LONGEST_OUTAGE)));
                fate.outage = Some(Outage { node, is_over: false });
            }
        }
        self.dealt.push(format!("{event}: {told}"));
        fate
    }
}

/// A UPID holds a process number and the time, which differ from run to run. Its type and id do not.
fn without_task_numbers(path: &str) -> String {
    let Some((before, upid)) = path.split_once("UPID:") else { return path.to_owned() };
    format!("{before}{}", upid.splitn(5, ':').last().unwrap_or_default())
}

fn stranger(path: &str, node: Option<&str>, new_vmid: Option<&str>, random: &mut fastrand::Rng) -> Stranger {
    let (method, path, name, value) = match new_vmid {
        Some(vmid) => ("POST", format!("/nodes/{}/qemu", node.unwrap_or_default()), "vmid", vmid.to_owned()),
        None => ("PUT", path.to_owned(), "cpuunits", random.u32(101..1000).to_string()),
    };
    // A stranger can be refused like anyone else.
    Box::new(move |simulator| Box::pin(async move { drop(simulator.call(method, &path, &[(name, &value)]).await) }))
}
