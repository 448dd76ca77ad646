//! Reads a fleet's YAML files into trees, and remembers their text for diagnostics.

use std::collections::HashMap;
use std::path::Path;

use drover_plan::{Diagnostic, Origin};
use drover_yaml::{Document, Node, Span, Value};

use crate::item::{Content, Field, Item, is_raw_lxc_key};
use crate::limits::{MAX_FILES, NODE_WEIGHT};
use crate::outside::read_file;
use crate::report::{Outcome, Report, all, repeated};
use crate::secrets::{ITEM, Secrets};
use crate::sources::Sources;
use crate::{pasted, secret_lines, syntax};

/// What a file is read for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    Fleet,
    Items,
}

#[derive(Default)]
pub(crate) struct Files {
    pub(crate) sources: Sources,
    pub(crate) secrets: Secrets,
    origins: HashMap<(usize, Span), Origin>,
    /// For each file, what its lines suggest is secret, in order.
    suspect_spans: Vec<Vec<Span>>,
    has_broken_file: bool,
}

impl Files {
    /// Reads the file that `named_at` names.
    pub(crate) fn read(
        &mut self,
        path: &Path,
        named_at: Origin,
        purpose: Purpose,
        report: &mut Report,
    ) -> Outcome<Item> {
        if self.sources.file_count() >= MAX_FILES {
            let diagnostic = Diagnostic::error("limit", format!("the fleet has more than {MAX_FILES} files"));
            return Err(report.stop(diagnostic.at(named_at, "this is one too many").help("join some of them")));
        }
        let text = read_file(path, drover_yaml::MAX_BYTES).map_err(|failure| {
            let problem = failure.at(named_at);
            let is_missing_fleet = named_at == Origin::NONE && self.sources.file_count() == 0 && !path.exists();
            report.add(if is_missing_fleet {
                problem.help("name a fleet file with `-f`, or make one with `drover init`")
            } else {
                problem
            })
        })?;
        report.spend(text.len(), named_at)?;
        let parsed = drover_yaml::parse_keeping(&text, &pasted::encoded_notes(&text));
        self.suspect_spans.push(secret_lines::in_any_file(&text));
        let file = self.sources.add_file(path, text);
        let tree = match parsed {
            Ok(document) => self.root(file, &document, report).map(|root| (root, document.duplicates)),
            Err(error) => Err(report.add(match syntax::section_at(&error, self.sources.text(file)) {
                Some((span, content)) => syntax::pasted_section(content, self.origin(file, span)),
                None => {
                    let origin = self.origin(file, error.span.clone());
                    syntax::explain(&error, self.sources.text(file), origin)
                }
            })),
        };
        let (root, duplicates) = tree.inspect_err(|_| self.mask_without_tree(file, purpose))?;
        self.secrets.scan(&root);
        if purpose == Purpose::Items {
            self.secrets.define(ITEM, &root);
        }
        for duplicate in duplicates.into_iter().filter(|duplicate| !is_raw_lxc_key(&duplicate.key)) {
            let [first, again] = [duplicate.first, duplicate.again].map(|span| self.origin(file, span));
            report.add(repeated(&self.quote(&duplicate.key, again), first, again));
        }
        Ok(root)
    }

    fn root(&mut self, file: usize, document: &Document, report: &mut Report) -> Outcome<Item> {
        match &document.root {
            Some(root) => convert(root, &mut |span| self.origin(file, span), report),
            None => Ok(Item::new(Content::Null, self.origin(file, 0..0))),
        }
    }

    fn mask_without_tree(&mut self, file: usize, purpose: Purpose) {
        self.has_broken_file = true;
        if let Some(spans) = self.suspect_spans.get_mut(file) {
            *spans = secret_lines::in_broken_file(self.sources.text(file), purpose == Purpose::Items);
        }
    }

    /// Whether what is written at `origin` must stay out of messages.
    pub(crate) fn is_secret(&self, origin: Origin) -> bool {
        self.secrets.holds(origin) || self.holds_stray_secret(origin)
    }

    /// Whether the key of `field` is really a password, or a piece of one.
    pub(crate) fn is_secret_key(&self, field: &Field) -> bool {
        self.is_secret(field.key.origin) && (field.is_blank() || field.name().contains("password"))
    }

    /// Whether `origin` takes in a secret that YAML did not read as the value of its key.
    fn holds_stray_secret(&self, origin: Origin) -> bool {
        let Some((file, span)) = self.sources.place(origin) else { return false };
        let Some(suspects) = self.suspect_spans.get(file) else { return false };
        let next = suspects.get(suspects.partition_point(|suspect| suspect.end <= span.start));
        next.is_some_and(|suspect| suspect.start < span.end)
    }

    /// `text`, which comes from `origin`, as a message may show it.
    pub(crate) fn quote(&self, text: &str, origin: Origin) -> String {
        const LONGEST: usize = 80;
        if self.is_secret(origin) {
            return "`***`".to_owned();
        }
        // A template that prints a whole item prints its password too, and a URL may have a login.
        let starts = ["{'", "['", "://"].iter().filter_map(|start| Some(text.find(start)? + start.len()));
        let length =
            starts.min().and_then(|end| text.get(..end)).map_or(LONGEST, |start| start.chars().count().min(LONGEST));
        let mut shown = String::new();
        for character in text.chars().take(length) {
            match character {
                '"' | '\'' | '\\' => shown.push(character),
                _ => shown.extend(character.escape_debug()),
            }
        }
        format!("`{shown}{}`", if text.chars().nth(length).is_some() { "..." } else { "" })
    }

    pub(crate) fn into_sources(mut self) -> Sources {
        if self.has_broken_file {
            self.secrets.mark_all_definitions();
        }
        for (file, span) in self.secrets.places().filter_map(|origin| self.sources.place(origin)) {
            let Some(spans) = self.suspect_spans.get_mut(file) else { continue };
            spans.extend(secret_lines::comment_after(self.sources.text(file), span.end));
            spans.push(span);
        }
        for (file, mut spans) in self.suspect_spans.into_iter().enumerate() {
            spans.extend(secret_lines::in_urls(self.sources.text(file)));
            self.sources.mask(file, spans);
        }
        self.sources
    }

    fn origin(&mut self, file: usize, span: Span) -> Origin {
        *self.origins.entry((file, span.clone())).or_insert_with(|| self.sources.add_place(file, span))
    }
}

/// Copies a YAML tree, giving each node the origin of its span.
pub(crate) fn convert(node: &Node, origin_of: &mut dyn FnMut(Span) -> Origin, report: &mut Report) -> Outcome<Item> {
    let origin = origin_of(node.span());
    report.spend(NODE_WEIGHT + node.text().map_or(0, str::len), origin)?;
    let content = match node.value() {
        Value::Null => Content::Null,
        Value::Plain(text) => Content::Plain(text.as_str().into()),
        Value::Quoted(text) => Content::Text(text.as_str().into()),
        Value::List(nodes) => Content::List(all(nodes.iter().map(|node| convert(node, origin_of, report)))?.into()),
        Value::Map(entries) => {
            let fields = entries.iter().map(|entry| {
                let (key, value) = (convert(&entry.key, origin_of, report)?, convert(&entry.value, origin_of, report)?);
                if entry.name().starts_with('\u{a0}') {
                    return Err(report.add(syntax::no_break_indentation(key.origin)));
                }
                Ok(Field { key, value, is_repeat: entry.is_repeat, is_borrowed: entry.is_borrowed })
            });
            Content::Map(all(fields)?.into())
        }
    };
    Ok(Item::new(content, origin))
}
