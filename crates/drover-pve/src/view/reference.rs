//! The pages of the reference.

use std::collections::BTreeSet;

use clap::{Arg, Command};
use drover_plan::{Explanation, Meaning};
use drover_schema::{GuestKind, options};

use super::explanation::releases;

const GENERATED: &str = "This page is made from drover itself; [the README](../../README.md#developing) says how.";

fn table<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let line =
        |cells: [String; N]| format!("| {} |\n", cells.map(|it| it.replace('|', "\\|").replace('\n', " ")).join(" | "));
    let rows: String = rows.into_iter().map(line).collect();
    if rows.is_empty() { rows } else { format!("\n{}|{}\n{rows}", line(header.map(str::to_owned)), "---|".repeat(N)) }
}

pub(crate) fn option_reference() -> String {
    let mut page = format!("# Options\n\n{GENERATED} `drover explain OPTION` also lists an option's properties.\n");
    for (kind, heading) in [(GuestKind::Qemu, "VMs"), (GuestKind::Lxc, "Containers")] {
        let keys: BTreeSet<String> =
            options(kind).map(|it| format!("{}{}", it.name(), if it.slots().is_some() { "0" } else { "" })).collect();
        let all = keys.iter().filter_map(|key| drover_plan::explain(key).ok()).flatten().filter(|it| it.kind == kind);
        let row = |it: Explanation| {
            let Meaning { name, description, default, .. } = &it.meaning;
            let default = default.map(|text| format!("`{text}`")).unwrap_or_default();
            [
                &format!("`{name}`"),
                *description,
                &it.meaning.takes,
                &default,
                &releases(&it.meaning),
                &it.privilege,
                it.restart,
            ]
            .map(str::to_owned)
        };
        page += &format!(
            "\n## {heading}\n{}",
            table(["Option", "Is", "Takes", "Default", "Releases", "Privilege", "Restart"], all.map(row))
        );
    }
    page
}

pub(crate) fn command_reference(mut command: Command) -> String {
    command.build();
    let limits = drover_fleet::internal::limits().into_iter().map(|(what, limit)| [what.to_owned(), limit]);
    format!(
        "# Commands\n\n{GENERATED}\n{}\n## Limits\n{}",
        section(&command, "drover"),
        table(["In a fleet", "At most"], limits)
    )
}

fn section(command: &Command, path: &str) -> String {
    let is_own = |it: &&Arg| !it.is_hide_set() && it.get_id() != "help" && (!it.is_global_set() || path == "drover");
    let row = |it: &Arg| {
        let short =
            it.get_short().filter(|_| it.get_long().is_some()).map(|letter| format!("-{letter}, ")).unwrap_or_default();
        let has_values = it.get_action().takes_values();
        let choices: Vec<String> = it.get_possible_values().iter().map(|value| value.get_name().to_owned()).collect();
        let choices = (has_values && !choices.is_empty()).then(|| format!(" ({})", choices.join(", ")));
        let default = it
            .get_default_values()
            .first()
            .filter(|_| has_values)
            .map(|value| format!(" [default: {}]", value.display()));
        let help = it.get_help().map(ToString::to_string);
        [format!("`{short}{it}`"), [help, choices, default].into_iter().flatten().collect()]
    };
    let about = command.get_about().map(ToString::to_string).unwrap_or_default();
    let more = command.get_after_help().map(ToString::to_string).unwrap_or_default();
    let inner = command.get_subcommands().filter(|it| !it.is_hide_set() && it.get_name() != "help");
    let inner: String = inner.map(|it| section(it, &format!("{path} {}", it.get_name()))).collect();
    let arguments = table(["Argument", "Is"], command.get_arguments().filter(is_own).map(row));
    format!("\n## `{path}`\n\n{about}.\n{arguments}\n```text\n{more}\n```\n{inner}")
}
