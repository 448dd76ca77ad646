//! Why a text could not be read.

use crate::{MAX_BYTES, MAX_DEPTH, MAX_EXPANDED_BYTES, Span};

/// A mistake that ends the reading. It quotes nothing from the text, which may hold secrets.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{kind}")]
#[non_exhaustive]
pub struct Error {
    /// What is wrong.
    pub kind: ErrorKind,
    /// Where.
    pub span: Span,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, span: Span) -> Self {
        Self { kind, span }
    }
}

/// The kinds of [`Error`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The text is not YAML, for the reason given.
    #[error("{0}")]
    Syntax(String),
    /// A line is indented with a tab.
    #[error("a tab is used to indent")]
    Tab,
    /// A second document follows the first.
    #[error("a second document starts here")]
    SeveralDocuments,
    /// A tag other than YAML's own for text, numbers, booleans, null, lists and maps.
    #[error("`!` starts a YAML tag, and this one is not known")]
    UnknownTag,
    /// An alias has no anchor, or is inside its own.
    #[error("`*` starts an alias, and no complete anchor of this name comes before it")]
    UnknownAlias,
    /// A key is a list, a map or nothing.
    #[error("a key must be text")]
    ComplexKey,
    /// `<<` is given something other than maps.
    #[error("`<<` can only merge maps")]
    BadMerge,
    /// The text is longer than [`MAX_BYTES`].
    #[error("the text is longer than {} MiB", MAX_BYTES >> 20)]
    TooLarge,
    /// Nesting goes past [`MAX_DEPTH`].
    #[error("lists and maps nest more than {MAX_DEPTH} deep")]
    TooDeep,
    /// The tree outweighs [`MAX_EXPANDED_BYTES`].
    #[error("with aliases written out, the values take more than {} MiB", MAX_EXPANDED_BYTES >> 20)]
    TooManyValues,
}

impl ErrorKind {
    /// The usual fix.
    pub fn help(&self) -> &'static str {
        match self {
            Self::Syntax(_) => {
                "check the indentation, quotes and brackets here and just above; quote a value that holds `: ` or \
                 starts with punctuation"
            }
            Self::Tab => "indent with spaces",
            Self::SeveralDocuments => "remove the `---`, or put each document in a file of its own",
            Self::UnknownTag => "remove the tag, or quote the value if the `!` is part of it",
            Self::UnknownAlias => "define it above with `&`, or quote the value if the `*` is part of it",
            Self::ComplexKey => "write a name before the `:`, in quotes if it starts with a bracket",
            Self::BadMerge => "write `<<: *anchor` or `<<: [*first, *second]`, where each anchor is on a map",
            Self::TooLarge => "split it into several files",
            Self::TooDeep => "nest less deeply",
            Self::TooManyValues => "use fewer aliases of large values, or split the file",
        }
    }

    /// Whether the text is refused for its size, and not for a mistake.
    pub fn is_limit(&self) -> bool {
        matches!(self, Self::TooLarge | Self::TooDeep | Self::TooManyValues)
    }
}
