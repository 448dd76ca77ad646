//! SSH connections: straight or through a jump host, and only to a host whose key is as it should be.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use drover_engine::{Setback, Visit};
use drover_plan::Jump;
use russh::client::{self, Handle};
use russh::keys::{HashAlg, PublicKey, PublicKeyOrCertificate, known_hosts};
use russh::{ChannelMsg, ChannelOpenFailure, Disconnect};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::time::{Instant, timeout, timeout_at};

use crate::lines::{AFTERMATH, Lines};
use crate::login::log_in;
use crate::{Caller, OnLine};

/// A guest whose network is not up yet drops what it is sent, and a fresh try finds it sooner than TCP's next.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
pub(crate) const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(30);
/// With russh's three tries, a dead connection is noticed in about a minute.
const KEEPALIVE: Duration = Duration::from_secs(15);

trait Wire: AsyncRead + AsyncWrite + Unpin + Send {}
impl<T: AsyncRead + AsyncWrite + Unpin + Send> Wire for T {}

/// An open TCP connection, and the session on the jump host that carries it.
pub(crate) struct Line(Box<dyn Wire>, Option<Box<Session>>);

impl Line {
    pub(crate) fn of(stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static) -> Self {
        Self(Box::new(stream), None)
    }
}

pub(crate) struct Session {
    pub(crate) handle: Handle<Gatekeeper>,
    pub(crate) host_key: String,
    _jump: Option<Box<Session>>,
}

/// Goes on with any key if it trusts none in particular.
pub(crate) struct Gatekeeper {
    trusted: Vec<PublicKey>,
    seen: Arc<OnceLock<PublicKey>>,
}

impl client::Handler for Gatekeeper {
    type Error = russh::Error;

    async fn check_server_key(&mut self, key: &PublicKeyOrCertificate) -> Result<bool, Self::Error> {
        let key = self.seen.get_or_init(|| key.public_key());
        Ok(self.trusted.is_empty() || self.trusted.iter().any(|trusted| trusted.key_data() == key.key_data()))
    }
}

fn host_of(visit: &Visit) -> Result<String, Setback> {
    let host = visit.access.host.clone().or(visit.address.map(|address| address.to_string()));
    host.ok_or_else(|| Setback::Final("its address is not known".to_owned()))
}

pub(crate) async fn connect(host: &str, port: u16) -> Result<Line, Setback> {
    match timeout(CONNECT_TIMEOUT, TcpStream::connect((host, port))).await {
        Ok(Ok(stream)) => {
            stream.set_nodelay(true).ok();
            Ok(Line::of(stream))
        }
        Ok(Err(error)) => Err(Setback::NotYet(format!("{host}, port {port}: {error}"))),
        Err(_) => Err(Setback::NotYet(format!("{host}, port {port}: no answer"))),
    }
}

pub(crate) async fn dial(caller: &Caller, visit: &Visit<'_>, port: u16) -> Result<Line, Setback> {
    let host = host_of(visit)?;
    let Some(jump) = &visit.access.jump else { return connect(&host, port).await };
    let session = enter_jump_host(caller, visit, jump).await?;
    let opening = session.handle.channel_open_direct_tcpip(host.clone(), port.into(), "127.0.0.1", 0);
    match timeout(CONNECT_TIMEOUT, opening).await {
        Ok(Ok(channel)) => Ok(Line(Box::new(channel.into_stream()), Some(Box::new(session)))),
        Ok(Err(russh::Error::ChannelOpenFailure(ChannelOpenFailure::AdministrativelyProhibited))) => {
            Err(Setback::Final(format!("the jump host {jump} does not allow forwarding")))
        }
        _ => Err(Setback::NotYet(format!("{host}, port {port}: the jump host cannot connect to it"))),
    }
}

pub(crate) fn known_hosts_in(home: &Path) -> PathBuf {
    home.join(".ssh/known_hosts")
}

/// A line that cannot be read may be the one that pins the host, so it is an error.
pub(crate) fn known_keys(home: Option<&Path>, host: &str, port: u16) -> Result<Vec<PublicKey>, Setback> {
    let known = home.map(|home| known_hosts::known_host_keys_path(host, port, known_hosts_in(home))).transpose();
    let known = known
        .map_err(|error| Setback::Final(format!("a line of ~/.ssh/known_hosts for {host} cannot be read: {error}")))?;
    Ok(known.into_iter().flatten().map(|(_, key)| key).collect())
}

/// A jump host is no new guest, so its key must be known already. The guest's password is not for it.
async fn enter_jump_host(caller: &Caller, visit: &Visit<'_>, jump: &Jump) -> Result<Session, Setback> {
    let trusted = known_keys(caller.home.as_deref(), &jump.host, jump.port)?;
    if trusted.is_empty() {
        let why = format!("the jump host {jump} is not in ~/.ssh/known_hosts; connect to it once with `ssh`");
        return Err(Setback::Final(why));
    }
    let changed = format!("the jump host {jump} has another key than ~/.ssh/known_hosts says");
    let mut session = shake_hands(connect(&jump.host, jump.port).await?, trusted, &changed).await?;
    let user = jump.user.as_deref().or(caller.user.as_deref()).unwrap_or("root");
    match log_in(&mut session, caller, user, visit.access.jump_key.as_deref().or(visit.access.key.as_deref()), None)
        .await
    {
        Err(Setback::Refused(why)) => Err(Setback::Final(format!("on the jump host {jump}, {why}"))),
        outcome => outcome.map(|()| session),
    }
}

/// Gets as far as the guest's host key, which must be `recorded` if that is given.
pub(crate) async fn greet(caller: &Caller, visit: &Visit<'_>, recorded: Option<&str>) -> Result<Session, Setback> {
    const ADVICE: &str = "if that is as it should be, `drover apply --new-host-key` trusts the next one";
    let trusted = recorded.map(PublicKey::from_openssh).transpose();
    let trusted = trusted.map_err(|_| Setback::Final(format!("the host key in its mark is damaged; {ADVICE}")))?;
    let line = dial(caller, visit, visit.access.port.unwrap_or(22)).await?;
    let changed = format!("its host key has changed, and nothing was sent to it; {ADVICE}");
    shake_hands(line, Vec::from_iter(trusted), &changed).await
}

pub(crate) async fn shake_hands(
    Line(wire, jump): Line,
    trusted: Vec<PublicKey>,
    changed: &str,
) -> Result<Session, Setback> {
    let mut config = client::Config { keepalive_interval: Some(KEEPALIVE), ..Default::default() };
    // A host has keys of several types, and shows that which is asked for first.
    let family = |name: &str| name.contains("rsa").then_some("rsa").map_or_else(|| name.to_owned(), Into::into);
    let is_known = |name: &str| trusted.iter().any(|key| family(key.algorithm().as_str()) == family(name));
    config.preferred.key.to_mut().sort_by_key(|algorithm| !is_known(algorithm.as_str()));
    let seen = Arc::new(OnceLock::new());
    let handshake = client::connect_stream(Arc::new(config), wire, Gatekeeper { trusted, seen: seen.clone() });
    match (timeout(HANDSHAKE_TIMEOUT, handshake).await, seen.get()) {
        (Ok(Ok(handle)), Some(key)) => {
            let text =
                key.to_openssh().map_err(|error| Setback::Final(format!("its host key cannot be read: {error}")))?;
            Ok(Session { handle, host_key: text.split(' ').take(2).collect::<Vec<_>>().join(" "), _jump: jump })
        }
        (Ok(Err(russh::Error::UnknownKey)), Some(key)) => {
            Err(Setback::Final(format!("{changed} (it is now {})", key.fingerprint(HashAlg::Sha256))))
        }
        (Ok(Err(error @ russh::Error::NoCommonAlgo { .. })), _) => {
            Err(Setback::Final(format!("SSH cannot begin: {error}")))
        }
        _ => Err(Setback::NotYet("the port is open, and no SSH server answers there".to_owned())),
    }
}

impl Session {
    /// Gives the command's exit status, or none if a signal ended it.
    pub(crate) async fn run(
        &self,
        command: &str,
        input: impl AsyncRead + Unpin,
        on_line: OnLine<'_>,
    ) -> Result<Option<u32>, Setback> {
        let lost = || Setback::Final("the connection was lost, and the command may have run in part".to_owned());
        let (mut output, channel) = self.handle.channel_open_session().await.map_err(|_| lost())?.split();
        channel.exec(true, command).await.map_err(|_| lost())?;
        let writing = async {
            // A command may end without reading it all.
            if channel.data(input).await.is_ok() {
                channel.eof().await.ok();
            }
            std::future::pending().await
        };
        let reading = async {
            let ([mut out, mut error], mut end) = (<[Lines; 2]>::default(), None);
            loop {
                let message = match end {
                    Some((_, deadline)) => timeout_at(deadline, output.wait()).await.unwrap_or_default(),
                    None => output.wait().await,
                };
                match message {
                    Some(ChannelMsg::Data { data }) => out.take(&data, on_line),
                    Some(ChannelMsg::ExtendedData { data, .. }) => error.take(&data, on_line),
                    Some(ChannelMsg::ExitStatus { exit_status }) => {
                        end = Some((Some(exit_status), Instant::now() + AFTERMATH))
                    }
                    Some(ChannelMsg::ExitSignal { .. }) => end = Some((None, Instant::now() + AFTERMATH)),
                    Some(ChannelMsg::Failure) => return Err(Setback::Final("the server runs no commands".to_owned())),
                    Some(ChannelMsg::Close) | None => break,
                    Some(_) => {}
                }
            }
            [out, error].iter_mut().for_each(|lines| lines.finish(on_line));
            end.map(|(status, _)| status).ok_or_else(lost)
        };
        tokio::select! {
            end = reading => end,
            never = writing => never,
        }
    }

    pub(crate) async fn close(self) -> String {
        self.handle.disconnect(Disconnect::ByApplication, "", "").await.ok();
        self.host_key
    }
}
