//! Reads Salt's YAML files, with those that they include, and remembers their lines.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use drover_fleet::{Sources, internal};
use drover_plan::{Diagnostic, Origin};
use drover_yaml::{Node, Span, Value};

use crate::tree::{Content, Field, Fields, Tree};

const MOST_FILES: usize = 2_000;
const LONGEST_CHAIN: usize = 32;
/// What Salt gives a template, and only Salt can.
const SALTS_OWN: [&str; 8] = ["salt", "grains", "pillar", "opts", "import", "include", "load", "do"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Settings,
    /// It is rendered first.
    Map,
}

pub(crate) struct Files {
    pub(crate) sources: Sources,
    pub(crate) problems: Vec<Diagnostic>,
    home: Option<PathBuf>,
    count: usize,
    /// The files that are being read, each included by the one before.
    chain: Vec<PathBuf>,
    places: HashMap<(usize, Span), Origin>,
}

pub(crate) fn is_secret_key(key: &str) -> bool {
    key != "token_name" && internal::looks_secret(key) || ["priv_key", "master_pem"].contains(&key)
}

impl Files {
    pub(crate) fn new(home: Option<PathBuf>) -> Self {
        let (sources, problems, count, chain, places) = Default::default();
        Self { sources, problems, home, count, chain, places }
    }

    /// A file that may be missing, then the `*.conf` in the folder of this name beside it, then what it includes.
    pub(crate) fn read_with_folder(&mut self, path: &Path, folder: &str) -> Fields {
        let mut fields =
            if path.exists() { self.read_one(path, Origin::NONE, Kind::Settings) } else { Fields::default() };
        let usual = fields.take("default_include").unwrap_or_else(|| Tree::unwritten(&format!("{folder}/*.conf")));
        for patterns in [Some(usual), fields.take("include")].iter().flatten() {
            let included = self.included(patterns, path, Kind::Settings);
            fields.0.extend(included.0);
        }
        fields
    }

    /// As in Salt, an included file's entry takes the place of the including one's, and included ones are merged.
    pub(crate) fn read(&mut self, path: &Path, named_at: Origin, kind: Kind) -> Fields {
        let real = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        if self.chain.contains(&real) || self.chain.len() >= LONGEST_CHAIN {
            let problem = Diagnostic::error("include-cycle", format!("`{}` includes itself", path.display()));
            self.problems.push(problem.at(named_at, format!("or is more than {LONGEST_CHAIN} includes deep")));
            return Fields::default();
        }
        self.chain.push(real);
        let mut fields = self.read_one(path, named_at, kind);
        if let Some(patterns) = fields.take("include") {
            let included = self.included(&patterns, path, kind);
            match kind {
                Kind::Settings => fields.0.extend(included.0),
                Kind::Map => join(&mut fields, &included),
            }
        }
        self.chain.pop();
        fields
    }

    fn included(&mut self, patterns: &Tree, including: &Path, kind: Kind) -> Fields {
        let mut all = Fields::default();
        for pattern in patterns.items() {
            let text = pattern.text().unwrap_or_default();
            let (folder, rest) = match (text.strip_prefix("~/"), &self.home) {
                (Some(rest), Some(home)) => (home.as_path(), rest),
                _ => (including.parent().unwrap_or(Path::new("")), text),
            };
            let whole = Path::new(&glob::Pattern::escape(&folder.to_string_lossy())).join(rest);
            let options = glob::MatchOptions { require_literal_leading_dot: true, ..Default::default() };
            let paths: Vec<_> =
                glob::glob_with(&whole.to_string_lossy(), options).into_iter().flatten().flatten().collect();
            if paths.is_empty() && pattern.origin != Origin::NONE {
                // A hard map would destroy the guests of a part that is missing.
                let is_needed = kind == Kind::Map && !text.contains(['*', '?']);
                let problem = if is_needed { Diagnostic::error } else { Diagnostic::warning };
                self.problems
                    .push(problem("unreadable-file", "nothing is included").at(pattern.origin, "no file matches"));
            }
            for path in paths {
                if self.count <= MOST_FILES {
                    join(&mut all, &self.read(&path, pattern.origin, kind));
                }
            }
        }
        all
    }

    fn read_one(&mut self, path: &Path, named_at: Origin, kind: Kind) -> Fields {
        self.count += 1;
        let fields = match self.count > MOST_FILES {
            true => Err(Diagnostic::error("limit", format!("there are more than {MOST_FILES} files"))),
            false => internal::read_text(path, named_at).and_then(|text| self.parse(path, &text, kind)),
        };
        fields.map_err(|problem| self.problems.push(problem)).unwrap_or_default()
    }

    fn parse(&mut self, path: &Path, text: &str, kind: Kind) -> Result<Fields, Diagnostic> {
        let renderers = text.lines().next().and_then(|line| line.strip_prefix("#!"));
        let is_rendered = renderers.map_or(kind == Kind::Map, |names| names.contains("jinja"));
        if !is_rendered || !["{{", "{%", "{#"].iter().any(|opening| text.contains(opening)) {
            return self.tree(path, text);
        }
        match internal::render(text, &serde_json::json!({}), true) {
            Ok(rendered) => self.tree(Path::new(&format!("{} (rendered)", path.display())), &rendered),
            Err((why, span)) => {
                let line = text.get(span.clone()).unwrap_or_default();
                let mut words = line.split(|character: char| !character.is_alphanumeric());
                let problem = match words.any(|word| SALTS_OWN.contains(&word)) {
                    true => Diagnostic::error("needs-salt", "this template needs Salt itself")
                        .help("drover has no Salt modules, grains, pillar, imports, `load_yaml` or `do`; write the value in the file"),
                    false => Diagnostic::error("template", "this template cannot be rendered"),
                };
                let file = internal::add_file(&mut self.sources, path, text, None);
                Err(problem.at(self.place(file, span), why))
            }
        }
    }

    fn tree(&mut self, path: &Path, text: &str) -> Result<Fields, Diagnostic> {
        let document = drover_yaml::parse(text).map_err(|error| {
            let file = internal::add_file(&mut self.sources, path, text, None);
            internal::syntax_error(&error, text, self.place(file, error.span.clone()))
        })?;
        let mut secrets = Vec::new();
        document.root.iter().for_each(|root| find_secrets(root, &mut secrets));
        let file = internal::add_file(&mut self.sources, path, text, Some(secrets));
        for duplicate in document.duplicates {
            let problem = Diagnostic::error("repeated-key", "a key is written twice")
                .at(self.place(file, duplicate.again), "again here")
                .at(self.place(file, duplicate.first), "first here");
            self.problems.push(problem.help("keep one; Salt refuses this too"));
        }
        match document.root.map(|root| self.convert(file, &root)) {
            None | Some(Tree { content: Content::Null, .. }) => Ok(Fields::default()),
            Some(root) => root.fields().cloned().ok_or_else(|| {
                Diagnostic::error("invalid-value", "the file must be a map")
                    .at(root.origin, "expected `name: value` lines")
            }),
        }
    }

    fn convert(&mut self, file: usize, node: &Node) -> Tree {
        let origin = self.place(file, node.span());
        let content = match node.value() {
            Value::Null => Content::Null,
            Value::Plain(text) => Content::Plain(text.as_str().into()),
            Value::Quoted(text) => Content::Quoted(text.as_str().into()),
            Value::List(items) => Content::List(items.iter().map(|item| self.convert(file, item)).collect()),
            Value::Map(entries) => {
                let field = |entry: &drover_yaml::Entry| {
                    let key = self.place(file, entry.key.span());
                    if entry.name().starts_with('\u{a0}') {
                        let problem = Diagnostic::error("yaml-syntax", "a no-break space is used to indent");
                        self.problems.push(problem.at(key, "YAML takes it for a letter").help("indent with spaces"));
                    }
                    (entry.name().to_owned(), Field { key, value: self.convert(file, &entry.value) })
                };
                Content::Map(Fields(entries.iter().map(field).collect()).into())
            }
        };
        Tree { content, origin }
    }

    fn place(&mut self, file: usize, span: Span) -> Origin {
        *self.places.entry((file, span.clone())).or_insert_with(|| internal::add_place(&mut self.sources, file, span))
    }
}

/// Merges, and joins two lists under one key, as when two maps name one profile.
fn join(fields: &mut Fields, later: &Fields) {
    let mut later = later.clone();
    for (key, field) in &mut later.0 {
        let earlier = fields.get(key).filter(|it| it.fields().is_none() || field.value.fields().is_none());
        if let Some(earlier) =
            earlier.filter(|it| [it, &&field.value].iter().any(|it| matches!(it.content, Content::List(_))))
        {
            field.value.content = Content::List([earlier, &field.value].into_iter().flat_map(as_items).collect());
        }
    }
    fields.merge(&later);
}

/// A map becomes a list of maps with one key each.
fn as_items(value: &Tree) -> Vec<Tree> {
    let alone = |(key, field): (&str, &Field)| Tree::of_fields(Fields([(key.to_owned(), field.clone())].into()));
    value.fields().map_or_else(|| value.items().to_vec(), |fields| fields.in_order().into_iter().map(alone).collect())
}

fn find_secrets(node: &Node, spans: &mut Vec<Span>) {
    match node.value() {
        Value::List(items) => items.iter().for_each(|item| find_secrets(item, spans)),
        Value::Map(entries) => entries.iter().for_each(|entry| match entry.value.text() {
            Some(_) if is_secret_key(entry.name()) => spans.push(entry.value.span()),
            _ => find_secrets(&entry.value, spans),
        }),
        _ => {}
    }
}
