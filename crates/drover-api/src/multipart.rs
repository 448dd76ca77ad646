//! The body of an upload: a form of a length known beforehand, whose file is read piece by piece as it is sent.

use std::convert::Infallible;
use std::fs::{self, File};
use std::io::{self, Cursor, Read};
use std::path::PathBuf;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use hyper::body::{Body, Bytes, Frame};
use tokio::sync::mpsc;

use crate::Request;

const PIECE_BYTES: u64 = 256 << 10;

#[derive(Clone)]
pub(crate) enum Source {
    File(PathBuf),
    Bytes(Arc<[u8]>),
}

type Reader = Box<dyn Read + Send + Sync>;

impl Source {
    fn open(self) -> io::Result<(Reader, u64)> {
        match self {
            Self::Bytes(bytes) => Ok((Box::new(Cursor::new(bytes.clone())), bytes.len() as u64)),
            // Opening a pipe could block for ever, and its size is not known.
            Self::File(path) => match fs::metadata(&path)? {
                metadata if metadata.is_file() => Ok((Box::new(File::open(path)?), metadata.len())),
                _ => Err(io::Error::other("it is not a plain file")),
            },
        }
    }

    fn unreadable(&self, cause: io::Error) -> Interruption {
        Interruption::Unreadable(match self {
            Self::File(path) => format!("cannot read {}: {cause}", path.display()),
            Self::Bytes(_) => cause.to_string(),
        })
    }
}

/// The file that goes with a request, under the name in its last parameter, `filename`.
#[derive(Clone, Copy)]
pub(crate) struct FilePart<'a> {
    pub(crate) source: &'a Source,
    pub(crate) progress: &'a (dyn Fn(u64, u64) + Sync),
}

pub(crate) enum Interruption {
    Unreadable(String),
    Stalled,
}

pub(crate) struct Multipart<'a> {
    file: FilePart<'a>,
    reader: Reader,
    size: u64,
    boundary: String,
    head: String,
    tail: String,
    pieces: mpsc::Sender<Bytes>,
}

impl<'a> Multipart<'a> {
    /// The form, and the body that [`Self::feed`] fills.
    pub(crate) async fn open(request: &Request, file: FilePart<'a>) -> Result<(Self, reqwest::Body), Interruption> {
        let source = file.source.clone();
        let (reader, size) = unblocked(|| source.open()).await.map_err(|cause| file.source.unreadable(cause))?;
        let boundary = format!("drover{:032x}", fastrand::u128(..));
        let part = |(name, value): &(String, String)| {
            let opening = format!("--{boundary}\r\nContent-Disposition: form-data; name=\"{name}\"");
            match name.as_str() {
                "filename" => {
                    format!("{opening}; filename=\"{value}\"\r\nContent-Type: application/octet-stream\r\n\r\n")
                }
                _ => format!("{opening}\r\n\r\n{value}\r\n"),
            }
        };
        let (head, tail) = (request.parameters.iter().map(part).collect(), format!("\r\n--{boundary}--\r\n"));
        let (pieces, receiver) = mpsc::channel(1);
        Ok((Self { file, reader, size, boundary, head, tail, pieces }, reqwest::Body::wrap(Pieces(receiver))))
    }

    pub(crate) fn content_type(&self) -> String {
        format!("multipart/form-data; boundary={}", self.boundary)
    }

    pub(crate) fn length(&self) -> u64 {
        self.size + (self.head.len() + self.tail.len()) as u64
    }

    /// Fills the body. It ends only in failure: after the last piece, `patience` without an answer is a stall too.
    pub(crate) async fn feed(self, patience: Duration) -> Interruption {
        match self.send_all(patience).await {
            Err(Some(interruption)) => interruption,
            Ok(()) | Err(None) => {
                tokio::time::sleep(patience).await;
                Interruption::Stalled
            }
        }
    }

    /// Fails with nothing if the connection lets go of the body, since its own outcome then says why.
    async fn send_all(self, patience: Duration) -> Result<(), Option<Interruption>> {
        let Self { file, mut reader, size, head, tail, pieces, .. } = self;
        let send = |piece: Bytes| async {
            let taken = tokio::time::timeout(patience, pieces.send(piece)).await;
            taken.map_err(|_| Some(Interruption::Stalled))?.map_err(|_| None)
        };
        // In one piece, because Proxmox takes what has not arrived of a part's headers for the file's first bytes.
        send(head.into()).await?;
        let mut sent = 0;
        loop {
            (file.progress)(sent, size);
            let piece;
            (reader, piece) = unblocked(move || next_piece(reader, size - sent))
                .await
                .map_err(|cause| file.source.unreadable(cause))?;
            if piece.is_empty() {
                return send(tail.into()).await;
            }
            sent += piece.len() as u64;
            send(piece.into()).await?;
        }
    }
}

/// An empty piece is the file's end. Proxmox keeps nothing of a form that lacks its tail.
fn next_piece(mut reader: Reader, left: u64) -> io::Result<(Reader, Vec<u8>)> {
    let mut piece = Vec::with_capacity(PIECE_BYTES as usize);
    let length = reader.by_ref().take(PIECE_BYTES).read_to_end(&mut piece)?;
    if length as u64 != left.min(PIECE_BYTES) {
        return Err(io::Error::other("its size changed while it was being sent"));
    }
    Ok((reader, piece))
}

async fn unblocked<T: Send + 'static>(work: impl FnOnce() -> io::Result<T> + Send + 'static) -> io::Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(io::Error::other)?
}

struct Pieces(mpsc::Receiver<Bytes>);

impl Body for Pieces {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        self.0.poll_recv(context).map(|piece| piece.map(|piece| Ok(Frame::data(piece))))
    }
}
