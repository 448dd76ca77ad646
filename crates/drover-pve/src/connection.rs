//! The `DROVER_*` variables that say how to reach a cluster. No message repeats their values.

use std::env::{self, VarError};
use std::fmt::Display;
use std::path::PathBuf;

use drover_api::{Connection, Credentials, SetupError, Trust};

use crate::failure::Failure;

pub(crate) fn from_environment() -> Result<Connection, Failure> {
    let Some(url) = variable("DROVER_URL")? else {
        return Err(Failure::bad_input("connection", "no cluster is given").help(
            "set DROVER_URL, as in https://pve.example.org:8006, and DROVER_TOKEN\n\
             or add --sim to try this on a simulated cluster",
        ));
    };
    let endpoint = url.parse().map_err(|error| invalid("DROVER_URL", error))?;
    Ok(Connection::new(endpoint, credentials()?, trust()?))
}

fn credentials() -> Result<Credentials, Failure> {
    if let Some(token) = variable("DROVER_TOKEN")? {
        return Credentials::token(&token).map_err(|error| invalid("DROVER_TOKEN", error));
    }
    let lack = match (variable("DROVER_USER")?, variable("DROVER_PASSWORD")?) {
        (Some(user), Some(password)) => {
            return Credentials::password(&user, &password).map_err(|error| invalid("DROVER_USER", error));
        }
        (Some(_), None) => "DROVER_USER is set, but DROVER_PASSWORD is not",
        (None, Some(_)) => "DROVER_PASSWORD is set, but DROVER_USER is not",
        (None, None) => "no login is given",
    };
    let help = "set DROVER_TOKEN to user@realm!name=secret, or set DROVER_USER and DROVER_PASSWORD";
    Err(Failure::bad_input("connection", lack).help(help))
}

/// When several are set, the strictest counts.
fn trust() -> Result<Trust, Failure> {
    if let Some(fingerprint) = variable("DROVER_FINGERPRINT")? {
        return fingerprint.parse().map(Trust::Fingerprint).map_err(|error| invalid("DROVER_FINGERPRINT", error));
    }
    if let Some(path) = path_variable("DROVER_CA") {
        let unreadable = |error| invalid("DROVER_CA", format!("cannot read the file that it names: {error}"));
        return std::fs::read(path).map(Trust::Authority).map_err(unreadable);
    }
    match variable("DROVER_INSECURE")?.map(|text| text.trim().to_ascii_lowercase()).as_deref() {
        None | Some("0" | "false" | "no") => Ok(Trust::System),
        Some("1" | "true" | "yes") => Ok(Trust::Insecure),
        Some(_) => Err(invalid("DROVER_INSECURE", "it must be 1 or 0")),
    }
}

/// Why a client could not be made from settings that looked right.
pub(crate) fn unusable(error: SetupError) -> Failure {
    match error {
        SetupError::MalformedAuthority => invalid("DROVER_CA", error),
        _ => Failure::bad_input("connection", error.to_string()),
    }
}

/// An empty variable counts as unset, because that is what CI systems make of a secret that is not defined.
pub(crate) fn variable(name: &str) -> Result<Option<String>, Failure> {
    match env::var(name) {
        Ok(text) => Ok(Some(text).filter(|text| !text.is_empty())),
        Err(VarError::NotPresent) => Ok(None),
        Err(VarError::NotUnicode(_)) => Err(invalid(name, "it is not UTF-8")),
    }
}

pub(crate) fn path_variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|path| !path.is_empty()).map(PathBuf::from)
}

pub(crate) fn invalid(name: &str, reason: impl Display) -> Failure {
    Failure::bad_input("environment", format!("{name} cannot be used: {reason}"))
}
