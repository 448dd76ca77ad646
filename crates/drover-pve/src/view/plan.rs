//! A plan: a heading for each guest, and a line for each value that changes.

use anstyle::Style;
use drover_plan::{Action, Change, Difference, Effect, GuestPlan, Plan, Prerequisite, Stray};

use super::text::{
    BAD, BOLD, DIM, GOOD, NOTABLE, PLAIN, column_width, counted, escaped, painted, simulated_suffix, tally, transition,
    whereabouts,
};

pub(crate) fn plan(plan: &Plan, is_simulated: bool) -> String {
    let mut blocks = vec![plan.prerequisites.iter().map(prerequisite).collect()];
    blocks.extend(plan.guests.iter().map(guest));
    blocks.push(plan.strays.iter().map(stray).collect());
    blocks.push(painted(BOLD, &format!("{}{}.", summary(plan), simulated_suffix(is_simulated))));
    blocks.retain(|block| !block.is_empty());
    blocks.join("\n")
}

pub(crate) fn plan_question(plan: &Plan) -> String {
    plan_costs(plan) + "Go ahead?"
}

pub(super) fn plan_costs(plan: &Plan) -> String {
    let staying = || plan.guests.iter().filter(|guest| guest.action != Action::Destroy);
    let freed = staying().flat_map(|guest| &guest.changes).filter(|change| change.effect == Effect::Destructive);
    let costs = [
        ("destroys", count(plan, Action::Destroy), "guest", ", disks and all"),
        ("frees", freed.count(), "disk", ", data and all"),
        ("restarts", staying().filter(|guest| guest.restarts).count(), "guest", ""),
    ];
    let costs = costs.into_iter().filter(|(_, number, ..)| *number > 0);
    costs.map(|(verb, number, noun, rest)| format!("This {verb} {}{rest}. ", counted(number, noun))).collect()
}

fn count(plan: &Plan, action: Action) -> usize {
    plan.guests.iter().filter(|guest| guest.action == action).count()
}

fn summary(plan: &Plan) -> String {
    let opening = if plan.has_work() || plan.is_blocked() { "Plan for" } else { "Nothing to do for" };
    format!("{opening} {}: {}", plan.fleet, counts(plan))
}

pub(super) fn counts(plan: &Plan) -> String {
    let having = |test: fn(&GuestPlan) -> bool| plan.guests.iter().filter(|guest| test(guest)).count();
    let counts = tally([
        (count(plan, Action::Create), "to create"),
        (count(plan, Action::Finish), "to finish"),
        (count(plan, Action::Update), "to update"),
        (count(plan, Action::Rebuild), "to rebuild"),
        (count(plan, Action::Adopt), "to adopt"),
        (count(plan, Action::Destroy), "to destroy"),
        (count(plan, Action::Blocked), "blocked"),
        (having(|guest| guest.action == Action::Unchanged && guest.vmid.is_some()), "unchanged"),
        (having(|guest| guest.action == Action::Unchanged && guest.vmid.is_none()), "absent"),
    ]);
    let left = [
        (
            "a restart is pending for",
            having(|guest| !guest.pending.is_empty() && !guest.restarts),
            " (`apply --restart`)",
        ),
        ("a move is left for", having(|guest| !guest.misplaced.is_empty()), " (`apply --migrate`)"),
        ("lines must be changed by hand for", having(|guest| !guest.by_hand.is_empty()), ""),
    ];
    let left = left.into_iter().filter(|(_, guests, _)| *guests > 0);
    let left: String = left.map(|(what, guests, how)| format!("; {what} {guests}{how}")).collect();
    format!("{}{left}", if counts.is_empty() { "no guests" } else { &counts })
}

fn heading(style: Style, sign: char, name: &str, text: &str) -> String {
    format!("{}: {}\n", painted(style.bold(), &format!("{sign} {name}")), escaped(text))
}

fn prerequisite(prerequisite: &Prerequisite) -> String {
    match prerequisite {
        Prerequisite::Pool { name, .. } => heading(GOOD, '+', &format!("pool {name}"), "create"),
        Prerequisite::Download { node, volume, url, .. } => {
            heading(GOOD, '+', volume, &format!("download on {node} from {url}"))
        }
        Prerequisite::Upload { node, volume, file, .. } => {
            heading(GOOD, '+', volume, &format!("upload to {node} from {file}"))
        }
        Prerequisite::HaGroup { name, nodes, .. } => {
            heading(GOOD, '+', &format!("HA group {name}"), &format!("create, with {nodes}"))
        }
        other => heading(GOOD, '+', &format!("{other:?}"), "create"),
    }
}

fn stray(stray: &Stray) -> String {
    let place = whereabouts(Some(stray.kind), Some(stray.vmid), Some(&stray.node));
    let what = if stray.is_of_rebuild() { "is left over from a rebuild" } else { "is no longer in the file" };
    let text = format!("{place} {what}, and stays until `drover destroy {}`", stray.vmid);
    heading(NOTABLE, '?', &stray.key, &text)
}

fn guest(guest: &GuestPlan) -> String {
    let rows = rows(guest);
    let (style, sign, verb) = match guest.action {
        Action::Unchanged if rows.is_empty() && !guest.outdated => return String::new(),
        Action::Unchanged => (PLAIN, '=', "keep"),
        Action::Create => (GOOD, '+', "create"),
        Action::Finish => (GOOD, '+', "finish"),
        Action::Destroy => (BAD, '-', "destroy"),
        Action::Rebuild => (BAD, '~', "rebuild"),
        Action::Adopt => (GOOD, '+', "adopt"),
        Action::Blocked => (BAD, '!', "cannot plan"),
        _ => (NOTABLE, '~', "update"),
    };
    let mut parts = vec![format!("{verb} {}", whereabouts(guest.kind, guest.vmid, guest.node.as_deref()))];
    parts.extend(guest.source.clone());
    if matches!(guest.action, Action::Create | Action::Finish) && !guest.after.is_empty() {
        parts.push(format!("after {}", guest.after.join(" and ")));
    }
    parts.extend(guest.restarts.then(|| "with a restart".to_owned()));
    let mut block = heading(style, sign, &guest.key, &parts.join(", "));

    let is_outdated = guest.outdated && guest.action != Action::Rebuild;
    let outdated = is_outdated.then_some("outdated: it was made from another source than the file now names");
    for remark in guest.reason.as_deref().into_iter().chain(outdated) {
        block.push_str(&format!("    {}\n", escaped(remark)));
    }
    let label_width = column_width(rows.iter().map(|row| row.label));
    let path_width = column_width(rows.iter().map(|row| &row.path));
    for Row { label, style, path, values } in rows {
        let label = if label_width == 0 { String::new() } else { painted(style, &format!("{label:label_width$}  ")) };
        block.push_str(&format!("    {label}{:path_width$}  {}\n", escaped(&path), escaped(&values)));
    }
    block
}

struct Row {
    label: &'static str,
    style: Style,
    path: String,
    values: String,
}

fn rows(guest: &GuestPlan) -> Vec<Row> {
    let is_new = guest.action == Action::Create;
    let change = |change: &Change| {
        let (label, style) = match change.effect {
            // Nothing that a new guest gets can disturb anything.
            Effect::Live if is_new => ("", PLAIN),
            Effect::Live => ("live", GOOD),
            Effect::Restart => ("restart", NOTABLE),
            _ => ("destructive", BAD),
        };
        let values = match (change.old.as_deref(), change.new.as_deref()) {
            (None, Some(new)) if is_new => new.to_owned(),
            (Some(old), None) if guest.action == Action::Destroy => old.to_owned(),
            (old, new) => transition(old, new),
        };
        let remark = change.remark.as_ref().map(|remark| format!(" ({remark})")).unwrap_or_default();
        Row { label, style, path: change.path(), values: values + &remark }
    };
    let left = |label, remark: &str, Difference { option, old, new, .. }: &Difference| {
        let values = format!("{} ({remark})", transition(old.as_deref(), new.as_deref()));
        Row { label, style: DIM, path: option.clone(), values }
    };
    let when = if guest.restarts { "with this restart" } else { "at its next restart" };
    let pending = guest.pending.iter().map(|difference| left("pending", when, difference));
    let by_hand = guest.by_hand.iter().map(|difference| left("by hand", "on the node", difference));
    let misplaced = guest.misplaced.iter().map(|difference| left("misplaced", "not moved", difference));
    let then = |path: &str, values: &String| Row {
        label: if is_new { "" } else { "then" },
        style: PLAIN,
        path: path.to_owned(),
        values: values.clone(),
    };
    let later =
        guest.wait.iter().map(|it| then("wait for", it)).chain(guest.bootstrap.iter().map(|it| then("bootstrap", it)));
    guest.changes.iter().map(change).chain(later).chain(pending).chain(misplaced).chain(by_hand).collect()
}
