//! A value of one of Salt's files, with scalars as they were written.

use std::collections::BTreeMap;
use std::sync::Arc;

use drover_plan::{Origin, Sourced};
use drover_yaml::{Data, Line};
use serde_json::Value;

#[derive(Clone)]
pub(crate) struct Tree {
    pub(crate) content: Content,
    pub(crate) origin: Origin,
}

#[derive(Clone)]
pub(crate) enum Content {
    Null,
    /// Salt would take it for a number or a boolean if it looks like one.
    Plain(Arc<str>),
    Quoted(Arc<str>),
    List(Arc<[Tree]>),
    Map(Arc<Fields>),
}

#[derive(Clone)]
pub(crate) struct Field {
    pub(crate) key: Origin,
    pub(crate) value: Tree,
}

#[derive(Clone, Default)]
pub(crate) struct Fields(pub(crate) BTreeMap<String, Field>);

impl Tree {
    pub(crate) fn unwritten(text: &str) -> Self {
        Self { content: Content::Quoted(text.into()), origin: Origin::NONE }
    }

    pub(crate) fn of_fields(fields: Fields) -> Self {
        Self { content: Content::Map(fields.into()), origin: Origin::NONE }
    }

    pub(crate) fn text(&self) -> Option<&str> {
        if let Content::Plain(text) | Content::Quoted(text) = &self.content { Some(text) } else { None }
    }

    pub(crate) fn fields(&self) -> Option<&Fields> {
        if let Content::Map(fields) = &self.content { Some(fields) } else { None }
    }

    pub(crate) fn is_null(&self) -> bool {
        matches!(self.content, Content::Null)
    }

    /// A list's items, or else the value itself.
    pub(crate) fn items(&self) -> &[Self] {
        match &self.content {
            Content::Null => &[],
            Content::List(items) => items,
            _ => std::slice::from_ref(self),
        }
    }

    pub(crate) fn sourced<T>(&self, value: T) -> Sourced<T> {
        Sourced::new(value, self.origin)
    }

    /// `text` spells each scalar that was in quotes.
    pub(crate) fn to_data(&self, text: fn(&str) -> Data) -> Data {
        match &self.content {
            Content::Null => Data::Null,
            Content::Plain(plain) if !plain.contains('{') => Data::Bare(plain.to_string()),
            Content::Plain(quoted) | Content::Quoted(quoted) => text(quoted),
            Content::List(items) => Data::List(items.iter().map(|item| item.to_data(text)).collect()),
            Content::Map(fields) => Data::Map(fields.to_lines(text)),
        }
    }

    pub(crate) fn to_json(&self) -> Value {
        match &self.content {
            Content::Null => Value::Null,
            Content::Plain(text) => match (text.parse::<i64>(), text.to_ascii_lowercase().as_str()) {
                (Ok(number), _) if number.to_string() == **text => number.into(),
                (_, "true" | "yes" | "on") => true.into(),
                (_, "false" | "no" | "off") => false.into(),
                _ => (**text).into(),
            },
            Content::Quoted(text) => (**text).into(),
            Content::List(items) => items.iter().map(Self::to_json).collect(),
            Content::Map(fields) => fields.to_json(),
        }
    }
}

impl Fields {
    /// A key that is there with no value counts as missing.
    pub(crate) fn get(&self, key: &str) -> Option<&Tree> {
        self.0.get(key).map(|field| &field.value).filter(|value| !value.is_null())
    }

    pub(crate) fn text(&self, key: &str) -> Option<&str> {
        self.get(key)?.text()
    }

    pub(crate) fn map(&self, key: &str) -> Option<&Self> {
        self.get(key)?.fields()
    }

    pub(crate) fn set(&mut self, key: &str, value: Tree) {
        self.0.insert(key.to_owned(), Field { key: value.origin, value });
    }

    pub(crate) fn take(&mut self, key: &str) -> Option<Tree> {
        self.0.remove(key).map(|field| field.value).filter(|value| !value.is_null())
    }

    /// Lays `stronger` over these, map by map.
    pub(crate) fn merge(&mut self, stronger: &Self) {
        for (key, field) in &stronger.0 {
            match (self.0.get_mut(key).map(|own| &mut own.value.content), field.value.fields()) {
                (Some(Content::Map(own)), Some(inner)) => Arc::make_mut(own).merge(inner),
                _ => drop(self.0.insert(key.clone(), field.clone())),
            }
        }
    }

    /// In the order in which they were read.
    pub(crate) fn in_order(&self) -> Vec<(&str, &Field)> {
        let mut fields: Vec<_> = self.0.iter().map(|(key, field)| (key.as_str(), field)).collect();
        fields.sort_by_key(|(_, field)| field.key);
        fields
    }

    pub(crate) fn to_lines(&self, text: fn(&str) -> Data) -> Vec<Line> {
        self.0.iter().map(|(key, field)| Line::Entry(key.clone(), field.value.to_data(text))).collect()
    }

    pub(crate) fn to_yaml(&self) -> String {
        drover_yaml::write(&self.to_lines(|text| Data::Text(text.to_owned())))
    }

    pub(crate) fn to_json(&self) -> Value {
        self.0.iter().map(|(key, field)| (key.clone(), field.value.to_json())).collect()
    }
}
