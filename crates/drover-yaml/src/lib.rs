//! YAML as a tree that keeps source positions, and scalars as they were written.
//!
//! Nothing is typed here: `0123`, `1.10` and `no` are text, and whoever knows what a value is for decides what it means.
//!
//! ```
//! let document = drover_yaml::parse("tag: 1.10")?;
//! let tag = document.root.as_ref().and_then(|root| root.get("tag"));
//! assert_eq!(tag.map(|tag| (tag.text(), tag.span())), Some((Some("1.10"), 5..9)));
//! # Ok::<(), drover_yaml::Error>(())
//! ```

mod builder;
mod error;
mod events;
mod tree;
mod verbatim;
mod write;

pub use error::{Error, ErrorKind};
pub use tree::{Document, Duplicate, Entry, Node, Span, Value};
pub use write::{Data, Line, write};

/// The longest text that is read.
pub const MAX_BYTES: usize = 16 << 20;

/// How deep lists and maps may nest, through aliases too. It makes recursion over a tree safe.
pub const MAX_DEPTH: usize = 64;

/// The most that a tree may weigh with every alias written out: its text, and 64 bytes for each key and value.
pub const MAX_EXPANDED_BYTES: usize = 64 << 20;

/// Reads one YAML document, with its aliases and merge keys resolved.
///
/// An unquoted `{{ ... }}` or `{% ... %}` is part of a plain scalar, though YAML itself would see a map in it. So is
/// the `**********` that Proxmox prints for a password, where YAML would see an alias.
pub fn parse(text: &str) -> Result<Document, Error> {
    parse_keeping(text, &[])
}

/// Like [`parse`], but each of the `kept` pieces of a line is plain text too, unless it is inside quotes or a block.
pub fn parse_keeping(text: &str, kept: &[Span]) -> Result<Document, Error> {
    if text.len() > MAX_BYTES {
        return Err(Error::new(ErrorKind::TooLarge, 0..0));
    }
    events::read(text, kept)
}
