//! Typed values from the tree, each with the place to blame.

use std::fmt::Display;
use std::ops::RangeInclusive;

use drover_schema::DiskSize;
use drover_yaml::{Node, Value as Yaml};

use crate::refusal::Outcome;

pub(super) struct Mistake {
    /// An offset in bytes.
    pub(super) at: usize,
    pub(super) message: String,
}

pub(super) type Read<T = ()> = Result<T, Mistake>;

#[derive(Clone, Copy)]
pub(super) struct Value<'a> {
    /// The key that it stands under.
    pub(super) name: &'a str,
    node: &'a Node,
}

impl<'a> Value<'a> {
    pub(super) fn new(name: &'a str, node: &'a Node) -> Self {
        Self { name, node }
    }

    pub(super) fn mistake<T>(self, message: impl Into<String>) -> Read<T> {
        Err(Mistake { at: self.node.span().start, message: message.into() })
    }

    pub(super) fn must_be<T>(self, what: impl Display) -> Read<T> {
        self.mistake(format!("`{}` must be {what}", self.name))
    }

    /// Lays one of the cluster's own refusals at this value.
    pub(super) fn blame<T>(self, outcome: Outcome<T>) -> Read<T> {
        outcome.or_else(|refusal| self.mistake(format!("`{}`: {refusal}", self.name)))
    }

    pub(super) fn text(self) -> Read<&'a str> {
        self.node.text().map_or_else(|| self.must_be("text, in quotes if it starts with a bracket"), Ok)
    }

    pub(super) fn text_that(self, is_valid: impl Fn(&str) -> bool, what: impl Display) -> Read<&'a str> {
        self.node.text().filter(|text| is_valid(text)).map_or_else(|| self.must_be(what), Ok)
    }

    pub(super) fn number<T: std::str::FromStr + PartialOrd + Display>(self, range: RangeInclusive<T>) -> Read<T> {
        let number = self.node.text().and_then(|text| text.parse().ok()).filter(|number| range.contains(number));
        number.map_or_else(|| self.must_be(format!("a whole number from {} to {}", range.start(), range.end())), Ok)
    }

    pub(super) fn size(self) -> Read<u64> {
        let text = self.node.text().filter(|text| text.ends_with(['K', 'M', 'G', 'T', 'B']));
        let size = text.and_then(DiskSize::parse).map(DiskSize::bytes).filter(|size| *size > 0);
        size.map_or_else(|| self.must_be("a size with a unit, such as 512M or 2T"), Ok)
    }

    pub(super) fn flag(self) -> Read<bool> {
        match self.node.text() {
            Some("true" | "1") => Ok(true),
            Some("false" | "0") => Ok(false),
            _ => self.must_be("true or false"),
        }
    }

    /// One value stands for a list of one.
    pub(super) fn items(self) -> Vec<Self> {
        match self.node.value() {
            Yaml::List(items) => items.iter().map(|node| Self { node, ..self }).collect(),
            Yaml::Null => Vec::new(),
            _ => vec![self],
        }
    }

    pub(super) fn entries(self) -> Read<Vec<Self>> {
        let Yaml::Map(entries) = self.node.value() else {
            return self.mistake(format!("expected keys and values for {}", self.name));
        };
        Ok(entries.iter().map(|entry| Self::new(entry.name(), &entry.value)).collect())
    }

    pub(super) fn fields(self, known: &[&str]) -> Read<Fields<'a>> {
        if let Yaml::Map(entries) = self.node.value()
            && let Some(entry) = entries.iter().find(|entry| !known.contains(&entry.name()))
        {
            let message = format!("unknown key `{}`; the keys here are {}", entry.name(), known.join(", "));
            return Self::new(entry.name(), &entry.key).mistake(message);
        }
        Ok(Fields { whole: self, entries: self.entries()? })
    }
}

/// A map whose keys are all known.
pub(super) struct Fields<'a> {
    pub(super) whole: Value<'a>,
    entries: Vec<Value<'a>>,
}

impl<'a> Fields<'a> {
    pub(super) fn get(&self, name: &str) -> Option<Value<'a>> {
        self.entries.iter().find(|value| value.name == name).copied()
    }

    pub(super) fn need(&self, name: &str) -> Read<Value<'a>> {
        self.get(name).map_or_else(|| self.whole.mistake(format!("`{name}` is missing")), Ok)
    }

    pub(super) fn items(&self, name: &str) -> Vec<Value<'a>> {
        self.get(name).map(Value::items).unwrap_or_default()
    }

    pub(super) fn or<T>(&self, name: &str, default: T, read: impl FnOnce(Value<'a>) -> Read<T>) -> Read<T> {
        self.get(name).map_or(Ok(default), read)
    }

    pub(super) fn optional_text(&self, name: &str) -> Read<Option<String>> {
        self.get(name).map(|value| value.text().map(str::to_owned)).transpose()
    }

    /// The items of a list, each of which must name something that exists.
    pub(super) fn names<C: FromIterator<String>>(&self, name: &str, exists: impl Fn(&str) -> bool) -> Read<C> {
        let check = |item: Value<'_>| match item.text()? {
            text if exists(text) => Ok(text.to_owned()),
            text => item.mistake(format!("`{text}` is not known, so it cannot be in `{name}`")),
        };
        self.items(name).into_iter().map(check).collect()
    }
}

/// How much more of something a file may hold. It is charged before the work is done.
pub(super) struct Allowance {
    what: &'static str,
    most: usize,
    spent: usize,
}

impl Allowance {
    pub(super) fn new(most: usize, what: &'static str) -> Self {
        Self { what, most, spent: 0 }
    }

    pub(super) fn spend(&mut self, amount: usize, place: Value<'_>) -> Read {
        self.spent = self.spent.saturating_add(amount);
        if self.spent > self.most {
            return place.mistake(format!("a cluster may have at most {} {}", self.most, self.what));
        }
        Ok(())
    }

    /// An entry's `count`, which is 1 if it has none.
    pub(super) fn count(&mut self, entry: &Fields<'_>) -> Read<usize> {
        let count = entry.or("count", 1, |count| count.number(1..=self.most))?;
        self.spend(count, entry.whole).map(|()| count)
    }
}

pub(super) fn numbered(text: &str, number: usize) -> String {
    text.replace("{n}", &number.to_string())
}
