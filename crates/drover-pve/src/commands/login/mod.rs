//! `drover login`: the certificates, then the login, then a token, and only then the file.

mod certificates;
mod credentials;

use std::time::SystemTime;

use drover_api::{Client, Credentials, Endpoint, ErrorKind, Membership, Trust};
use drover_plan::Diagnostic;

use crate::arguments::Login;
use crate::connection::{self, Node};
use crate::context::Context;
use crate::environment::{invalid, variable};
use crate::failure::Failure;
use crate::saved::{self, Cluster, Saved};
use crate::view::{self, ClusterRow};
use crate::{advice, session};

const LONGEST_NAME: usize = 64;

/// What all steps of one `login` share.
struct Attempt<'a> {
    options: &'a Login,
    context: &'a Context,
    /// What this login is to replace, with its name.
    former: Option<(&'a String, &'a Cluster)>,
    /// Whether the `DROVER_*` variables can be meant for this cluster.
    uses_environment: bool,
}

pub(super) async fn run(options: &Login, context: &Context) -> Result<(), Failure> {
    check_usage(options, context)?;
    let endpoints = connection::endpoints(&options.url).map_err(|error| invalid("the address", error))?;
    connection::remark_on_page(&options.url, &endpoints, context);
    let (path, saved) = (saved::path()?, Saved::load(context)?);
    let former = match context.cluster_name() {
        Some(name) => saved.clusters.get_key_value(&name),
        None => saved.clusters.iter().find(|(_, it)| it.nodes.iter().any(|(at, _)| endpoints.contains(at))),
    };
    let attempt = Attempt { options, context, former, uses_environment: uses_environment(&endpoints, context)? };

    let (named, realms) = attempt.trust(endpoints).await?;
    let (login, client) = attempt.log_in(&named, &realms).await?;
    context.interruptible(client.release()).await??;
    let membership = attempt.membership(&client).await?;
    let name = context.cluster_name().or_else(|| former.map(|(name, _)| name.clone()));
    let name = name.unwrap_or_else(|| free_name(membership.as_ref(), &named, &saved));
    attempt.confirm_replacing(&named, &login).await?;

    let token_name = attempt.new_token_name(&login).await?;
    let login = match &token_name {
        Some(token_name) => client.create_token(token_name, "Made by `drover login`").await.map_err(no_token)?,
        None => login,
    };
    let cluster = Cluster::new(attempt.with_others(&named, membership, &login), &login);
    let saved = match (attempt.save(&name, &cluster, &named).await, &token_name) {
        (Err(failure), Some(token_name)) => {
            // Its secret is about to be lost.
            if client.delete_token(token_name).await.is_err() {
                advice::revocation(&login).into_iter().for_each(|note| context.remark(note));
            }
            return Err(failure);
        }
        (outcome, _) => outcome?,
    };

    let replaced = former.and_then(|(_, it)| it.token.as_ref()).filter(|token| token.identity() != login.identity());
    replaced.and_then(advice::revocation).into_iter().for_each(|note| context.remark(note));
    context.remark(Diagnostic::note("saved", format!("the saved clusters are in {}", path.display())));
    context.print(&ClusterRow::new(&name, &cluster, &saved), view::logged_in)
}

impl Attempt<'_> {
    /// It is only a convenience, so a login that may not read it does without.
    async fn membership(&self, client: &Client) -> Result<Option<Membership>, Failure> {
        let outcome = self.context.interruptible(client.membership()).await?;
        if let (Err(error), false) = (&outcome, self.options.no_discovery) {
            self.context
                .remark(Diagnostic::note("nodes", format!("the other nodes cannot be looked up: {}", error.message())));
        }
        Ok(outcome.ok())
    }

    /// The nodes that were named, and then those that the cluster tells of, or else those that were saved before.
    fn with_others(&self, named: &[Node], membership: Option<Membership>, login: &Credentials) -> Vec<Node> {
        let mut nodes = named.to_vec();
        if self.options.no_discovery {
            return nodes;
        }
        let (peers, size) = membership.map(|membership| (membership.peers, membership.size)).unwrap_or_default();
        let others = match self.former {
            Some((_, former)) if peers.is_empty() && former.has_token(login) => former.nodes.clone(),
            _ => peers.into_iter().map(|(peer, pin)| (peer, Trust::Fingerprint(pin))).collect(),
        };
        nodes.extend(others.into_iter().filter(|(other, _)| named.iter().all(|(endpoint, _)| endpoint != other)));
        if nodes.len() == 1 && size > 1 {
            let summary = "only this node is saved, since the others' addresses may not hold from here";
            let help = "to go on when it is down, name more of them: `drover login URL,URL`";
            self.context.remark(Diagnostic::note("nodes", summary).help(help));
        }
        nodes
    }

    /// Asks before a saved token is lost, or a name comes to mean another cluster.
    async fn confirm_replacing(&self, nodes: &[Node], login: &Credentials) -> Result<(), Failure> {
        let Some((name, former)) = self.former else { return Ok(()) };
        let is_recognised = nodes.iter().any(|node| former.recognise(node).is_some());
        let is_harmless = former.has_token(login) || (former.token.is_none() && is_recognised);
        if is_harmless || self.options.consent.yes {
            return Ok(());
        }
        let identity = former.token.as_ref().map_or(former.user.as_str(), Credentials::identity);
        let place = former.nodes.first().map(|(endpoint, _)| endpoint.to_string()).unwrap_or_default();
        let warning = Diagnostic::warning("replacing", format!("`{name}` is saved already, as {identity} on {place}"));
        self.context.remark(warning.help("to keep both, give this one another name with --cluster NAME"));
        self.context.confirm(self.options.consent, "Replace it?").await
    }

    /// The name of the token to make, if one is wanted.
    async fn new_token_name(&self, login: &Credentials) -> Result<Option<String>, Failure> {
        let Login { token_name, no_token, consent, .. } = self.options;
        if login.is_token() || *no_token {
            return Ok(None);
        }
        if token_name.is_none() && !consent.yes {
            self.context
                .console
                .say("\nThe password is never saved. An API token can be, so that commands need not ask.");
            if !self.context.offer(&format!("Make a token with all the rights of {}?", login.user())).await? {
                return Ok(None);
            }
        }
        let today: String = humantime::format_rfc3339(SystemTime::now()).to_string().chars().take(10).collect();
        Ok(Some(token_name.clone().unwrap_or_else(|| format!("drover-{today}-{:04x}", fastrand::u16(..)))))
    }

    async fn save(&self, name: &str, cluster: &Cluster, named: &[Node]) -> Result<Saved, Failure> {
        // A token is known to one cluster only, so that it proves the named nodes to be of one.
        for (node, token) in
            named.iter().filter(|_| named.len() > 1).flat_map(|node| Some(node).zip(cluster.token.as_ref()))
        {
            let client = session::client(std::slice::from_ref(node), token.clone(), self.context)?;
            self.context.interruptible(client.release()).await?.map_err(|error| match error.kind() {
                ErrorKind::Unauthenticated => {
                    Failure::bad_input("wrong-cluster", format!("{} is of another cluster than the first node", node.0))
                        .help("log in to each cluster by itself")
                }
                _ => error.into(),
            })?;
        }
        Saved::update(|saved| {
            if saved.clusters.keys().all(|other| other == name) {
                saved.default = Some(name.to_owned());
            }
            saved.clusters.insert(name.to_owned(), cluster.clone());
            Ok(())
        })
    }
}

fn check_usage(options: &Login, context: &Context) -> Result<(), Failure> {
    if context.options.sim {
        let help = "add --sim to any other command, or log in to the cluster that `drover sim serve` serves";
        return Err(Failure::bad_input("usage", "the simulated cluster needs no login").help(help));
    }
    if context.cluster_name().is_some_and(|name| !is_name(&name)) {
        let help =
            format!("use up to {LONGEST_NAME} letters, digits, `.`, `_` and `-`, and begin with a letter or digit");
        return Err(Failure::bad_input("usage", "--cluster is given no name that a cluster can have").help(help));
    }
    let is_token_name = |name: &String| name.len() > 1 && name.starts_with(|first: char| first.is_ascii_alphabetic());
    if options.token_name.as_ref().is_some_and(|name| !is_token_name(name) || !is_name(name)) {
        let help = "use two or more letters, digits, `.`, `_` and `-`, and begin with a letter";
        return Err(Failure::bad_input("usage", "--token-name is given no name that a token can have").help(help));
    }
    Ok(())
}

fn is_name(name: &str) -> bool {
    name.len() <= LONGEST_NAME
        && name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name.chars().all(|character| character.is_ascii_alphanumeric() || "._-".contains(character))
}

/// What Proxmox calls the cluster, else its host, with a number if another has that name.
fn free_name(membership: Option<&Membership>, nodes: &[Node], saved: &Saved) -> String {
    let host = nodes.first().map(|(endpoint, _)| endpoint.host());
    let own = membership.and_then(|membership| membership.name.as_deref());
    let stem = own.into_iter().chain(host).find(|name| is_name(name)).unwrap_or("pve");
    super::unused_name(stem, |name| saved.clusters.contains_key(name))
}

/// A token or password that goes with another cluster's `DROVER_URL` must not be sent to this one.
fn uses_environment(endpoints: &[Endpoint], context: &Context) -> Result<bool, Failure> {
    let Some(urls) = variable("DROVER_URL")? else { return Ok(true) };
    let is_same = connection::endpoints(&urls).is_ok_and(|given| given.iter().any(|it| endpoints.contains(it)));
    if !is_same {
        let summary = "DROVER_URL names another address, so the DROVER_ variables are not used for this login";
        let help = "while it is set, it also comes before the default cluster";
        context.remark(Diagnostic::warning("environment", summary).help(help));
    }
    Ok(is_same)
}

fn no_token(error: drover_api::Error) -> Failure {
    let help = match error.kind() {
        ErrorKind::OutcomeUnknown => {
            "nothing was saved; a token may have been made, under Datacenter > Permissions > API Tokens"
        }
        _ => "nothing was saved; try another --token-name, or add --no-token to do without one",
    };
    Failure::from(error).help(help)
}
