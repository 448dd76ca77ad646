//! An HTTPS server that answers from a script, byte for byte, and records what it was sent.

use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use drover_api::{Client, Connection, Credentials, Trust};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::{JoinHandle, JoinSet};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;

use crate::certificates::Identity;

/// A request that arrived.
#[derive(Clone, Debug, Default)]
pub(crate) struct Seen {
    /// Which connection carried it, counted from 0.
    pub(crate) connection: usize,
    pub(crate) method: String,
    /// Without the API's root.
    pub(crate) path: String,
    pub(crate) query: String,
    pub(crate) body: String,
    /// By their names in lower case.
    pub(crate) headers: BTreeMap<String, String>,
}

impl Seen {
    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(String::as_str)
    }

    pub(crate) fn field(&self, name: &str) -> Option<String> {
        form_urlencoded::parse(self.body.as_bytes()).find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
    }
}

#[derive(Clone)]
pub(crate) enum Reply {
    KeepingOpen(String),
    Closing(String),
    Never,
}

impl Reply {
    pub(crate) fn data(data: Value) -> Self {
        Self::raw("200 OK", &json!({ "data": data }).to_string())
    }

    /// `head` is the status, the reason phrase and any further header lines. Proxmox hangs up after a refusal.
    pub(crate) fn raw(head: &str, body: &str) -> Self {
        let rest = format!("Content-Length: {}\r\n\r\n{body}", body.len());
        if head.starts_with('2') {
            Self::KeepingOpen(format!("HTTP/1.1 {head}\r\n{rest}"))
        } else {
            Self::Closing(format!("HTTP/1.1 {head}\r\nConnection: close\r\n{rest}"))
        }
    }

    /// A refusal as newer releases word it.
    pub(crate) fn refusal(status: u16, message: &str) -> Self {
        let head = format!("{status} {}", message.lines().next().unwrap());
        Self::raw(&head, &json!({ "data": null, "message": format!("{message}\n") }).to_string())
    }

    pub(crate) fn hang_up() -> Self {
        Self::Closing(String::new())
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Reading {
    Whole,
    HeadOnly,
}

type Script = Arc<dyn Fn(&Seen) -> Reply + Send + Sync>;

pub(crate) struct Server {
    pub(crate) address: SocketAddr,
    pub(crate) identity: Identity,
    seen: watch::Receiver<Vec<Seen>>,
    listening: JoinHandle<()>,
}

impl Server {
    /// Gives these replies in turn.
    pub(crate) async fn replying(replies: impl IntoIterator<Item = Reply>) -> Self {
        let replies = Mutex::new(replies.into_iter().collect::<VecDeque<_>>());
        let next = move || replies.lock().unwrap().pop_front();
        Self::answering(move |_| next().unwrap_or_else(|| Reply::refusal(501, "the script has ended"))).await
    }

    pub(crate) async fn answering(script: impl Fn(&Seen) -> Reply + Send + Sync + 'static) -> Self {
        Self::start(Identity::new(), Reading::Whole, Arc::new(script)).await
    }

    /// Answers as soon as it has the headers, and reads no body.
    pub(crate) async fn hasty(script: impl Fn(&Seen) -> Reply + Send + Sync + 'static) -> Self {
        Self::start(Identity::new(), Reading::HeadOnly, Arc::new(script)).await
    }

    /// Answers everything with `1`.
    pub(crate) async fn presenting(identity: Identity) -> Self {
        Self::start(identity, Reading::Whole, Arc::new(|_| Reply::data(json!(1)))).await
    }

    async fn start(identity: Identity, reading: Reading, script: Script) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let acceptor = TlsAcceptor::from(identity.server_config());
        let (record, seen) = watch::channel(Vec::new());
        let listening = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            for number in 0.. {
                let (socket, _) = listener.accept().await.unwrap();
                socket.set_nodelay(true).unwrap();
                let (handshake, script, record) = (acceptor.accept(socket), script.clone(), record.clone());
                connections.spawn(async move { converse(handshake.await?, number, reading, script, record).await });
            }
        });
        Self { address, identity, seen, listening }
    }

    pub(crate) fn connection(&self, credentials: Credentials) -> Connection {
        let trust = Trust::Fingerprint(self.identity.fingerprint().parse().unwrap());
        Connection::new(self.address.to_string().parse().unwrap(), credentials, trust)
    }

    pub(crate) fn client(&self, credentials: Credentials) -> Client {
        Client::new(self.connection(credentials)).unwrap()
    }

    pub(crate) fn seen(&self) -> Vec<Seen> {
        self.seen.borrow().clone()
    }

    pub(crate) fn paths(&self) -> Vec<String> {
        self.seen().into_iter().map(|seen| seen.path).collect()
    }

    pub(crate) async fn until_seen(&self, count: usize) {
        self.seen.clone().wait_for(|seen| seen.len() >= count).await.unwrap();
    }

    /// Closes the port.
    pub(crate) async fn stop(self) {
        self.listening.abort();
        self.listening.await.unwrap_err();
    }
}

async fn converse(
    stream: TlsStream<TcpStream>,
    connection: usize,
    reading: Reading,
    script: Script,
    record: watch::Sender<Vec<Seen>>,
) -> io::Result<()> {
    let mut stream = BufReader::new(stream);
    while let Some(head) = read_head(&mut stream).await? {
        let mut request = Seen { connection, ..head };
        if reading == Reading::Whole {
            let length = request.header("content-length").map_or(0, |length| length.parse().unwrap());
            (&mut stream).take(length).read_to_string(&mut request.body).await?;
        }
        let reply = script(&request);
        record.send_modify(|seen| seen.push(request));
        match reply {
            Reply::KeepingOpen(text) => {
                stream.write_all(text.as_bytes()).await?;
                stream.flush().await?;
            }
            Reply::Closing(text) => {
                stream.write_all(text.as_bytes()).await?;
                break;
            }
            Reply::Never => std::future::pending().await,
        }
    }
    stream.shutdown().await
}

async fn read_head(stream: &mut BufReader<TlsStream<TcpStream>>) -> io::Result<Option<Seen>> {
    let mut lines = (&mut *stream).lines();
    let Some(first) = lines.next_line().await? else { return Ok(None) };
    let words: Vec<_> = first.split(' ').collect();
    let (path, query) = words[1].split_once('?').unwrap_or((words[1], ""));
    let path = path.strip_prefix("/api2/json").unwrap().to_owned();
    let mut seen = Seen { method: words[0].to_owned(), path, query: query.to_owned(), ..Seen::default() };
    while let Some((name, value)) = lines.next_line().await?.unwrap_or_default().split_once(':') {
        seen.headers.insert(name.to_lowercase(), value.trim().to_owned());
    }
    Ok(Some(seen))
}
