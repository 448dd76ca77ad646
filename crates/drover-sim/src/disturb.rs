//! How a test disturbs a simulator. Faults strike HTTP requests, and never [`Simulator::call`] itself.

use tokio::time::Instant;

use crate::backend::{Backend, lock};
use crate::faults::{HeldTask, KillPoint, Loss, Outage, RequestFault, Schedule, Stranger, Target};
use crate::refusal::Refusal;
use crate::scope::Scope;
use crate::secrets::Signer;
use crate::simulator::Simulator;

impl Simulator {
    /// Stops the next task of this type, such as `qmclone`, in the middle of its work.
    ///
    /// Whoever waits for one of its locks times out after the scaled wait, so at once when time is instant.
    pub fn hold_next_task(&self, task_type: &str) -> HeldTask {
        lock(&self.backend.faults).hold_task(task_type)
    }

    /// Makes the next task of this type fail in the middle of its work, and clean up as Proxmox does.
    pub fn fail_next_task(&self, task_type: &str, message: &str) {
        lock(&self.backend.faults).failures.push((task_type.to_owned(), message.to_owned()));
    }

    /// Kills the worker of the next task of this type. It ends in `unexpected status` and cleans nothing up: its
    /// flocks are freed, and a `lock:` in a config stays.
    pub fn kill_next_task(&self, task_type: &str, point: KillPoint) {
        lock(&self.backend.faults).kills.push((task_type.to_owned(), point));
    }

    /// Kills a running task's worker now, wherever it is. It may be held.
    pub fn kill_task(&self, upid: &str) {
        lock(&self.backend.tasks).kill(|task| task.upid() == upid);
    }

    /// Makes the next worker of this type fail to start. The request gets `got no worker upid`, and what it had
    /// already written stays, such as a new guest's `lock: create`.
    pub fn fail_next_fork(&self, task_type: &str) {
        lock(&self.backend.faults).forks.push((task_type.to_owned(), ()));
    }

    /// Refuses the next request of this method whose path ends in `path_suffix`, without acting on it.
    pub fn refuse_next(&self, method: &str, path_suffix: &str, status: u16, message: &str, errors: &[(&str, &str)]) {
        let errors = errors.iter().map(|(name, reason)| ((*name).to_owned(), (*reason).to_owned())).collect();
        let fault = RequestFault::Refuse(Refusal { errors, ..Refusal::new(status, message) });
        lock(&self.backend.faults).requests.push((Target::new(method, path_suffix), fault));
    }

    /// Loses the next such request, or its answer.
    pub fn lose_next(&self, method: &str, path_suffix: &str, loss: Loss) {
        lock(&self.backend.faults).requests.push((Target::new(method, path_suffix), RequestFault::Lose(loss)));
    }

    /// Acts on the next such request, and then answers 596 as a forwarding hop that timed out does.
    pub fn lose_next_answer(&self, method: &str, path_suffix: &str) {
        self.lose_next(method, path_suffix, Loss::TimedOutAfter);
    }

    /// Lets a stranger act just before the next such request does.
    pub fn before_next<F>(&self, method: &str, path_suffix: &str, act: impl FnOnce(Self) -> F + Send + 'static)
    where
        F: Future<Output = ()> + Send + 'static,
    {
        lock(&self.backend.faults).strangers_before.push((Target::new(method, path_suffix), boxed(act)));
    }

    /// Lets a stranger act just after the next such request has, and before its answer leaves.
    pub fn after_next<F>(&self, method: &str, path_suffix: &str, act: impl FnOnce(Self) -> F + Send + 'static)
    where
        F: Future<Output = ()> + Send + 'static,
    {
        lock(&self.backend.faults).strangers_after.push((Target::new(method, path_suffix), boxed(act)));
    }

    /// Cuts a node off from the others, or joins it again. Its guests and tasks go on meanwhile.
    pub fn set_node_online(&self, node: &str, online: bool) {
        self.backend.apply(Outage { node: Some(node.to_owned()), is_over: online });
    }

    /// Cuts a node's power: it is offline, its guests are stopped, and its workers are killed, held ones too.
    pub fn crash_node(&self, node: &str) {
        let mut scope = Scope::new(&self.backend, "", node);
        let running = scope.guests.iter().filter(|(_, guest)| guest.node == node && guest.running_since.is_some());
        for vmid in running.map(|(vmid, _)| *vmid).collect::<Vec<_>>() {
            scope.set_running(vmid, false);
        }
        drop(scope);
        self.set_node_online(node, false);
        lock(&self.backend.tasks).kill(|task| task.node == node);
        self.backend.mark_unsaved();
    }

    /// Takes the quorum away while every node still answers, or gives it back.
    pub fn set_quorum(&self, quorate: bool) {
        self.backend.apply(Outage { node: None, is_over: quorate });
    }

    /// Deals faults at random from now on. `None` stops that, and ends an outage that it began.
    pub fn schedule_faults(&self, schedule: Option<Schedule>) {
        let ended = lock(&self.backend.faults).dealer.follow(schedule);
        ended.into_iter().for_each(|outage| self.backend.apply(outage));
    }

    /// A line for each random fault so far, for a failed test to print.
    pub fn dealt_faults(&self) -> Vec<String> {
        lock(&self.backend.faults).dealer.dealt.clone()
    }

    /// Changes the factor on every delay, as after setting a cluster up in no time.
    pub fn set_time_scale(&self, scale: f64) {
        self.backend.clock.set_scale(scale);
    }

    /// Ends every ticket given out so far.
    pub fn expire_tickets(&self) {
        lock(&self.backend.state).signer = Signer::new();
    }
}

fn boxed<F: Future<Output = ()> + Send + 'static>(act: impl FnOnce(Simulator) -> F + Send + 'static) -> Stranger {
    Box::new(|simulator| Box::pin(act(simulator)))
}

impl Backend {
    pub(crate) fn apply(&self, Outage { node, is_over }: Outage) {
        let cluster = &mut lock(&self.state).cluster;
        match node.map(|node| cluster.nodes.get_mut(&node)) {
            Some(Some(node)) if is_over => node.offline_since = None,
            Some(Some(node)) => node.offline_since = node.offline_since.or(Some(Instant::now())),
            Some(None) => {}
            None => cluster.has_lost_quorum = !is_over,
        }
    }
}
