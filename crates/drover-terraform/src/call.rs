//! One call of Terraform's about one resource, and what a resource must answer.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::time::Duration;

use async_trait::async_trait;
use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use drover_api::{Client, Request};
use serde::{Deserialize, Serialize};

use crate::problem::{Outcome, Problem, unless_missing};
use crate::provider::Provider;
use crate::schema::{Block, Proposal};
use crate::value::Value;

#[async_trait(?Send)]
pub(crate) trait Resource {
    fn schema(&self) -> Block;

    /// Whether bpg wrote it in Terraform's older SDK, whose looser rules its states rely on.
    fn is_legacy(&self) -> bool;

    /// Enough of a state for [`Self::read`] to go on from.
    fn import(&self, id: &str) -> Outcome<Value>;

    /// `None` if it is gone.
    async fn read(&self, call: &Call, state: &Value) -> Outcome<Option<Value>>;

    /// Adds what the schema does not tell. `prior` is null for a new one, and `config` for one that is to go.
    async fn review(&self, _call: &Call, _prior: &Value, _config: &Value, _proposal: &mut Proposal) -> Outcome {
        Ok(())
    }

    /// Makes or changes it, and gives it as it then is.
    async fn write(&self, call: &Call, prior: &Value, planned: &Value) -> Outcome<Value>;

    async fn remove(&self, call: &Call, state: &Value) -> Outcome;
}

/// What Terraform keeps for us beside a state. This is a stored format.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default)]
pub(crate) struct Memory {
    version: u32,
    pub(crate) is_imported: bool,
    /// The arguments that an imported guest's configuration had at its last apply.
    pub(crate) named: BTreeSet<String>,
    /// The `node_name` that was last applied, and those that the guest has had since. To name one of them is no edit.
    pub(crate) nodes: BTreeSet<String>,
    pub(crate) is_protected: bool,
    /// A guest's UUID or first MAC, which is empty if it has neither.
    pub(crate) identity: Option<String>,
    /// What a download's server said of it: the URL, the name and the size.
    pub(crate) download: Option<(String, String, Option<u64>)>,
    /// Why a download is to be made again.
    pub(crate) staleness: Option<String>,
}

impl Memory {
    /// Whatever bpg has kept reads as nothing.
    pub(crate) fn read(bytes: &[u8]) -> Self {
        let outer: serde_json::Value = serde_json::from_slice(bytes).unwrap_or_default();
        let inner = outer.get("drover").and_then(|text| STANDARD.decode(text.as_str()?).ok());
        inner.and_then(|inner| serde_json::from_slice(&inner).ok()).unwrap_or_default()
    }

    /// In the one shape that both of bpg's frameworks can read.
    pub(crate) fn to_bytes(&self) -> Vec<u8> {
        let inner = serde_json::to_vec(&Self { version: 1, ..self.clone() }).unwrap_or_default();
        serde_json::json!({"drover": STANDARD.encode(inner)}).to_string().into_bytes()
    }
}

pub(crate) struct Call<'a> {
    pub(crate) provider: &'a Provider,
    pub(crate) memory: RefCell<Memory>,
    /// What exists, if a write fails after it has begun.
    pub(crate) partial: RefCell<Option<Value>>,
    problems: RefCell<Vec<Problem>>,
}

impl<'a> Call<'a> {
    pub(crate) fn new(provider: &'a Provider, private: &[u8]) -> Self {
        Self { provider, memory: Memory::read(private).into(), partial: None.into(), problems: Vec::new().into() }
    }

    pub(crate) fn client(&self) -> Outcome<&'a Client> {
        Ok(self.provider.engine()?.client())
    }

    /// What a read answers, or `None` if the thing is not there.
    pub(crate) async fn fetch(&self, request: &Request) -> Outcome<Option<Value>> {
        Ok(unless_missing(self.client()?.call(request).await)?.as_ref().map(Value::from_json))
    }

    /// Gives work the seconds that the argument `limit` allows, and lets Terraform stop it.
    pub(crate) async fn within<T>(
        &self,
        planned: &Value,
        limit: &str,
        work: impl Future<Output = Outcome<T>>,
    ) -> Outcome<T> {
        let seconds = Duration::from_secs(planned.count(limit).unwrap_or(1));
        let ended = self.provider.stop.run_until_cancelled(tokio::time::timeout(seconds, work)).await;
        let ended = ended.ok_or_else(|| Problem::error("Interrupted", "Proxmox goes on with what it has begun."))?;
        ended.map_err(|_| Problem::error("Out of time", format!("Raise `{limit}`.")).at(limit))?
    }

    pub(crate) fn say(&self, problem: Problem) {
        let mut problems = self.problems.borrow_mut();
        if !problems.contains(&problem) {
            problems.push(problem);
        }
    }

    /// Keeps an outcome's problem, if it has one.
    pub(crate) fn note<T>(&self, outcome: Outcome<T>) -> Option<T> {
        outcome.map_err(|problem| self.say(problem)).ok()
    }

    pub(crate) fn problems(&self) -> Vec<Problem> {
        self.problems.take()
    }
}
