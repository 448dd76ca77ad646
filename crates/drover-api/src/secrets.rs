//! Keeps what was sent in confidence out of what comes back.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

use crate::Request;
use crate::request::escape;

pub(crate) const MASK: &str = "********";

/// Masking shorter text would hit ordinary words, and so give the secret away.
const SHORTEST_MASKED: usize = 4;

pub(crate) fn is_secret_parameter(name: &str) -> bool {
    ["password", "secret", "token", "ticket"].iter().any(|word| name.contains(word))
        || matches!(name, "otp" | "tfa-challenge" | "key" | "keyring" | "encryption-key" | "url")
}

/// Every secret that this client has sent, since an error or a task's log may repeat one.
#[derive(Default)]
pub(crate) struct Secrets(Mutex<BTreeSet<String>>);

impl Secrets {
    /// Line by line and trimmed, because that is how messages and logs repeat it; and as it was sent.
    pub(crate) fn remember(&self, secret: &str) {
        let lines = secret.lines().map(str::trim).filter(|line| line.len() >= SHORTEST_MASKED);
        let spellings = lines.flat_map(|line| [line.to_owned(), escape(line)]);
        self.0.lock().unwrap_or_else(PoisonError::into_inner).extend(spellings);
    }

    pub(crate) fn remember_parameters(&self, request: &Request) {
        for (name, value) in request.parameters.iter().filter(|(name, _)| is_secret_parameter(name)) {
            if name == "url" {
                // Only the login and the query of a download are confidential; the rest explains a failure.
                let after_scheme = value.split_once("://").map_or(value.as_str(), |(_, rest)| rest);
                let authority = after_scheme.split('/').next().unwrap_or_default();
                self.remember(authority.rsplit_once('@').map_or("", |(login, _)| login));
                self.remember(value.split_once('?').map_or("", |(_, query)| query));
            } else {
                self.remember(value);
            }
        }
    }

    pub(crate) fn mask(&self, text: &str) -> String {
        let secrets = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let mut present: Vec<&String> = secrets.iter().filter(|secret| text.contains(*secret)).collect();
        // The longest goes first, or one that holds another would be left half shown.
        present.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        present.into_iter().fold(text.to_owned(), |text, secret| text.replace(secret, MASK))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Method;

    #[test]
    fn masks_what_was_sent_and_keeps_the_rest() {
        let secrets = Secrets::default();
        let url = "https://me:sesame@example.org/a.qcow2?sig=12345";
        let request = Request::new(Method::Post, ["x"]).with("password", "hunter2").with("cipassword", "hunter2!!");
        secrets.remember_parameters(&request.with("url", url));
        assert_eq!(
            secrets.mask(&format!("got 'hunter2!!' from {url}")),
            "got '********' from https://********@example.org/a.qcow2?********"
        );
    }
}
