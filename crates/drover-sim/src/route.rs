//! Finds a call's handler and runs it, after the steps that Proxmox takes first and in its order: the declared
//! privilege, forwarding to the node, and validation.

use std::collections::BTreeMap;
use std::pin::Pin;
use std::sync::{Arc, LazyLock};

use drover_schema::{GuestKind, Release};
use serde_json::{Value, json};
use tokio::sync::watch;

use crate::api;
use crate::backend::Backend;
use crate::call::{Aftermath, Call};
use crate::cluster::ROOT;
use crate::daemon;
use crate::params::{Declared, Param, Sent};
use crate::refusal::{Outcome, Refusal, fail};
use crate::request_log::is_write;
use crate::scope::Scope;

static ROUTES: LazyLock<Vec<Route>> = LazyLock::new(api::routes);

pub(crate) fn all(release: Release) -> impl Iterator<Item = &'static Route> {
    ROUTES.iter().filter(move |route| route.since <= release)
}

/// A successful answer.
pub(crate) struct Reply {
    pub(crate) data: Value,
    /// How many rows there are in all, where `data` is one page of them.
    pub(crate) total: Option<usize>,
}

impl From<Value> for Reply {
    fn from(data: Value) -> Self {
        Self { data, total: None }
    }
}

impl From<()> for Reply {
    fn from((): ()) -> Self {
        Value::Null.into()
    }
}

/// Parameters that have not been validated yet, which is when privileges are checked.
pub(crate) struct Unchecked<'a>(&'a BTreeMap<String, Sent>);

impl Unchecked<'_> {
    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        match self.0.get(name)? {
            Sent::Text(text) => Some(text),
            _ => None,
        }
    }

    /// Fills in the parameter that an ACL path such as `/vms/{vmid}` ends in.
    pub(crate) fn path(&self, template: &str) -> String {
        match template.strip_suffix('}').and_then(|template| template.split_once('{')) {
            Some((prefix, name)) => format!("{prefix}{}", self.get(name).unwrap_or_default()),
            None => template.to_owned(),
        }
    }
}

type Guard = Box<dyn Fn(&Scope<'_>, &Unchecked<'_>) -> Outcome + Send + Sync>;
type Handler = Box<dyn Fn(Call) -> Pin<Box<dyn Future<Output = Outcome<Reply>> + Send>> + Send + Sync>;

pub(crate) struct Route {
    pub(crate) method: &'static str,
    since: Release,
    /// The parameter that names the node on which it runs.
    forwarded_by: Option<&'static str>,
    allows_tokens: bool,
    is_privileged: bool,
    segments: Vec<String>,
    declared: Declared,
    guards: Vec<Guard>,
    handler: Handler,
}

impl Route {
    /// Each `{name}` in `path` is a parameter. `{volume}` takes the rest of the path, slashes included.
    pub(crate) fn new<F, R>(
        method: &'static str,
        path: &str,
        handler: impl Fn(Call) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Outcome<R>> + Send + 'static,
        R: Into<Reply>,
    {
        let in_path = [
            ("{node}", Param::formatted("node", "pve-node")),
            ("{vmid}", Param::vmid("vmid")),
            ("{storage}", Param::formatted("storage", "pve-storage-id")),
            ("{volume}", Param::text("volume")),
            ("{upid}", Param::text("upid")),
        ];
        let params =
            in_path.into_iter().filter(|(name, _)| path.contains(name)).map(|(_, param)| param.required()).collect();
        Self {
            method,
            since: Release::V8,
            forwarded_by: path.contains("{node}").then_some("node"),
            allows_tokens: true,
            is_privileged: daemon::is_privileged(method, path),
            segments: segments(path).map(str::to_owned).collect(),
            declared: Declared { params, options_of: None },
            guards: Vec::new(),
            handler: Box::new(move |call| {
                let outcome = handler(call);
                Box::pin(async move { outcome.await.map(Into::into) })
            }),
        }
    }

    pub(crate) fn params(mut self, params: impl IntoIterator<Item = Param>) -> Self {
        self.declared.params.extend(params);
        self
    }

    /// Earlier releases do not have this call.
    pub(crate) fn since(mut self, release: Release) -> Self {
        self.since = release;
        self
    }

    /// The node that receives the call runs it, whichever one the path names.
    pub(crate) fn not_forwarded(mut self) -> Self {
        self.forwarded_by = None;
        self
    }

    pub(crate) fn forwarded_by(mut self, parameter: &'static str) -> Self {
        self.forwarded_by = Some(parameter);
        self
    }

    pub(crate) fn closed_to_tokens(mut self) -> Self {
        self.allows_tokens = false;
        self
    }

    pub(crate) fn segments(&self) -> &[String] {
        &self.segments
    }

    /// In the shape of Proxmox's published schema.
    pub(crate) fn describe(&self, release: Release) -> Value {
        let parameters = json!({ "additionalProperties": 0, "properties": self.declared.describe(release) });
        json!({ "method": self.method, "parameters": parameters })
    }

    pub(crate) fn options_of(mut self, kind: GuestKind) -> Self {
        self.declared.options_of = Some(kind);
        self
    }

    /// The caller needs any one of `privileges` on `path`.
    pub(crate) fn needs(self, path: &'static str, privileges: &'static [&'static str]) -> Self {
        self.guard(move |scope, params| scope.require_any(&params.path(path), privileges))
    }

    pub(crate) fn guard(
        mut self,
        guard: impl Fn(&Scope<'_>, &Unchecked<'_>) -> Outcome + Send + Sync + 'static,
    ) -> Self {
        self.guards.push(Box::new(guard));
        self
    }

    /// Other writes go ahead without a quorum, until they need a cluster-wide lock or write a config.
    fn checks_quorum_first(&self) -> bool {
        let has = |names: &[&str]| self.segments.iter().any(|segment| names.contains(&segment.as_str()));
        has(&["qemu", "lxc", "cluster"]) && !has(&["config", "stop", "shutdown", "agent"])
    }

    /// The parameters in `path`, if it is this route's.
    fn capture(&self, path: &str) -> Option<Vec<(&str, String)>> {
        let mut given = segments(path);
        let mut captured = Vec::new();
        for expected in &self.segments {
            let segment = given.next()?;
            match expected.strip_prefix('{').and_then(|name| name.strip_suffix('}')) {
                Some("volume") => {
                    let rest: Vec<&str> = [segment].into_iter().chain(given.by_ref()).collect();
                    captured.push(("volume", rest.join("/")));
                }
                Some(name) => captured.push((name, segment.to_owned())),
                None if expected == segment => {}
                None => return None,
            }
        }
        given.next().is_none().then_some(captured)
    }
}

fn segments(path: &str) -> impl Iterator<Item = &str> {
    path.split('/').filter(|segment| !segment.is_empty())
}

/// A request whose sender is known.
pub(crate) struct Inbound<'a> {
    pub(crate) user: String,
    pub(crate) method: &'a str,
    pub(crate) path: &'a str,
    pub(crate) sent: BTreeMap<String, Sent>,
}

pub(crate) async fn dispatch(backend: &Arc<Backend>, request: Inbound<'_>) -> Outcome<Reply> {
    run(backend, request, Entrance::Proxy, watch::channel(()).1).await
}

/// Answers only when every task that the request set off has ended.
pub(crate) async fn dispatch_and_wait(backend: &Arc<Backend>, request: Inbound<'_>) -> Outcome<Reply> {
    let (ended, aftermath) = watch::channel(());
    let reply = run(backend, request, Entrance::Shell, aftermath).await;
    ended.closed().await;
    reply
}

/// One handler calls another, on the same node and past its declared privilege.
pub(crate) async fn dispatch_internally(
    backend: &Arc<Backend>,
    request: Inbound<'_>,
    aftermath: Aftermath,
) -> Outcome<Reply> {
    run(backend, request, Entrance::Handler, aftermath).await
}

#[derive(Clone, Copy, PartialEq)]
enum Entrance {
    Proxy,
    /// A command on a node, which needs no daemon.
    Shell,
    Handler,
}

async fn run(backend: &Arc<Backend>, request: Inbound<'_>, entrance: Entrance, aftermath: Aftermath) -> Outcome<Reply> {
    let Inbound { user, method, path, mut sent } = request;
    let mut candidates = all(backend.release).filter(|route| route.method == method);
    let Some((route, captured)) = candidates.find_map(|route| Some((route, route.capture(path)?))) else {
        return Err(Refusal::new(501, format!("Method '{method} {path}' not implemented")));
    };
    let named_node = captured.iter().find(|(name, _)| *name == "node").map(|(_, node)| node.clone());
    for (name, value) in captured {
        let value = Sent::Text(value);
        if *sent.entry(name.to_owned()).or_insert_with(|| value.clone()) != value {
            return Err(Refusal::parameter(
                name,
                "duplicate parameter (already defined in URI) with conflicting values!",
            ));
        }
    }
    let node = if entrance == Entrance::Handler {
        named_node.unwrap_or_default()
    } else {
        if !route.allows_tokens && user.contains('!') {
            return Err(Refusal::denied(format_args!(
                "URI '{path}' not available with API token, need proper ticket.\n"
            )));
        }
        let scope = Scope::new(backend, &user, "");
        let unchecked = Unchecked(&sent);
        route.guards.iter().try_for_each(|guard| guard(&scope, &unchecked))?;
        forward(&scope, route.forwarded_by.and_then(|name| unchecked.get(name)))?
    };
    let params = route.declared.validate(sent, backend.release, user == ROOT)?;
    let call = Call::new(backend, user, node.clone(), (route.method, path.to_owned()), params, aftermath);
    let writes = is_write(method, path);
    let handled = async move {
        if writes && route.checks_quorum_first() && !call.scope().has_quorum() {
            fail!("cluster not ready - no quorum?");
        }
        let outcome = (route.handler)(call.clone()).await;
        let outcome = call.require_forked().and(outcome);
        // A login can use up a second factor.
        if route.method != "GET" {
            call.backend.mark_unsaved();
        }
        outcome
    };
    if entrance == Entrance::Proxy && route.is_privileged {
        return daemon::pass(backend, node, handled).await;
    }
    if !writes {
        return handled.await;
    }
    // Spawned, because a caller that goes away cancels nothing.
    tokio::spawn(handled).await.unwrap_or_else(|error| Err(Refusal::failure(error.to_string())))
}

/// The node that runs the handler.
fn forward(scope: &Scope<'_>, named: Option<&str>) -> Outcome<String> {
    let name = named.filter(|name| *name != "localhost").unwrap_or_else(|| scope.entry_node());
    match scope.nodes.get(name) {
        None => {
            fail!("hostname lookup '{name}' failed - failed to get address info for: {name}: Name or service not known")
        }
        Some(node) if !node.is_online() => Err(Refusal::new(595, "No route to host")),
        Some(_) => Ok(name.to_owned()),
    }
}
