//! A way to a server that needs no socket, so that a test can run a simulator on a paused clock.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;

use hyper::body::Body as _;
use hyper::{Request, Response};

/// The answer to a request, or none if the connection closes first.
pub(crate) type Carried = Pin<Box<dyn Future<Output = Option<Response<Vec<u8>>>> + Send>>;

pub(crate) type Carrier = Arc<dyn Fn(Request<Vec<u8>>) -> Carried + Send + Sync>;

pub(crate) async fn carry(carrier: &Carrier, builder: reqwest::RequestBuilder) -> Option<reqwest::Response> {
    let (head, mut body) = Request::<reqwest::Body>::try_from(builder.build().ok()?).ok()?.into_parts();
    let mut bytes = Vec::new();
    while let Some(frame) = poll_fn(|context| Pin::new(&mut body).poll_frame(context)).await {
        bytes.extend_from_slice(frame.ok()?.data_ref()?);
    }
    carrier(Request::from_parts(head, bytes)).await.map(Into::into)
}
