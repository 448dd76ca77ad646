//! `drover api`: any call.

use drover_api::{Client, Method, Request, Upid};
use drover_plan::Diagnostic;
use percent_encoding::percent_decode_str;

use crate::arguments::{ApiCall, assignments};
use crate::cluster::{Demands, with_cluster_meeting};
use crate::context::Context;
use crate::failure::Failure;
use crate::view;

pub(super) async fn run(call: ApiCall, context: &Context) -> Result<(), Failure> {
    let request = request(&call)?;
    with_cluster_meeting(Demands { needs_no_rights: true, ..Demands::default() }, context, async |engine, _| {
        if call.method == Method::Get {
            let data = context.interruptible(engine.client().call(&request)).await??;
            context.console.data(&view::json(&data)?);
            return Ok(());
        }
        context.confirm(call.consent, &format!("Send {request}?")).await?;
        let outcome = context.interruption.run_until_cancelled(write(engine.client(), &request, context)).await;
        outcome.unwrap_or_else(|| {
            Err(Failure::failed("interrupted", format!("interrupted; Proxmox may still carry out {request}")))
        })
    })
    .await
}

async fn write(client: &Client, request: &Request, context: &Context) -> Result<(), Failure> {
    let data = client.call(request).await?;
    context.console.data(&view::json(&data)?);
    if let Some(task) = Upid::in_answer(&data) {
        for warning in client.wait(&task).await?.warnings {
            context.remark(Diagnostic::warning("task", warning));
        }
    }
    Ok(())
}

/// Takes the path as Proxmox's API viewer writes it, or as it is in a URL.
fn request(call: &ApiCall) -> Result<Request, Failure> {
    let (path, query) = call.path.split_once('?').unwrap_or((&call.path, ""));
    let path = path.trim_start_matches('/');
    let segments = path.strip_prefix("api2/json").unwrap_or(path).split('/').filter(|segment| !segment.is_empty());
    let segments: Vec<_> = segments.map(|segment| percent_decode_str(segment).decode_utf8_lossy()).collect();
    if path.contains("://") || segments.iter().any(|segment| matches!(segment.as_ref(), "." | "..")) {
        return Err(Failure::bad_input("usage", "this is not a path of the API").help("write it like /nodes/pve1/qemu"));
    }
    let parameters = assignments(&call.parameters, "parameter").map_err(|why| Failure::bad_input("usage", why))?;
    Ok(Request::new(call.method, segments).with_all(form_urlencoded::parse(query.as_bytes())).with_all(parameters))
}
