//! The few things that can be done only on a node itself, over SSH.
//!
//! This module serves drover's Terraform provider of the same version, and is not promised to last.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use drover_engine::Setback;
use russh::keys::{PublicKey, known_hosts};
use tokio_socks::tcp::Socks5Stream;

use crate::login::log_in_to_node;
use crate::shell::quoted;
use crate::ssh::{self, Line, Session};

/// A user other than root needs `sudo` for `pvesm`, `qm`, `tee` and `sed`, with no password.
const PRELUDE: &str = r#"set -e
PATH="$PATH:/usr/sbin:/sbin"
root() { if [ "$(id -u)" != 0 ] && sudo -n pvesm apiinfo >/dev/null 2>&1 </dev/null; then sudo -n "$@"; else "$@"; fi; }
"#;
const STORE: &str = r#"path=$(root pvesm path "$1" </dev/null)
root tee "$path" >/dev/null
[ -z "$2" ] || root chmod "$2" "$path""#;
const IMPORT: &str = r#"path=$(root pvesm path "$1")
root qm set "$2" "--$3" "$4,import-from=$path""#;
/// The lines go first, and only those above the snapshots are replaced.
const MAP_IDS: &str = r#"root sed -i ${2:+-e "1i $2"} -e '1,/^\[/{/^lxc\.idmap:/d}' "/etc/pve/lxc/$1.conf""#;

/// The way into a node.
#[allow(missing_docs, reason = "they are the arguments of the provider's `ssh` block")]
pub struct Door {
    pub host: String,
    pub port: u16,
    pub user: String,
    pub key: Option<String>,
    pub password: Option<String>,
    pub agent: Option<PathBuf>,
    pub socks: Option<Socks>,
    /// The folder whose `.ssh/known_hosts` learns the node's key, and is held to from then on.
    pub home: Option<PathBuf>,
}

/// A SOCKS5 proxy.
pub struct Socks {
    /// Its host and port.
    pub server: String,
    /// A user and a password.
    pub login: Option<(String, String)>,
}

impl Socks {
    async fn connect(&self, host: &str, port: u16) -> Result<Line, Setback> {
        let server = self.server.as_str();
        let connecting = async {
            match &self.login {
                Some((user, password)) => {
                    Socks5Stream::connect_with_password(server, (host, port), user, password).await
                }
                None => Socks5Stream::connect(server, (host, port)).await,
            }
        };
        let failed = |why: &dyn fmt::Display| Setback::Final(format!("the SOCKS5 proxy {server}: {why}"));
        let stream =
            tokio::time::timeout(ssh::HANDSHAKE_TIMEOUT, connecting).await.map_err(|_| failed(&"no answer"))?;
        stream.map(Line::of).map_err(|error| failed(&error))
    }
}

/// What the API has no call for. It displays as a verb and its object.
#[allow(missing_docs, reason = "the names say it")]
pub enum Chore<'a> {
    Store { volume: &'a str, source: &'a Path, mode: Option<u32> },
    ImportDisk { vmid: u32, slot: &'a str, image: &'a str, storage: &'a str, format: &'a str },
    MapIds { vmid: u32, lines: &'a [String] },
}

impl fmt::Display for Chore<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Store { volume, .. } => write!(formatter, "store {volume}"),
            Self::ImportDisk { image, .. } => write!(formatter, "import {image}"),
            Self::MapIds { vmid, .. } => write!(formatter, "set the id maps of {vmid}"),
        }
    }
}

impl Door {
    /// Fails with the reason, and all that the node has said.
    pub async fn carry_out(&self, chore: Chore<'_>) -> Result<(), String> {
        let said = Mutex::new(String::new());
        let outcome =
            self.run(chore, &|line| said.lock().into_iter().for_each(|mut said| said.extend(["\n", line]))).await;
        outcome.map_err(|setback| {
            let (Setback::NotYet(why) | Setback::Refused(why) | Setback::Final(why)) = setback else {
                return String::new();
            };
            why + &said.into_inner().unwrap_or_default()
        })
    }

    async fn run(&self, chore: Chore<'_>, on_line: crate::OnLine<'_>) -> Result<(), Setback> {
        let mut input: Box<dyn tokio::io::AsyncRead + Unpin + Send> = Box::new(tokio::io::empty());
        let (script, arguments) = match chore {
            Chore::Store { volume, source, mode } => {
                input =
                    Box::new(tokio::fs::File::open(source).await.map_err(|error| Setback::Final(error.to_string()))?);
                (STORE, vec![volume.to_owned(), mode.map(|mode| format!("{mode:o}")).unwrap_or_default()])
            }
            Chore::ImportDisk { vmid, slot, image, storage, format } => {
                let format = if format.is_empty() { String::new() } else { format!(",format={format}") };
                (IMPORT, vec![image.to_owned(), vmid.to_string(), slot.to_owned(), format!("{storage}:0{format}")])
            }
            Chore::MapIds { vmid, lines } => (
                MAP_IDS,
                vec![
                    vmid.to_string(),
                    lines.iter().map(|line| format!("lxc.idmap: {line}")).collect::<Vec<_>>().join("\\n"),
                ],
            ),
        };
        let script = format!("{PRELUDE}{script}");
        let command = quoted(["sh", "-c", &script, "sh"].into_iter().chain(arguments.iter().map(String::as_str)))?;
        let session = self.open().await?;
        let status = session.run(&command, input, on_line).await;
        session.close().await;
        crate::judge(status?)
    }

    async fn open(&self) -> Result<Session, Setback> {
        let (host, port, file) = (self.host.as_str(), self.port, self.home.as_deref().map(ssh::known_hosts_in));
        let trusted = ssh::known_keys(self.home.as_deref(), host, port)?;
        let line = match &self.socks {
            None => ssh::connect(host, port).await?,
            Some(socks) => socks.connect(host, port).await?,
        };
        let (is_new, changed) = (
            trusted.is_empty(),
            format!("{host} has another key than ~/.ssh/known_hosts says, and nothing was sent to it"),
        );
        let mut session = ssh::shake_hands(line, trusted, &changed).await?;
        if let (true, Some(file), Ok(key)) = (is_new, file, PublicKey::from_openssh(&session.host_key)) {
            known_hosts::learn_known_hosts_path(host, port, &key, file).ok();
        }
        log_in_to_node(&mut session, self).await.map(|()| session)
    }
}
