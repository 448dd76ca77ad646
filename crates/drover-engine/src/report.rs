//! What a run tells its caller: events as it goes, and a report at the end.

use std::net::IpAddr;

use drover_api::Error;
use drover_plan::{Difference, GuestPlan};
use drover_schema::GuestKind;
use serde::Serialize;

use crate::Activity;

/// Something that happened to one guest.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Event {
    /// The guest's key.
    pub guest: String,
    /// What sort of news this is.
    pub kind: EventKind,
    /// The news in a few lower-case words, such as `cloning 9000 to 48213 on pve1`. It may quote Proxmox.
    pub text: String,
    /// The sort of step that is under way, if any is.
    #[serde(skip)]
    pub activity: Option<Activity>,
}

/// The sorts of [`Event`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum EventKind {
    /// A step begins.
    Step,
    /// The guest waits for something, or will try a step again.
    Waiting,
    /// A step succeeded with a warning.
    Warning,
    /// The guest's last event. A guest that is as wanted has none.
    Ended(Outcome),
    /// The step under way has got further, as an upload does with each tenth.
    Progress,
    /// A step of its bootstrap has printed this line.
    Output,
}

/// How a guest's part in a run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Outcome {
    /// There was nothing to do.
    Unchanged,
    /// It was made, or its making was finished.
    Created,
    /// It was changed in place.
    Updated,
    /// It is gone.
    Destroyed,
    /// A step failed.
    Failed,
    /// It could not be read when the plan was made.
    Blocked,
    /// It was not begun, because a guest that it comes after, or that had its turn before it, is not done.
    Skipped,
    /// The run was stopped first.
    Interrupted,
    /// It has a new boot disk.
    Rebuilt,
    /// It has the fleet's mark.
    Adopted,
}

impl Outcome {
    /// Whether the guest is now as planned.
    pub fn is_success(self) -> bool {
        matches!(
            self,
            Self::Unchanged | Self::Created | Self::Updated | Self::Destroyed | Self::Rebuilt | Self::Adopted
        )
    }
}

/// What a run did.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// One entry for each guest of the plan, in the same order.
    pub guests: Vec<GuestReport>,
    /// Whether the run was stopped before its end.
    pub interrupted: bool,
}

impl Report {
    /// Whether every guest is now as planned.
    pub fn is_success(&self) -> bool {
        self.guests.iter().all(|guest| guest.outcome.is_success())
    }
}

/// What a run did to one guest, and what exists now.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct GuestReport {
    /// Its key.
    pub key: String,
    /// How it ended.
    pub outcome: Outcome,
    /// Its type.
    #[serde(rename = "type")]
    pub kind: Option<GuestKind>,
    /// Its VMID, or the one that it was to get.
    pub vmid: Option<u32>,
    /// Its node.
    pub node: Option<String>,
    /// Whether it exists. Unknown when it is blocked, or when Proxmox may still be making or removing it.
    pub exists: Option<bool>,
    /// The step that failed, or that Proxmox may still be carrying out, in the words of its event.
    pub step: Option<String>,
    /// The sort of that step.
    #[serde(skip)]
    pub activity: Option<Activity>,
    /// Whether any step has succeeded, however the run ended.
    #[serde(skip)]
    pub is_touched: bool,
    /// Why it is not as planned, when the reason is drover's own.
    pub reason: Option<String>,
    /// Proxmox's refusal, or the failure to reach it.
    pub error: Option<Error>,
    /// Warnings from Proxmox's tasks, and drover's own.
    pub warnings: Vec<String>,
    /// Changes that take effect at its next restart, as last read.
    pub pending: Vec<Difference>,
    /// Its address, if the run had to find that out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub address: Option<IpAddr>,
    /// The last lines that a failed step of its bootstrap printed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub output: Vec<String>,
}

impl GuestReport {
    /// The report of a guest on which no work has begun.
    pub(crate) fn before(plan: &GuestPlan) -> Self {
        use drover_plan::Action;
        let (outcome, exists) = match plan.action {
            Action::Unchanged => (Outcome::Unchanged, Some(plan.vmid.is_some())),
            Action::Blocked => (Outcome::Blocked, None),
            action => (Outcome::Interrupted, Some(action != Action::Create)),
        };
        Self {
            outcome,
            kind: plan.kind,
            vmid: plan.vmid,
            node: plan.node.clone(),
            exists,
            reason: plan.reason.clone().filter(|_| outcome == Outcome::Blocked),
            pending: plan.pending.clone(),
            ..Self::blank(plan.key.clone())
        }
    }

    pub(crate) fn blank(key: String) -> Self {
        let (kind, vmid, node, exists, step, reason, error, warnings, pending, address, output) = Default::default();
        let outcome = Outcome::Interrupted;
        Self {
            key,
            outcome,
            kind,
            vmid,
            node,
            exists,
            step,
            activity: None,
            is_touched: false,
            reason,
            error,
            warnings,
            pending,
            address,
            output,
        }
    }
}
