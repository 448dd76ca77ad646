//! What the words of a failure say beyond its kind. They are read before secrets are masked, since a password may be
//! one of them.

use crate::error::NO_EXIT_STATUS;
use crate::{Error, ErrorKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Sign {
    DeadWorker,
    SilentAgent,
    OfVolume,
    AbortedMigration,
    TakenId,
}

impl Sign {
    pub(crate) fn of_message(message: &str) -> Option<Self> {
        let has = |text: &str| message.contains(text);
        Some(match message {
            NO_EXIT_STATUS => Self::DeadWorker,
            "migration aborted" => Self::AbortedMigration,
            _ if has("guest agent is not running") || has("guest-") && has("got timeout") => Self::SilentAgent,
            _ if ["disk image '", "Logical Volume \"", "dataset already", "rbd create"].into_iter().any(has) => {
                Self::OfVolume
            }
            _ => return None,
        })
    }

    pub(crate) fn of_parameter(reason: &str) -> Option<Self> {
        reason.contains("already exists").then_some(Self::TakenId)
    }
}

impl Error {
    pub(crate) fn shows(&self, sign: Sign) -> bool {
        self.0.sign == Some(sign)
    }

    /// Whether a task's worker was killed or lost with its node, so that nothing has cleaned up after it.
    pub fn is_of_dead_worker(&self) -> bool {
        self.task().is_some() && self.shows(Sign::DeadWorker)
    }

    /// Whether a volume could not be made because its storage has one of that name.
    pub fn is_of_volume_in_the_way(&self) -> bool {
        let is_logged = self.log().iter().any(|line| line.ends_with(" already exists"));
        self.kind() == ErrorKind::AlreadyExists && self.shows(Sign::OfVolume)
            || self.shows(Sign::AbortedMigration) && is_logged
    }

    /// Whether a VM's agent did not answer, as it does not while the VM boots.
    pub fn is_of_silent_agent(&self) -> bool {
        self.kind() == ErrorKind::Refused && self.shows(Sign::SilentAgent)
    }

    /// Whether the HA manager has given up on the guest.
    pub fn is_of_ha_error_state(&self) -> bool {
        self.log().iter().any(|line| line.contains("in error state"))
    }
}
