//! Ranges in guest keys, such as `web-(01..30)`.

use std::ops::RangeInclusive;

pub(crate) struct KeyRange<'a> {
    prefix: &'a str,
    suffix: &'a str,
    width: usize,
    pub(crate) numbers: RangeInclusive<u32>,
}

impl<'a> KeyRange<'a> {
    /// The range in `key`, if it has one. The error is help for a key that only looks like a range.
    pub(crate) fn parse(key: &'a str) -> Result<Option<Self>, &'static str> {
        const FORM: &str = "write a range as `web-(1..3)`, or as `web-(01..30)` to pad it";
        let has_range_marks =
            |text: &str| text.contains(['(', ')', '[', ']', '{', '}', '\u{2026}']) || text.contains("..");
        if !has_range_marks(key) {
            return Ok(None);
        }
        let (prefix, rest) = key.split_once('(').ok_or(FORM)?;
        let (inside, suffix) = rest.split_once(')').ok_or(FORM)?;
        let (first, last) = inside.split_once("..").ok_or(FORM)?;
        let (first, last) = (first.trim(), last.trim());
        let number = |text: &str| text.parse::<u32>().ok().filter(|_| !text.starts_with('+')).ok_or(FORM);
        let numbers = number(first)?..=number(last)?;
        if has_range_marks(prefix) || has_range_marks(suffix) {
            return Err("a key takes one range; for a second dimension, add `each`");
        }
        if numbers.is_empty() {
            return Err("put the lower number first");
        }
        let padding = |text: &str| if text.starts_with('0') { text.len() } else { 1 };
        Ok(Some(Self { prefix, suffix, width: padding(first).max(padding(last)), numbers }))
    }

    /// What is around the number.
    pub(crate) fn frame(&self) -> (String, String) {
        (self.prefix.to_owned(), self.suffix.to_owned())
    }

    pub(crate) fn len(&self) -> usize {
        ((self.numbers.end() - self.numbers.start()) as usize).saturating_add(1)
    }

    pub(crate) fn key(&self, number: u32) -> String {
        let Self { prefix, suffix, width, .. } = self;
        format!("{prefix}{number:0width$}{suffix}")
    }
}

/// What is around each number in `key`: the frames of the ranges that it looks like a member of.
pub(crate) fn frames(key: &str) -> impl Iterator<Item = (String, String)> {
    let is_digit = |character: char| character.is_ascii_digit();
    let starts = key.match_indices(is_digit).filter_map(|(at, _)| key.split_at_checked(at));
    starts
        .filter(move |(prefix, _)| !prefix.ends_with(is_digit))
        .map(move |(prefix, rest)| (prefix.to_owned(), rest.trim_start_matches(is_digit).to_owned()))
}
