//! The parameters that a call declares, and their validation in Proxmox's words.

mod formats;
pub(crate) mod property_string;

use std::collections::BTreeMap;
use std::str::FromStr;
use std::sync::Arc;

use drover_schema::{GuestKind, Release};
use serde_json::{Value, json};

pub(crate) use self::formats::{TOKEN, USER, like};
use crate::options;
use crate::refusal::{Outcome, Refusal};
use crate::request_log::{MASK, is_secret};

const MISSING: &str = "property is missing and it is not optional";
const UNKNOWN: &str = "property is not defined in schema and the schema does not allow additional properties";

/// A parameter as it arrived.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Sent {
    Text(String),
    Boolean(bool),
    List(Vec<String>),
    Object,
}

/// Adds a parameter. One that is repeated becomes a list.
pub(crate) fn add_sent(all: &mut BTreeMap<String, Sent>, name: String, value: Sent) {
    let value = match (all.remove(&name), value) {
        (Some(Sent::Text(first)), Sent::Text(second)) => Sent::List(vec![first, second]),
        (Some(Sent::List(mut items)), Sent::Text(last)) => {
            items.push(last);
            Sent::List(items)
        }
        (_, value) => value,
    };
    all.insert(name, value);
}

pub(crate) fn sent_as_text<'a>(params: impl IntoIterator<Item = (&'a str, &'a str)>) -> BTreeMap<String, Sent> {
    let mut sent = BTreeMap::new();
    for (name, value) in params {
        add_sent(&mut sent, name.to_owned(), Sent::Text(value.to_owned()));
    }
    sent
}

#[derive(Clone)]
pub(crate) struct Param {
    name: &'static str,
    type_name: &'static str,
    required: bool,
    since: Release,
    until: Release,
    requires: Option<&'static str>,
    root_only: bool,
    format: Option<&'static str>,
    pattern: Option<fn(&str) -> bool>,
    length: (usize, usize),
    range: (f64, f64),
    choices: Vec<String>,
    /// Those of a property string.
    keys: Vec<Self>,
}

impl Param {
    fn new(name: &'static str, type_name: &'static str) -> Self {
        Self {
            name,
            type_name,
            required: false,
            since: Release::V8,
            until: Release::LATEST,
            requires: None,
            root_only: false,
            format: None,
            pattern: None,
            length: (0, usize::MAX),
            range: (f64::MIN, f64::MAX),
            choices: Vec::new(),
            keys: Vec::new(),
        }
    }

    pub(crate) fn text(name: &'static str) -> Self {
        Self::new(name, "string")
    }

    pub(crate) fn boolean(name: &'static str) -> Self {
        Self::new(name, "boolean")
    }

    pub(crate) fn integer(name: &'static str) -> Self {
        Self::new(name, "integer")
    }

    pub(crate) fn number(name: &'static str) -> Self {
        Self::new(name, "number")
    }

    /// Text in one of Proxmox's named formats, such as `dns-name`.
    pub(crate) fn formatted(name: &'static str, format: &'static str) -> Self {
        Self { format: Some(format), ..Self::text(name) }
    }

    pub(crate) fn choice(name: &'static str, choices: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { choices: choices.into_iter().map(Into::into).collect(), ..Self::text(name) }
    }

    pub(crate) fn vmid(name: &'static str) -> Self {
        Self { format: Some("pve-vmid"), ..Self::integer(name) }
    }

    /// An array of texts: a repeated key, a JSON array, or one text.
    pub(crate) fn list(name: &'static str) -> Self {
        Self::new(name, "array")
    }

    /// The text, or each item, is a property string with these keys.
    pub(crate) fn properties(self, keys: impl IntoIterator<Item = Self>) -> Self {
        Self { keys: keys.into_iter().collect(), ..self }
    }

    pub(crate) fn required(self) -> Self {
        Self { required: true, ..self }
    }

    pub(crate) fn since(self, since: Release) -> Self {
        Self { since, ..self }
    }

    /// The last release that has it.
    pub(crate) fn until(self, until: Release) -> Self {
        Self { until, ..self }
    }

    fn exists_in(&self, release: Release) -> bool {
        (self.since..=self.until).contains(&release)
    }

    pub(crate) fn requires(self, other: &'static str) -> Self {
        Self { requires: Some(other), ..self }
    }

    pub(crate) fn root_only(self) -> Self {
        Self { root_only: true, ..self }
    }

    pub(crate) fn pattern(self, matches: fn(&str) -> bool) -> Self {
        Self { pattern: Some(matches), ..self }
    }

    pub(crate) fn length(self, min: usize, max: usize) -> Self {
        Self { length: (min, max), ..self }
    }

    pub(crate) fn min(self, min: u32) -> Self {
        Self { range: (min.into(), self.range.1), ..self }
    }

    pub(crate) fn max(self, max: u32) -> Self {
        Self { range: (self.range.0, max.into()), ..self }
    }

    fn describe(&self) -> Value {
        let ((shortest, longest), (least, most)) = (self.length, self.range);
        let bound = |number: f64| if number.fract() == 0.0 { json!(number as i64) } else { json!(number) };
        let fields = [
            ("type", Some(json!(self.type_name))),
            ("optional", (!self.required).then(|| json!(1))),
            ("format", self.format.map(Value::from)),
            ("requires", self.requires.map(Value::from)),
            ("enum", (!self.choices.is_empty()).then(|| json!(self.choices))),
            ("minLength", (shortest > 0).then(|| json!(shortest))),
            ("maxLength", (longest < usize::MAX).then(|| json!(longest))),
            ("minimum", (least > f64::MIN).then(|| bound(least))),
            ("maximum", (most < f64::MAX).then(|| bound(most))),
        ];
        fields.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
    }

    /// Judges a value, or one item of an array. `place` names it in a message.
    pub(crate) fn check(&self, place: &str, text: &str, release: Release) -> Result<(), String> {
        let digits = text.strip_prefix(['+', '-']).unwrap_or(text);
        let is_of_type = match self.type_name {
            "boolean" => matches!(text, "0" | "1"),
            "integer" => is_digits(digits),
            "number" => like!(r"([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")(digits),
            _ => true,
        };
        if !is_of_type {
            return Err(format!("type check ('{}') failed - got '{text}'", self.type_name));
        }
        self.format.map_or(Ok(()), |format| formats::check(format, text, release))?;
        if !self.keys.is_empty() {
            property_string::check(place, &self.keys, text, release)?;
        }
        let ((shortest, longest), (least, most)) = (self.length, self.range);
        let number = text.parse::<f64>().ok().filter(|_| matches!(self.type_name, "integer" | "number"));
        Err(if self.pattern.is_some_and(|matches| !matches(text)) {
            "value does not match the regex pattern".to_owned()
        } else if text.chars().count() > longest {
            format!("value may only be {longest} characters long")
        } else if text.chars().count() < shortest {
            format!("value must be at least {shortest} characters long")
        } else if number.is_some_and(|number| number > most) {
            format!("value must have a maximum value of {most}")
        } else if number.is_some_and(|number| number < least) {
            format!("value must have a minimum value of {least}")
        } else if !self.choices.is_empty() && !self.choices.iter().any(|choice| choice == text) {
            format!("value '{text}' does not have a value in the enumeration '{}'", self.choices.join(", "))
        } else {
            return Ok(());
        })
    }
}

pub(crate) fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Digits, with or without a fraction.
pub(crate) fn is_decimal(text: &str) -> bool {
    text.splitn(2, '.').all(is_digits)
}

/// All that one call accepts.
#[derive(Default)]
pub(crate) struct Declared {
    pub(crate) params: Vec<Param>,
    /// The call also takes the config options of this type of guest.
    pub(crate) options_of: Option<GuestKind>,
}

impl Declared {
    /// Each parameter by name. A numbered family of options is one entry, such as `net[n]`.
    pub(crate) fn describe(&self, release: Release) -> Value {
        let options = self.options_of.into_iter().flat_map(|kind| {
            drover_schema::options(kind).filter_map(move |option| {
                let (first, shown) = match option.slots() {
                    Some(_) => (format!("{}0", option.name()), format!("{}[n]", option.name())),
                    None => (option.name().to_owned(), option.name().to_owned()),
                };
                let option = options::settable(kind, &first, release)?;
                Some((shown, json!({ "type": options::type_name(option), "optional": 1 })))
            })
        });
        let own = self.params.iter().filter(|param| param.exists_in(release));
        options.chain(own.map(|param| (param.name.to_owned(), param.describe()))).collect()
    }

    pub(crate) fn validate(&self, sent: BTreeMap<String, Sent>, release: Release, is_root: bool) -> Outcome<Params> {
        let declared = || self.params.iter().filter(|param| param.exists_in(release));
        let mut errors = BTreeMap::new();
        let mut valid = Values::default();
        for param in declared() {
            if param.required && !sent.contains_key(param.name) {
                errors.insert(param.name.to_owned(), MISSING.to_owned());
            }
            if let Some(other) =
                param.requires.filter(|other| sent.contains_key(param.name) && !sent.contains_key(*other))
            {
                errors.insert(other.to_owned(), format!("missing property required by '{}'", param.name));
            }
        }
        for (name, value) in sent {
            let param = declared().find(|param| param.name == name);
            if let Some(param) = param.filter(|param| param.type_name == "array") {
                valid.arrays.insert(name, items(param, value, release, &mut errors));
                continue;
            }
            let option = self.options_of.and_then(|kind| options::settable(kind, &name, release));
            let format = param.map_or(option.and_then(|option| option.value().format_name()), |param| param.format);
            let is_joined = format.is_some_and(|format| format.ends_with("-list"));
            let value = match value {
                Sent::List(items) if is_joined => Sent::Text(items.join(",")),
                value => value,
            };
            let checked = match (param, option) {
                (Some(param), _) => scalar(value, param.type_name, release)
                    .and_then(|text| param.check(&name, &text, release).map(|()| (&mut valid.own, text))),
                (None, Some(option)) => scalar(value, options::type_name(option), release).and_then(|text| {
                    option.validate(&name, &text, release).map_err(|invalid| invalid.to_string())?;
                    Ok((&mut valid.options, text))
                }),
                (None, None) => Err(UNKNOWN.to_owned()),
            };
            match checked {
                Ok((values, text)) => values.insert(name, text),
                Err(reason) => errors.insert(name, reason),
            };
        }
        Refusal::unless_empty(errors)?;
        let params = Params(Arc::new(valid));
        match declared().find(|param| param.root_only && !is_root && params.flag(param.name)) {
            Some(param) => Err(Refusal::parameter(param.name, "Only root may use this option.")),
            None => Ok(params),
        }
    }
}

/// A lone text is an array of one, if Perl would take it as true.
fn items(param: &Param, value: Sent, release: Release, errors: &mut BTreeMap<String, String>) -> Vec<String> {
    let items = match value {
        Sent::List(items) => items,
        Sent::Text(text) if is_true(&text) => vec![text],
        _ => {
            errors.insert(param.name.to_owned(), "type check ('array') failed".to_owned());
            Vec::new()
        }
    };
    for (index, item) in items.iter().enumerate() {
        let place = format!("{}[{index}]", param.name);
        errors.extend(param.check(&place, item, release).err().map(|reason| (place, reason)));
    }
    items
}

fn scalar(value: Sent, type_name: &str, release: Release) -> Result<String, String> {
    let got = match value {
        Sent::Text(text) => return Ok(text),
        Sent::Boolean(value) if type_name == "boolean" && release >= Release::V9 => {
            return Ok(u8::from(value).to_string());
        }
        Sent::Boolean(_) => "JSON::PP::Boolean",
        Sent::List(_) => "ARRAY",
        Sent::Object => "HASH",
    };
    Err(format!("type check ('{type_name}') failed - got {got}"))
}

#[derive(Default)]
struct Values {
    own: BTreeMap<String, String>,
    arrays: BTreeMap<String, Vec<String>>,
    options: BTreeMap<String, String>,
}

/// A call's parameters, known to be valid.
#[derive(Clone)]
pub(crate) struct Params(Arc<Values>);

impl Params {
    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        self.0.own.get(name).map(String::as_str)
    }

    /// Empty when it was not sent.
    pub(crate) fn text(&self, name: &str) -> &str {
        self.get(name).unwrap_or_default()
    }

    /// The value, if Perl would take it as true.
    pub(crate) fn given(&self, name: &str) -> Option<&str> {
        self.get(name).filter(|text| is_true(text))
    }

    pub(crate) fn flag(&self, name: &str) -> bool {
        self.given(name).is_some()
    }

    pub(crate) fn flag_or(&self, name: &str, default: bool) -> bool {
        self.get(name).map_or(default, is_true)
    }

    pub(crate) fn number<T: FromStr>(&self, name: &str) -> Option<T> {
        self.get(name)?.parse().ok()
    }

    pub(crate) fn list(&self, name: &str) -> Vec<String> {
        options::list(self.text(name))
    }

    pub(crate) fn items(&self, name: &str) -> &[String] {
        self.0.arrays.get(name).map(Vec::as_slice).unwrap_or_default()
    }

    /// Every one but the arrays, with secrets masked.
    pub(crate) fn masked(&self) -> BTreeMap<String, String> {
        let all = self.0.own.iter().chain(&self.0.options);
        all.map(|(name, value)| (name.clone(), if is_secret(name) { MASK.to_owned() } else { value.clone() })).collect()
    }

    /// The guest options among them.
    pub(crate) fn options(&self) -> &BTreeMap<String, String> {
        &self.0.options
    }
}

pub(crate) fn is_true(text: &str) -> bool {
    !matches!(text, "" | "0")
}
