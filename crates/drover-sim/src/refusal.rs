//! Proxmox's failures: a status, a message, and the parameters at fault.

use std::collections::BTreeMap;
use std::fmt;

/// A call that Proxmox refused, or a task that failed.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Refusal {
    /// The HTTP status. A failed task counts as 500.
    pub status: u16,
    /// Proxmox's reason, or a task's exit status.
    pub message: String,
    /// The reason for each parameter at fault.
    pub errors: BTreeMap<String, String>,
}

pub(crate) type Outcome<T = ()> = Result<T, Refusal>;

/// Returns a plain failure, which Proxmox answers with 500.
macro_rules! fail {
    ($($text:tt)*) => {
        return Err($crate::refusal::Refusal::failure(format!($($text)*)))
    };
}
pub(crate) use fail;

impl Refusal {
    pub(crate) fn new(status: u16, message: impl Into<String>) -> Self {
        Self { status, message: message.into(), errors: BTreeMap::new() }
    }

    pub(crate) fn failure(message: impl Into<String>) -> Self {
        Self::new(500, message)
    }

    pub(crate) fn parameter(name: &str, reason: impl Into<String>) -> Self {
        Self { errors: BTreeMap::from([(name.to_owned(), reason.into())]), ..Self::bad_parameters() }
    }

    /// Fails with 400 unless `errors` is empty.
    pub(crate) fn unless_empty(errors: BTreeMap<String, String>) -> Outcome {
        if errors.is_empty() { Ok(()) } else { Err(Self { errors, ..Self::bad_parameters() }) }
    }

    fn bad_parameters() -> Self {
        Self::new(400, "Parameter verification failed.")
    }

    pub(crate) fn denied(detail: impl fmt::Display) -> Self {
        Self::new(403, format!("Permission check failed ({detail})"))
    }

    pub(crate) fn denied_without_detail() -> Self {
        Self::new(403, "Permission check failed")
    }

    /// For what Proxmox can do and the simulator cannot, which must never pass for success.
    pub(crate) fn not_simulated(what: &str) -> Self {
        Self::new(501, format!("{what} is not simulated"))
    }

    /// Wrapping turns any refusal into a plain failure, as joining strings does in Perl.
    pub(crate) fn after(self, prefix: &str) -> Self {
        Self::failure(format!("{prefix} {self}"))
    }
}

/// One line, as it reads at the end of a task's log.
impl fmt::Display for Refusal {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let one_line = |text: &str| text.trim_end().replace('\n', " ");
        if self.status != 500 {
            write!(formatter, "{} ", self.status)?;
        }
        formatter.write_str(&one_line(&self.message))?;
        self.errors.iter().try_for_each(|(name, reason)| write!(formatter, " {name}: {}", one_line(reason)))
    }
}

impl std::error::Error for Refusal {}
