//! `snapshots` and `tasks`.

use std::sync::{Mutex, PoisonError};

use drover_api::{Client, Upid};
use drover_engine::inventory;
use drover_plan::Diagnostic;
use futures_util::future::join_all;

use super::inventory::{items, select};
use crate::arguments::Tasks;
use crate::cluster::with_cluster;
use crate::context::Context;
use crate::failure::Failure;
use crate::view::{self, GuestSnapshot, Task};

pub(super) async fn snapshots(words: &[String], context: &Context) -> Result<(), Failure> {
    let read = async |client: &Client| {
        let listing = if words.is_empty() { inventory::guests(client).await? } else { select(client, words).await? };
        let mut guests = items(listing, context);
        guests.retain(|guest| guest.status != "unknown");
        let answers = join_all(guests.iter().map(async |guest| client.snapshot_rows(&guest.reference()).await)).await;
        let mut rows = Vec::new();
        for (guest, answer) in guests.iter().zip(answers) {
            rows.extend(answer?.into_iter().map(|snapshot| GuestSnapshot {
                vmid: guest.vmid,
                guest: guest.name.clone(),
                snapshot,
            }));
        }
        Ok(rows)
    };
    let rows = with_cluster(context, async |engine| context.interruptible(read(engine.client())).await?).await?;
    context.print(rows.as_slice(), view::snapshot_table)
}

pub(super) async fn tasks(options: &Tasks, context: &Context) -> Result<(), Failure> {
    let named = if let [only] = options.subjects.as_slice() { Upid::in_answer(&only.as_str().into()) } else { None };
    let work = async |client: &Client| {
        let upid = match named {
            Some(upid) => upid,
            None if options.follow => {
                let latest = list(client, options, context).await?.into_iter().next();
                latest.ok_or_else(|| Failure::bad_input("no-task", "there is no such task to follow"))?.row.upid
            }
            None => return context.print(list(client, options, context).await?.as_slice(), view::task_table),
        };
        log(client, &upid, options.follow, context).await
    };
    with_cluster(context, async |engine| context.interruptible(work(engine.client())).await?).await
}

/// The latest first. A guest's tasks are also on the nodes that it has left.
async fn list(client: &Client, options: &Tasks, context: &Context) -> Result<Vec<Task>, Failure> {
    let vmids = match options.subjects.is_empty() {
        true => vec![None],
        false => select(client, &options.subjects).await?.items.iter().map(|guest| Some(guest.vmid)).collect(),
    };
    let mut nodes = client.resources().await?.nodes;
    nodes.retain(|node| options.node.as_ref().is_none_or(|wanted| *wanted == node.node));
    if let (Some(node), []) = (&options.node, nodes.as_slice()) {
        return Err(Failure::bad_input("unknown-node", format!("there is no node `{node}`")));
    }
    let questions = nodes.iter().flat_map(|node| vmids.iter().map(|vmid| (&node.node, *vmid)));
    let answers = join_all(
        questions.map(async |(node, vmid)| (node, client.recent_tasks(node, vmid, options.limit.get()).await)),
    )
    .await;
    let mut tasks = Vec::new();
    for (node, answer) in answers {
        match answer {
            Ok(rows) => {
                tasks.extend(rows.into_iter().filter(|row| !options.running || row.ended.is_none()).map(Task::from))
            }
            Err(error) => context.remark(Diagnostic::warning("incomplete", format!("{node}: {}", error.message()))),
        }
    }
    tasks.sort_by_key(|task| std::cmp::Reverse(task.row.started));
    tasks.truncate(options.limit.get());
    Ok(tasks)
}

async fn log(client: &Client, upid: &Upid, follows: bool, context: &Context) -> Result<(), Failure> {
    let lines = Mutex::new(Vec::new());
    let on_line = |line: &str| match context.options.json {
        true => lines.lock().unwrap_or_else(PoisonError::into_inner).push(line.to_owned()),
        false => context.console.data(&view::output_line(None, line)),
    };
    let outcome = if follows {
        client.follow_log(upid, &on_line).await.map(drop)
    } else {
        client.read_log(upid, &mut 0, &on_line).await
    };
    if context.options.json {
        let log = lines.into_inner().unwrap_or_else(PoisonError::into_inner);
        context.console.data(&view::json(&serde_json::json!({"upid": upid, "log": log}))?);
    }
    match outcome {
        // Its log has just been shown.
        Err(error) if !error.log().is_empty() => {
            Err(Failure::failed("cluster", format!("the task failed: {}", error.message())))
        }
        outcome => Ok(outcome?),
    }
}
