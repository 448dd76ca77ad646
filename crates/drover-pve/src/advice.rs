//! Tells apart the ways in which a login goes wrong, which Proxmox all answers alike. No message holds a secret.

use drover_api::{Credentials, Error};
use drover_plan::Diagnostic;

use crate::environment::invalid;
use crate::failure::Failure;

/// Reads the token that `source` holds.
pub(crate) fn token(text: &str, source: &str) -> Result<Credentials, Failure> {
    Credentials::token(text).map_err(|_| {
        let help = "join the Token ID and the Secret that Proxmox showed with `=`, as in ops@pve!ci=SECRET\n\
                    in a shell, put single quotes around it all; in an env file, none";
        invalid(source, flaw_of_token(text.trim().trim_start_matches("PVEAPIToken="))).help(help)
    })
}

fn flaw_of_token(text: &str) -> &'static str {
    let (id, secret) = text.rsplit_once('=').unwrap_or((text, ""));
    match id.rsplit_once('!') {
        _ if text.ends_with(['"', '\'']) => "the quotes around it have become part of it",
        _ if text.contains("\\!") => "it has a backslash before its `!`",
        _ if !text.bytes().all(|byte| byte.is_ascii_graphic()) => "it has a space or an unusual character in it",
        None if !id.contains('@') => "it lacks the token's id, user@realm!name, before the secret",
        None | Some((_, "")) => "it lacks the `!` and the token's name after the user",
        Some(_) if secret.is_empty() => "it lacks the `=` and the secret after the token's id",
        Some(_) => "its user lacks a realm, as in root@pam or ops@pve",
    }
}

/// Checks the user that `source` holds.
pub(crate) fn password(user: &str, password: &str, source: &str) -> Result<Credentials, Failure> {
    if is_token_id(user) {
        let help = "set DROVER_TOKEN to user@realm!name=secret, or give the user without the `!` and what follows";
        return Err(invalid(source, "it is the id of an API token, and not a user").help(help));
    }
    Credentials::password(user, password).map_err(|error| invalid(source, error).help(REALMS))
}

/// A user's name may have a `!`, but a realm's may not.
pub(crate) fn is_token_id(text: &str) -> bool {
    text.rsplit_once('@').is_some_and(|(_, realm)| realm.contains('!'))
}

const REALMS: &str = "pam is for root and the nodes' other Linux users, and pve for users that were made in Proxmox";

/// Fails if the login's user cannot be in its realm. `realms` is empty if they are not known.
pub(crate) fn check_realm(user: &str, realms: &[String]) -> Result<(), Failure> {
    let Some((name, realm)) = user.rsplit_once('@') else { return Ok(()) };
    if realms.is_empty() || realms.iter().any(|known| known == realm) {
        return Ok(());
    }
    let choices: Vec<_> = realms.iter().map(|realm| format!("{name}@{realm}")).collect();
    let choices = if name == "root" { "root@pam".to_owned() } else { choices.join(" or ") };
    let failure = Failure::bad_input("realm", format!("this cluster has no realm `{realm}`"));
    Err(failure.notes([format!("its realms are {}", realms.join(", "))]).help(format!("log in as {choices}\n{REALMS}")))
}

/// Explains a 401. `remedy` says where the login came from, and so how to give another.
pub(crate) fn refused(error: &Error, login: &Credentials, realms: &[String], remedy: &str) -> Failure {
    if let Err(failure) = check_realm(login.user(), realms) {
        return failure;
    }
    let (name, realm) = login.user().rsplit_once('@').unwrap_or_default();
    let others: Vec<_> = realms.iter().filter(|it| *it != realm).map(|other| format!("{name}@{other}")).collect();
    let suspicion = match login.expose_token() {
        _ if name == "root" && realm != "pam" => Some("root is in the realm pam: log in as root@pam".to_owned()),
        Some(token) if !token.rsplit('=').next().is_some_and(is_uuid) => {
            Some("the token's secret is not of the 36 characters that Proxmox gives, so it may be cut short".to_owned())
        }
        Some(_) => Some("the token's secret is wrong, or the token has expired or was removed".to_owned()),
        None if name == "root" || others.is_empty() => None,
        None => {
            Some(format!("if the password is right, the realm may be wrong: try {}\n{REALMS}", others.join(" or ")))
        }
    };
    Failure::bad_input("login", format!("the login was refused: {}", error.message()))
        .notes([format!("it was that of {}", login.identity())])
        .help(suspicion.map_or_else(|| remedy.to_owned(), |suspicion| format!("{suspicion}\n{remedy}")))
}

fn is_uuid(secret: &str) -> bool {
    secret.split('-').map(str::len).eq([8, 4, 4, 4, 12])
}

pub(crate) fn no_rights(login: &Credentials) -> Failure {
    let (identity, user) = (login.identity(), login.user());
    let grant = |flag: &str, whom: &str| {
        format!(
            "pveum acl modify / --{flag} {} --roles PVEVMAdmin,PVEDatastoreAdmin,PVESDNUser,PVEAuditor",
            quoted(whom)
        )
    };
    let Some(name) = token_name(login) else {
        return Failure::bad_input("no-rights", format!("the user {user} has no privileges at all"))
            .help(format!("have an administrator grant some on a node, for example:\n{}", grant("users", user)));
    };
    let cause = "a token with privilege separation, which is Proxmox's default, does not inherit its user's rights";
    let help = format!(
        "on a node, give it all the rights of {user}:\n\
         pveum user token modify {} {} --privsep 0\n\
         or grant it some of its own, which count only where {user} has them too:\n{}",
        quoted(user),
        quoted(name),
        grant("tokens", identity)
    );
    let failure = Failure::bad_input("no-rights", format!("the token {identity} has no privileges at all"));
    failure.notes([cause.to_owned()]).help(help)
}

/// How to revoke a token that drover no longer holds.
pub(crate) fn revocation(token: &Credentials) -> Option<Diagnostic> {
    let command = format!("pveum user token remove {} {}", quoted(token.user()), quoted(token_name(token)?));
    let note = Diagnostic::note("token-left", format!("the token {} is not revoked", token.identity()));
    Some(note.help(format!("if nothing else uses it, run this on a node:\n{command}")))
}

fn token_name(login: &Credentials) -> Option<&str> {
    login.identity().strip_prefix(login.user())?.strip_prefix('!')
}

/// The text as one word of a shell command.
pub(crate) fn quoted(text: &str) -> String {
    shlex::try_quote(text).map(Into::into).unwrap_or_default()
}
