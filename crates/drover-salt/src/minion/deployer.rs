//! Fills in the deploy step when its turn comes, so that a key is accepted only for a guest that is there to get it.

use std::collections::HashMap;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use drover_engine::{Errand, Setback, Visit, Visiting, Visitor};
use drover_plan::{Act, BootstrapStep};
use serde_json::json;
use tokio::sync::OnceCell;

use super::Deployment;
use super::keys::{self, Keys};
use crate::events::Events;

const LABEL: &str = "the deploy script";
const LONGEST_DEPLOY: Duration = Duration::from_secs(2 * 3600);

pub(super) fn placeholder() -> BootstrapStep {
    let mut step = BootstrapStep::new(LABEL.to_owned(), Act::Run { script: String::new(), arguments: Vec::new() });
    step.timeout = LONGEST_DEPLOY;
    step
}

pub(crate) struct Deployer {
    inner: Arc<dyn Visitor>,
    guests: HashMap<String, (Arc<Deployment>, OnceCell<Keys>)>,
    events: Arc<Events>,
    /// The master's folder, unless it is to be left alone.
    pki: Option<PathBuf>,
}

impl Deployer {
    pub(crate) fn new(
        inner: Arc<dyn Visitor>,
        guests: impl Iterator<Item = (String, Arc<Deployment>)>,
        events: Arc<Events>,
        pki: Option<PathBuf>,
    ) -> Self {
        Self { inner, guests: guests.map(|(name, it)| (name, (it, OnceCell::new()))).collect(), events, pki }
    }

    /// Makes the keys, has them accepted, and tells the bus.
    async fn begin(
        &self,
        name: &str,
        host: &str,
        deployment: &Deployment,
        on_line: &(dyn Fn(&str) + Sync),
    ) -> Result<Keys, Setback> {
        let bits = deployment.key_bits;
        let keys = match deployment.given_keys.clone() {
            None => tokio::task::spawn_blocking(move || keys::generate(bits)).await.ok().flatten(),
            given => given,
        };
        let keys = keys.ok_or_else(|| Setback::Final("its keys could not be made".to_owned()))?;
        if let Some((pki, Err(error))) =
            self.pki.as_ref().map(|pki| (pki.display(), keys::accept(pki, &deployment.id, &keys.public)))
        {
            on_line(&format!(
                "warning: {pki}: {error}; accept its key on the master, with `salt-key -a {}`",
                deployment.id
            ));
        }
        let mut arguments = deployment.arguments.clone();
        arguments.get_mut("host").into_iter().for_each(|known| *known = host.into());
        self.events.fire(name, "deploying", "executing deploy script", json!({"kwargs": arguments}));
        Ok(keys)
    }

    async fn deploy(
        &self,
        visit: &Visit<'_>,
        step: &BootstrapStep,
        on_line: &(dyn Fn(&str) + Sync),
    ) -> Result<Option<String>, Setback> {
        let fact = |name| visit.environment.iter().find(|(key, _)| key == name).map_or("", |(_, value)| value);
        let (name, host) = (fact("DROVER_GUEST"), fact("DROVER_ADDRESS"));
        let (deployment, keys) = self.guests.get(name).ok_or_else(|| Setback::Final("it has no script".to_owned()))?;
        let keys = keys.get_or_try_init(|| self.begin(name, host, deployment, on_line)).await?;
        let mut step = step.clone();
        step.act = Act::Run { script: deployment.script(keys).map_err(Setback::Final)?, arguments: Vec::new() };
        // A script under `set -x` may print the private key.
        let shown = |line: &str| {
            let holds_key = keys.private.lines().any(|part| part.len() > 32 && line.contains(part));
            if deployment.shows_output && !holds_key {
                on_line(line);
            }
        };
        let host_key = self.inner.visit(visit, Errand::Step(&step), &shown).await?;
        let words = format!("{name} has been deployed at {host}");
        self.events.fire(name, "deploy_script", &words, json!({"name": name, "host": host}));
        Ok(host_key)
    }
}

impl Visitor for Deployer {
    fn visit<'a>(
        &'a self,
        visit: &'a Visit<'a>,
        errand: Errand<'a>,
        on_line: &'a (dyn Fn(&str) + Sync),
    ) -> Visiting<'a> {
        match errand {
            Errand::Step(step) if step.label == LABEL => Box::pin(self.deploy(visit, step, on_line)),
            _ => self.inner.visit(visit, errand, on_line),
        }
    }
}

impl fmt::Debug for Deployer {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Deployer").finish_non_exhaustive()
    }
}
