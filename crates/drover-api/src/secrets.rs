//! Keeps what was sent in confidence out of what comes back.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

use percent_encoding::percent_decode_str;

use crate::Request;
use crate::request::escape;

pub(crate) const MASK: &str = "********";

/// Shorter text is masked only between quotes. Elsewhere it would hit ordinary words, and so give the secret away.
const SHORTEST_MASKED: usize = 4;

/// Shorter values of a query, such as `true`, are no keys.
const SHORTEST_QUERY_KEY: usize = 12;

pub(crate) fn is_secret_parameter(name: &str) -> bool {
    ["password", "secret", "token", "ticket"].iter().any(|word| name.contains(word))
        || matches!(name, "otp" | "tfa-challenge" | "key" | "keyring" | "encryption-key" | "input-data" | "url")
}

/// Every secret that this client has sent, since an error or a task's log may repeat one.
#[derive(Default)]
pub(crate) struct Secrets(Mutex<BTreeSet<String>>);

impl Secrets {
    /// Line by line and trimmed, because that is how messages and logs repeat it; and as it was sent.
    pub(crate) fn remember(&self, secret: &str) {
        let lines = secret.lines().map(str::trim).filter(|line| !line.is_empty());
        let spellings = lines.flat_map(|line| [line.to_owned(), escape(line)]);
        self.0.lock().unwrap_or_else(PoisonError::into_inner).extend(spellings);
    }

    pub(crate) fn remember_parameters(&self, request: &Request) {
        for (name, value) in request.parameters.iter().filter(|(name, _)| is_secret_parameter(name)) {
            if name == "url" {
                self.remember_url(value);
            } else if name != "input-data" {
                // That is never repeated, and may be a whole file.
                self.remember(value);
            }
        }
    }

    /// Only the login and the query of a download are confidential; the rest explains a failure.
    fn remember_url(&self, url: &str) {
        let after_scheme = url.split_once("://").map_or(url, |(_, rest)| rest);
        let authority = after_scheme.split('/').next().unwrap_or_default();
        let login = authority.rsplit_once('@').map_or("", |(login, _)| login);
        let password = login.split_once(':').map_or("", |(_, password)| password);
        let query = url.split_once('?').map_or("", |(_, query)| query);
        let values = query.split('&').filter_map(|pair| Some(pair.split_once('=')?.1));
        for part in values.filter(|value| value.len() >= SHORTEST_QUERY_KEY).chain([login, password, query]) {
            self.remember(part);
            self.remember(&percent_decode_str(part).decode_utf8_lossy());
        }
    }

    pub(crate) fn mask(&self, text: &str) -> String {
        let secrets = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let mut present: Vec<&String> = secrets.iter().filter(|secret| text.contains(*secret)).collect();
        // The longest goes first, or one that holds another would be left half shown.
        present.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        present.into_iter().fold(text.to_owned(), |text, secret| match secret.len() < SHORTEST_MASKED {
            true => ['\'', '"'].iter().fold(text, |text, quote| {
                text.replace(&format!("{quote}{secret}{quote}"), &format!("{quote}{MASK}{quote}"))
            }),
            false => text.replace(secret, MASK),
        })
    }

    /// Also masks the login and query of every URL. A download's log names those that it was redirected to.
    pub(crate) fn mask_log(&self, text: &str) -> String {
        let is_end = |character: char| character.is_whitespace() || matches!(character, '\'' | '"');
        let mask_word = |piece: &str| {
            let (word, end) = piece.split_at(piece.trim_end_matches(is_end).len());
            let Some((scheme, rest)) = word.split_once("://") else { return piece.to_owned() };
            let (address, query) =
                rest.split_once('?').map_or((rest, String::new()), |(at, _)| (at, format!("?{MASK}")));
            match address.split_once('@').filter(|(login, _)| !login.contains('/')) {
                Some((_, place)) => format!("{scheme}://{MASK}@{place}{query}{end}"),
                None => format!("{scheme}://{address}{query}{end}"),
            }
        };
        self.mask(text).split_inclusive(is_end).map(mask_word).collect()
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

    #[test]
    fn a_short_secret_is_masked_only_where_it_is_quoted() {
        let secrets = Secrets::default();
        secrets.remember("at");
        assert_eq!(secrets.mask("'at' is not at least that long"), "'********' is not at least that long");
    }

    #[test]
    fn a_log_keeps_of_a_url_only_what_says_where() {
        let log = "from 'https://a:b@example.org/x@1?k=v' to http://example.org/é@2, why? me@example.org";
        assert_eq!(
            Secrets::default().mask_log(log),
            "from 'https://********@example.org/x@1?********' to http://example.org/é@2, why? me@example.org"
        );
    }
}
