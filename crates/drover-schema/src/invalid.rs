//! Why a value was refused.

/// A refused value. It displays as Proxmox's own message, which often ends in a newline.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Invalid {
    message: String,
    property: Option<String>,
}

pub(crate) const UNDEFINED: &str =
    "property is not defined in schema and the schema does not allow additional properties";

impl Invalid {
    /// The property at fault, or the first by name when there are several.
    pub fn property(&self) -> Option<&str> {
        self.property.as_deref()
    }

    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), property: None }
    }

    pub(crate) fn at(property: &str, message: impl Into<String>) -> Self {
        Self { message: message.into(), property: Some(property.to_owned()) }
    }

    /// A parser's complaint as parameter validation passes it on.
    pub(crate) fn in_format(self) -> Self {
        Self { message: format!("invalid format - {}", self.message), ..self }
    }
}
