//! The provider, called over gRPC as Pulumi's bridge calls it. `conformance/providers` runs it under Terraform itself.

mod bridge;
mod failures;
mod nodes;
mod states;
mod volumes;

use std::sync::Arc;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use drover_schema::Release;
use drover_terraform::messages::*;
use http_body_util::{BodyExt, Full};
use hyper::body::Bytes;
use hyper::client::conn::http2::{self, SendRequest};
use hyper_util::rt::{TokioExecutor, TokioIo};
use prost::Message;
use rcgen::{CertifiedKey, KeyPair};
use serde_json::{Value, json};
use tokio_rustls::rustls::{ClientConfig, RootCertStore, pki_types::PrivateKeyDer};

use crate::support::{Lab, Running, piped};

const VM: &str = "proxmox_virtual_environment_vm";
const CT: &str = "proxmox_virtual_environment_container";
const COOKIE: &str = "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2";
const UNKNOWN: &str = "(unknown)";

struct Bridge {
    lab: Lab,
    process: Running,
    handshake: String,
    sender: SendRequest<Full<Bytes>>,
}

/// A resource as its caller keeps it, and what was last said of it.
#[derive(Clone, Default)]
struct Kept {
    state: Value,
    private: Vec<u8>,
    said: String,
    replaces: bool,
}

fn identity() -> CertifiedKey<KeyPair> {
    rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap()
}

async fn connect(handshake: &str, own: &CertifiedKey<KeyPair>) -> SendRequest<Full<Bytes>> {
    let parts: Vec<&str> = handshake.trim().split('|').collect();
    assert_eq!([parts[0], parts[1], parts[2], parts[4]], ["1", "6", "tcp", "grpc"]);
    let mut roots = RootCertStore::empty();
    roots.add(STANDARD_NO_PAD.decode(parts[5]).unwrap().into()).unwrap();
    let key = PrivateKeyDer::Pkcs8(own.signing_key.serialize_der().into());
    let config =
        ClientConfig::builder_with_provider(tokio_rustls::rustls::crypto::aws_lc_rs::default_provider().into())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_root_certificates(roots)
            .with_client_auth_cert(vec![own.cert.der().clone()], key);
    let stream = tokio::net::TcpStream::connect(parts[3]).await.unwrap();
    stream.set_nodelay(true).unwrap();
    let connector = tokio_rustls::TlsConnector::from(Arc::new(config.unwrap()));
    let stream = connector.connect("localhost".try_into().unwrap(), stream).await.unwrap();
    let (sender, connection) = http2::handshake(TokioExecutor::new(), TokioIo::new(stream)).await.unwrap();
    tokio::spawn(connection);
    sender
}

/// Every answer must be a success to gRPC.
async fn send<A: Message + Default>(
    mut sender: SendRequest<Full<Bytes>>,
    path: &str,
    message: impl Message,
) -> hyper::Result<A> {
    let body =
        [&[0][..], &u32::try_from(message.encoded_len()).unwrap().to_be_bytes(), &message.encode_to_vec()].concat();
    let request = hyper::Request::post(format!("https://localhost/{path}")).header("content-type", "application/grpc");
    let answer = sender.send_request(request.body(body.into()).unwrap()).await?.collect().await?;
    assert_eq!(answer.trailers().unwrap()["grpc-status"], "0");
    Ok(A::decode(&answer.to_bytes()[5..]).unwrap())
}

fn packed(value: &Value) -> rmpv::Value {
    match value {
        // With a refinement, as newer releases send it.
        Value::String(text) if text == UNKNOWN => rmpv::Value::Ext(12, vec![0x81, 1, 0xc2]),
        Value::String(text) => text.as_str().into(),
        Value::Bool(is_on) => (*is_on).into(),
        Value::Number(number) => number.as_f64().unwrap().into(),
        Value::Array(items) => items.iter().map(packed).collect(),
        Value::Object(fields) => {
            rmpv::Value::Map(fields.iter().map(|(name, it)| (name.as_str().into(), packed(it))).collect())
        }
        Value::Null => rmpv::Value::Nil,
    }
}

fn unpacked(value: &rmpv::Value) -> Value {
    match value {
        rmpv::Value::Ext(..) => UNKNOWN.into(),
        rmpv::Value::Array(items) => items.iter().map(unpacked).collect(),
        rmpv::Value::Map(fields) => fields.iter().map(|(name, it)| (name.as_str().unwrap(), unpacked(it))).collect(),
        scalar => {
            serde_json::from_str(&scalar.to_string()).or(scalar.as_str().map(Value::from).ok_or(())).unwrap_or_default()
        }
    }
}

fn encoded(value: &Value) -> Option<Encoded> {
    let mut msgpack = Vec::new();
    rmpv::encode::write_value(&mut msgpack, &packed(value)).unwrap();
    Some(Encoded { msgpack, json: Vec::new() })
}

impl Kept {
    fn of(state: Option<Encoded>, private: Vec<u8>, diagnostics: &[Diagnostic]) -> Self {
        let state = state
            .map(|it| unpacked(&rmpv::decode::read_value(&mut it.msgpack.as_slice()).unwrap()))
            .unwrap_or_default();
        let line = |it: &Diagnostic| {
            format!("{}: {}: {}\n", ["", "error", "warning"][it.severity as usize], it.summary, it.detail)
        };
        Self { state, private, said: diagnostics.iter().map(line).collect(), replaces: false }
    }

    #[track_caller]
    fn without_errors(self) -> Self {
        assert!(!self.said.contains("error: "), "{}", self.said);
        self
    }

    #[track_caller]
    fn says(self, words: &str) -> Self {
        assert!(self.said.contains(words), "no `{words}` in {}", self.said);
        self
    }
}

impl Bridge {
    async fn new() -> Self {
        Self::start(Lab::of(Release::V9, None).await, json!({})).await
    }

    async fn start(lab: Lab, mut block: Value) -> Self {
        lab.run("terraform install provider").await.exits(0);
        let (own, mut command) =
            (identity(), std::process::Command::new(lab.user.path("provider/terraform-provider-proxmox")));
        command
            .env_clear()
            .env("HOME", lab.user.path(""))
            .env("TF_PLUGIN_MAGIC_COOKIE", COOKIE)
            .env("PLUGIN_CLIENT_CERT", own.cert.pem());
        command.env("DROVER_FINGERPRINT", lab.server.fingerprint());
        command.envs(block["password"].is_null().then(|| ("PM_VE_API_TOKEN", lab.server.token())));
        let mut process = Running::start(piped(command));
        let handshake = process.stdout_line().await;
        let bridge = Self { sender: connect(&handshake, &own).await, lab, process, handshake };
        block["endpoint"] = bridge.lab.server.url().into();
        let verdict: Verdict =
            bridge.call("ConfigureProvider", Configuration { name: "1.0".to_owned(), config: encoded(&block) }).await;
        assert_eq!(verdict.diagnostics, []);
        bridge
    }

    /// Another run, on the same cluster.
    async fn restarted(self) -> Self {
        Self::start(self.lab, json!({})).await
    }

    async fn call<A: Message + Default>(&self, method: &str, message: impl Message) -> A {
        send(self.sender.clone(), &format!("tfplugin6.Provider/{method}"), message).await.unwrap()
    }

    async fn read(&self, name: &str, kept: &Kept) -> Kept {
        let read: State = self
            .call(
                "ReadResource",
                Read { name: name.to_owned(), state: encoded(&kept.state), private: kept.private.clone() },
            )
            .await;
        Kept::of(read.state, read.private, &read.diagnostics)
    }

    async fn plan(&self, name: &str, kept: &Kept, config: &Value) -> Kept {
        let (prior, config, private) = (encoded(&kept.state), encoded(config), kept.private.clone());
        let planned: Planned = self
            .call(
                "PlanResourceChange",
                Change { name: name.to_owned(), prior, planned: config.clone(), config, private },
            )
            .await;
        Kept {
            replaces: !planned.replaces.is_empty(),
            ..Kept::of(planned.planned, planned.private, &planned.diagnostics)
        }
    }

    async fn apply(&self, name: &str, kept: &Kept, config: &Value) -> Kept {
        let plan = self.plan(name, kept, config).await.without_errors();
        let change = Change {
            name: name.to_owned(),
            prior: encoded(&kept.state),
            planned: encoded(&plan.state),
            config: encoded(config),
            private: plan.private,
        };
        let applied: Applied = self.call("ApplyResourceChange", change).await;
        let kept = Kept::of(applied.state, applied.private, &applied.diagnostics);
        assert!(!plan.replaces && !kept.state.to_string().contains(UNKNOWN), "{}", kept.state);
        kept
    }

    /// Asserts that a refresh leads to an empty plan.
    async fn is_settled(&self, name: &str, kept: &Kept, config: &Value) -> Kept {
        let read = self.read(name, kept).await.without_errors();
        assert_eq!(self.plan(name, &read, config).await.without_errors().state, read.state);
        read
    }
}
