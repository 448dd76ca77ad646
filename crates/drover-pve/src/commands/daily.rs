//! `start`, `stop`, `migrate`, `snapshot` and the like.

use drover_engine::inventory;
use drover_engine::orders::{Order, Orders};
use drover_engine::{Engine, Report};
use drover_plan::{Diagnostic, Selector};

use super::inventory::{gaps, select};
use crate::arguments::{Consent, Daily, Moving, Targets};
use crate::cluster::with_cluster;
use crate::context::Context;
use crate::failure::{Exit, Failure, Problem};
use crate::view::{self, Progress};

/// Whom an order is for.
enum Aim {
    Guests(Vec<String>),
    Node(String),
}

pub(super) async fn run(command: Daily, context: &Context) -> Result<Exit, Failure> {
    let (order, aim, consent) = translate(command);
    let mut problems = Vec::new();
    let outcome =
        with_cluster(context, async |engine| obey(engine, order, &aim, consent, &mut problems, context).await).await;
    let (exit, report) = match outcome {
        Ok((exit, report)) => (exit, report),
        Err(failure) => {
            problems.push(*failure.problem);
            context.console.say(&problems.last().map(|it| view::problem(it, None)).unwrap_or_default());
            (failure.exit, None)
        }
    };
    if context.options.json {
        let sources = Default::default();
        let diagnostics = problems.iter().map(|problem| view::ProblemJson::new(problem, &sources)).collect();
        let document =
            view::RunJson { simulated: context.options.sim, diagnostics, plan: None, report: report.as_ref() };
        context.console.data(&view::json(&document)?);
    }
    Ok(exit)
}

fn translate(command: Daily) -> (Order, Aim, Consent) {
    let migrating = |to, Moving { storage, batch }| Order::Migrate { to, storage, batch };
    let (order, Targets { guests, consent }) = match command {
        Daily::Start(targets) => (Order::Start, targets),
        Daily::Shutdown { targets, timeout, force } => (Order::Shutdown { timeout, forces: force }, targets),
        Daily::Stop(targets) => (Order::Stop, targets),
        Daily::Reboot(targets) => (Order::Reboot, targets),
        Daily::Suspend { targets, to_disk } => (Order::Suspend { to_disk }, targets),
        Daily::Resume(targets) => (Order::Resume, targets),
        Daily::Migrate { targets, to, moving } => (migrating(Some(to), moving), targets),
        Daily::Drain { node, to, moving, consent } => return (migrating(to, moving), Aim::Node(node), consent),
        Daily::Snapshot { targets, name, delete: true, .. } => (Order::DeleteSnapshot(name), targets),
        Daily::Snapshot { targets, name, description, memory, .. } => {
            (Order::Snapshot { name, description, with_memory: memory }, targets)
        }
        Daily::Rollback { targets, name } => (Order::Rollback(name), targets),
    };
    (order, Aim::Guests(guests), consent)
}

async fn obey(
    engine: &Engine,
    order: Order,
    aim: &Aim,
    consent: Consent,
    problems: &mut Vec<Problem>,
    context: &Context,
) -> Result<(Exit, Option<Report>), Failure> {
    let (orders, unread) = context.interruptible(prepare(engine, order, aim)).await??;
    let is_whole = unread.is_empty();
    let mut show = |problem: Problem| {
        context.console.say(&view::problem(&problem, None));
        problems.push(problem);
    };
    unread.into_iter().for_each(|warning| show(warning.into()));
    // A drain moves what it can, and a node that is away stands in the way of its own guests alone.
    let obstructed = orders.entries.iter().filter(|entry| entry.is_in_reach() && matches!(aim, Aim::Guests(_)));
    let refusals: Vec<Diagnostic> = obstructed.filter_map(|entry| view::obstacle(&orders.order, entry)).collect();
    if !refusals.is_empty() {
        refusals.into_iter().for_each(|refusal| show(refusal.into()));
        return Ok((Exit::BadInput, None));
    }
    let is_by_name = matches!(aim, Aim::Guests(words) if words.iter().all(|word| Selector::new(word).is_exact()));
    let disturbed =
        orders.entries.iter().filter(|it| it.obstacle.is_none() && orders.order.disturbs(&it.guest)).count();
    let drains = matches!(aim, Aim::Node(_)) && orders.entries.iter().any(|entry| entry.destination().is_some());
    if (drains || !is_by_name && disturbed > 0) && !consent.yes {
        context.console.say(&view::order_table(&orders));
        context.confirm(consent, &view::order_question(&orders, disturbed)).await?;
    }
    let progress = Progress::new(orders.entries.iter().map(|entry| entry.key.as_str()).collect(), &context.console);
    let report =
        progress.while_drawing(engine.carry_out(&orders, &context.interruption, &|event| progress.show(&event))).await;
    view::problems_of_report(&report).into_iter().for_each(show);
    if !context.options.json {
        context.console.data(&view::order_report(&report, orders.order.result(), context.options.sim));
    }
    Ok((if report.is_success() && is_whole { Exit::Done } else { Exit::Failed }, Some(report)))
}

/// Also warns of the guests that may be meant, and could not be read.
async fn prepare(engine: &Engine, order: Order, aim: &Aim) -> Result<(Orders, Vec<Diagnostic>), Failure> {
    let destination = if let Order::Migrate { to, .. } = &order { to.as_deref() } else { None };
    let source = if let Aim::Node(node) = aim { Some(node.as_str()) } else { None };
    if destination.is_some() && destination == source {
        return Err(Failure::bad_input("usage", "--to names the node that is to be drained"));
    }
    if matches!(order, Order::Migrate { .. }) {
        inventory::check_nodes(engine.client(), &Vec::from_iter(destination.into_iter().chain(source))).await?;
    }
    let listing = match aim {
        Aim::Guests(words) => select(engine.client(), words).await?,
        Aim::Node(node) => inventory::residents(engine.client(), node).await?,
    };
    let warnings = gaps(&listing);
    Ok((engine.prepare(order, listing.items).await?, warnings))
}
