//! The resources for a VM and a container.
//!
//! `tables/` says which option each argument stands for. `wishes` and `reading` translate by those tables, one each way,
//! and `changes` is the difference between two translations. Only that goes to the engine.

mod addresses;
mod changes;
mod creation;
mod job;
mod planning;
mod reading;
mod replacement;
mod seen;
mod slots;
mod special;
mod spelling;
mod tables;
mod update;
mod wishes;

use async_trait::async_trait;
use drover_plan::{Goal, Presence};
use drover_schema::GuestKind;

use self::job::Job;
use self::seen::Sight;
use crate::call::{Call, Resource};
use crate::problem::{Outcome, Problem};
use crate::schema::{Block, Proposal};
use crate::value::Value;

pub(crate) struct Guests(pub(crate) GuestKind);

#[async_trait(?Send)]
impl Resource for Guests {
    fn schema(&self) -> Block {
        tables::schema(self.0)
    }

    fn is_legacy(&self) -> bool {
        true
    }

    fn import(&self, id: &str) -> Outcome<Value> {
        let vmid = id.rsplit('/').next().filter(|it| it.parse::<u32>().is_ok());
        Ok(Value::object([(
            "id",
            vmid.ok_or_else(|| Problem::error("Invalid id", "Write NODE/VMID, as in pve1/100."))?.into(),
        )]))
    }

    async fn read(&self, call: &Call, state: &Value) -> Outcome<Option<Value>> {
        let job = Job::new(call, self.0, state);
        let (guest, seen) = match job.look_for(state).await? {
            Sight::Guest(guest, seen) => (guest, seen),
            Sight::Gone => return Ok(None),
            Sight::OutOfReach(problem) if state.get("node_name").is_null() => return Err(problem),
            Sight::OutOfReach(problem) => {
                call.say(Problem::warning(
                    problem.summary,
                    format!("Its state is left as it was: {}.", problem.detail),
                ));
                return Ok(Some(state.clone()));
            }
        };
        let mut found = reading::state(&job.schema, &guest, &seen, state);
        addresses::add(call, &guest, &seen, false, &mut found).await?;
        let mut memory = call.memory.borrow_mut();
        memory.identity = Some(seen.identity());
        memory.is_protected = seen.get("protection").is_some_and(|it| it == "1");
        memory.nodes.extend(
            [state.text("node_name"), guest.node.as_str()].into_iter().filter(|it| !it.is_empty()).map(Into::into),
        );
        Ok(Some(found))
    }

    async fn review(&self, call: &Call, prior: &Value, config: &Value, proposal: &mut Proposal) -> Outcome {
        match (prior, config) {
            (_, Value::Null) if prior.is_on("protection") => {
                let summary = format!("Guest {} is protected, and is not destroyed", prior.text("id"));
                Err(Problem::error(summary, "If this really is meant, first apply `protection = false`."))
            }
            (_, Value::Null) => Ok(()),
            (Value::Null, _) => planning::of_new(call, self.0, &mut proposal.planned).await,
            _ => planning::of_existing(call, self.0, prior, config, proposal).await,
        }
    }

    async fn write(&self, call: &Call, prior: &Value, planned: &Value) -> Outcome<Value> {
        let job = Job::new(call, self.0, planned);
        if prior.is_null() { job.create().await } else { job.update(prior).await }
    }

    async fn remove(&self, call: &Call, state: &Value) -> Outcome {
        let job = Job::new(call, self.0, state);
        call.provider.forget_guests();
        let guest = match job.look_for(state).await? {
            Sight::Guest(guest, _) if call.provider.resumed.borrow().contains(&guest.vmid) => return Ok(()),
            Sight::Guest(guest, _) => guest,
            Sight::Gone => return Ok(()),
            Sight::OutOfReach(problem) => return Err(problem),
        };
        let (mut wanted, mut goal) = (job.wanted(Presence::Existing, Some(guest.vmid)), Goal::destroy());
        (goal.hard, goal.force_after) = (state.is_on("stop_on_destroy"), Some(job.shutdown_time()));
        for (name, key) in
            [("purge_on_destroy", "purge"), ("delete_unreferenced_disks_on_destroy", "destroy-unreferenced-disks")]
        {
            wanted.parameters.extend((!state.get(name).is_null()).then(|| (key.to_owned(), state.get(name).spelled())));
        }
        job.apply(&job.plan(&wanted, &goal).await?).await
    }
}
