//! A provider: its dialect, and how its cluster is reached.

use drover_api::{Connection, Credentials, Endpoint, Trust};
use drover_plan::{Diagnostic, Origin, Sourced};

use crate::reader::{Reader, boolean};
use crate::tree::Fields;

const DRIVER: &str = "proxmox";
const LOGIN_KEYS: [&str; 11] = [
    "driver",
    "provider",
    "url",
    "port",
    "user",
    "password",
    "token",
    "token_name",
    "token_value",
    "verify_ssl",
    "fingerprint",
];

/// Whose keys a provider has. It decides the shape of the results.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Dialect {
    BuiltIn,
    Extension,
    Proposed,
}

pub(crate) struct Provider {
    pub(crate) alias: String,
    pub(crate) driver: String,
    pub(crate) dialect: Dialect,
    pub(crate) origin: Origin,
    settings: Fields,
}

impl Provider {
    /// One with no driver is there only to be extended.
    pub(crate) fn new(alias: &str, origin: Origin, settings: Fields) -> Option<Self> {
        let driver = settings.text("driver").or(settings.text("provider"))?.rsplit(':').next()?.to_owned();
        let has = |key| settings.0.contains_key(key);
        let dialect = match () {
            () if has("token_name") || has("token_value") => Dialect::Proposed,
            () if has("token") => Dialect::Extension,
            () => Dialect::BuiltIn,
        };
        Some(Self { alias: alias.to_owned(), driver, dialect, origin, settings })
    }

    pub(crate) fn full_name(&self) -> String {
        format!("{}:{}", self.alias, self.driver)
    }

    pub(crate) fn is_proxmox(&self) -> bool {
        self.driver == DRIVER
    }

    pub(crate) fn other_driver(&self) -> Diagnostic {
        Diagnostic::error("other-driver", format!("the provider `{}` has the driver `{}`", self.alias, self.driver))
            .at(self.origin, "drover manages only Proxmox")
            .help("use Salt's own salt-cloud for this one")
    }

    /// What its guests inherit. The API's password is not among that.
    pub(crate) fn defaults(&self) -> Fields {
        let mut defaults = self.settings.clone();
        LOGIN_KEYS.iter().for_each(|key| drop(defaults.take(key)));
        if self.dialect == Dialect::Proposed {
            defaults.take("host");
        }
        defaults
    }

    pub(crate) fn connection(&self, usual_trust: &Trust) -> Result<Connection, Vec<Diagnostic>> {
        let mut reader = Reader::default();
        match (self.endpoint(&mut reader), self.credentials(&mut reader), self.trust(usual_trust, &mut reader)) {
            (Some(endpoint), Some(login), Some(trust)) if !reader.has_errors() => {
                Ok(Connection::new(endpoint, login, trust))
            }
            _ => Err(reader.problems),
        }
    }

    fn required(&self, key: &str, reader: &mut Reader) -> Option<Sourced<String>> {
        if self.settings.get(key).is_some_and(|value| value.text() != Some("")) {
            return reader.scalar(key, self.settings.get(key)?);
        }
        let problem = Diagnostic::error("missing-value", format!("the provider `{}` has no `{key}`", self.alias));
        reader.refuse(match self.settings.0.get(key) {
            Some(field) => problem.at(field.key, "a value is missing").help("one that starts with `#` needs quotes"),
            None => problem.at(self.origin, "it needs one"),
        })
    }

    fn endpoint(&self, reader: &mut Reader) -> Option<Endpoint> {
        let key = if self.dialect == Dialect::Proposed && self.settings.get("url").is_none() { "host" } else { "url" };
        let address = self.required(key, reader)?;
        let (scheme, rest) = address.value.trim().split_once("://").unwrap_or(("", address.value.trim()));
        let (host, path) = rest.split_once('/').unwrap_or((rest, ""));
        // The extension takes its URL as a browser would.
        let usual = if self.dialect == Dialect::Extension && !scheme.is_empty() { 443 } else { 8006 };
        let port: u16 = reader.number(&self.settings, "port").unwrap_or(usual);
        let has_port = host.rsplit(']').next().is_some_and(|end| end.contains(':'));
        let port = if has_port { String::new() } else { format!(":{port}") };
        let scheme = if scheme.is_empty() { "https" } else { scheme };
        let parsed = format!("{scheme}://{host}{port}/{path}").parse();
        parsed.map_err(|error| reader.problems.push(unusable(key, address.origin, &error))).ok()
    }

    fn credentials(&self, reader: &mut Reader) -> Option<Credentials> {
        let user = self.required("user", reader);
        let (key, secret) = match self.dialect {
            Dialect::BuiltIn => ("user", self.required("password", reader)?.value),
            Dialect::Extension => ("token", self.required("token", reader)?.value),
            Dialect::Proposed => {
                let [name, value] = ["token_name", "token_value"].map(|key| self.required(key, reader));
                ("token_value", format!("{}={}", name?.value, value?.value))
            }
        };
        let login = match self.dialect {
            Dialect::BuiltIn => Credentials::password(&user?.value, &secret),
            _ if secret.contains('!') => Credentials::token(&secret),
            _ => Credentials::token(&format!("{}!{secret}", user?.value)),
        };
        let origin = self.settings.get(key)?.origin;
        login.map_err(|error| reader.problems.push(unusable(key, origin, &error))).ok()
    }

    fn trust(&self, usual: &Trust, reader: &mut Reader) -> Option<Trust> {
        let expected = "the certificate's SHA-256, as in AB:12:...";
        if let Some(pin) = reader.parsed((&self.settings, "fingerprint"), expected, |text| text.parse().ok()) {
            return Some(Trust::Fingerprint(pin.value));
        }
        // The extension verifies whatever this says.
        let verify = reader.text(&self.settings, "verify_ssl").filter(|_| self.dialect == Dialect::BuiltIn);
        let Some(verify) = verify else { return Some(usual.clone()) };
        match boolean(&verify.value) {
            Some(true) => Some(usual.clone()),
            Some(false) => Some(Trust::Insecure),
            None => (std::fs::read(&verify.value).ok().and_then(|pem| Trust::authority(&pem).ok()))
                .or_else(|| reader.invalid("verify_ssl", verify.origin, "true, false, or the path of a certificate")),
        }
    }
}

fn unusable(key: &str, origin: Origin, why: &drover_api::SetupError) -> Diagnostic {
    Diagnostic::error("invalid-value", format!("invalid value for `{key}`")).at(origin, why.to_string())
}
