//! The HA manager's resources and rules. Each write follows a read, so that it can be repeated.

use std::collections::{BTreeSet, HashMap};

use drover_api::{Client, Error, ErrorKind, Method, Request};
use drover_plan::internal::{HaList, HaStep, Place, Section};
use drover_schema::split_list;
use tokio::sync::Mutex;

use crate::observe::ha_sections;

/// The guests of this run that have come to join each rule. Proxmox takes none with a single member, so the first
/// leaves its name here.
#[derive(Default)]
pub(crate) struct SpreadRules(Mutex<HashMap<String, BTreeSet<String>>>);

pub(super) async fn tell(
    client: &Client,
    spread_rules: &SpreadRules,
    place: &Place,
    step: &HaStep,
) -> Result<(), Error> {
    match write(client, spread_rules, place, step).await {
        // Another run made or removed the entry after it was read.
        Err(error) if matches!(error.kind(), ErrorKind::AlreadyExists | ErrorKind::Missing) => {
            write(client, spread_rules, place, step).await
        }
        outcome => outcome,
    }
}

async fn write(client: &Client, spread_rules: &SpreadRules, place: &Place, step: &HaStep) -> Result<(), Error> {
    let sid = place.service_id();
    let request = match step {
        HaStep::Manage { options, should_run } => match exists(client, "resources", &sid).await? {
            true => (!options.is_empty()).then(|| entry(Method::Put, "resources", &sid).with_all(options)),
            false => {
                let state = (!options.contains_key("state")).then_some(if *should_run { "started" } else { "stopped" });
                Some(new_entry("resources", "sid", &sid).with_all(options).with_all(state.map(|it| ("state", it))))
            }
        },
        HaStep::Release => exists(client, "resources", &sid).await?.then(|| entry(Method::Delete, "resources", &sid)),
        HaStep::Confine { nodes, is_strict } => {
            let request = rule_request(&place.rule_name(), exists(client, "rules", &place.rule_name()).await?);
            let request = request.with("type", "node-affinity").with("resources", &sid);
            Some(request.with("nodes", nodes).with("strict", u8::from(*is_strict)))
        }
        HaStep::KeepApart { rule, others } => {
            let mut arrivals = spread_rules.0.lock().await;
            let arrivals = arrivals.entry(rule.clone()).or_default();
            arrivals.insert(sid);
            return set_members(client, rule, |members| members.extend(arrivals.union(others).cloned())).await;
        }
        HaStep::Mingle { rule } => {
            let _turn = spread_rules.0.lock().await;
            return set_members(client, rule, |members| members.retain(|member| *member != sid)).await;
        }
    };
    send(client, request).await
}

async fn set_members(client: &Client, name: &str, change: impl FnOnce(&mut BTreeSet<String>)) -> Result<(), Error> {
    let rule: Option<Section> = ha_sections(client, HaList::Rules).await?.remove(name);
    let field = |field: &str| rule.as_ref().and_then(|rule| rule.get(field));
    let present: BTreeSet<String> =
        field("resources").into_iter().flat_map(|it| split_list(it)).map(Into::into).collect();
    let mut members = present.clone();
    change(&mut members);
    let managed = ha_sections(client, HaList::Resources).await?;
    members.retain(|member| managed.contains_key(member));
    let request = match members.len() {
        _ if members == present => None,
        0 | 1 => rule.is_some().then(|| entry(Method::Delete, "rules", name)),
        _ => {
            let request =
                rule_request(name, rule.is_some()).with("type", "resource-affinity").with("affinity", "negative");
            Some(
                request
                    .with("resources", Vec::from_iter(members).join(","))
                    .with_all(field("digest").map(|it| ("digest", it))),
            )
        }
    };
    send(client, request).await
}

async fn send(client: &Client, request: Option<Request>) -> Result<(), Error> {
    let Some(request) = request else { return Ok(()) };
    client.call(&request).await.map(drop)
}

async fn exists(client: &Client, list: &str, id: &str) -> Result<bool, Error> {
    match client.call(&entry(Method::Get, list, id)).await {
        Err(error) if error.kind() == ErrorKind::Missing => Ok(false),
        outcome => outcome.map(|_| true),
    }
}

fn entry(method: Method, list: &str, id: &str) -> Request {
    Request::new(method, ["cluster", "ha", list, id])
}

fn new_entry(list: &str, id_name: &str, id: &str) -> Request {
    Request::new(Method::Post, ["cluster", "ha", list]).with(id_name, id)
}

fn rule_request(name: &str, exists: bool) -> Request {
    if exists { entry(Method::Put, "rules", name) } else { new_entry("rules", "rule", name) }
}
