//! The process that Terraform starts: its handshake, and gRPC on a loopback port.

mod answers;
mod description;
pub mod messages;
mod tls;

use std::convert::Infallible;
use std::io;
use std::rc::Rc;
use std::sync::Arc;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use drover_engine::CancellationToken;
use hyper::body::Incoming;
use hyper::server::conn::http2;
use hyper_util::rt::TokioIo;
use prost::Message;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{LocalSet, spawn_local};
use tokio_rustls::TlsAcceptor;
use tonic::body::Body;
use tonic_prost::ProstCodec;

use crate::provider::{Provider, Surroundings};

const COOKIE: (&str, &str) =
    ("TF_PLUGIN_MAGIC_COOKIE", "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2");
/// As in Terraform's own SDK. A `source_raw` travels three times in one message.
const LARGEST_MESSAGE: usize = 256 << 20;

/// Whether Terraform, OpenTofu or Pulumi has started this process as a provider.
pub fn is_started_as_plugin() -> bool {
    std::env::var_os(COOKIE.0).is_some_and(|value| value == COOKIE.1)
}

/// A provider that listens.
pub struct Plugin {
    listener: TcpListener,
    acceptor: TlsAcceptor,
    provider: Provider,
    /// The line that tells Terraform how to connect.
    pub handshake: String,
}

impl Plugin {
    /// Opens the port, for the one client whose certificate is in the environment.
    pub async fn listen(surroundings: Surroundings) -> io::Result<Self> {
        let client = surroundings.environment.get("PLUGIN_CLIENT_CERT");
        let client = client.ok_or_else(|| io::Error::other("it needs mutual TLS; unset TF_DISABLE_PLUGIN_TLS"))?;
        let (config, certificate) = tls::server(client).map_err(io::Error::other)?;
        let listener = TcpListener::bind(("127.0.0.1", 0)).await?;
        let handshake = format!("1|6|tcp|{}|grpc|{}", listener.local_addr()?, STANDARD_NO_PAD.encode(certificate));
        Ok(Self { listener, acceptor: Arc::new(config).into(), provider: Provider::new(surroundings), handshake })
    }

    /// Serves until its client has gone, or has told it to end.
    pub async fn serve(self) {
        let (provider, starter, end) = (Rc::new(self.provider), parent(), CancellationToken::new());
        let accepting = async {
            while let Ok((stream, _)) = self.listener.accept().await {
                spawn_local(converse(self.acceptor.clone(), stream, provider.clone(), starter, end.clone()));
            }
        };
        LocalSet::new().run_until(end.run_until_cancelled(accepting)).await;
    }
}

#[derive(Clone)]
struct OnThisThread;

impl<F: Future + 'static> hyper::rt::Executor<F> for OnThisThread {
    fn execute(&self, work: F) {
        spawn_local(work);
    }
}

async fn converse(
    acceptor: TlsAcceptor,
    stream: TcpStream,
    provider: Rc<Provider>,
    starter: u32,
    end: CancellationToken,
) {
    stream.set_nodelay(true).ok();
    let Ok(stream) = acceptor.accept(stream).await else { return };
    let shared = provider.clone();
    let service = hyper::service::service_fn(move |request| {
        let provider = shared.clone();
        async move { Ok::<_, Infallible>(route(&provider, request).await) }
    });
    http2::Builder::new(OnThisThread)
        .max_concurrent_streams(None)
        .serve_connection(TokioIo::new(stream), service)
        .await
        .ok();
    // gRPC also hangs up after half an hour of idleness, and then comes back.
    let pace = drover_api::Pace::begin();
    while !provider.stop.is_cancelled() && parent() == starter {
        pace.pause().await;
    }
    end.cancel();
}

/// It changes if Terraform is killed.
fn parent() -> u32 {
    #[cfg(unix)]
    return std::os::unix::process::parent_id();
    #[cfg(not(unix))]
    return 0;
}

async fn route(provider: &Provider, request: hyper::Request<Incoming>) -> hyper::Response<Body> {
    match request.uri().path().trim_start_matches("/tfplugin6.Provider/") {
        "GetProviderSchema" => unary(provider, request, answers::schemas).await,
        "ValidateProviderConfig" => unary(provider, request, answers::validate_provider).await,
        "ValidateResourceConfig" => unary(provider, request, answers::validate_resource).await,
        "ValidateDataResourceConfig" => unary(provider, request, answers::validate_source).await,
        "ConfigureProvider" => unary(provider, request, answers::configure).await,
        "UpgradeResourceState" => unary(provider, request, answers::upgrade).await,
        "MoveResourceState" => unary(provider, request, answers::move_state).await,
        "ReadResource" => unary(provider, request, answers::read).await,
        "ReadDataSource" => unary(provider, request, answers::read_source).await,
        "ImportResourceState" => unary(provider, request, answers::import).await,
        "PlanResourceChange" => unary(provider, request, answers::plan).await,
        "ApplyResourceChange" => unary(provider, request, answers::apply).await,
        "StopProvider" | "/plugin.GRPCController/Shutdown" => {
            unary(provider, request, async |provider: &Provider, (): ()| provider.stop.cancel()).await
        }
        "/grpc.health.v1.Health/Check" => {
            unary(provider, request, async |_: &Provider, (): ()| messages::Health { status: 1 }).await
        }
        _ => tonic::Status::unimplemented("").into_http(),
    }
}

async fn unary<Q: Message + Default + 'static, A: Message + 'static>(
    provider: &Provider,
    request: hyper::Request<Incoming>,
    answer: impl AsyncFn(&Provider, Q) -> A,
) -> hyper::Response<Body> {
    let answer = &answer;
    let service = tower::service_fn(|request: tonic::Request<Q>| async move {
        Ok(tonic::Response::new(answer(provider, request.into_inner()).await))
    });
    tonic::server::Grpc::new(ProstCodec::default())
        .max_decoding_message_size(LARGEST_MESSAGE)
        .unary(service, request)
        .await
}
