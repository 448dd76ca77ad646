//! The first call to a cluster, which is where a wrong address, certificate or login shows.

use drover_api::{Client, Connection, Credentials, Error, ErrorKind, SetupError};
use drover_plan::Diagnostic;

use crate::connection::{Node, unusable};
use crate::context::Context;
use crate::environment::variable;
use crate::failure::Failure;
use crate::target::{Source, Target};
use crate::{advice, view};

pub(crate) struct Session {
    pub(crate) client: Client,
    /// It is true when that could not be told.
    pub(crate) has_rights: bool,
}

/// Logs in, with a second factor if Proxmox wants one.
pub(crate) async fn open(target: &Target, context: &Context) -> Result<Session, Failure> {
    open_by(Client::has_any_privilege, target, context).await
}

/// The same with another first call, which must only read, and tell whether the login has any rights.
pub(crate) async fn open_by(
    first_call: impl AsyncFn(&Client) -> Result<bool, Error>,
    target: &Target,
    context: &Context,
) -> Result<Session, Failure> {
    let mut code = variable("DROVER_OTP")?;
    loop {
        let login = target.login.clone();
        let login = if let Some(code) = &code { login.with_second_factor(code) } else { login };
        let client = client(&target.nodes, login, context)?;
        let error = match context.interruptible(first_call(&client)).await? {
            Ok(has_rights) => return Ok(Session { client, has_rights }),
            Err(error) => error,
        };
        match error.kind() {
            ErrorKind::SecondFactor if code.is_none() && context.can_ask() => {
                code = Some(context.ask_hidden("Second factor (an authenticator's code, or a recovery key):").await?);
            }
            ErrorKind::SecondFactor => return Err(second_factor(&error, code.is_some())),
            ErrorKind::Unauthenticated => {
                let realms = context.interruptible(client.realms()).await?.unwrap_or_default();
                return Err(advice::refused(&error, &target.login, &realms, &remedy(target)));
            }
            ErrorKind::Certificate | ErrorKind::Unreachable => return Err(out_of_reach(error, target)),
            // The command's own calls will meet it too, if it matters.
            _ => return Ok(Session { client, has_rights: true }),
        }
    }
}

pub(crate) fn client(nodes: &[Node], login: Credentials, context: &Context) -> Result<Client, Failure> {
    let ((endpoint, trust), fallbacks) = nodes.split_first().ok_or_else(|| unusable(SetupError::MalformedAddress))?;
    let mut connection = Connection::new(endpoint.clone(), login, trust.clone());
    connection.fallbacks = fallbacks.to_vec();
    observed(connection, context)
}

/// A client that tells the user what they asked to be told, and when another node takes over.
pub(crate) fn observed(mut connection: Connection, context: &Context) -> Result<Client, Failure> {
    if context.options.verbose {
        let console = context.console.clone();
        connection = connection.observed(move |exchange| console.say(&view::exchange(exchange)));
    }
    let console = context.console.clone();
    let connection = connection.on_failover(move |reason, next| {
        let warning = Diagnostic::warning("failover", format!("{}; going on with {next}", reason.message()));
        console.say(&view::problem(&warning.into(), None));
    });
    Client::new(connection).map_err(unusable)
}

fn second_factor(error: &Error, was_given: bool) -> Failure {
    Failure::bad_input("login", error.message()).help(match was_given {
        true => "a code works only once, and needs the right time on both sides; try again with the next one",
        false => "set DROVER_OTP to a code or a recovery key, or DROVER_TOKEN to an API token, which needs neither",
    })
}

fn remedy(target: &Target) -> String {
    match (target.login_source, target.login.is_token()) {
        (Source::Environment, true) => "check DROVER_TOKEN".to_owned(),
        (Source::Environment, false) => "check DROVER_USER and DROVER_PASSWORD".to_owned(),
        (Source::Saved, _) => format!("get another with `{}`", logging_in_again(target)),
        (Source::Typed, _) => "check what you typed, and try again".to_owned(),
    }
}

fn out_of_reach(error: Error, target: &Target) -> Failure {
    let (is_certificate, again) = (error.kind() == ErrorKind::Certificate, logging_in_again(target));
    let failure = Failure::from(error);
    match (&target.name, is_certificate) {
        (Some(_), true) => failure.help(format!("if it was renewed, confirm the new one with `{again}`")),
        (Some(name), false) => {
            failure.help(format!("check that the cluster `{name}` is up, and can be reached from here"))
        }
        (None, true) if target.nodes.len() > 1 => failure.help(
            "each node has its own: set DROVER_FINGERPRINT to them all, with commas, in the order of DROVER_URL\n\
             or set DROVER_CA to a copy of the cluster's /etc/pve/pve-root-ca.pem",
        ),
        (None, _) => failure,
    }
}

fn logging_in_again(target: &Target) -> String {
    let url = target.nodes.first().map(|(endpoint, _)| endpoint.to_string()).unwrap_or_default();
    let name = target.name.as_ref().map(|name| format!(" --cluster {name}")).unwrap_or_default();
    format!("drover login {}{name}", advice::quoted(&url))
}
