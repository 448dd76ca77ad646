//! What a guest's own node says of it now.

use serde::Deserialize;

use crate::{Client, Error, GuestRef, GuestRow, Method, lenient};

/// Whether and how a guest runs.
#[derive(Clone, Debug, Deserialize)]
pub struct GuestStatus {
    status: String,
    #[serde(default, deserialize_with = "lenient::text")]
    qmpstatus: String,
    #[serde(default, deserialize_with = "lenient::flag")]
    template: bool,
    #[serde(default)]
    ha: Option<Ha>,
}

#[derive(Clone, Debug, Deserialize)]
struct Ha {
    #[serde(default, deserialize_with = "lenient::text")]
    state: String,
}

/// Whether a VM in this one of QEMU's run states goes on when it is resumed.
fn stands_still(run_state: &str) -> bool {
    matches!(run_state, "paused" | "suspended" | "prelaunch")
}

impl GuestStatus {
    /// Whether its process exists, paused or not.
    pub fn is_running(&self) -> bool {
        self.status != "stopped"
    }

    /// Whether a VM's process exists and stands still.
    pub fn is_paused(&self) -> bool {
        stands_still(&self.qmpstatus)
    }

    /// Whether it is a template.
    pub fn is_template(&self) -> bool {
        self.template
    }

    /// Whether the HA manager looks after it.
    pub fn is_managed(&self) -> bool {
        !matches!(self.ha_state(), "" | "ignored")
    }

    /// Whether the HA manager is stopping or moving it.
    pub fn is_in_flux(&self) -> bool {
        matches!(self.ha_state(), "request_stop" | "migrate" | "relocate")
    }

    /// Whether the HA manager has given up on it.
    pub fn is_given_up(&self) -> bool {
        self.ha_state() == "error"
    }

    fn ha_state(&self) -> &str {
        self.ha.as_ref().map_or("", |ha| &ha.state)
    }
}

impl GuestRow {
    /// Whether it was paused when the row was made. A node's own list does not tell.
    pub fn is_paused(&self) -> bool {
        stands_still(&self.status)
    }
}

impl Client {
    /// A guest's state at this moment.
    pub async fn status(&self, guest: &GuestRef) -> Result<GuestStatus, Error> {
        self.call_for(&guest.request(Method::Get, &["status", "current"])).await
    }

    /// Whether a guest's process exists now, paused or not.
    pub async fn is_running(&self, guest: &GuestRef) -> Result<bool, Error> {
        self.status(guest).await.map(|status| status.is_running())
    }
}
