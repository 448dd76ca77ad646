//! The guests that a daily command is about to act on.

use drover_engine::orders::{Entry, Order, Orders};
use drover_plan::Diagnostic;

use super::text::{cell, counted, table};

pub(crate) fn order_table(orders: &Orders) -> String {
    let row = |entry: &Entry| {
        let guest = &entry.guest;
        let note = entry.obstacle.clone().or(entry.destination().map(|node| format!("to {node}")));
        [
            entry.key.clone(),
            guest.kind.to_string(),
            guest.vmid.to_string(),
            guest.node.clone(),
            guest.status.clone(),
            cell(note),
        ]
    };
    table(["GUEST", "TYPE", "VMID", "NODE", "STATUS", "NOTE"], orders.entries.iter().map(row))
}

pub(crate) fn order_question(orders: &Orders, disturbed: usize) -> String {
    let guests = counted(disturbed, "guest");
    let cost = match &orders.order {
        Order::Shutdown { .. } => format!("shuts down {guests}"),
        Order::Reboot => format!("reboots {guests}"),
        Order::Suspend { .. } => format!("suspends {guests}"),
        Order::Migrate { .. } => {
            let moved = orders.entries.iter().filter_map(Entry::destination).count();
            format!("moves {}, and restarts {}", counted(moved, "guest"), counted(disturbed, "container"))
        }
        Order::Rollback(name) => format!("rolls {guests} back to {name}, and loses all since"),
        Order::DeleteSnapshot(name) => format!("deletes the snapshot {name} of {guests}"),
        _ => format!("stops {guests} at once"),
    };
    format!("This {cost}. Go ahead?")
}

pub(crate) fn obstacle(order: &Order, entry: &Entry) -> Option<Diagnostic> {
    let summary = format!("`{}` cannot be {}: {}", entry.key, order.result(), entry.obstacle.as_ref()?);
    Some(Diagnostic::error("obstacle", summary).guest(&entry.key))
}
