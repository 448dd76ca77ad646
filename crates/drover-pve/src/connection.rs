//! The `DROVER_*` variables that say how to reach a cluster. No message repeats their values.

use std::path::Path;

use drover_api::{Credentials, Endpoint, SetupError, Trust};
use drover_plan::Diagnostic;

use crate::advice;
use crate::context::Context;
use crate::environment::{invalid, path_variable, variable};
use crate::failure::Failure;

/// Where one node of a cluster answers, and which certificate to accept from it.
pub(crate) type Node = (Endpoint, Trust);

/// The nodes of `DROVER_URL`, if that is set.
pub(crate) fn nodes(context: &Context) -> Result<Option<Vec<Node>>, Failure> {
    let Some(urls) = variable("DROVER_URL")? else { return Ok(None) };
    let endpoints = endpoints(&urls).map_err(|error| invalid("DROVER_URL", error))?;
    remark_on_page(&urls, &endpoints, context);
    let trusts = trusts(endpoints.len())?;
    Ok(Some(endpoints.into_iter().zip(trusts).collect()))
}

/// One address, or several with commas between.
pub(crate) fn endpoints(urls: &str) -> Result<Vec<Endpoint>, SetupError> {
    urls.trim().trim_end_matches(',').split(',').map(str::parse).collect()
}

pub(crate) fn remark_on_page(urls: &str, endpoints: &[Endpoint], context: &Context) {
    for (_, endpoint) in urls.split(',').zip(endpoints).filter(|(url, _)| Endpoint::is_of_a_page(url)) {
        let summary = format!("that is the address of a page in the browser; only {endpoint} is needed, and used");
        context.remark(Diagnostic::note("browser-address", summary));
    }
}

pub(crate) fn token() -> Result<Option<Credentials>, Failure> {
    variable("DROVER_TOKEN")?.map(|text| advice::token(&text, "DROVER_TOKEN")).transpose()
}

/// The token, else the user and password, if any of them is set.
pub(crate) fn credentials() -> Result<Option<Credentials>, Failure> {
    if let Some(token) = token()? {
        return Ok(Some(token));
    }
    match (variable("DROVER_USER")?, variable("DROVER_PASSWORD")?) {
        (Some(user), Some(password)) => advice::password(&user, &password, "DROVER_USER").map(Some),
        (Some(_), None) => Err(no_login("DROVER_USER is set, but DROVER_PASSWORD is not")),
        (None, Some(_)) => Err(no_login("DROVER_PASSWORD is set, but DROVER_USER is not")),
        (None, None) => Ok(None),
    }
}

pub(crate) fn no_login(lack: &str) -> Failure {
    let help = "set DROVER_TOKEN to user@realm!name=secret, or set DROVER_USER and DROVER_PASSWORD";
    Failure::bad_input("connection", lack).help(help)
}

/// What to accept from each of `count` nodes. When several variables are set, the strictest counts.
pub(crate) fn trusts(count: usize) -> Result<Vec<Trust>, Failure> {
    if let Some(text) = variable("DROVER_FINGERPRINT")? {
        return pins(&text, count, "DROVER_FINGERPRINT");
    }
    if let Some(path) = path_variable("DROVER_CA") {
        return Ok(vec![authority(&path, "DROVER_CA")?; count]);
    }
    match variable("DROVER_INSECURE")?.map(|text| text.trim().to_ascii_lowercase()).as_deref() {
        None | Some("0" | "false" | "no") => Ok(vec![Trust::System; count]),
        Some("1" | "true" | "yes") => Ok(vec![Trust::Insecure; count]),
        Some(_) => Err(invalid("DROVER_INSECURE", "it must be 1 or 0")),
    }
}

/// One fingerprint for all of `count` nodes, or one for each.
pub(crate) fn pins(text: &str, count: usize, source: &str) -> Result<Vec<Trust>, Failure> {
    let pins = text.split(',').map(|text| text.parse().map(Trust::Fingerprint));
    let pins: Vec<_> = pins.collect::<Result<_, _>>().map_err(|error| invalid(source, error))?;
    if pins.len() != 1 && pins.len() != count {
        let failure =
            invalid(source, format!("the number of fingerprints is {}, and that of nodes {count}", pins.len()));
        return Err(failure.help("give one for each node, in the same order"));
    }
    Ok(pins.into_iter().cycle().take(count).collect())
}

pub(crate) fn authority(path: &Path, source: &str) -> Result<Trust, Failure> {
    let pem =
        std::fs::read(path).map_err(|error| invalid(source, format!("cannot read the file that it names: {error}")))?;
    Trust::authority(&pem).map_err(|error| invalid(source, error))
}

/// Why a client could not be made from settings that looked right.
pub(crate) fn unusable(error: SetupError) -> Failure {
    Failure::bad_input("connection", error.to_string())
}

/// What to accept for a tool whose users name their authority as Python's `requests` wants it.
pub(crate) fn python_trust() -> Result<Trust, Failure> {
    let named =
        ["REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"].into_iter().find_map(|name| Some((path_variable(name)?, name)));
    match (trusts(1)?.pop(), named) {
        (Some(Trust::System), Some((path, name))) => authority(&path, name),
        (trust, _) => Ok(trust.unwrap_or_default()),
    }
}
