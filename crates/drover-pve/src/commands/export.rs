//! `export`.

use drover_engine::inventory::{self, Definition, Guest};
use drover_fleet::ExistingGuest;
use drover_plan::{Diagnostic, Selector};

use crate::cluster::with_cluster;
use crate::context::Context;
use crate::failure::{Exit, Failure};
use crate::view;

pub(super) async fn run(guests: &[String], fleet: Option<&str>, context: &Context) -> Result<Exit, Failure> {
    if fleet.is_some_and(|name| !drover_fleet::is_fleet_name(name)) {
        let failure = Failure::bad_input("bad-value", "--fleet is given no name that a fleet can have");
        return Err(failure.help("use a short one such as `shop`, without curly quotes or invisible characters"));
    }
    let selection: Vec<_> = guests.iter().map(|guest| Selector::new(guest)).collect();
    let found = with_cluster(context, async |engine| {
        Ok(context.interruptible(inventory::definitions(engine.client(), &selection)).await??)
    });

    let (mut guests, mut errors) = (Vec::new(), Vec::new());
    for (guest, definition) in found.await? {
        match definition {
            Ok(definition) => guests.push(existing(guest, definition)),
            Err(cause) => {
                let error = Diagnostic::error("not-exported", format!("guest {} is left out: {cause}", guest.vmid));
                errors.push(error.help("export again when it can be read, or name only the other guests"));
            }
        }
    }
    let exported = drover_fleet::export(fleet, &guests);
    let exit = if errors.is_empty() { Exit::Done } else { Exit::Failed };
    for problem in errors.into_iter().chain(exported.warnings) {
        context.remark(problem);
    }
    context.console.data(&if context.options.json { view::json(&exported.json)? } else { exported.yaml });
    Ok(exit)
}

fn existing(guest: Guest, definition: Definition) -> ExistingGuest {
    let mut existing = ExistingGuest::new(guest.kind, guest.vmid, guest.node);
    existing.pool = guest.pool;
    existing.options = definition.options;
    existing.raw_lines = definition.raw_lines;
    (existing.ha, existing.ha_rules) = (definition.ha, definition.ha_rules);
    existing
}
