//! Listing, reading and stopping a node's tasks.

use serde_json::{Value, json};

use super::object;
use crate::backend::lock;
use crate::call::Call;
use crate::params::{Param, Params};
use crate::refusal::{Outcome, Refusal};
use crate::route::{Reply, Route};
use crate::tasks::{KILLED, Task};

const DEFAULT_LIMIT: usize = 50;
/// A node tells the cluster of its running tasks, topped up with finished ones to this many rows.
const BROADCAST_ROWS: usize = 25;
const BROADCAST_BYTES: usize = 32 * 1024;

pub(super) fn routes() -> Vec<Route> {
    let paging = || [Param::integer("start").min(0), Param::integer("limit").min(0)];
    vec![
        Route::new("GET", "/cluster/tasks", of_cluster),
        Route::new("GET", "/nodes/{node}/tasks/{upid}", async |_| Ok(json!([{ "name": "log" }, { "name": "status" }])))
            .not_forwarded(),
        Route::new("GET", "/nodes/{node}/tasks", list)
            .params(paging())
            .params([Param::text("typefilter"), Param::text("userfilter")])
            .params([Param::formatted("statusfilter", "pve-task-status-type-list")])
            .params([Param::vmid("vmid"), Param::integer("since"), Param::integer("until"), Param::boolean("errors")])
            .params([Param::choice("source", ["archive", "active", "all"])]),
        Route::new("GET", "/nodes/{node}/tasks/{upid}/status", status),
        Route::new("GET", "/nodes/{node}/tasks/{upid}/log", log).params(paging()),
        Route::new("DELETE", "/nodes/{node}/tasks/{upid}", stop),
    ]
}

fn identity(task: &Task) -> Value {
    let (user, token) = task.user.split_once('!').map_or((task.user.as_str(), None), |(user, name)| (user, Some(name)));
    json!({
        "upid": task.upid(),
        "node": task.node,
        "pid": task.pid,
        "pstart": task.process_start(),
        "starttime": task.started,
        "type": task.task_type,
        "id": task.id,
        "user": user,
        "tokenid": token,
    })
}

/// Proxmox compares the caller with the user alone, so a token sees not even its own tasks here.
async fn of_cluster(call: Call) -> Outcome<Value> {
    let scope = call.scope();
    let (sees_all, tasks) = (scope.may("/", "Sys.Audit"), lock(&call.backend.tasks));
    let mut rows = Vec::new();
    for node in scope.nodes.keys() {
        let running: Vec<&Task> = tasks.running().filter(|task| task.node == *node).collect();
        let finished = tasks.finished_on(node).take(BROADCAST_ROWS.saturating_sub(running.len()));
        let mut bytes = 0;
        let told = running.into_iter().chain(finished).map(|task| {
            let end = task.end.as_ref().map(|end| json!({ "endtime": end.time, "status": end.status }));
            object([identity(task), json!({ "saved": u8::from(end.is_some()).to_string() })].into_iter().chain(end))
        });
        let fitting = told.take_while(|row| {
            bytes += row.to_string().len() + 1;
            bytes < BROADCAST_BYTES
        });
        rows.extend(fitting.filter(|row| sees_all || row.get("user").is_some_and(|user| *user == call.user)));
    }
    Ok(rows.into())
}

async fn list(call: Call) -> Outcome<Reply> {
    let params = &call.params;
    let sees_all = call.scope().may(&format!("/nodes/{}", call.node), "Sys.Audit");
    let source = params.get("source").unwrap_or("archive");
    let tasks = lock(&call.backend.tasks);
    let running = (source != "archive").then(|| tasks.running()).into_iter().flatten();
    let finished = (source != "active").then(|| tasks.finished_on(&call.node)).into_iter().flatten();
    let visible =
        running.chain(finished).filter(|task| task.node == call.node && (sees_all || task.belongs_to(&call.user)));
    let matching: Vec<&Task> = visible.filter(|task| passes_filters(task, params)).collect();
    let page =
        matching.iter().skip(params.number("start").unwrap_or(0)).take(params.number("limit").unwrap_or(DEFAULT_LIMIT));
    let row = |task: &&Task| {
        let (time, status) = task.end.as_ref().map_or((None, "RUNNING"), |end| (Some(end.time), &end.status));
        object([identity(task), json!({ "endtime": time, "status": status })])
    };
    Ok(Reply { data: page.map(row).collect(), total: Some(matching.len()) })
}

fn passes_filters(task: &Task, params: &Params) -> bool {
    let class = match &task.end {
        None => "unknown",
        Some(end) if end.status == KILLED => "unknown",
        Some(_) if task.error().is_some() => "error",
        Some(end) if end.status == "OK" => "ok",
        Some(_) => "warning",
    };
    let has_wanted_class = match params.get("statusfilter") {
        _ if params.flag("errors") => class != "ok",
        Some(_) => params.list("statusfilter").iter().any(|wanted| wanted.eq_ignore_ascii_case(class)),
        None => true,
    };
    let user = task.user.split('!').next().unwrap_or_default();
    has_wanted_class
        && params.given("userfilter").is_none_or(|part| user.to_lowercase().contains(&part.to_lowercase()))
        && params.given("typefilter").is_none_or(|wanted| wanted == task.task_type)
        && params.given("vmid").is_none_or(|wanted| wanted == task.id)
        && params.number("since").is_none_or(|since| task.started >= since)
        && params.number("until").is_none_or(|until| task.started <= until)
}

/// The task that the call names, which only its own node knows. Others than its owner need `privilege`.
fn named(call: &Call, privilege: &str) -> Outcome<Task> {
    let upid = call.params.text("upid");
    if !upid.starts_with("UPID:") || upid.split(':').count() != 9 {
        return Err(Refusal::parameter("upid", "unable to parse worker upid"));
    }
    let task = lock(&call.backend.tasks).find(upid).filter(|task| task.node == call.node).cloned();
    let task = task.ok_or_else(|| Refusal::parameter("upid", "no such task"))?;
    if !task.belongs_to(&call.user) {
        call.scope().require(&format!("/nodes/{}", call.node), privilege)?;
    }
    Ok(task)
}

async fn status(call: Call) -> Outcome<Value> {
    let task = named(&call, "Sys.Audit")?;
    let exit = task.end.as_ref().map(|end| &end.status);
    Ok(object([
        identity(&task),
        json!({ "status": if exit.is_some() { "stopped" } else { "running" }, "exitstatus": exit }),
    ]))
}

async fn log(call: Call) -> Outcome<Reply> {
    let task = named(&call, "Sys.Audit")?;
    if task.log.is_empty() {
        return Ok(Reply { data: json!([{ "n": 1, "t": "no content" }]), total: Some(1) });
    }
    let limit = Some(call.params.number("limit").unwrap_or(DEFAULT_LIMIT)).filter(|limit| *limit > 0);
    let lines =
        task.log.iter().zip(1_usize..).skip(call.params.number("start").unwrap_or(0)).take(limit.unwrap_or(usize::MAX));
    Ok(Reply {
        data: lines.map(|(text, number)| json!({ "n": number, "t": text })).collect(),
        total: Some(task.log.len()),
    })
}

async fn stop(call: Call) -> Outcome {
    let task = named(&call, "Sys.Modify")?;
    lock(&call.backend.tasks).interrupt(task.pid);
    Ok(())
}
