//! How a user names guests.

use std::fmt;

use wildmatch::WildMatch;

/// A key or name, a VMID, a glob, or `tag:NAME`.
#[derive(Clone, Debug)]
pub struct Selector {
    text: String,
    form: Form,
}

#[derive(Clone, Debug)]
enum Form {
    Exact,
    Glob(WildMatch),
    Tag(String),
}

impl Selector {
    /// Reads what a user typed. Any text is a selector, though it may match nothing.
    pub fn new(text: &str) -> Self {
        let form = match text.strip_prefix("tag:") {
            Some(tag) => Form::Tag(tag.to_owned()),
            None if text.contains(['*', '?']) => Form::Glob(WildMatch::new(text)),
            None => Form::Exact,
        };
        Self { text: text.to_owned(), form }
    }

    /// Whether it means one guest, as a glob or a tag does not.
    pub fn is_exact(&self) -> bool {
        matches!(self.form, Form::Exact)
    }

    /// The VMID that it spells. A guest with that id is meant before one with such a name.
    pub fn vmid(&self) -> Option<u32> {
        self.text.parse().ok()
    }

    /// Whether it matches a guest with these names, this VMID and these tags.
    pub fn matches(&self, names: &[&str], vmid: Option<u32>, tags: &[String]) -> bool {
        match &self.form {
            Form::Exact => names.contains(&self.text.as_str()) || (vmid.is_some() && vmid == self.vmid()),
            Form::Glob(glob) => names.iter().any(|name| glob.matches(name)),
            Form::Tag(tag) => tags.iter().any(|other| other.eq_ignore_ascii_case(tag)),
        }
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.text)
    }
}
