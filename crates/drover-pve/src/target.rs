//! Which cluster a command is for, and as whom: by `--cluster`, the fleet file, the environment, or the default.

use drover_api::Credentials;
use drover_plan::{Diagnostic, Sourced};

use crate::advice;
use crate::connection::{self, Node};
use crate::context::Context;
use crate::environment::variable;
use crate::failure::Failure;
use crate::saved::{Cluster, Saved};

pub(crate) struct Target {
    pub(crate) nodes: Vec<Node>,
    /// The saved cluster that they are of.
    pub(crate) name: Option<String>,
    pub(crate) login: Credentials,
    pub(crate) login_source: Source,
}

#[derive(Clone, Copy)]
pub(crate) enum Source {
    Environment,
    Saved,
    Typed,
}

/// `in_file` is the fleet file's `cluster`.
pub(crate) async fn choose(context: &Context, in_file: Option<&Sourced<String>>) -> Result<Target, Failure> {
    if let Some(name) = context.cluster_name() {
        return by_flag(&name, in_file, context).await;
    }
    let given_nodes = connection::nodes(context)?;
    if let Some(in_file) = in_file {
        let saved = Saved::load(context)?;
        let cluster = named_in_file(&saved, in_file)?;
        let nodes = match given_nodes {
            None => cluster.nodes.clone(),
            Some(nodes) => recognised(cluster, &nodes).ok_or_else(|| {
                another_cluster(in_file, "the environment names", cluster)
                    .help("unset DROVER_URL, and the DROVER_TOKEN or DROVER_USER that goes with it")
            })?,
        };
        return of_saved(&in_file.value, cluster, nodes, context).await;
    }
    match given_nodes {
        Some(nodes) => by_environment(nodes, context).await,
        None => by_default(context).await,
    }
}

/// The environment's token or user may be another cluster's, and is not used.
async fn by_flag(name: &str, in_file: Option<&Sourced<String>>, context: &Context) -> Result<Target, Failure> {
    let saved = Saved::load(context)?;
    let cluster = saved.get(name)?;
    let mut nodes = cluster.nodes.clone();
    if let Some(in_file) = in_file {
        // One cluster may be saved under two names, for two logins.
        let wanted = named_in_file(&saved, in_file)?;
        nodes = nodes.iter().filter_map(|node| wanted.recognise(node)).collect();
        if nodes.is_empty() {
            return Err(another_cluster(in_file, &format!("--cluster {name} is"), wanted).help("leave out --cluster"));
        }
    }
    let (login, login_source) = saved_login(name, cluster, context).await?;
    Ok(Target { nodes, name: Some(name.to_owned()), login, login_source })
}

async fn by_environment(nodes: Vec<Node>, context: &Context) -> Result<Target, Failure> {
    if let Some(login) = connection::credentials()? {
        return Ok(Target { nodes, name: None, login, login_source: Source::Environment });
    }
    let saved = Saved::load(context)?;
    let default = saved.default.iter().filter_map(|name| saved.clusters.get_key_value(name));
    let found = default.chain(&saved.clusters).find_map(|(name, it)| Some((name, it, recognised(it, &nodes)?)));
    let (name, cluster, nodes) = found.ok_or_else(|| connection::no_login("no login is given"))?;
    of_saved(name, cluster, nodes, context).await
}

async fn by_default(context: &Context) -> Result<Target, Failure> {
    let saved = Saved::load(context)?;
    let Some(name) = &saved.default else {
        let names: Vec<_> = saved.clusters.keys().map(String::as_str).collect();
        let failure = Failure::bad_input("connection", "no cluster is given");
        return Err(match names.is_empty() {
            true => failure.help(
                "run `drover login URL`, with the address of a node, or set DROVER_URL and DROVER_TOKEN\n\
                 or add --sim to try this on a simulated cluster",
            ),
            false => failure
                .notes([format!("the saved clusters are {}", names.join(", "))])
                .help("add --cluster NAME, or choose one with `drover clusters default NAME`"),
        });
    };
    let cluster = saved.get(name)?;
    if saved.clusters.len() > 1 {
        context.remark(Diagnostic::note("default-cluster", format!("using the default cluster, `{name}`")));
    }
    of_saved(name, cluster, cluster.nodes.clone(), context).await
}

/// A login in the environment takes the place of the saved one.
async fn of_saved(name: &str, cluster: &Cluster, nodes: Vec<Node>, context: &Context) -> Result<Target, Failure> {
    let names_login = variable("DROVER_TOKEN")?.or(variable("DROVER_USER")?).is_some();
    let (login, login_source) = match if names_login { connection::credentials()? } else { None } {
        Some(login) => (login, Source::Environment),
        None => saved_login(name, cluster, context).await?,
    };
    Ok(Target { nodes, name: Some(name.to_owned()), login, login_source })
}

async fn saved_login(name: &str, cluster: &Cluster, context: &Context) -> Result<(Credentials, Source), Failure> {
    if let Some(token) = &cluster.token {
        return Ok((token.clone(), Source::Saved));
    }
    let user = &cluster.user;
    let is_for_this_login = variable("DROVER_USER")?.is_none_or(|given| given.trim() == user)
        && variable("DROVER_URL")?.is_none_or(|urls| {
            connection::endpoints(&urls).is_ok_and(|given| cluster.nodes.iter().any(|(at, _)| given.contains(at)))
        });
    let (password, source) = match variable("DROVER_PASSWORD")?.filter(|_| is_for_this_login) {
        Some(password) => (password, Source::Environment),
        None if context.can_ask() => {
            (context.ask_hidden(&format!("Password of {user} on {name}:")).await?, Source::Typed)
        }
        None => {
            let summary = format!("`{name}` is saved with no token, and there is no terminal to ask for a password on");
            let help = format!("set DROVER_PASSWORD to that of {user}, or run `drover login` again and make a token");
            return Err(Failure::bad_input("no-terminal", summary).help(help));
        }
    };
    Ok((advice::password(user, &password, "the saved user")?, source))
}

fn recognised(cluster: &Cluster, nodes: &[Node]) -> Option<Vec<Node>> {
    nodes.iter().map(|node| cluster.recognise(node)).collect()
}

fn named_in_file<'a>(saved: &'a Saved, name: &Sourced<String>) -> Result<&'a Cluster, Failure> {
    saved.get(&name.value).map_err(|failure| failure.at(name.origin, "this fleet may only go on that cluster"))
}

fn another_cluster(in_file: &Sourced<String>, culprit: &str, wanted: &Cluster) -> Failure {
    let name = &in_file.value;
    let urls: Vec<_> = wanted.nodes.iter().map(|(endpoint, _)| endpoint.to_string()).collect();
    Failure::bad_input("wrong-cluster", format!("this fleet is for the cluster `{name}`, and {culprit} another"))
        .at(in_file.origin, "this fleet may only go on that cluster")
        .notes([format!("`{name}` is {}", urls.join(", "))])
}
