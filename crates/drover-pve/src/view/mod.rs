//! Turns data into what people and programs read. Text from a file or a cluster is escaped here, on its way out.

mod clusters;
mod explanation;
mod hand_over;
mod history;
mod inventory;
mod json;
mod markdown;
mod orders;
mod plan;
mod privileges;
mod problem;
mod progress;
mod reference;
mod report;
mod salt;
mod starter;
mod text;

use drover_api::Exchange;
use drover_plan::Wanted;

pub(crate) use self::clusters::{ClusterRow, certificate, cluster_table, logged_in};
pub(crate) use self::explanation::{explanations, own_key};
pub(crate) use self::hand_over::{ansible_host, ansible_inventory, ssh_config};
pub(crate) use self::history::{GuestSnapshot, Task, snapshot_table, task_table};
pub(crate) use self::inventory::{door_table, guest_details, guest_table, image_table, node_tables};
pub(crate) use self::json::{ProblemJson, RunJson, json};
pub(crate) use self::markdown::markdown;
pub(crate) use self::orders::{obstacle, order_question, order_table};
pub(crate) use self::plan::{plan, plan_question};
pub(crate) use self::privileges::privileges;
pub(crate) use self::problem::problem;
pub(crate) use self::progress::Progress;
pub(crate) use self::reference::{command_reference, option_reference};
pub(crate) use self::report::{order_report, problems_of_report, problems_of_run, report};
pub(crate) use self::salt::{listed, salt_result};
pub(crate) use self::starter::{Started, started};
use self::text::{BOLD, DIM, counted, escaped, escaped_lines, painted};

/// A line of text from outside, such as a path.
pub(crate) fn plain(text: &str) -> String {
    escaped(text)
}

pub(crate) fn question(text: &str) -> String {
    format!("\n{} [y/N] ", painted(BOLD, text))
}

pub(crate) fn prompt(text: &str) -> String {
    format!("{} ", painted(BOLD, text))
}

/// A line that a command has printed, after the name of its guest. Tabs stay.
pub(crate) fn output_line(guest: Option<&str>, line: &str) -> String {
    let line = line.split('\t').map(escaped).collect::<Vec<_>>().join("\t");
    format!("{}{line}\n", guest.map(|guest| format!("{} | ", painted(BOLD, guest))).unwrap_or_default())
}

/// Clap repeats arguments as they were typed.
pub(crate) fn usage_mistake(mistake: &clap::Error) -> String {
    escaped_lines(&mistake.to_string())
}

pub(crate) fn exchange(exchange: &Exchange) -> String {
    let parameters: String = exchange.parameters.iter().map(|(name, value)| format!(" {name}={value}")).collect();
    let status = exchange.status.map_or_else(|| "no answer".to_owned(), |status| status.to_string());
    painted(DIM, &format!("{}{parameters} -> {status} in {} ms", exchange.request, exchange.elapsed.as_millis()))
}

pub(crate) fn valid_fleet(wanted: &Wanted) -> String {
    format!("The fleet {} is valid, with {}.", escaped(&wanted.fleet.value), counted(wanted.guests.len(), "guest"))
}
