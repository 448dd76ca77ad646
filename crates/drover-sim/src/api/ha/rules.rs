//! Rules that tie resources to nodes, or to each other.

use std::collections::BTreeSet;

use drover_schema::Release;
use serde_json::{Value, json};

use super::{placement, sections};
use crate::api::object;
use crate::call::Call;
use crate::cluster::ha::{Section, field, members};
use crate::params::Param;
use crate::refusal::{Outcome, Refusal, fail};
use crate::route::Route;
use crate::scope::Scope;

pub(super) fn routes() -> Vec<Route> {
    let (all, one) = ("/cluster/ha/rules", "/cluster/ha/rules/{rule}");
    let rule_type = || Param::choice("type", ["node-affinity", "resource-affinity"]);
    let resources = || Param::formatted("resources", "pve-ha-resource-id-list");
    let options = || {
        [
            rule_type().required(),
            Param::choice("affinity", ["positive", "negative"]),
            Param::boolean("disable"),
            Param::boolean("strict"),
            sections::comment(),
            sections::nodes(),
        ]
    };
    let named = [
        Route::new("POST", all, create).params(options()).params([resources().required()]),
        Route::new("GET", one, read),
        Route::new("PUT", one, update).params(options()).params([resources()]).params(sections::update_params()),
        Route::new("DELETE", one, delete),
    ];
    let named = named.map(|route| route.params([Param::formatted("rule", "pve-configid").required()]));
    let listing = Route::new("GET", all, list).params([rule_type(), Param::text("resource")]);
    named.into_iter().chain([listing]).map(|route| route.since(Release::V9)).collect()
}

fn row(id: &str, rule: &Section, digest: &str) -> Value {
    let defaults = json!({ "strict": rule.contains_key("nodes").then_some(0) });
    object([defaults, sections::shown(rule), json!({ "rule": id, "digest": digest })])
}

fn position(rule: &Section) -> u64 {
    field(rule, "order").parse().unwrap_or_default()
}

async fn list(call: Call) -> Outcome<Value> {
    let rules = &call.scope().ha.rules;
    let mut wanted: Vec<_> = rules.iter().collect();
    wanted.retain(|(_, rule)| {
        call.params.get("type").is_none_or(|name| name == field(rule, "type"))
            && call.params.get("resource").is_none_or(|sid| members(rule).any(|other| other == sid))
    });
    wanted.sort_by_key(|(_, rule)| position(rule));
    let digest = sections::digest(rules);
    Ok(wanted.into_iter().map(|(id, rule)| row(id, rule, &digest)).collect())
}

async fn read(call: Call) -> Outcome<Value> {
    let (rules, id) = (&call.scope().ha.rules, call.params.text("rule"));
    let Some(rule) = rules.get(id) else { fail!("no such ha rule '{id}'") };
    Ok(row(id, rule, &sections::digest(rules)))
}

async fn create(call: Call) -> Outcome {
    let id = call.params.text("rule");
    sections::edit_placement(&call, "create ha rule", |scope| {
        if scope.ha.rules.contains_key(id) {
            fail!("HA rule '{id}' already defined");
        }
        let order = scope.ha.rules.values().map(position).max().unwrap_or_default().saturating_add(1);
        let fixed = [("type", call.params.text("type").to_owned()), ("order", order.to_string())];
        store(&call, scope, fixed.map(|(name, text)| (name.to_owned(), text)).into())
    })
}

async fn update(call: Call) -> Outcome {
    let id = call.params.text("rule");
    sections::edit_placement(&call, "update HA rules", |scope| {
        sections::require_digest(&call, &scope.ha.rules)?;
        let Some(rule) = scope.ha.rules.get(id).cloned() else { fail!("HA rule '{id}' does not exist") };
        store(&call, scope, rule)
    })
}

async fn delete(call: Call) -> Outcome {
    sections::edit_placement(&call, "delete ha rule", |scope| {
        scope.ha.rules.remove(call.params.text("rule"));
        Ok(())
    })
}

/// `disable=0` is dropped unread, so only `delete=disable` enables a rule again.
fn store(call: &Call, scope: &mut Scope<'_>, rule: Section) -> Outcome {
    let (id, was_disabled) = (call.params.text("rule"), rule.contains_key("disable"));
    let (needed, foreign) = match field(&rule, "type") {
        "node-affinity" => ("nodes", ["affinity"].as_slice()),
        _ => ("affinity", ["nodes", "strict"].as_slice()),
    };
    if let Some(name) = foreign.iter().find(|name| call.params.get(name).is_some()) {
        fail!("unexpected property '{name}'");
    }
    let mut rule = sections::fill(call, rule, &["affinity", "comment", "disable", "nodes", "resources", "strict"])?;
    if rule.remove("disable").is_some_and(|flag| flag == "1" || was_disabled) {
        rule.insert("disable".to_owned(), "1".to_owned());
    }
    if !rule.contains_key(needed) {
        fail!("missing value for required option '{needed}'");
    }
    if members(&rule).next().is_none() {
        fail!("no resources were specified");
    }
    let mut unmanaged = call.params.list("resources");
    unmanaged.retain(|sid| !scope.ha.resources.contains_key(sid));
    if !unmanaged.is_empty() {
        fail!("cannot use unmanaged resource(s) {}.", unmanaged.join(", "));
    }
    let unknown: Vec<&str> =
        placement::priorities(&rule).into_keys().filter(|it| !scope.nodes.contains_key(*it)).collect();
    if !unknown.is_empty() {
        fail!("cannot use non-existent node(s) {}.", unknown.join(", "));
    }
    let clash = conflict(scope, id, &rule).or_else(|| clash_of_types(scope, id, &rule).map(str::to_owned));
    if let Some(reason) = clash.filter(|_| !rule.contains_key("disable")) {
        return Err(Refusal { message: format!("Rule '{id}' is invalid."), ..Refusal::parameter("resources", reason) });
    }
    scope.ha.rules.insert(id.to_owned(), rule);
    Ok(())
}

fn conflict(scope: &Scope<'_>, id: &str, rule: &Section) -> Option<String> {
    let others = scope.ha.rules.iter().filter(|(other_id, other)| *other_id != id && !other.contains_key("disable"));
    let shared = |other| members(rule).filter(move |sid| members(other).any(|member| member == *sid));
    let mut others = others.map(|(_, other)| other).filter(|other| field(other, "type") == field(rule, "type"));
    let (affinity, count) = (field(rule, "affinity"), members(rule).count());
    match affinity {
        "" => {
            let sid = others.flat_map(shared).next()?;
            Some(format!("resource '{sid}' is already used in another node affinity rule"))
        }
        _ if count < 2 => Some("rule is ineffective as there are less than two resources".to_owned()),
        "negative" if count > scope.nodes.len() => Some("rule defines more resources than available nodes".to_owned()),
        _ => {
            let opposite = others.find(|other| field(other, "affinity") != affinity && shared(other).count() > 1)?;
            Some(format!(
                "rule shares two or more resources with a {} resource affinity rule",
                field(opposite, "affinity")
            ))
        }
    }
}

/// What the node affinity rules of its members have against a resource affinity rule, told from the side of `rule`.
fn clash_of_types(scope: &Scope<'_>, id: &str, rule: &Section) -> Option<&'static str> {
    let others = scope.ha.rules.iter().filter(|(other_id, other)| *other_id != id && !other.contains_key("disable"));
    let (placing, binding): (Vec<&Section>, Vec<&Section>) =
        others.map(|(_, other)| other).chain([rule]).partition(|it| it.contains_key("nodes"));
    let is_binding = !rule.contains_key("nodes");
    binding.into_iter().find_map(|bond| {
        let is_member = |sid: &&str| members(bond).any(|member| member == *sid);
        let paired: Vec<&Section> = placing.iter().copied().filter(|it| members(it).any(|sid| is_member(&sid))).collect();
        (bond == rule || paired.contains(&rule)).then_some(())?;
        let is_ranked = |it: &&Section| placement::priorities(it).into_values().collect::<BTreeSet<_>>().len() > 1;
        let nodes: BTreeSet<&str> = paired.iter().flat_map(|it| placement::priorities(it).into_keys()).collect();
        let located: BTreeSet<&str> = paired.iter().flat_map(|it| members(it)).filter(is_member).collect();
        let is_crowded = field(bond, "affinity") == "negative" && nodes.len() < located.len();
        match (paired.iter().any(is_ranked), is_crowded, is_binding) {
            (true, _, true) => Some("resources are in node affinity rules with multiple priorities"),
            (true, _, false) => Some(
                "resources are in a resource affinity rule and cannot be in a node affinity rule with multiple priorities",
            ),
            (_, true, true) => Some("two or more resources are restricted to less nodes than available to the resources"),
            (_, true, false) => Some(
                "at least one resource is in a negative resource affinity rule and this rule would restrict these to \
                 less nodes than available to the resources",
            ),
            (false, false, _) => None,
        }
    })
}
