//! Turns a value as written into the value that it stands for: templates, variables and `from_*`.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use drover_plan::{Diagnostic, Origin, Sourced};
use minijinja::{ErrorKind, Value};

use crate::item::{Content, Field, Item};
use crate::jinja::{self, is_template, sole_expression};
use crate::limits::{FUEL_WEIGHT, MAX_TEMPLATE_BYTES, MAX_VALUE_BYTES, TEMPLATE_FUEL, VALUE_WEIGHT};
use crate::outside;
use crate::reader::Reader;
use crate::report::{Outcome, Reported, all, suggest};

pub(crate) const REFERENCE_KEYS: [&str; 3] = ["from_file", "from_env", "from_command"];

/// The names that a guest gives to its templates.
pub(crate) const GUEST_VARIABLES: [&str; 3] = ["name", "index", "item"];

/// The values of [`GUEST_VARIABLES`]. Outside a guest there are none.
#[derive(Clone, Default)]
pub(crate) struct Scope {
    pub(crate) name: Option<Value>,
    pub(crate) index: Option<Value>,
    pub(crate) item: Option<Value>,
}

/// The `vars` of all files. Each is evaluated when first used, so their order is free and an unused command is not run.
#[derive(Default)]
pub(crate) struct Variables {
    written: BTreeMap<String, Item>,
    values: HashMap<String, Outcome<Value>>,
    in_progress: Vec<String>,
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

    pub(crate) fn define(&mut self, name: &str, value: &Item) {
        self.written.insert(name.to_owned(), value.clone());
        // The path of an `include` may have used what this overrides.
        self.values.clear();
    }
}

impl Reader<'_> {
    pub(crate) fn evaluate(&mut self, item: &Item, scope: &Scope) -> Outcome<Item> {
        self.report.spend(VALUE_WEIGHT + item.text().map_or(0, str::len), item.origin)?;
        let content = match &item.content {
            Content::Plain(text) | Content::Text(text) if is_template(text) => {
                return self.render(text, item.origin, scope);
            }
            Content::Null | Content::Plain(_) | Content::Text(_) => return Ok(item.clone()),
            Content::List(items) => Content::List(all(items.iter().map(|item| self.evaluate(item, scope)))?.into()),
            Content::Map(fields) => match fields.iter().find(|field| REFERENCE_KEYS.contains(&field.name())) {
                Some(reference) if fields.len() == 1 => Content::Text(self.fetch(reference, scope)?.into()),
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

    fn render(&mut self, source: &str, origin: Origin, scope: &Scope) -> Outcome<Item> {
        if source.len() > MAX_TEMPLATE_BYTES {
            let summary = format!("a template is longer than {} KiB", MAX_TEMPLATE_BYTES >> 10);
            let diagnostic = Diagnostic::error("limit", summary).at(origin, "this one");
            return Err(self.report.add(diagnostic.help("take long text from a file, with `from_file`")));
        }
        let names =
            self.jinja.compile(source, origin).map_err(|error| self.template_error(&error, None, source, origin))?;
        let variables = all(names
            .iter()
            .filter_map(|name| Some(self.variable(name, scope, origin)?.map(|value| (name.as_str(), value)))))?;
        let rendered = self.jinja.render(origin, &variables).map_err(|error| {
            let is_unset = |name: &&str| variables.binary_search_by_key(name, |(given, _)| given).is_err();
            let unset: Vec<_> = names.iter().map(String::as_str).filter(is_unset).collect();
            self.template_error(&error, self.jinja.undefined_name(&error, source, &unset), source, origin)
        })?;
        let fuel_used = usize::try_from(rendered.fuel_used).unwrap_or(usize::MAX);
        // In a list, two bytes of output may be a whole value.
        let weight_of_byte = if rendered.item.text().is_some() { 1 } else { VALUE_WEIGHT / 4 };
        self.report.spend(rendered.length * weight_of_byte + fuel_used.saturating_mul(FUEL_WEIGHT), origin)?;
        Ok(rendered.item)
    }

    fn variable(&mut self, name: &str, scope: &Scope, used_at: Origin) -> Option<Outcome<Value>> {
        let of_guest = match name {
            "name" => &scope.name,
            "index" => &scope.index,
            "item" => &scope.item,
            _ => &None,
        };
        if let Some(value) = of_guest.clone().or_else(|| self.inputs.vars.get(name).map(|text| jinja::from_plain(text)))
        {
            return Some(Ok(value));
        }
        if let Some(value) = self.variables.values.get(name) {
            return Some(value.clone());
        }
        let written = self.variables.written.get(name)?.clone();
        let value = self.check_link(&self.variables.in_progress.clone(), name, "variables", used_at).and_then(|()| {
            // Its mistakes are its own, and not those of the guest that happens to use it first.
            let guest = self.report.guest.take();
            self.variables.in_progress.push(name.to_owned());
            let value = self.evaluate(&written, &Scope::default());
            self.variables.in_progress.pop();
            self.report.guest = guest;
            value.map(|value| jinja::to_value(&value))
        });
        self.variables.values.insert(name.to_owned(), value.clone());
        Some(value)
    }

    fn template_error(
        &mut self,
        error: &minijinja::Error,
        undefined: Option<&str>,
        source: &str,
        origin: Origin,
    ) -> Reported {
        if error.kind() == ErrorKind::OutOfFuel {
            let diagnostic = Diagnostic::error("limit", format!("a template takes more than {TEMPLATE_FUEL} steps"));
            return self.report.stop(diagnostic.at(origin, "this one").help("make its loops and its result shorter"));
        }
        let is_secret = self.files.is_secret(origin);
        // Braces in a password may be there by chance, with a part of it between them.
        let undefined = undefined.filter(|_| !is_secret || sole_expression(source).is_some());
        let diagnostic = match undefined {
            Some(path) => Diagnostic::error("undefined-variable", format!("`{path}` is not defined"))
                .at(origin, "used here")
                .help(self.help_for_undefined(path)),
            None => {
                let detail = error.detail().filter(|_| !is_secret && !self.files.secrets.is_used_by(source));
                Diagnostic::error("bad-template", format!("a template cannot be rendered: {}", error.kind()))
                    .at(origin, detail.unwrap_or("in this template"))
                    .help(
                        "correct the Jinja; to keep braces as they are, put `{% raw %}` and `{% endraw %}` around them",
                    )
            }
        };
        self.report.add(diagnostic)
    }

    fn help_for_undefined(&self, path: &str) -> String {
        let known = self.variables.written.keys().chain(self.inputs.vars.keys()).map(String::as_str);
        match path {
            "name" | "index" | "item" if !self.variables.in_progress.is_empty() => {
                "`vars` are the same for every guest; put this value in a profile".to_owned()
            }
            "name" => "`name` is a guest's key, so only the values of a guest have it".to_owned(),
            "index" => "only the values of a range, such as `web-(1..3)`, and a guest with `each` have it".to_owned(),
            "item" => "only a guest with `each` has it".to_owned(),
            _ if path.split('.').next() == Some("vars") => "write a variable's name alone, without `vars.`".to_owned(),
            _ if path.contains(['.', '[']) => "add it there, or give a fallback with `| default(...)`".to_owned(),
            _ => suggest(path, known.chain(GUEST_VARIABLES), &format!("add it to `vars`, or pass `--var {path}=...`")),
        }
    }

    /// The text that a `from_*` field stands for.
    fn fetch(&mut self, field: &Field, scope: &Scope) -> Outcome<String> {
        let what = format!("`{}`", field.name());
        let argument = self.evaluate(&field.value, scope)?;
        let origin = argument.origin;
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
