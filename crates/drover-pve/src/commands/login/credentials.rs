//! Gets a login that works: from the environment, from what is saved, or by asking.

use drover_api::{Client, Credentials, ErrorKind};
use drover_plan::Diagnostic;

use super::Attempt;
use crate::connection::{self, Node};
use crate::environment::variable;
use crate::failure::Failure;
use crate::target::{Source, Target};
use crate::{advice, session};

impl Attempt<'_> {
    pub(super) async fn log_in(&self, nodes: &[Node], realms: &[String]) -> Result<(Credentials, Client), Failure> {
        let (login, login_source) = self.credentials(nodes, realms).await?;
        let options = self.options;
        let is_decided = login.is_token() || options.no_token || options.consent.yes || options.token_name.is_some();
        // Before the login, which may spend a code.
        if !is_decided && !self.context.can_ask() {
            let failure = Failure::bad_input("no-terminal", "there is no terminal to ask whether to make an API token");
            return Err(failure.help("add --yes to make one and save it, or --no-token to save no secret"));
        }
        let target = Target { nodes: nodes.to_vec(), name: None, login, login_source };
        let session = session::open(&target, self.context).await?;
        if !session.has_rights {
            return Err(advice::no_rights(&target.login));
        }
        Ok((target.login, session.client))
    }

    async fn credentials(&self, nodes: &[Node], realms: &[String]) -> Result<(Credentials, Source), Failure> {
        if let Some(user) = &self.options.user {
            return self.of_user(user, "--user", realms).await;
        }
        // The flags about making a token are for a password login.
        let takes_token = !self.options.no_token && self.options.token_name.is_none();
        if let Some(token) = if self.uses_environment && takes_token { connection::token()? } else { None } {
            return Ok((token, Source::Environment));
        }
        if let Some(user) = self.variable("DROVER_USER")? {
            return self.of_user(&user, "DROVER_USER", realms).await;
        }
        if let Some(token) = if takes_token { self.working_token(nodes).await? } else { None } {
            return Ok((token, Source::Saved));
        }
        if !self.context.can_ask() {
            return Err(connection::no_login("no login is given, and there is no terminal to ask on"));
        }
        let usual = self.former.map_or("root@pam", |(_, former)| &former.user);
        let answer = self.context.ask(&format!("User, or the id of an API token [{usual}]:")).await?;
        self.of_user(if answer.is_empty() { usual } else { &answer }, "that user", realms).await
    }

    /// `user` may also be a token's id, or a whole token.
    async fn of_user(&self, user: &str, source: &str, realms: &[String]) -> Result<(Credentials, Source), Failure> {
        if advice::is_token_id(user) && self.context.can_ask() {
            let token = match user.contains('=') {
                true => user.to_owned(),
                false => format!("{user}={}", self.context.ask_hidden("Secret of the token:").await?.trim()),
            };
            return Ok((advice::token(&token, "that token")?, Source::Typed));
        }
        // Nobody should type a password for a user that cannot exist.
        advice::check_realm(advice::password(user, "", source)?.user(), realms)?;
        let (password, password_source) = match self.variable("DROVER_PASSWORD")? {
            Some(password) => (password, Source::Environment),
            None if self.context.can_ask() => {
                (self.context.ask_hidden(&format!("Password of {user}:")).await?, Source::Typed)
            }
            None => {
                let failure = Failure::bad_input("no-terminal", "there is no terminal to ask for the password on");
                return Err(failure.help("set DROVER_PASSWORD"));
            }
        };
        Ok((advice::password(user, &password, source)?, password_source))
    }

    /// The token that is saved for this address, so that a renewed certificate needs no new one.
    async fn working_token(&self, nodes: &[Node]) -> Result<Option<Credentials>, Failure> {
        let Some((_, former)) = self.former else { return Ok(None) };
        let is_known =
            |node: &&Node| former.nodes.iter().any(|(at, _)| *at == node.0) || former.recognise(node).is_some();
        let (Some(token), Some(node)) = (&former.token, nodes.iter().find(is_known)) else { return Ok(None) };
        let client = session::client(std::slice::from_ref(node), token.clone(), self.context)?;
        match self.context.interruptible(client.release()).await? {
            Ok(_) => Ok(Some(token.clone())),
            Err(error) if error.kind() == ErrorKind::Unauthenticated => {
                self.context
                    .remark(Diagnostic::note("login", format!("the saved token {} no longer works", token.identity())));
                Ok(None)
            }
            Err(error) => Err(error.into()),
        }
    }

    fn variable(&self, name: &str) -> Result<Option<String>, Failure> {
        if self.uses_environment { variable(name) } else { Ok(None) }
    }
}
