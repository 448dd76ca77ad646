//! The answer to each call. A failure is a diagnostic, since Pulumi's bridge drops gRPC's own errors.

use super::description::{self, decoded, diagnostics, encoded};
use super::messages::*;
use crate::call::{Call, Resource};
use crate::catalogue::{self, find, resources, sources};
use crate::problem::{Outcome, Problem};
use crate::provider::{self, Provider};
use crate::schema::{self, Proposal, Rules};
use crate::value::Value;

pub(super) async fn schemas(_: &Provider, (): ()) -> Schemas {
    Schemas {
        provider: Some(description::schema(&provider::schema(), false)),
        resources: resources().map(|it| (it.name, description::schema(&it.item.schema(), it.is_deprecated))).collect(),
        data_sources: sources().map(|it| (it.name, description::schema(&it.item.schema(), it.is_deprecated))).collect(),
        capabilities: Some(Capabilities { plan_destroy: true, move_resource_state: true }),
    }
}

fn verdict(block: Outcome<schema::Block>, config: &Option<Encoded>) -> Vec<Diagnostic> {
    let problems = block.and_then(|block| Ok(block.validate(&decoded(&block, config)?)));
    diagnostics(problems.unwrap_or_else(|problem| vec![problem]))
}

pub(super) async fn validate_provider(_: &Provider, request: ProviderValidation) -> ProviderVerdict {
    ProviderVerdict { diagnostics: verdict(Ok(provider::schema()), &request.config) }
}

pub(super) async fn validate_resource(_: &Provider, request: Configuration) -> Verdict {
    Verdict { diagnostics: verdict(find(resources(), &request.name).map(Resource::schema), &request.config) }
}

pub(super) async fn validate_source(_: &Provider, request: Configuration) -> Verdict {
    Verdict { diagnostics: verdict(find(sources(), &request.name).map(|it| it.schema()), &request.config) }
}

pub(super) async fn configure(provider: &Provider, request: Configuration) -> Verdict {
    let outcome = decoded(&provider::schema(), &request.config).and_then(|config| provider.configure(config));
    Verdict { diagnostics: diagnostics(Vec::from_iter(outcome.err())) }
}

fn state(call: &Call, outcome: Outcome<Option<Encoded>>) -> State {
    let state = call.note(outcome).flatten();
    State { state, diagnostics: diagnostics(call.problems()), private: call.memory.borrow().to_bytes() }
}

/// An attribute that bpg has since dropped is left out, and one that it has since added is null.
fn opened(name: &str, version: i64, stored: Option<StoredState>) -> Outcome<Option<Encoded>> {
    let block = find(resources(), name)?.schema();
    if version != 0 {
        return Err(Problem::error(
            "The state is of a later release",
            format!("It has version {version} of `{name}`, and drover reads 0."),
        ));
    }
    let stored = stored
        .filter(|it| !it.json.is_empty())
        .ok_or_else(|| Problem::error("The state is too old", "Refresh it with bpg first."))?;
    Ok(encoded(&block, &decoded(&block, &Some(Encoded { msgpack: Vec::new(), json: stored.json }))?))
}

pub(super) async fn upgrade(provider: &Provider, request: Upgrade) -> State {
    State {
        private: Vec::new(),
        ..state(&Call::new(provider, &[]), opened(&request.name, request.version, request.stored))
    }
}

pub(super) async fn move_state(provider: &Provider, request: Move) -> State {
    let Move { source, target, version, stored, private } = request;
    let outcome = find(resources(), &source).and_then(|_| match catalogue::are_one_type(&source, &target) {
        true => opened(&target, version, stored),
        false => Err(Problem::error(format!("A `{source}` cannot become a `{target}`"), "Only its name can change.")),
    });
    state(&Call::new(provider, &private), outcome)
}

pub(super) async fn read(provider: &Provider, request: Read) -> State {
    let call = Call::new(provider, &request.private);
    let work = async {
        let resource = find(resources(), &request.name)?;
        let block = resource.schema();
        let found = provider.unless_stopped(resource.read(&call, &decoded(&block, &request.state)?)).await?;
        Ok(encoded(&block, &found.unwrap_or_default()))
    };
    state(&call, work.await)
}

pub(super) async fn read_source(provider: &Provider, request: Configuration) -> State {
    let call = Call::new(provider, &[]);
    let work = async {
        let source = find(sources(), &request.name)?;
        let block = source.schema();
        Ok(encoded(&block, &provider.unless_stopped(source.read(&call, decoded(&block, &request.config)?)).await?))
    };
    State { private: Vec::new(), ..state(&call, work.await) }
}

pub(super) async fn import(provider: &Provider, request: Import) -> Imported {
    let call = Call::new(provider, &[]);
    call.memory.borrow_mut().is_imported = true;
    let work = async {
        let resource = find(resources(), &request.name)?;
        let found = provider.unless_stopped(resource.read(&call, &resource.import(&request.id)?)).await?;
        let found = found
            .ok_or_else(|| Problem::error(format!("`{}` does not exist", request.id), "There is nothing to import."))?;
        let private = call.memory.borrow().to_bytes();
        Ok(Read { name: request.name.clone(), state: encoded(&resource.schema(), &found), private })
    };
    Imported { resources: Vec::from_iter(call.note(work.await)), diagnostics: diagnostics(call.problems()) }
}

pub(super) async fn plan(provider: &Provider, request: Change) -> Planned {
    let call = Call::new(provider, &request.private);
    let work = async {
        let resource = find(resources(), &request.name)?;
        let (block, is_legacy) = (resource.schema(), resource.is_legacy());
        let (prior, config) = (decoded(&block, &request.prior)?, decoded(&block, &request.config)?);
        let is_clone = !prior.get("clone").is_zero();
        let mut proposal =
            Proposal::new(&block, &Rules { is_legacy, is_clone, memory: &call.memory.borrow() }, &prior, &config);
        provider.unless_stopped(resource.review(&call, &prior, &config, &mut proposal)).await?;
        let mut memory = call.memory.borrow_mut();
        memory.is_imported &= !prior.is_null();
        memory.named = if memory.is_imported { proposal.named } else { Default::default() };
        let replaces = proposal.replaces.into_iter().map(|name| description::path(&name.into())).collect();
        Ok(Planned {
            planned: encoded(&block, &proposal.planned),
            replaces,
            private: memory.to_bytes(),
            is_legacy,
            diagnostics: Vec::new(),
        })
    };
    let planned = call.note(work.await).unwrap_or_default();
    Planned { diagnostics: diagnostics(call.problems()), ..planned }
}

pub(super) async fn apply(provider: &Provider, request: Change) -> Applied {
    let call = Call::new(provider, &request.private);
    let work = async {
        let resource = find(resources(), &request.name)?;
        let block = resource.schema();
        let (prior, planned) = (decoded(&block, &request.prior)?, decoded(&block, &request.planned)?);
        let outcome = match planned {
            Value::Null => resource.remove(&call, &prior).await.map(|()| Value::Null),
            _ => resource.write(&call, &prior, &planned).await.map(|found| planned.completed(&found)),
        };
        provider.forget_guests();
        let state = call.note(outcome).or(call.partial.take()).unwrap_or(prior);
        Ok((encoded(&block, &state.completed(&Value::Null)), resource.is_legacy()))
    };
    let (state, is_legacy) = call.note(work.await).unwrap_or((request.prior, false));
    Applied { state, private: call.memory.borrow().to_bytes(), diagnostics: diagnostics(call.problems()), is_legacy }
}
