//! One guest's plan while it is being worked out, and what all guests' plans are worked out from.

use crate::config::Config;
use crate::job::{Job, Work};
use crate::need::Need;
use crate::privileges::Claim;
use crate::settings::Settings;
use crate::snapshot::{Place, View};
use crate::target::{Leave, Target};
use crate::{Action, Diagnostic, Goal, GuestPlan, Mark, Origin, Wanted, WantedGuest};

/// What is the same for every guest of a run.
pub(crate) struct Context<'a> {
    pub(crate) view: &'a View<'a>,
    pub(crate) wanted: &'a Wanted,
    pub(crate) goal: &'a Goal,
    pub(crate) sees_all_storages: bool,
    pub(crate) index_tag: String,
}

impl Context<'_> {
    /// The guest's target on a node whose storages have not been read.
    pub(crate) fn target(&self, guest: &WantedGuest, settings: Settings, node: &str) -> Target {
        let release = Some(self.view.snapshot.release);
        Target {
            release,
            leave: Leave::of(self.goal),
            sees_all_storages: self.sees_all_storages,
            ..Target::new(guest, settings, node, &self.index_tag)
        }
    }
}

/// A guest as it will be once its plan is carried out, for those that are cloned from it.
#[derive(Clone)]
pub(crate) struct Foreseen {
    pub(crate) place: Place,
    pub(crate) config: Config,
    /// `None` for one that is yet to be made.
    pub(crate) born: Option<String>,
    pub(crate) is_template: bool,
    pub(crate) is_running: bool,
}

pub(crate) struct Draft {
    pub(crate) plan: GuestPlan,
    pub(crate) problems: Vec<Diagnostic>,
    pub(crate) needs: Vec<Need>,
    pub(crate) foreseen: Option<Foreseen>,
    /// Where the guest was written.
    pub(crate) origin: Origin,
    pub(crate) claims: Vec<Claim>,
    /// The guests that it concerns whose rights come through a pool.
    pub(crate) pooled: Vec<(u32, String)>,
    /// The guest that it would destroy, but for a mistake in what is written.
    pub(crate) spares: Option<u32>,
}

impl Draft {
    pub(crate) fn new(key: &str, action: Action) -> Self {
        let (problems, needs, foreseen, claims, pooled) = Default::default();
        Self {
            plan: GuestPlan::new(key, action),
            problems,
            needs,
            foreseen,
            origin: Origin::NONE,
            claims,
            pooled,
            spares: None,
        }
    }

    pub(crate) fn blocked(key: &str, reason: String) -> Self {
        let mut draft = Self::new(key, Action::Blocked);
        draft.plan.reason = Some(reason);
        draft
    }

    pub(crate) fn at(mut self, place: &Place) -> Self {
        (self.plan.kind, self.plan.vmid, self.plan.node) =
            (Some(place.kind), Some(place.vmid), Some(place.node.clone()));
        self
    }

    pub(crate) fn refusing(mut self, problem: Diagnostic) -> Self {
        self.problems.push(problem);
        self
    }

    pub(crate) fn writes(&self, option: &str) -> bool {
        self.plan.changes.iter().any(|change| change.option == option)
    }

    pub(crate) fn errors(&self) -> usize {
        self.problems.iter().filter(|problem| problem.is_error()).count()
    }

    /// `mark` is the one that the guest has, or with no `born` is to get.
    pub(crate) fn assign(&mut self, mark: &Mark, place: &Place, work: Work) -> &mut Job {
        self.plan.job.insert(Job { needs: std::mem::take(&mut self.needs), ..Job::new(mark, place, work) })
    }
}
