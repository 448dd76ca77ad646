//! What one value may be: its type, limits and default.

use crate::format::Format;
use crate::invalid::Invalid;
use crate::named;
use crate::pattern::Pattern;
use crate::platform::{Release, Rules};
use crate::text::{read_integer, read_number};

/// The kind of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ValueType {
    /// `0` or `1`.
    Boolean,
    /// A whole number.
    Integer,
    /// A number that may have a fraction.
    Number,
    /// A [`DiskSize`](crate::DiskSize).
    DiskSize,
    /// One of these words. Those of every release are listed.
    Choice(&'static [&'static str]),
    /// Items that may be joined with `;`. Their order can matter.
    List,
    /// Any other text.
    Text,
    /// Properties, which a [`Format`] describes.
    PropertyString,
}

/// The rules for the value of an option or of a property.
#[derive(Clone, Copy, Debug)]
pub struct ValueSpec {
    value_type: ValueType,
    default: Option<&'static str>,
    format_name: Option<&'static str>,
    format: Option<&'static Format>,
    pattern: Option<&'static Pattern>,
    pattern_in_v8: Option<&'static Pattern>,
    choices_since_v9: &'static [&'static str],
    minimum: Option<i64>,
    maximum: Option<i64>,
    min_length: Option<usize>,
    max_length: Option<usize>,
    hint: Option<&'static str>,
}

impl ValueSpec {
    /// The kind of value.
    pub fn value_type(&self) -> ValueType {
        self.value_type
    }

    /// The value that means the same as leaving the key out, if one always does.
    ///
    /// A property's default holds within an option that is set: a watchdog has a default model, but a guest has no
    /// watchdog by default.
    pub fn default(&self) -> Option<&'static str> {
        self.default
    }

    /// Proxmox's name for the value's format, such as `mac-addr`.
    pub fn format_name(&self) -> Option<&'static str> {
        self.format_name
    }

    /// The least number allowed.
    pub fn minimum(&self) -> Option<i64> {
        self.minimum
    }

    /// The greatest number allowed.
    pub fn maximum(&self) -> Option<i64> {
        self.maximum
    }

    /// The fewest characters allowed.
    pub fn shortest(&self) -> Option<usize> {
        self.min_length
    }

    /// The most characters allowed.
    pub fn longest(&self) -> Option<usize> {
        self.max_length
    }

    /// Judges one value. A boolean must be `0` or `1` by now.
    pub fn validate(&self, text: &str, release: Release) -> Result<(), Invalid> {
        self.check("", text, Rules::Of(release))
    }

    /// What the value should be, in words that can follow "expected".
    pub fn expected(&self) -> String {
        match self.value_type {
            ValueType::Boolean => "true or false".to_owned(),
            ValueType::Integer => format!("a whole number{}", self.range_in_words()),
            ValueType::Number => format!("a number{}", self.range_in_words()),
            ValueType::Choice([only]) => (*only).to_owned(),
            ValueType::Choice(choices) => format!("one of {}", choices.join(", ")),
            ValueType::PropertyString => {
                let names: Vec<_> =
                    self.format.iter().flat_map(|format| format.properties()).map(|p| p.name()).collect();
                format!("properties written as name=value, among {}", names.join(", "))
            }
            ValueType::DiskSize | ValueType::List | ValueType::Text => self.text_in_words(),
        }
    }

    fn range_in_words(&self) -> String {
        match (self.minimum, self.maximum) {
            (Some(minimum), Some(maximum)) => format!(" from {minimum} to {maximum}"),
            (Some(minimum), None) => format!(" of at least {minimum}"),
            (None, Some(maximum)) => format!(" of at most {maximum}"),
            (None, None) => String::new(),
        }
    }

    fn text_in_words(&self) -> String {
        let shape = self.hint.or(self.pattern.map(Pattern::expected)).map(str::to_owned);
        let mut words = shape.or_else(|| named::expected(self.format_name?)).unwrap_or_else(|| "text".to_owned());
        words.extend(self.min_length.map(|length| format!(" (at least {length} characters)")));
        words.extend(self.max_length.map(|length| format!(" (at most {length} characters)")));
        words
    }

    pub(crate) fn format(&self) -> Option<&'static Format> {
        self.format
    }

    /// The order of the checks is Proxmox's, as it decides which message a value with two faults gets.
    pub(crate) fn check(&self, path: &str, text: &str, rules: Rules) -> Result<(), Invalid> {
        self.check_type(text)?;
        match (self.format, self.format_name) {
            (Some(format), _) => format.parse(path, text, rules).map(drop),
            (None, Some(name)) => named::check(name, text, rules),
            (None, None) => Ok(()),
        }
        .map_err(Invalid::in_format)?;
        self.check_pattern(text, rules)?;
        self.check_length(text)?;
        self.check_range(text)?;
        self.check_choice(text, rules)
    }

    fn check_type(&self, text: &str) -> Result<(), Invalid> {
        let name = match self.value_type {
            ValueType::Boolean if !matches!(text, "0" | "1") => "boolean",
            ValueType::Integer if read_integer(text).is_none() => "integer",
            ValueType::Number if read_number(text).is_none() => "number",
            _ => return Ok(()),
        };
        Err(Invalid::new(format!("type check ('{name}') failed - got '{text}'")))
    }

    fn check_pattern(&self, text: &str, rules: Rules) -> Result<(), Invalid> {
        let fits = |pattern: Option<&Pattern>| pattern.is_none_or(|pattern| pattern.matches(text));
        let in_v8 = self.pattern_in_v8.or(self.pattern);
        let accepted = match rules {
            Rules::Of(Release::V8) => fits(in_v8),
            Rules::Of(_) => fits(self.pattern),
            Rules::AnyRelease => fits(self.pattern) || fits(in_v8),
        };
        if accepted { Ok(()) } else { Err(Invalid::new("value does not match the regex pattern")) }
    }

    fn check_length(&self, text: &str) -> Result<(), Invalid> {
        let length = text.chars().count();
        match (self.min_length, self.max_length) {
            (_, Some(most)) if length > most => Err(Invalid::new(format!("value may only be {most} characters long"))),
            (Some(least), _) if length < least => {
                Err(Invalid::new(format!("value must be at least {least} characters long")))
            }
            _ => Ok(()),
        }
    }

    fn check_range(&self, text: &str) -> Result<(), Invalid> {
        let (end, limit) = match (read_number(text), self.minimum, self.maximum) {
            (Some(number), _, Some(maximum)) if number > maximum as f64 => ("maximum", maximum),
            (Some(number), Some(minimum), _) if number < minimum as f64 => ("minimum", minimum),
            _ => return Ok(()),
        };
        Err(Invalid::new(format!("value must have a {end} value of {limit}")))
    }

    fn check_choice(&self, text: &str, rules: Rules) -> Result<(), Invalid> {
        let ValueType::Choice(choices) = self.value_type else { return Ok(()) };
        let offered = choices.iter().copied().filter(|c| !(rules.are_v8() && self.choices_since_v9.contains(c)));
        if offered.clone().any(|choice| choice == text) {
            return Ok(());
        }
        let offered = offered.collect::<Vec<_>>().join(", ");
        Err(Invalid::new(format!("value '{text}' does not have a value in the enumeration '{offered}'")))
    }
}

/// The words in which the tables describe values.
pub(crate) mod build {
    use super::{Format, Pattern, ValueSpec, ValueType};

    pub(crate) const BOOLEAN: ValueSpec = of_type(ValueType::Boolean);
    pub(crate) const ON_BY_DEFAULT: ValueSpec = BOOLEAN.or("1");
    pub(crate) const OFF_BY_DEFAULT: ValueSpec = BOOLEAN.or("0");
    pub(crate) const INTEGER: ValueSpec = of_type(ValueType::Integer);
    pub(crate) const NUMBER: ValueSpec = of_type(ValueType::Number);
    pub(crate) const TEXT: ValueSpec = of_type(ValueType::Text);
    pub(crate) const DISK_SIZE: ValueSpec = of_type(ValueType::DiskSize).called("disk-size");

    const fn of_type(value_type: ValueType) -> ValueSpec {
        ValueSpec {
            value_type,
            default: None,
            format_name: None,
            format: None,
            pattern: None,
            pattern_in_v8: None,
            choices_since_v9: &[],
            minimum: None,
            maximum: None,
            min_length: None,
            max_length: None,
            hint: None,
        }
    }

    /// The order shows in Proxmox's error message.
    pub(crate) const fn one_of(choices: &'static [&'static str]) -> ValueSpec {
        of_type(ValueType::Choice(choices))
    }

    pub(crate) const fn named(format_name: &'static str) -> ValueSpec {
        TEXT.called(format_name)
    }

    pub(crate) const fn matching(pattern: &'static Pattern) -> ValueSpec {
        ValueSpec { pattern: Some(pattern), ..TEXT }
    }

    pub(crate) const fn made_of(format: &'static Format) -> ValueSpec {
        ValueSpec { format: Some(format), ..of_type(ValueType::PropertyString) }
    }

    impl ValueSpec {
        /// Sets the default. See [`ValueSpec::default`] for what qualifies.
        pub(crate) const fn or(self, default: &'static str) -> Self {
            Self { default: Some(default), ..self }
        }

        pub(crate) const fn called(self, format_name: &'static str) -> Self {
            Self { format_name: Some(format_name), ..self }
        }

        pub(crate) const fn list(self) -> Self {
            Self { value_type: ValueType::List, ..self }
        }

        pub(crate) const fn at_least(self, minimum: i64) -> Self {
            Self { minimum: Some(minimum), ..self }
        }

        pub(crate) const fn within(self, minimum: i64, maximum: i64) -> Self {
            Self { minimum: Some(minimum), maximum: Some(maximum), ..self }
        }

        pub(crate) const fn min_length(self, length: usize) -> Self {
            Self { min_length: Some(length), ..self }
        }

        pub(crate) const fn max_length(self, length: usize) -> Self {
            Self { max_length: Some(length), ..self }
        }

        pub(crate) const fn in_v8_matching(self, pattern: &'static Pattern) -> Self {
            Self { pattern_in_v8: Some(pattern), ..self }
        }

        pub(crate) const fn in_v8_without(self, choices: &'static [&'static str]) -> Self {
            Self { choices_since_v9: choices, ..self }
        }

        /// Words for [`ValueSpec::expected`], where the rules alone would say too little.
        pub(crate) const fn hint(self, hint: &'static str) -> Self {
            Self { hint: Some(hint), ..self }
        }
    }
}
