//! What both modules do: find their guest, have the engine plan and act, and keep the result true at every moment.

mod life;
mod running;
mod words;

use std::cell::RefCell;

use drover_engine::inventory::{self, Guest, GuestDetails};
use drover_engine::{CancellationToken, Engine};
use drover_plan::{Presence, WantedGuest};
use drover_schema::GuestKind;
use serde_json::Value;

use crate::arguments::Arguments;
use crate::outcome::Outcome;
use crate::{Generation, Module};

pub(crate) use self::words::Refusal;

/// The `msg` of a task that has succeeded, if it has one.
pub(crate) type Ending = Result<Option<String>, Refusal>;

pub(crate) struct Task<'a> {
    pub(crate) arguments: &'a Arguments,
    pub(crate) kind: GuestKind,
    engine: Engine,
    interruption: &'a CancellationToken,
    outcome: RefCell<Outcome>,
}

/// A guest's state, as its own node has it.
pub(crate) struct Status {
    pub(crate) is_running: bool,
    pub(crate) is_paused: bool,
    pub(crate) is_template: bool,
}

impl Status {
    pub(crate) fn word(&self) -> &'static str {
        if self.is_running { "running" } else { "stopped" }
    }
}

impl<'a> Task<'a> {
    pub(crate) fn new(arguments: &'a Arguments, engine: Engine, interruption: &'a CancellationToken) -> Self {
        let kind = if arguments.identity.module == Module::Container { GuestKind::Lxc } else { GuestKind::Qemu };
        Self { arguments, kind, engine, interruption, outcome: RefCell::default() }
    }

    pub(crate) fn is_oldest(&self) -> bool {
        self.arguments.identity.generation == Generation::General9
    }

    pub(crate) fn name(&self) -> Option<&'a str> {
        self.arguments.text(self.arguments.name_key())
    }

    pub(crate) fn set(&self, field: &str, value: impl Into<Value>) {
        self.outcome.borrow_mut().fields.insert(field.to_owned(), value.into());
    }

    pub(crate) fn warn(&self, warning: String) {
        let warnings = &mut self.outcome.borrow_mut().warnings;
        warnings.extend((!warnings.contains(&warning)).then_some(warning));
    }

    pub(crate) fn conclude(self, ending: Ending) -> Outcome {
        let idle = self.arguments.idle();
        if ending.is_ok() && !idle.is_empty() {
            self.warn(format!("These arguments have no effect in this task: {}.", idle.join(", ")));
        }
        let mut outcome = self.outcome.into_inner();
        outcome.is_failed = ending.is_err();
        outcome
            .fields
            .extend(ending.unwrap_or_else(|Refusal(why)| Some(why)).map(|text| ("msg".to_owned(), text.into())));
        outcome
    }

    /// The guest with this VMID, or else the only one of this name. One of the other type is an error.
    pub(crate) async fn find(&self, vmid: Option<u32>, name: Option<&str>) -> Result<Option<Guest>, Refusal> {
        let client = self.engine.client();
        // The cluster's own list knows every VMID at once, but a name only after some seconds.
        let listing = match vmid {
            Some(_) => inventory::registered_guests(client).await?,
            None => inventory::guests(client).await?,
        };
        let is_meant =
            |guest: &&Guest| vmid.map_or(name.is_some() && guest.name.as_deref() == name, |it| it == guest.vmid);
        let (own, others): (Vec<&Guest>, Vec<_>) =
            listing.items.iter().filter(is_meant).partition(|it| it.kind == self.kind);
        let is_unread = |guest: &&Guest| listing.gaps.iter().any(|gap| gap.node == guest.node);
        let hidden = listing
            .items
            .iter()
            .filter(is_unread)
            .find(|it| vmid.is_none() && it.name.is_none() && it.kind == self.kind);
        let name = name.unwrap_or_default();
        match (own.as_slice(), others.first(), hidden) {
            ([only], ..) if is_unread(only) => {
                Err(Refusal(format!("VM {} is on {}, which cannot be reached.", only.vmid, only.node)))
            }
            ([only], ..) => Ok(Some((*only).clone())),
            ([], Some(other), _) if other.kind == GuestKind::Lxc => {
                Err(Refusal(format!("VM {} is a container.", other.vmid)))
            }
            ([], Some(other), _) => Err(Refusal(format!("The specified VM {} is not an {}.", other.vmid, self.kind))),
            ([], _, Some(it)) => Err(Refusal(format!(
                "{name} may be VM {} on {}, which cannot be reached. Give a vmid.",
                it.vmid, it.node
            ))),
            ([], ..) => Ok(None),
            (several, ..) => {
                let ids = several.iter().map(|guest| guest.vmid.to_string()).collect::<Vec<_>>().join(", ");
                Err(Refusal(format!("Multiple VMs with name {name} found ({ids}), provide vmid instead.")))
            }
        }
    }

    /// The guest that `vmid` or the name means. Its VMID is then in the result.
    pub(crate) async fn guest(&self) -> Result<Option<Guest>, Refusal> {
        let vmid = self.arguments.number("vmid");
        vmid.into_iter().for_each(|vmid| self.set("vmid", vmid));
        Ok(self.find(vmid, self.name()).await?.inspect(|guest| self.set("vmid", guest.vmid)))
    }

    /// In check mode an earlier task may only have been foreseen to make it.
    pub(crate) fn missing(&self) -> Ending {
        let words = match self.arguments.number("vmid") {
            Some(vmid) => format!("VM with vmid {vmid} does not exist in cluster"),
            None => format!("VM with name = {} does not exist in cluster", self.name().unwrap_or_default()),
        };
        if !self.arguments.is_check {
            return Err(Refusal(words));
        }
        self.arguments.use_all();
        self.warn(format!("{words}, so this fails unless an earlier task makes it."));
        self.outcome.borrow_mut().is_changed = self.arguments.text("state") != Some("current");
        Ok(Some(words))
    }

    pub(crate) async fn details(&self, guest: &Guest) -> Result<GuestDetails, Refusal> {
        Ok(inventory::details(self.engine.client(), guest).await?)
    }

    pub(crate) async fn status(&self, guest: &Guest) -> Result<Status, Refusal> {
        let status = self.engine.client().status(&guest.reference()).await?;
        Ok(Status {
            is_running: status.is_running(),
            is_paused: status.is_paused(),
            is_template: guest.template || status.is_template(),
        })
    }

    /// A guest of which nothing is asked yet.
    pub(crate) fn wanted(&self, presence: Presence, vmid: Option<u32>) -> WantedGuest {
        let key = self.name().map(str::to_owned).or(vmid.map(|vmid| vmid.to_string())).unwrap_or_default();
        let mut guest = WantedGuest::unmarked(self.arguments.sourced("", key), presence);
        guest.kind = Some(self.arguments.sourced("", self.kind));
        guest.vmid =
            vmid.map(|vmid| self.arguments.sourced(if self.arguments.has("newid") { "newid" } else { "vmid" }, vmid));
        guest
    }
}
