//! The tree that a document is read into.

use std::ops::Range;
use std::sync::Arc;

/// A range of bytes in the text that was parsed.
pub type Span = Range<usize>;

/// One YAML document.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Document {
    /// Its content. A file of comments and blank lines has none.
    pub root: Option<Node>,
    /// The keys that a map has more than once. Whether that is a mistake is for the caller to say.
    pub duplicates: Vec<Duplicate>,
}

/// A key that is written twice in one map.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Duplicate {
    /// The key.
    pub key: String,
    /// Where it is first written.
    pub first: Span,
    /// Where it is written again.
    pub again: Span,
}

/// A value and its place. Clones are cheap, and an alias has the value and place of its anchor.
#[derive(Clone, Debug)]
pub struct Node(Arc<(Value, Span)>);

/// What a [`Node`] holds.
#[derive(Clone, Debug)]
pub enum Value {
    /// `null`, `~`, or nothing at all.
    Null,
    /// An unquoted scalar, which its reader may take for a number or a boolean.
    Plain(String),
    /// A scalar in quotes, in a block, or tagged `!!str`.
    Quoted(String),
    /// A sequence.
    List(Vec<Node>),
    /// A mapping in written order, with merged entries in the place of their `<<`.
    Map(Vec<Entry>),
}

/// A key of a map, and its value.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Entry {
    /// The key, always a scalar.
    pub key: Node,
    /// The value. One that was left out has its key's span.
    pub value: Node,
    /// Whether an earlier entry has the same key.
    pub is_repeat: bool,
    /// Whether it was merged in with `<<`, or belongs to a map that an alias stands for.
    pub is_borrowed: bool,
}

impl Entry {
    /// The key's text.
    pub fn name(&self) -> &str {
        self.key.text().unwrap_or_default()
    }
}

impl Node {
    pub(crate) fn new(value: Value, span: Span) -> Self {
        Self(Arc::new((value, span)))
    }

    /// What it holds.
    pub fn value(&self) -> &Value {
        &self.0.0
    }

    /// Where it is written, quotes included.
    pub fn span(&self) -> Span {
        self.0.1.clone()
    }

    /// Its text, if it is a scalar.
    pub fn text(&self) -> Option<&str> {
        match self.value() {
            Value::Plain(text) | Value::Quoted(text) => Some(text),
            Value::Null | Value::List(_) | Value::Map(_) => None,
        }
    }

    /// The first value under `key`, if this is a map that has one.
    pub fn get(&self, key: &str) -> Option<&Self> {
        let Value::Map(entries) = self.value() else { return None };
        entries.iter().find(|entry| entry.name() == key).map(|entry| &entry.value)
    }
}
