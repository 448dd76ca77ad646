//! Waits for a guest to be ready, and has the steps of its bootstrap carried out.

use std::collections::VecDeque;
use std::net::IpAddr;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use drover_api::{Error, ErrorKind, Pace};
use drover_plan::internal::{Chore, Config, Duty, MASK, Place, Sight};
use drover_plan::{Condition, Wait};
use drover_schema::GuestKind;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use crate::Activity;
use crate::failure::Failure;
use crate::inventory::reported;
use crate::journal::Journal;
use crate::look::look;
use crate::observe::guest_ref;
use crate::run::Workshop;
use crate::{Errand, Setback, Visit};

/// sshd can be up a moment before a booting guest lets its users in.
const REFUSAL_GRACE: Duration = Duration::from_secs(10);
/// Servers ban whoever fails to log in too often.
const REFUSAL_PAUSE: Duration = Duration::from_secs(3);
/// A container that reboots itself is stopped for a moment.
const REBOOT_GRACE: Duration = Duration::from_secs(3);
const LINES_KEPT: usize = 10;
/// Masking shorter text would hit ordinary words.
const SHORTEST_SECRET: usize = 4;

pub(crate) struct Attendant<'a> {
    pub(crate) shop: &'a Workshop<'a>,
    pub(crate) journal: &'a Journal<'a>,
    pub(crate) duty: &'a Duty,
    pub(crate) place: Place,
    pub(crate) config: &'a Config,
}

impl<'a> Attendant<'a> {
    /// Gives the host key, if it has logged in over SSH.
    pub(crate) async fn attend(mut self) -> Result<Option<String>, Failure> {
        let readiness = &self.duty.readiness;
        let wait = readiness.wait.as_ref().map_or_else(|| Wait::new(Condition::Address), |wait| wait.value.clone());
        let (words, errand) = self.errand(&wait);
        let activity = if matches!(self.duty.chore, Chore::Step(_)) { Activity::Bootstrap } else { Activity::Wait };
        self.journal.begin(activity, Some(words));
        let (deadline, pace) = (Instant::now() + wait.timeout, Pace::begin());
        let (mut last_seen, mut refused_at, mut stopped_at) = (None, None, None);
        loop {
            match self.try_once(errand, &wait, deadline).await {
                None => break,
                Some(Ok(host_key)) => {
                    self.journal.finish(Vec::new());
                    return Ok(host_key);
                }
                Some(Err(Hitch::Proxmox(error))) if error.kind() == ErrorKind::Missing => self.follow().await?,
                Some(Err(Hitch::Proxmox(error))) if error.is_of_silent_agent() => {
                    last_seen =
                        Some("its agent has not answered; is qemu-guest-agent installed and running?".to_owned());
                }
                Some(Err(Hitch::Proxmox(error))) if error.kind().is_transient() => {
                    last_seen = Some(error.message().to_owned())
                }
                Some(Err(Hitch::Proxmox(error))) => return Err(error.into()),
                Some(Err(Hitch::Guest(Setback::NotYet(why)))) => last_seen = Some(why),
                Some(Err(Hitch::Guest(Setback::Refused(why))))
                    if self.duty.is_booting
                        && refused_at.get_or_insert_with(Instant::now).elapsed() < REFUSAL_GRACE =>
                {
                    last_seen = Some(why);
                    timeout_at(deadline, sleep(REFUSAL_PAUSE)).await.ok();
                }
                Some(Err(Hitch::Guest(Setback::Refused(why) | Setback::Final(why)))) => return Err(Failure::Own(why)),
            }
            last_seen.iter().for_each(|why| self.journal.wait(format!("still waiting: {why}")));
            let is_stopped = matches!(self.shop.engine.client.is_running(&guest_ref(&self.place)).await, Ok(false));
            stopped_at = is_stopped.then(|| stopped_at.unwrap_or_else(Instant::now));
            if stopped_at.is_some_and(|at| self.place.kind == GuestKind::Qemu || at.elapsed() > REBOOT_GRACE) {
                return Err(Failure::Own(format!("{} has stopped", self.place)));
            }
            if timeout_at(deadline, pace.pause()).await.is_err() {
                break;
            }
        }
        let (seconds, why) = (wait.timeout.as_secs_f64(), last_seen.as_deref().unwrap_or("there was no answer"));
        Err(Failure::Own(format!("gave up after {seconds} s, and left it running: {why}")))
    }

    fn errand(&self, wait: &Wait) -> (String, Option<Errand<'a>>) {
        let steps = &self.duty.readiness.steps;
        let errand = match (self.duty.chore, wait.condition) {
            (Chore::LogIn, _) => return ("logging in".to_owned(), Some(Errand::LogIn)),
            (Chore::Step(position), _) => {
                let step = steps.get(position).map(|step| &step.value);
                let label = step.map_or("", |step| &step.label);
                return (format!("running step {} of {}, {label}", position + 1, steps.len()), step.map(Errand::Step));
            }
            (Chore::Wait, Condition::Ssh) => Some(Errand::Ssh),
            (Chore::Wait, Condition::CloudInit) => Some(Errand::CloudInit),
            (Chore::Wait, Condition::Port(port)) => Some(Errand::Port(port)),
            (Chore::Wait, _) => None,
        };
        (format!("waiting for {}", wait.condition), errand)
    }

    /// HA may move a guest at any time.
    async fn follow(&mut self) -> Result<(), Failure> {
        match look(&self.shop.engine.client, &self.place).await? {
            Sight::Guest(place, config) if config.has_mark_like(&self.duty.mark) => self.place = place,
            _ => return Err(Failure::Own(format!("{} was removed while drover was waiting for it", self.place))),
        }
        Ok(())
    }

    /// `None` if the deadline comes first. A step that has begun has a limit of its own.
    async fn try_once(
        &self,
        errand: Option<Errand<'_>>,
        wait: &Wait,
        deadline: Instant,
    ) -> Option<Result<Option<String>, Hitch>> {
        let address = match timeout_at(deadline, self.address(errand, wait)).await.ok()? {
            Ok(address) => address,
            Err(hitch) => return Some(Err(hitch)),
        };
        self.journal.update(|report| report.address = address.or(report.address));
        let outcome = match errand {
            None => Ok(None),
            Some(errand @ Errand::Step(step)) => {
                timeout(step.timeout, self.visit(errand, address)).await.unwrap_or_else(|_| {
                    let seconds = step.timeout.as_secs_f64();
                    Err(Setback::Final(format!("it has not ended after {seconds} s, and may still be running")))
                })
            }
            Some(errand) => timeout_at(deadline, self.visit(errand, address)).await.ok()?,
        };
        Some(outcome.map_err(Hitch::Guest))
    }

    async fn address(&self, errand: Option<Errand<'_>>, wait: &Wait) -> Result<Option<IpAddr>, Hitch> {
        let (kind, access) = (self.place.kind, &self.duty.readiness.access);
        let known = self.config.address(kind, &[], &wait.choice).or(self.journal.update(|report| report.address));
        let is_needed = match errand {
            None => true,
            Some(Errand::Step(step)) if !step.is_remote() => false,
            Some(Errand::Port(_) | Errand::Ssh) => access.host.is_none(),
            Some(_) => access.host.is_none() && !access.is_by_agent,
        };
        // A lease may change while a guest boots, so one that is dialled is asked for again.
        if !is_needed || !self.config.reports_addresses(kind) || self.config.address(kind, &[], &wait.choice).is_some()
        {
            let lack = || Hitch::Guest(Setback::Final("it has no fixed address that counts, and no agent".to_owned()));
            return if is_needed { known.map(Some).ok_or_else(lack) } else { Ok(known) };
        }
        let reported = reported(&self.shop.engine.client, &self.shop.lanes, &guest_ref(&self.place)).await;
        let reported = reported.map_err(Hitch::Proxmox)?;
        self.config.address(kind, &reported, &wait.choice).map(Some).ok_or_else(|| {
            let seen: Vec<String> = reported.iter().flat_map(|(_, all)| all).map(IpAddr::to_string).collect();
            Hitch::Guest(Setback::NotYet(match seen.is_empty() {
                true => "it reports no address".to_owned(),
                false => format!("it reports only {}", seen.join(", ")),
            }))
        })
    }

    async fn visit(&self, errand: Errand<'_>, address: Option<IpAddr>) -> Result<Option<String>, Setback> {
        let (engine, Duty { readiness, mark, .. }) = (self.shop.engine, self.duty);
        let visitor =
            engine.visitor.as_ref().ok_or(Setback::Final("this program has no way into a guest".to_owned()))?;
        let access = &readiness.access;
        let host = access.host.clone().or(address.map(|address| address.to_string()));
        let facts = [
            ("DROVER_FLEET", mark.fleet.clone()),
            ("DROVER_GUEST", mark.guest.clone()),
            ("DROVER_VMID", self.place.vmid.to_string()),
            ("DROVER_NODE", self.place.node.clone()),
            ("DROVER_ADDRESS", host.unwrap_or_default()),
        ];
        let visit = Visit {
            client: &engine.client,
            guest: guest_ref(&self.place),
            address,
            access,
            user: access.user.as_deref().or(self.config.login_name()).unwrap_or("root"),
            host_key: mark.host_key(),
            environment: facts.map(|(name, value)| (name.to_owned(), value)).into(),
        };
        let last_lines = Mutex::new(VecDeque::new());
        let on_line = |line: &str| {
            let (line, mut kept) = (self.masked(line), last_lines.lock().unwrap_or_else(PoisonError::into_inner));
            if kept.len() == LINES_KEPT {
                kept.pop_front();
            }
            kept.push_back(line.clone());
            if matches!(errand, Errand::Step(_)) {
                self.journal.output(line);
            }
        };
        visitor.visit(&visit, errand, &on_line).await.map_err(|setback| {
            let lines = Vec::from(last_lines.into_inner().unwrap_or_else(PoisonError::into_inner));
            if matches!(setback, Setback::Final(_)) {
                self.journal.update(|report| report.output = lines);
            }
            setback
        })
    }

    fn masked(&self, line: &str) -> String {
        // One step may print what another has put in the guest.
        let readiness = &self.duty.readiness;
        let secrets = readiness
            .steps
            .iter()
            .flat_map(|step| &step.value.secrets)
            .chain(&readiness.access.password)
            .chain(&readiness.access.sudo_password);
        let mut parts: Vec<&str> = secrets.flat_map(|secret| secret.lines()).map(str::trim).collect();
        parts.retain(|part| part.len() >= SHORTEST_SECRET);
        // The longest goes first, or one that holds another would be left half shown.
        parts.sort_by_key(|part| std::cmp::Reverse(part.len()));
        parts.iter().fold(self.shop.engine.client.masked(line), |line, part| line.replace(part, MASK))
    }
}

enum Hitch {
    Proxmox(Error),
    Guest(Setback),
}
