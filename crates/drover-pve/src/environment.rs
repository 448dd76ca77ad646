//! Environment variables, and the folders that they name. No message repeats their values.

use std::collections::BTreeMap;
use std::env::{self, VarError};
use std::fmt::Display;
use std::path::PathBuf;

use crate::failure::Failure;

/// An empty variable counts as unset, because that is what CI systems make of a secret that is not defined.
pub(crate) fn variable(name: &str) -> Result<Option<String>, Failure> {
    match env::var(name) {
        Ok(text) => Ok(Some(text).filter(|text| !text.is_empty())),
        Err(VarError::NotPresent) => Ok(None),
        Err(VarError::NotUnicode(_)) => Err(invalid(name, "it is not UTF-8")),
    }
}

pub(crate) fn all() -> BTreeMap<String, String> {
    env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?))).collect()
}

pub(crate) fn path_variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|path| !path.is_empty()).map(PathBuf::from)
}

pub(crate) fn invalid(name: &str, reason: impl Display) -> Failure {
    Failure::bad_input("environment", format!("{name} cannot be used: {reason}"))
}

/// The folder that `own` names, else drover's in that which `xdg` names, else drover's in `usual` below the home folder.
pub(crate) fn folder(own: &str, xdg: &str, usual: &str) -> Option<PathBuf> {
    let given = path_variable(xdg).filter(|folder| folder.is_absolute());
    path_variable(own).or_else(|| Some(given.or_else(|| Some(env::home_dir()?.join(usual)))?.join("drover")))
}
