//! The state of one load, and the checks of shape that every part of a fleet file needs.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;

use drover_plan::{Diagnostic, Origin, Sourced};

use crate::Inputs;
use crate::evaluate::{Reference, Variables};
use crate::files::Files;
use crate::item::{Content, Field, Item};
use crate::jinja::Jinja;
use crate::limits::{MAX_CHAIN, MAX_NAME_BYTES};
use crate::outside::{self, Fetched};
use crate::report::{Outcome, Report, Reported, all};

pub(crate) struct Reader<'a> {
    pub(crate) inputs: &'a Inputs,
    pub(crate) report: Report,
    pub(crate) files: Files,
    pub(crate) jinja: Jinja,
    pub(crate) variables: Variables,
    /// How many values are being evaluated, each inside the last.
    pub(crate) depth: usize,
    /// Each file is read once and each command is run once, however many guests use it.
    pub(crate) fetched: HashMap<Reference, Fetched>,
    /// Whether a value has come from the environment or a command, since [`Self::watch_for_secrets`] began.
    pub(crate) has_read_secret: bool,
    /// All that has come from there.
    pub(crate) secret_values: BTreeSet<String>,
}

impl<'a> Reader<'a> {
    pub(crate) fn new(inputs: &'a Inputs) -> Self {
        Self {
            inputs,
            report: Report::default(),
            files: Files::default(),
            jinja: Jinja::new(),
            variables: Variables::default(),
            depth: 0,
            fetched: HashMap::new(),
            has_read_secret: false,
            secret_values: BTreeSet::new(),
        }
    }

    /// Reports that `what` is not `expected`, without quoting it.
    pub(crate) fn wrong_shape(&mut self, item: &Item, what: &str, expected: &str) -> Reported {
        let help = match expected.starts_with("a map") {
            true => "write `key: value` lines, indented, with a space after each `:` and no `-`",
            false => "put it in quotes if its `: `, `-` or brackets are part of the text",
        };
        let diagnostic = Diagnostic::error("wrong-shape", format!("{what} must be {expected}"));
        self.report.add(diagnostic.at(item.origin, format!("this is {}", item.shape())).help(help))
    }

    /// Reports a value that is none of those that `what` takes.
    pub(crate) fn bad_value(&mut self, text: &Sourced<String>, what: &str, help: impl Into<String>) -> Reported {
        let summary = format!("{what} cannot be {}", self.quote(text));
        self.report.add(Diagnostic::error("bad-value", summary).at(text.origin, "not understood").help(help))
    }

    pub(crate) fn unknown_key(&mut self, field: &Field, place: &str, known: &[&str], otherwise: &str) -> Reported {
        let summary = format!("{} is not a key of {place}", self.files.quote(field.name(), field.key.origin));
        let help = self.report.suggest(field.name(), known.iter().copied(), otherwise);
        self.report.add(Diagnostic::error("unknown-key", summary).at(field.key.origin, "unknown key").help(help))
    }

    /// Refuses to follow `next` if it is in `chain` already, or if the chain is too long.
    pub(crate) fn check_link(&mut self, chain: &[String], next: &str, what: &str, origin: Origin) -> Outcome<()> {
        if let Some(start) = chain.iter().position(|link| link == next) {
            let cycle = chain.get(start..).unwrap_or_default().join(" -> ");
            let diagnostic = Diagnostic::error("cycle", format!("{what} go round in a circle: {cycle} -> {next}"));
            return Err(self
                .report
                .add(diagnostic.at(origin, "this closes the circle").help("remove one of the links")));
        }
        if chain.len() >= MAX_CHAIN {
            let diagnostic = Diagnostic::error("limit", format!("{what} nest more than {MAX_CHAIN} deep"));
            return Err(self.report.stop(diagnostic.at(origin, "this is one too many").help("shorten the chain")));
        }
        Ok(())
    }

    pub(crate) fn quote(&self, text: &Sourced<String>) -> String {
        self.files.quote(&text.value, text.origin)
    }

    /// The fields of a map. An empty value is an empty map.
    pub(crate) fn map<'i>(&mut self, item: &'i Item, what: &str) -> Outcome<&'i [Field]> {
        match item.content {
            Content::Null | Content::Map(_) => Ok(item.fields()),
            _ => Err(self.wrong_shape(item, what, "a map")),
        }
    }

    /// A scalar that has something in it, without the blanks around it.
    pub(crate) fn word(&mut self, item: &Item, what: &str) -> Outcome<Sourced<String>> {
        match item.text().map(str::trim) {
            Some(text) if !text.is_empty() => Ok(Sourced::new(text.to_owned(), item.origin)),
            None if !item.is_null() => Err(self.wrong_shape(item, what, "a single value")),
            _ => Err(self.missing_value(item.origin, what)),
        }
    }

    /// One word, or a list of them.
    pub(crate) fn words(&mut self, item: &Item, what: &str) -> Outcome<Vec<Sourced<String>>> {
        all(item.one_or_many().iter().map(|item| self.word(item, what)))
    }

    /// Checks a fleet's name or a guest's key. Each is an identity, so it must be just what it looks like.
    pub(crate) fn check_name(&mut self, name: &Sourced<String>, what: &str) -> Outcome<()> {
        if name.value.len() > MAX_NAME_BYTES {
            return Err(self.bad_value(name, what, format!("use at most {MAX_NAME_BYTES} bytes")));
        }
        if !looks_as_it_is(&name.value) {
            return Err(self.bad_value(name, what, "type it again, without curly quotes or invisible characters"));
        }
        Ok(())
    }

    pub(crate) fn missing_value(&mut self, origin: Origin, what: &str) -> Reported {
        let diagnostic = Diagnostic::error("missing-value", format!("{what} has no value")).at(origin, "empty");
        self.report.add(diagnostic.help("give it one; a value that starts with `#` needs quotes"))
    }

    /// Stops a URL, which may hold a login, before a message that would quote it.
    pub(crate) fn refuse_url(&mut self, written: &Sourced<String>, expected: &str, help: &str) -> Outcome<()> {
        if !written.value.contains("://") {
            return Ok(());
        }
        let diagnostic = Diagnostic::error("bad-value", format!("{expected}, not a URL"));
        Err(self.report.add(diagnostic.at(written.origin, "this is a URL").help(help)))
    }

    /// A file that is read only later. It is only warned of, since an earlier step may make it, or none may need it.
    pub(crate) fn existing_file(&mut self, written: &Sourced<String>) -> Outcome<PathBuf> {
        let path = self.path(written)?;
        if !path.is_file() {
            let label = if path.is_dir() { "this is a folder; pack it into a file" } else { "named here" };
            let warning = Diagnostic::warning("unreadable-file", format!("there is no file {}", self.quote(written)));
            self.report
                .add(warning.at(written.origin, label).help("a path is relative to the file that it is written in"));
        }
        Ok(path)
    }

    /// What a path means where it is written.
    pub(crate) fn path(&mut self, written: &Sourced<String>) -> Outcome<PathBuf> {
        self.refuse_url(written, "this takes a path", "download the file, and name the copy")?;
        let directory = self.files.sources.directory(written.origin);
        outside::resolve(&written.value, directory, self.inputs.home.as_deref()).ok_or_else(|| {
            let diagnostic = Diagnostic::error("no-home", "`~` is used, but the home directory is not known");
            self.report.add(diagnostic.at(written.origin, "used here").help("set `HOME`, or write the whole path"))
        })
    }
}

/// Whether a fleet file can have this as its `fleet`.
pub fn is_fleet_name(name: &str) -> bool {
    (1..=MAX_NAME_BYTES).contains(&name.len()) && name.trim() == name && looks_as_it_is(name)
}

fn looks_as_it_is(name: &str) -> bool {
    let is_unseen = |character: char| character.escape_debug().len() > 1 && !"\"'\\".contains(character);
    !name.contains(is_unseen) && !name.contains(['\u{2018}', '\u{2019}', '\u{201c}', '\u{201d}'])
}
