//! Terraform's values, and their two encodings.

use std::collections::BTreeMap;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Value {
    #[default]
    Null,
    /// Not known until the apply.
    Unknown,
    Bool(bool),
    Number(f64),
    Text(String),
    List(Vec<Value>),
    Map(BTreeMap<String, Value>),
}

pub(crate) static NULL: Value = Value::Null;

impl Value {
    pub(crate) fn object<const N: usize>(fields: [(&str, Value); N]) -> Self {
        Self::Map(fields.into_iter().map(|(name, value)| (name.to_owned(), value)).collect())
    }

    /// A field. With dots, a field of the first of each list of blocks on the way.
    pub(crate) fn get(&self, path: &str) -> &Self {
        path.split('.').fold(self, |value, name| match value {
            Self::Map(fields) => fields.get(name).unwrap_or(&NULL),
            Self::List(items) => items.first().map_or(&NULL, |first| first.get(name)),
            Self::Unknown => value,
            _ => &NULL,
        })
    }

    pub(crate) fn set(&mut self, name: &str, value: impl Into<Self>) {
        if let Self::Map(fields) = self {
            fields.insert(name.to_owned(), value.into());
        }
    }

    pub(crate) fn with(mut self, name: &str, value: impl Into<Self>) -> Self {
        self.set(name, value);
        self
    }

    pub(crate) fn items(&self) -> &[Self] {
        if let Self::List(items) = self { items } else { &[] }
    }

    pub(crate) fn items_mut(&mut self, name: &str) -> &mut [Self] {
        let Self::Map(fields) = self else { return &mut [] };
        if let Some(Self::List(items)) = fields.get_mut(name) { items } else { &mut [] }
    }

    pub(crate) fn fields(&self) -> impl Iterator<Item = (&String, &Self)> {
        if let Self::Map(fields) = self { Some(fields) } else { None }.into_iter().flatten()
    }

    pub(crate) fn as_str(&self) -> &str {
        if let Self::Text(text) = self { text } else { "" }
    }

    /// A field's text, which is empty if it is unset or unknown.
    pub(crate) fn text(&self, path: &str) -> &str {
        self.get(path).as_str()
    }

    pub(crate) fn texts(&self, path: &str) -> Vec<&str> {
        self.get(path).items().iter().map(Self::as_str).collect()
    }

    pub(crate) fn is_on(&self, path: &str) -> bool {
        *self.get(path) == Self::Bool(true)
    }

    /// A field that is a whole number above zero.
    pub(crate) fn count(&self, path: &str) -> Option<u64> {
        self.get(path).spelled().parse().ok().filter(|count| *count > 0)
    }

    /// A scalar as Proxmox spells it.
    pub(crate) fn spelled(&self) -> String {
        match self {
            Self::Bool(is_on) => u8::from(*is_on).to_string(),
            Self::Number(number) => number.to_string(),
            other => other.as_str().to_owned(),
        }
    }

    pub(crate) fn is_null(&self) -> bool {
        *self == Self::Null
    }

    pub(crate) fn is_unknown(&self) -> bool {
        match self {
            Self::List(items) => items.iter().any(Self::is_unknown),
            Self::Map(fields) => fields.values().any(Self::is_unknown),
            other => *other == Self::Unknown,
        }
    }

    /// Terraform's older SDK, in which bpg wrote the guests, does not tell these apart from null.
    pub(crate) fn is_zero(&self) -> bool {
        match self {
            Self::Null => true,
            Self::Unknown => false,
            Self::Bool(is_on) => !is_on,
            Self::Number(number) => *number == 0.0,
            Self::Text(text) => text.is_empty(),
            Self::List(items) => items.is_empty(),
            Self::Map(fields) => fields.is_empty(),
        }
    }

    /// A plan, with what it did not know taken from `found`. What it did know must not change.
    pub(crate) fn completed(&self, found: &Self) -> Self {
        match self {
            Self::Unknown if *found == Self::Unknown => Self::Null,
            Self::Unknown => found.completed(&NULL),
            Self::List(items) => {
                items.iter().zip(0..).map(|(item, at)| item.completed(found.items().get(at).unwrap_or(&NULL))).collect()
            }
            Self::Map(fields) => {
                Self::Map(fields.iter().map(|(name, it)| (name.clone(), it.completed(found.get(name)))).collect())
            }
            known => known.clone(),
        }
    }

    pub(crate) fn from_json(json: &serde_json::Value) -> Self {
        use serde_json::Value as Json;
        match json {
            Json::Null => Self::Null,
            Json::Bool(is_on) => Self::Bool(*is_on),
            Json::Number(number) => number.as_f64().into(),
            Json::String(text) => text.as_str().into(),
            Json::Array(items) => items.iter().map(Self::from_json).collect(),
            Json::Object(fields) => {
                Self::Map(fields.iter().map(|(name, it)| (name.clone(), Self::from_json(it))).collect())
            }
        }
    }

    /// Every extension is an unknown value, whatever it adds about that.
    pub(crate) fn from_pack(pack: &rmpv::Value) -> Self {
        use rmpv::Value as Pack;
        match pack {
            Pack::Ext(..) => Self::Unknown,
            Pack::Boolean(is_on) => Self::Bool(*is_on),
            Pack::String(text) => text.as_str().into(),
            Pack::Array(items) => items.iter().map(Self::from_pack).collect(),
            Pack::Map(fields) => {
                let field = |(name, it): &(Pack, Pack)| Some((name.as_str()?.to_owned(), Self::from_pack(it)));
                Self::Map(fields.iter().filter_map(field).collect())
            }
            other => other.as_f64().into(),
        }
    }

    /// A fraction goes as text, which Terraform reads exactly as it reads a configuration.
    pub(crate) fn to_pack(&self) -> rmpv::Value {
        use rmpv::Value as Pack;
        match self {
            Self::Null => Pack::Nil,
            Self::Unknown => Pack::Ext(0, vec![0]),
            Self::Bool(is_on) => Pack::Boolean(*is_on),
            Self::Number(_) => self.spelled().parse::<i64>().map_or_else(|_| self.spelled().into(), Pack::from),
            Self::Text(text) => text.as_str().into(),
            Self::List(items) => items.iter().map(Self::to_pack).collect(),
            Self::Map(fields) => {
                Pack::Map(fields.iter().map(|(name, it)| (name.as_str().into(), it.to_pack())).collect())
            }
        }
    }
}

impl From<bool> for Value {
    fn from(is_on: bool) -> Self {
        Self::Bool(is_on)
    }
}

impl From<f64> for Value {
    fn from(number: f64) -> Self {
        if number.is_finite() { Self::Number(number) } else { Self::Null }
    }
}

impl From<i32> for Value {
    fn from(number: i32) -> Self {
        Self::Number(number.into())
    }
}

impl From<u32> for Value {
    fn from(number: u32) -> Self {
        Self::Number(number.into())
    }
}

impl From<u64> for Value {
    fn from(number: u64) -> Self {
        Self::Number(number as f64)
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

impl<T: Into<Value>> FromIterator<T> for Value {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }
}
