//! Faults that a test has ordered. Each is used once, in the order given. The random ones come from `schedule`.

mod schedule;

use std::pin::Pin;

use tokio::sync::watch;

pub(crate) use self::schedule::{Dealer, Outage};
pub use self::schedule::{FaultKind, Schedule};
use crate::refusal::Refusal;
use crate::simulator::Simulator;

/// A task that stops in the middle of its work, locks held, until this is released or dropped.
#[derive(Debug)]
#[must_use = "dropping this lets the task go on"]
pub struct HeldTask {
    reached: watch::Receiver<bool>,
}

impl HeldTask {
    /// Waits until the task has stopped in the middle of its work.
    pub async fn reached(&self) {
        let _ = self.reached.clone().wait_for(|reached| *reached).await;
    }

    /// Lets the task go on.
    pub fn release(self) {}
}

/// The worker's end of a [`HeldTask`].
pub(crate) struct Hold(watch::Sender<bool>);

impl Hold {
    pub(crate) async fn until_released(self) {
        self.0.send_replace(true);
        self.0.closed().await;
    }
}

/// Where a worker is killed. One that never gets there dies with its work done, before it can say so.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum KillPoint {
    /// At this step, from 1. A step is whatever takes time, such as allocating or copying a disk.
    Step(u32),
    /// At this one of its long steps, from 1: those that stopping the task would interrupt.
    Work(u32),
    /// At a step that the seed chooses.
    Seeded,
    /// After its last step.
    End,
}

/// How a request goes missing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Loss {
    /// 595: a hop could not connect, so nothing happened.
    Undelivered,
    /// 596, and nothing happened.
    TimedOutBefore,
    /// 596, although the request was carried out.
    TimedOutAfter,
    /// The connection closes, and nothing happened.
    ClosedBefore,
    /// The connection closes, although the request was carried out.
    ClosedAfter,
}

pub(crate) type Stranger = Box<dyn FnOnce(Simulator) -> Pin<Box<dyn Future<Output = ()> + Send>> + Send>;

pub(crate) enum RequestFault {
    Refuse(Refusal),
    Lose(Loss),
}

/// All that befalls one request.
#[derive(Default)]
pub(crate) struct RequestFate {
    pub(crate) before: Option<Stranger>,
    pub(crate) fault: Option<RequestFault>,
    pub(crate) after: Option<Stranger>,
    pub(crate) outage: Option<Outage>,
}

/// What a worker is given as it starts.
#[derive(Default)]
pub(crate) struct TaskFate {
    pub(crate) kill: Option<KillPoint>,
    pub(crate) failure: Option<String>,
    /// Seconds added to its first long step.
    pub(crate) stall: f64,
}

/// A method, and the end of a path.
pub(crate) struct Target(String, String);

impl Target {
    pub(crate) fn new(method: &str, path_suffix: &str) -> Self {
        Self(method.to_ascii_uppercase(), path_suffix.to_owned())
    }
}

#[derive(Default)]
pub(crate) struct Faults {
    random: fastrand::Rng,
    holds: Vec<(String, Hold)>,
    pub(crate) failures: Vec<(String, String)>,
    pub(crate) forks: Vec<(String, ())>,
    pub(crate) kills: Vec<(String, KillPoint)>,
    pub(crate) requests: Vec<(Target, RequestFault)>,
    pub(crate) strangers_before: Vec<(Target, Stranger)>,
    pub(crate) strangers_after: Vec<(Target, Stranger)>,
    pub(crate) dealer: Dealer,
}

impl Faults {
    pub(crate) fn new(seed: u64) -> Self {
        Self { random: fastrand::Rng::with_seed(seed), ..Self::default() }
    }

    pub(crate) fn hold_task(&mut self, task_type: &str) -> HeldTask {
        let (sender, reached) = watch::channel(false);
        self.holds.push((task_type.to_owned(), Hold(sender)));
        HeldTask { reached }
    }

    pub(crate) fn fails_fork(&mut self, task_type: &str) -> bool {
        take(&mut self.forks, |wanted| wanted == task_type).is_some()
    }

    /// `subject` tells this task from others of its type, the same way in every run.
    pub(crate) fn take_for_worker(&mut self, task_type: &str, subject: &str) -> TaskFate {
        match take(&mut self.kills, |wanted| wanted == task_type) {
            Some(KillPoint::Seeded) => TaskFate { kill: Some(seeded_point(&mut self.random)), ..TaskFate::default() },
            Some(point) => TaskFate { kill: Some(point), ..TaskFate::default() },
            None => self.dealer.deal_to_task(task_type, subject),
        }
    }

    pub(crate) fn take_for_work(&mut self, task_type: &str) -> (Option<Hold>, Option<String>) {
        self.holds.retain(|(_, hold)| !hold.0.is_closed());
        (take(&mut self.holds, |wanted| wanted == task_type), take(&mut self.failures, |wanted| wanted == task_type))
    }

    /// `new_vmid` is that of the guest which the request would make.
    pub(crate) fn take_for_request(&mut self, method: &str, path: &str, new_vmid: Option<&str>) -> RequestFate {
        let matches = |Target(wanted, suffix): &Target| wanted == method && path.ends_with(suffix.as_str());
        let dealt = self.dealer.deal_to_request(method, path, new_vmid);
        RequestFate {
            before: take(&mut self.strangers_before, matches).or(dealt.before),
            fault: take(&mut self.requests, matches).or(dealt.fault),
            after: take(&mut self.strangers_after, matches),
            outage: dealt.outage,
        }
    }
}

/// Each step has one chance in three, so that short and long tasks alike can die anywhere.
fn seeded_point(random: &mut fastrand::Rng) -> KillPoint {
    (1..100).find(|_| random.u8(..3) == 0).map_or(KillPoint::End, KillPoint::Step)
}

fn take<K, T>(ordered: &mut Vec<(K, T)>, matches: impl Fn(&K) -> bool) -> Option<T> {
    let position = ordered.iter().position(|(key, _)| matches(key))?;
    Some(ordered.remove(position).1)
}
