//! The loader's tree: YAML from any of a fleet's files, with origins in place of spans.
//!
//! Nothing here implements `Debug`, because any value may be a secret.

use std::rc::Rc;

use drover_plan::Origin;

/// A value and where it was written. Clones are cheap.
#[derive(Clone)]
pub(crate) struct Item {
    pub(crate) origin: Origin,
    pub(crate) content: Content,
}

#[derive(Clone)]
pub(crate) enum Content {
    Null,
    /// An unquoted scalar, which Jinja may take for a number or a boolean.
    Plain(Rc<str>),
    /// A scalar that is text wherever it goes.
    Text(Rc<str>),
    List(Rc<[Item]>),
    Map(Rc<[Field]>),
}

#[derive(Clone)]
pub(crate) struct Field {
    pub(crate) key: Item,
    pub(crate) value: Item,
    /// Whether an earlier field has the same key.
    pub(crate) is_repeat: bool,
    /// Whether an alias or a merge key brought it here.
    pub(crate) is_borrowed: bool,
}

impl Item {
    pub(crate) fn new(content: Content, origin: Origin) -> Self {
        Self { origin, content }
    }

    pub(crate) fn text(&self) -> Option<&str> {
        match &self.content {
            Content::Plain(text) | Content::Text(text) => Some(text),
            Content::Null | Content::List(_) | Content::Map(_) => None,
        }
    }

    pub(crate) fn is_null(&self) -> bool {
        matches!(self.content, Content::Null)
    }

    /// Its fields, of which only a map has any.
    pub(crate) fn fields(&self) -> &[Field] {
        if let Content::Map(fields) = &self.content { fields } else { &[] }
    }

    pub(crate) fn field(&self, name: &str) -> Option<&Field> {
        self.fields().iter().find(|field| field.name() == name)
    }

    /// A list's items, or else the value alone.
    pub(crate) fn one_or_many(&self) -> &[Self] {
        match &self.content {
            Content::Null => &[],
            Content::List(items) => items,
            _ => std::slice::from_ref(self),
        }
    }

    /// What it is, for a message that must not quote it.
    pub(crate) fn shape(&self) -> &'static str {
        match self.content {
            Content::Null => "empty",
            Content::Plain(_) | Content::Text(_) => "text",
            Content::List(_) => "a list",
            Content::Map(_) => "a map",
        }
    }
}

impl Field {
    pub(crate) fn new(key: Item, value: Item) -> Self {
        Self { key, value, is_repeat: false, is_borrowed: false }
    }

    pub(crate) fn name(&self) -> &str {
        self.key.text().unwrap_or_default()
    }

    /// Whether nothing follows the key, not even `null`.
    pub(crate) fn is_blank(&self) -> bool {
        self.value.is_null() && self.value.origin == self.key.origin
    }

    /// Whether it is a `null`, which takes back what weaker layers say.
    pub(crate) fn is_withdrawal(&self) -> bool {
        self.value.is_null() && !self.is_blank()
    }
}

/// Whether `key` is a raw line of a container's config, which alone may repeat.
pub(crate) fn is_raw_lxc_key(key: &str) -> bool {
    key.starts_with("lxc.")
}
