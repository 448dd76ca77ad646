//! One guest's plan while it is being worked out, and what all guests' plans are worked out from.

use crate::job::{Job, Need, Target, Work};
use crate::settings::Settings;
use crate::snapshot::{Place, View};
use crate::{Action, Diagnostic, Goal, GuestPlan, Wanted, WantedGuest};

/// What is the same for every guest of a run.
pub(crate) struct Context<'a> {
    pub(crate) view: &'a View<'a>,
    pub(crate) wanted: &'a Wanted,
    pub(crate) goal: &'a Goal,
    pub(crate) index_tag: String,
}

impl Context<'_> {
    /// The guest's target on a node whose storages have not been read.
    pub(crate) fn target(&self, guest: &WantedGuest, settings: Settings, node: &str) -> Target {
        Target {
            settings,
            release: Some(self.view.snapshot.release),
            node: node.to_owned(),
            storages: None,
            storage: guest.storage.clone(),
            is_clone: guest.is_clone(),
            index_tag: self.index_tag.clone(),
        }
    }
}

pub(crate) struct Draft {
    pub(crate) plan: GuestPlan,
    pub(crate) problems: Vec<Diagnostic>,
    pub(crate) needs: Vec<Need>,
}

impl Draft {
    pub(crate) fn new(key: &str, action: Action) -> Self {
        Self { plan: GuestPlan::new(key, action), problems: Vec::new(), needs: Vec::new() }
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

    pub(crate) fn errors(&self) -> usize {
        self.problems.iter().filter(|problem| problem.is_error()).count()
    }

    pub(crate) fn assign(&mut self, context: &Context, place: &Place, born: Option<&str>, work: Work) {
        self.plan.job = Some(Job {
            fleet: context.wanted.fleet.value.clone(),
            key: self.plan.key.clone(),
            place: place.clone(),
            born: born.map(str::to_owned),
            work,
            needs: std::mem::take(&mut self.needs),
        });
    }
}
