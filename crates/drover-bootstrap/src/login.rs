//! Logs in over SSH: with the key that is named, the agent's keys, the user's usual ones, and then a password.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use drover_engine::Setback;
use russh::client::{Handle, KeyboardInteractiveAuthResponse};
use russh::keys::{self, HashAlg, PrivateKeyWithHashAlg, PublicKey};

use crate::Caller;
use crate::ssh::{Gatekeeper, Session};

const USUAL_KEYS: [&str; 3] = ["id_ed25519", "id_ecdsa", "id_rsa"];
/// sshd hangs up after six tries, and a password takes up to two.
const MOST_KEYS: usize = 4;

struct Login<'a> {
    handle: &'a mut Handle<Gatekeeper>,
    user: &'a str,
    tried: Vec<String>,
    keys_offered: Vec<PublicKey>,
}

pub(crate) async fn log_in(
    session: &mut Session,
    caller: &Caller,
    user: &str,
    key: Option<&Path>,
    password: Option<&str>,
) -> Result<(), Setback> {
    let mut login = Login { handle: &mut session.handle, user, tried: Vec::new(), keys_offered: Vec::new() };
    let usual = caller.home.iter().flat_map(|home| USUAL_KEYS.map(|name| home.join(".ssh").join(name)));
    let usual: Vec<PathBuf> = usual.filter(|file| key.is_none() && file.is_file()).collect();
    let mut is_in = match key {
        Some(file) => login.with_file(file, true).await?,
        None => false,
    };
    is_in = is_in || login.with_agent(caller.agent.as_deref(), key).await;
    for file in &usual {
        is_in = is_in || login.with_file(file, false).await?;
    }
    if let Some(password) = password {
        is_in = is_in || login.with_password(password).await;
    }
    login.verdict(is_in, "set `key` or `password` under `connection`")
}

/// Only with what the provider's block names.
pub(crate) async fn log_in_to_node(session: &mut Session, door: &crate::node::Door) -> Result<(), Setback> {
    let mut login =
        Login { handle: &mut session.handle, user: &door.user, tried: Vec::new(), keys_offered: Vec::new() };
    let key = door.key.as_deref().map(|text| keys::decode_secret_key(text.trim(), None)).transpose();
    let mut is_in = match key.map_err(|error| Setback::Final(format!("`private_key` cannot be read: {error}")))? {
        Some(key) => login.with_key(key, "`private_key`".to_owned()).await,
        None => false,
    };
    is_in = is_in || login.with_agent(door.agent.as_deref(), None).await;
    if let Some(password) = &door.password {
        is_in = is_in || login.with_password(password).await;
    }
    login.verdict(is_in, "set `agent`, `private_key` or `password` in the `ssh` block")
}

impl Login<'_> {
    fn verdict(&self, is_in: bool, advice: &str) -> Result<(), Setback> {
        match self.tried.as_slice() {
            _ if is_in => Ok(()),
            [] => Err(Setback::Final(format!("there is no key to log in with; {advice}"))),
            tried => Err(Setback::Refused(format!("`{}` was refused, with {}", self.user, tried.join(", and with ")))),
        }
    }

    fn may_offer(&mut self, key: &PublicKey) -> bool {
        let is_new = self.keys_offered.iter().all(|offered| offered.key_data() != key.key_data());
        self.keys_offered.extend(is_new.then(|| key.clone()));
        is_new && self.keys_offered.len() <= MOST_KEYS
    }

    async fn hash_for(&self, key: &PublicKey) -> Option<HashAlg> {
        key.algorithm().is_rsa().then_some(())?;
        self.handle.best_supported_rsa_hash().await.ok().flatten().unwrap_or(Some(HashAlg::Sha512))
    }

    /// One with a passphrase is left to the agent.
    async fn with_file(&mut self, file: &Path, is_named: bool) -> Result<bool, Setback> {
        let key = match keys::load_secret_key(file, None) {
            Ok(key) => key,
            Err(keys::Error::KeyIsEncrypted) => {
                self.tried.push(format!("{} left out, as it has a passphrase (`ssh-add` it)", file.display()));
                return Ok(false);
            }
            Err(error) if is_named => {
                return Err(Setback::Final(format!("{} cannot be read: {error}", file.display())));
            }
            Err(_) => return Ok(false),
        };
        Ok(self.with_key(key, file.display().to_string()).await)
    }

    async fn with_key(&mut self, key: keys::PrivateKey, name: String) -> bool {
        if !self.may_offer(key.public_key()) {
            return false;
        }
        self.tried.push(name);
        let hash = self.hash_for(key.public_key()).await;
        let answer =
            self.handle.authenticate_publickey(self.user, PrivateKeyWithHashAlg::new(Arc::new(key), hash)).await;
        answer.is_ok_and(|answer| answer.success())
    }

    #[cfg(unix)]
    async fn with_agent(&mut self, socket: Option<&Path>, named: Option<&Path>) -> bool {
        let Some(socket) = socket else { return false };
        let Ok(mut agent) = keys::agent::client::AgentClient::connect_uds(socket).await else { return false };
        let identities = agent.request_identities().await.unwrap_or_default();
        let mut held: Vec<PublicKey> = identities.iter().map(|identity| identity.public_key().into_owned()).collect();
        let meant = named.and_then(|file| keys::load_public_key(file.with_added_extension("pub")).ok());
        held.sort_by_key(|key| meant.as_ref().is_none_or(|meant| meant.key_data() != key.key_data()));
        held.retain(|key| self.may_offer(key));
        self.tried.extend((!held.is_empty()).then(|| format!("{} of the agent's keys", held.len())));
        for key in held {
            let hash = self.hash_for(&key).await;
            if self
                .handle
                .authenticate_publickey_with(self.user, key, hash, &mut agent)
                .await
                .is_ok_and(|it| it.success())
            {
                return true;
            }
        }
        false
    }

    #[cfg(not(unix))]
    async fn with_agent(&mut self, _: Option<&Path>, _: Option<&Path>) -> bool {
        false
    }

    /// Some servers take it only as the answer to a prompt.
    async fn with_password(&mut self, password: &str) -> bool {
        self.tried.push("the password".to_owned());
        if self.handle.authenticate_password(self.user, password).await.is_ok_and(|answer| answer.success()) {
            return true;
        }
        let mut answer = self.handle.authenticate_keyboard_interactive_start(self.user, None).await;
        for _ in 0..2 {
            let Ok(KeyboardInteractiveAuthResponse::InfoRequest { prompts, .. }) = &answer else { break };
            answer =
                self.handle.authenticate_keyboard_interactive_respond(vec![password.to_owned(); prompts.len()]).await;
        }
        matches!(answer, Ok(KeyboardInteractiveAuthResponse::Success))
    }
}
