//! Turns a value as written into the value that it stands for: templates, variables and `from_*`.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::PathBuf;

use drover_plan::{Diagnostic, Origin, Sourced};
use minijinja::Value;

use crate::item::{Content, Field, Item};
use crate::jinja::{self, is_template};
use crate::limits::{MAX_EVALUATION_DEPTH, MAX_VALUE_BYTES, VALUE_WEIGHT};
use crate::outside;
use crate::reader::Reader;
use crate::report::{Outcome, Reported, all};

pub(crate) const REFERENCE_KEYS: [&str; 3] = ["from_file", "from_env", "from_command"];

/// The names that a guest gives to its templates.
pub(crate) const GUEST_VARIABLES: [&str; 3] = ["name", "index", "item"];

/// The values of [`GUEST_VARIABLES`]. Outside a guest there are none.
#[derive(Clone, Default)]
pub(crate) struct Scope {
    pub(crate) name: Option<Value>,
    pub(crate) index: Option<Value>,
    pub(crate) item: Option<Value>,
    /// Whether a part of the list of items came from the environment or a command.
    pub(crate) item_holds_secret: bool,
}

/// The `vars` of all files. Each is evaluated when first used, so their order is free and an unused command is not run.
#[derive(Default)]
pub(crate) struct Variables {
    written: BTreeMap<String, Item>,
    values: HashMap<String, Outcome<Value>>,
    /// Those of which a part came from the environment or a command.
    holding_secrets: HashSet<String>,
    in_progress: Vec<String>,
    inputs_used: HashSet<String>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Reference {
    File(PathBuf),
    Command { command_line: Vec<String>, directory: PathBuf },
}

impl Variables {
    pub(crate) fn origin(&self, name: &str) -> Option<Origin> {
        self.written.get(name).map(|item| item.origin)
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.written.keys().map(String::as_str)
    }

    /// Whether the value being evaluated is a variable's.
    pub(crate) fn is_evaluating(&self) -> bool {
        !self.in_progress.is_empty()
    }

    pub(crate) fn define(&mut self, name: &str, value: &Item) {
        self.written.insert(name.to_owned(), value.clone());
        // The path of an `include` may have used what this overrides.
        self.values.clear();
    }
}

impl Reader<'_> {
    pub(crate) fn evaluate(&mut self, item: &Item, scope: &Scope) -> Outcome<Item> {
        self.report.spend(VALUE_WEIGHT + item.text().map_or(0, str::len), item.origin)?;
        if self.depth >= MAX_EVALUATION_DEPTH {
            let summary =
                format!("with the variables that it uses, a value nests more than {MAX_EVALUATION_DEPTH} deep");
            let diagnostic = Diagnostic::error("limit", summary).at(item.origin, "the limit is passed here");
            return Err(self.report.stop(diagnostic.help("nest less deeply")));
        }
        self.depth += 1;
        let value = self.evaluate_content(item, scope);
        self.depth -= 1;
        value
    }

    /// Also tells whether `read` took anything from the environment or a command, through variables too.
    pub(crate) fn watch_for_secrets<T>(&mut self, read: impl FnOnce(&mut Self) -> T) -> (T, bool) {
        let before = std::mem::take(&mut self.has_read_secret);
        let value = read(self);
        let has_read_secret = self.has_read_secret;
        self.has_read_secret |= before;
        (value, has_read_secret)
    }

    /// Reads what can be done without, and reports nothing if that fails.
    pub(crate) fn if_possible<T>(&mut self, read: impl FnOnce(&mut Self) -> Outcome<T>) -> Option<T> {
        let problems = self.report.len();
        let value = read(self).ok();
        if self.report.len() > problems {
            self.report.truncate(problems);
            // The next use of a variable that failed here must say why.
            self.variables.values.retain(|_, value| value.is_ok());
        }
        value
    }

    fn evaluate_content(&mut self, item: &Item, scope: &Scope) -> Outcome<Item> {
        let content = match &item.content {
            Content::Plain(text) | Content::Text(text) if is_template(text) => {
                return self.render(text, item.origin, scope);
            }
            Content::Null | Content::Plain(_) | Content::Text(_) => return Ok(item.clone()),
            Content::List(items) => Content::List(all(items.iter().map(|item| self.evaluate(item, scope)))?.into()),
            Content::Map(fields) => match fields.iter().find(|field| REFERENCE_KEYS.contains(&field.name())) {
                Some(reference) if fields.len() == 1 => {
                    let text = self.fetch(reference, scope)?;
                    self.secret_values
                        .extend((reference.name() != "from_file" && !text.is_empty()).then(|| text.clone()));
                    Content::Text(text.into())
                }
                Some(reference) => {
                    let summary = format!("`{}` must be alone in its map", reference.name());
                    let diagnostic = Diagnostic::error("wrong-shape", summary)
                        .at(reference.key.origin, "this gives the whole value")
                        .help("remove the other keys; inside `{ }`, a value that holds a comma needs quotes");
                    return Err(self.report.add(diagnostic));
                }
                None => {
                    let keyed = self.evaluate_keys(fields, scope);
                    let fields = keyed.into_iter().map(|field| {
                        field.and_then(|field| Ok(Field { value: self.evaluate(&field.value, scope)?, ..field }))
                    });
                    Content::Map(all(fields)?.into())
                }
            },
        };
        Ok(Item::new(content, item.origin))
    }

    pub(crate) fn evaluate_word(&mut self, item: &Item, scope: &Scope, what: &str) -> Outcome<Sourced<String>> {
        let item = self.evaluate(item, scope)?;
        self.word(&item, what)
    }

    /// Renders the keys of a map and leaves its values as written. A repeated key is a failure.
    pub(crate) fn evaluate_keys(&mut self, fields: &[Field], scope: &Scope) -> Vec<Outcome<Field>> {
        let has_templates = fields.iter().any(|field| is_template(field.name()));
        let mut seen = HashMap::new();
        let evaluate_key = |field: &Field| {
            let key = self.evaluate(&field.key, scope)?;
            let Some(name) = key.text() else { return Err(self.wrong_shape(&key, "a key", "text")) };
            if !crate::item::is_raw_lxc_key(name) {
                if field.is_repeat {
                    return Err(Reported);
                }
                if has_templates && let Some(first) = seen.insert(name.to_owned(), key.origin) {
                    let what = self.files.quote(name, key.origin);
                    return Err(self.report.add(crate::report::repeated(&what, first, key.origin)));
                }
            }
            Ok(Field { key, ..field.clone() })
        };
        fields.iter().map(evaluate_key).collect()
    }

    /// The value of `name` in a template, if there is such a variable.
    pub(crate) fn variable(&mut self, name: &str, scope: &Scope, used_at: Origin) -> Option<Outcome<Value>> {
        match name {
            "name" => return scope.name.clone().map(Ok),
            "index" => return scope.index.clone().map(Ok),
            "item" => {
                self.has_read_secret |= scope.item_holds_secret;
                return scope.item.clone().map(Ok);
            }
            _ => {}
        }
        if let Some((name, text)) = self.inputs.vars.get_key_value(name) {
            self.variables.inputs_used.insert(name.clone());
            return Some(Ok(jinja::from_plain(text)));
        }
        if let Some(value) = self.variables.values.get(name) {
            self.has_read_secret |= self.variables.holding_secrets.contains(name);
            return Some(value.clone());
        }
        let written = self.variables.written.get(name)?.clone();
        let value = self.check_link(&self.variables.in_progress.clone(), name, "variables", used_at).and_then(|()| {
            // Its mistakes are its own, and not those of the guest that happens to use it first.
            let guest = self.report.guest.take();
            self.variables.in_progress.push(name.to_owned());
            let (value, holds_secret) = self.watch_for_secrets(|reader| reader.evaluate(&written, &Scope::default()));
            self.variables.holding_secrets.extend(holds_secret.then(|| name.to_owned()));
            self.variables.in_progress.pop();
            self.report.guest = guest;
            value.map(|value| jinja::to_value(&value))
        });
        self.variables.values.insert(name.to_owned(), value.clone());
        Some(value)
    }

    /// Warns of each `--var` that the fleet neither declares nor uses, which is most likely mistyped.
    pub(crate) fn check_inputs_used(&mut self) {
        for name in self.inputs.vars.keys() {
            if self.variables.origin(name).is_none() && !self.variables.inputs_used.contains(name) {
                let summary = format!("`--var` sets {}, which nothing uses", self.files.quote(name, Origin::NONE));
                let help = self.report.suggest(name, self.variables.names(), "check its spelling, or leave it out");
                self.report.add(Diagnostic::warning("unused-variable", summary).help(help));
            }
        }
    }

    /// The text that a `from_*` field stands for.
    fn fetch(&mut self, field: &Field, scope: &Scope) -> Outcome<String> {
        let what = format!("`{}`", field.name());
        let argument = self.evaluate(&field.value, scope)?;
        let origin = argument.origin;
        self.has_read_secret |= field.name() != "from_file";
        let directory = self.files.sources.directory(origin).to_owned();
        let reference = match (field.name(), &argument.content) {
            ("from_env", _) => {
                let name = self.word(&argument, &what)?;
                return self.environment_variable(&name);
            }
            ("from_file", _) => {
                let written = self.word(&argument, &what)?;
                Reference::File(self.path(&written)?)
            }
            (_, Content::List(_)) => {
                let command_line = self.words(&argument, &what)?.into_iter().map(|word| word.value).collect();
                Reference::Command { command_line, directory }
            }
            _ => Reference::Command { command_line: outside::in_shell(&self.word(&argument, &what)?.value), directory },
        };
        let fetched = self.fetched.entry(reference).or_insert_with_key(|reference| {
            let text = match reference {
                Reference::File(path) => outside::read_file(path, MAX_VALUE_BYTES),
                Reference::Command { command_line, directory } => {
                    outside::run(command_line, directory, &self.inputs.environment)
                }
            }?;
            Ok(text.replace("\r\n", "\n").trim_end_matches('\n').to_owned())
        });
        let text = fetched.clone().map_err(|mut failure| {
            let is_secret = |part: &Item| {
                self.files.is_secret(part.origin) || part.text().is_some_and(|text| self.files.secrets.is_used_by(text))
            };
            if field.value.one_or_many().iter().any(is_secret) {
                failure.complaint = None;
            }
            self.report.add(failure.at(origin))
        })?;
        self.report.spend(text.len(), origin)?;
        Ok(text)
    }

    fn environment_variable(&mut self, name: &Sourced<String>) -> Outcome<String> {
        if let Some(text) = self.inputs.environment.get(&name.value) {
            self.report.spend(text.len(), name.origin)?;
            return Ok(text.clone());
        }
        let help = match name.value.starts_with('$') {
            true => "write the name without `$`",
            false => "export it before you run drover",
        };
        let summary = format!("the environment variable {} is not set", self.quote(name));
        Err(self.report.add(Diagnostic::error("unset-variable", summary).at(name.origin, "read here").help(help)))
    }
}
