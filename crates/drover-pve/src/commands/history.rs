//! `snapshots` and `tasks`.

use std::sync::{Mutex, PoisonError};

use drover_api::{Client, Upid};
use drover_engine::inventory;

use super::inventory::{items, select};
use crate::arguments::Tasks;
use crate::cluster::with_cluster;
use crate::context::Context;
use crate::failure::Failure;
use crate::view::{self, GuestSnapshot, Task};

pub(super) async fn snapshots(words: &[String], context: &Context) -> Result<(), Failure> {
    let read = async |client: &Client| {
        let listing = if words.is_empty() { inventory::guests(client).await? } else { select(client, words).await? };
        let rows = items(inventory::snapshots(client, listing).await, context).into_iter();
        Ok(rows
            .map(|(guest, snapshot)| GuestSnapshot { vmid: guest.vmid, guest: guest.name, snapshot })
            .collect::<Vec<_>>())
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

/// The latest first.
async fn list(client: &Client, options: &Tasks, context: &Context) -> Result<Vec<Task>, Failure> {
    let vmids: Vec<u32> = match options.subjects.is_empty() {
        true => Vec::new(),
        false => select(client, &options.subjects).await?.items.iter().map(|guest| guest.vmid).collect(),
    };
    let rows = items(inventory::tasks(client, options.node.as_deref(), &vmids, options.limit.get()).await?, context);
    Ok(rows
        .into_iter()
        .filter(|row| !options.running || row.ended.is_none())
        .take(options.limit.get())
        .map(Task::from)
        .collect())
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
