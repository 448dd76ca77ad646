//! Who is calling.

use secrecy::{ExposeSecret, SecretString};

use crate::SetupError;

/// An API token, or a user and password.
#[derive(Clone, Debug)]
pub struct Credentials {
    /// `user@realm` or `user@realm!token`.
    pub(crate) identity: String,
    pub(crate) secret: SecretString,
    pub(crate) is_token: bool,
    pub(crate) second_factor: Option<SecretString>,
}

impl Credentials {
    /// Reads `user@realm!name=secret`, with or without the header's `PVEAPIToken=`.
    pub fn token(text: &str) -> Result<Self, SetupError> {
        let text = text.trim().trim_start_matches("PVEAPIToken=");
        let (identity, secret) = text.rsplit_once('=').ok_or(SetupError::MalformedToken)?;
        let (user, name) = identity.rsplit_once('!').ok_or(SetupError::MalformedToken)?;
        // A shell or an env file can leave quotes around it, or a backslash before the `!`.
        let has_shell_marks = secret.ends_with(['"', '\'']) || user.ends_with('\\');
        let is_printable = text.bytes().all(|byte| byte.is_ascii_graphic());
        if !has_realm(user) || name.is_empty() || secret.is_empty() || has_shell_marks || !is_printable {
            return Err(SetupError::MalformedToken);
        }
        Ok(Self { identity: identity.to_owned(), secret: secret.into(), is_token: true, second_factor: None })
    }

    /// A login as `user@realm`.
    pub fn password(user: &str, password: &str) -> Result<Self, SetupError> {
        let user = user.trim();
        if !has_realm(user) {
            return Err(SetupError::MissingRealm);
        }
        Ok(Self { identity: user.to_owned(), secret: password.into(), is_token: false, second_factor: None })
    }

    /// No login at all. It is enough to meet a server's certificate, and for [`Client::realms`](crate::Client::realms).
    pub fn anonymous() -> Self {
        Self { identity: String::new(), secret: "".into(), is_token: false, second_factor: None }
    }

    /// Adds the answer to a second factor: an authenticator's digits, or a recovery key.
    ///
    /// It is sent at most once. The client then stays logged in for as long as it makes a call every hour or so.
    #[must_use]
    pub fn with_second_factor(self, answer: &str) -> Self {
        let answer: String = answer.split_whitespace().collect();
        let is_recovery_key = answer.split('-').map(str::len).eq([4; 4]);
        let kind = if is_recovery_key { "recovery" } else { "totp" };
        let answer = if answer.contains(':') { answer } else { format!("{kind}:{answer}") };
        Self { second_factor: Some(answer.into()), ..self }
    }

    /// The user, or the token's id. It holds no secret.
    pub fn identity(&self) -> &str {
        &self.identity
    }

    /// Whether this is an API token.
    pub fn is_token(&self) -> bool {
        self.is_token
    }

    /// The user, or the user that the token belongs to.
    pub fn user(&self) -> &str {
        self.identity.rsplit_once('!').filter(|_| self.is_token).map_or(&self.identity, |(user, _)| user)
    }

    /// A token as [`Self::token`] reads it, **secret included**. A password is never given back.
    pub fn expose_token(&self) -> Option<String> {
        self.is_token.then(|| format!("{}={}", self.identity, self.secret()))
    }

    pub(crate) fn is_anonymous(&self) -> bool {
        self.identity.is_empty()
    }

    pub(crate) fn secret(&self) -> &str {
        self.secret.expose_secret()
    }
}

fn has_realm(user: &str) -> bool {
    user.rsplit_once('@').is_some_and(|(name, realm)| !name.is_empty() && !realm.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn splits_a_token_and_hides_its_secret() {
        let token = Credentials::token("PVEAPIToken=ci@pve!deploy=0a1b-2c\n").unwrap();
        assert_eq!((token.identity(), token.secret()), ("ci@pve!deploy", "0a1b-2c"));
        assert!(!format!("{token:?}").contains("0a1b"));
    }

    #[test]
    fn refuses_a_token_with_a_part_missing() {
        for text in ["0a1b-2c", "ci@pve!deploy", "ci@pve=0a1b", "ci!deploy=0a1b", "ci@pve!=0a1b", "ci@pve!d=a\nb"] {
            assert_eq!(Credentials::token(text).unwrap_err(), SetupError::MalformedToken, "{text}");
        }
    }
}
