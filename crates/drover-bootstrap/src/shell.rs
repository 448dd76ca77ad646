//! One way to run a command in a guest, whether over SSH or through its agent.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use drover_api::Error;
use drover_engine::{Setback, Visit};

use crate::lines::Lines;
use crate::login::log_in;
use crate::ssh::{self, Session};
use crate::{Caller, OnLine};

/// As Base64 in a form, this fits the 64 KiB that Proxmox takes of a request.
const MOST_AGENT_INPUT: usize = 40 << 10;
const MOST_SSH_INPUT: usize = 4 << 20;

pub(crate) enum Shell<'a> {
    Ssh(Session),
    Agent(&'a Visit<'a>),
}

pub(crate) fn quoted<'w>(words: impl IntoIterator<Item = &'w str>) -> Result<String, Setback> {
    shlex::try_join(words).map_err(|_| Setback::Final("it holds a zero byte, which no shell takes".to_owned()))
}

impl<'a> Shell<'a> {
    pub(crate) async fn open(caller: &Caller, visit: &'a Visit<'a>) -> Result<Self, Setback> {
        let access = visit.access;
        if access.is_by_agent {
            return Ok(Self::Agent(visit));
        }
        let mut session = ssh::greet(caller, visit, visit.host_key.as_deref()).await?;
        log_in(&mut session, caller, visit.user, access.key.as_deref(), access.password.as_deref()).await?;
        Ok(Self::Ssh(session))
    }

    pub(crate) fn most_input(&self) -> usize {
        if matches!(self, Self::Ssh(_)) { MOST_SSH_INPUT } else { MOST_AGENT_INPUT }
    }

    /// Gives the exit status, or none if a signal ended it. Every process in the guest can see `words`.
    pub(crate) async fn run(&self, words: &[&str], input: &[u8], on_line: OnLine<'_>) -> Result<Option<u32>, Setback> {
        let Visit { client, guest, .. } = match self {
            Self::Ssh(session) => return session.run(&quoted(words.iter().copied())?, input, on_line).await,
            Self::Agent(visit) => visit,
        };
        let decoding = ["sh", "-c", r#"cd ~root; base64 -d | "$@""#, "sh"];
        let command: Vec<String> = decoding.iter().chain(words).map(|word| (*word).to_owned()).collect();
        let pid = client.agent_begin(guest, &command, &STANDARD.encode(input)).await.map_err(not_begun)?;
        let output = client.agent_wait(guest, pid).await.map_err(|error| Setback::Final(error.to_string()))?;
        for text in [output.stdout, output.stderr] {
            let mut lines = Lines::default();
            lines.take(text.as_bytes(), on_line);
            lines.finish(on_line);
        }
        Ok(output.status)
    }

    /// Gives the host key.
    pub(crate) async fn close(self) -> Option<String> {
        if let Self::Ssh(session) = self { Some(session.close().await) } else { None }
    }
}

fn not_begun(error: Error) -> Setback {
    match error.is_of_silent_agent() || error.kind().is_transient() {
        true => Setback::NotYet(error.to_string()),
        false => Setback::Final(error.to_string()),
    }
}
