//! Renders a value's template with the variables that it uses, and explains why one fails.

use drover_plan::{Diagnostic, Origin};
use minijinja::{ErrorKind, Value};

use crate::evaluate::{GUEST_VARIABLES, Scope};
use crate::item::Item;
use crate::jinja::Refusal;
use crate::limits::{FUEL_WEIGHT, MAX_TEMPLATE_BYTES, MAX_TEMPLATE_TOKENS, TEMPLATE_FUEL};
use crate::reader::Reader;
use crate::report::{Outcome, Reported, all};
use crate::tokens::Tokens;
use drover_plan::internal::boolean;

impl Reader<'_> {
    pub(crate) fn render(&mut self, source: &str, origin: Origin, scope: &Scope) -> Outcome<Item> {
        let compiled = self.jinja.compile(source, origin);
        let template = compiled.as_ref().as_ref().map_err(|refusal| self.refuse_template(refusal, source, origin))?;
        let variables = all(template
            .names
            .iter()
            .filter_map(|name| Some(self.variable(name, scope, origin)?.map(|value| (name.as_str(), value)))))?;
        let given = |name: &str| {
            let position = variables.binary_search_by_key(&name, |(given, _)| given).ok()?;
            variables.get(position).map(|(_, value)| value.clone())
        };
        all(template.conditions.iter().map(|path| self.check_condition(path, given, origin)))?;

        let (rendered, fuel_used) = self.jinja.render(template, origin, &variables);
        self.report.spend(fuel_used.saturating_mul(FUEL_WEIGHT), origin)?;
        let item = rendered.map_err(|error| {
            let unset: Vec<_> =
                template.names.iter().map(String::as_str).filter(|name| given(name).is_none()).collect();
            self.template_error(&error, self.jinja.undefined_name(&error, source, &unset), source, origin)
        })?;
        self.report.spend(item.text().map_or(0, str::len), origin)?;
        Ok(item)
    }

    /// Refuses to test `no`, `off` or a quoted `false`: it stays text here, and to Jinja any text is true.
    fn check_condition(&mut self, path: &str, given: impl Fn(&str) -> Option<Value>, origin: Origin) -> Outcome<()> {
        let mut steps = path.split('.');
        let value =
            steps.next().and_then(given).and_then(|root| steps.try_fold(root, |at, step| at.get_attr(step).ok()));
        if value.as_ref().and_then(Value::as_str).and_then(boolean) != Some(false) {
            return Ok(());
        }
        let diagnostic = Diagnostic::error("text-as-condition", format!("`{path}` reads as false, but is text"))
            .at(origin, "to Jinja, any text is true")
            .help(format!("write `{path} | bool` here, or give it as an unquoted `false`"));
        Err(self.report.add(diagnostic))
    }

    fn refuse_template(&mut self, refusal: &Refusal, source: &str, origin: Origin) -> Reported {
        let (summary, help) = match refusal {
            Refusal::Syntax(error) => return self.template_error(error, None, source, origin),
            Refusal::TooLong => (
                format!("a template is longer than {} KiB", MAX_TEMPLATE_BYTES >> 10),
                "take long text from a file, with `from_file`",
            ),
            Refusal::TooManyTokens => (
                format!("a template has more than {MAX_TEMPLATE_TOKENS} names, values and operators"),
                "move parts of it to `vars`",
            ),
        };
        self.report.add(Diagnostic::error("limit", summary).at(origin, "this one").help(help))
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
        let is_meant = |path: &str| source.contains('\n') && source.contains(&format!("{{{{ {path}"));
        let undefined =
            undefined.filter(|path| !is_secret || is_meant(path) || Tokens::of(source).is_sole_expression());
        let diagnostic = match undefined {
            Some(path) => Diagnostic::error("undefined-variable", format!("`{path}` is not defined"))
                .at(origin, "used here")
                .help(self.help_for_undefined(path)),
            None => {
                let detail = error.detail().filter(|_| !is_secret && !self.files.secrets.is_used_by(source));
                let help = match source.contains('\u{a0}') {
                    true => "it holds a no-break space, as text from a web page may; type plain spaces",
                    false => {
                        "correct the Jinja; to keep braces as they are, put `{% raw %}` and `{% endraw %}` around them"
                    }
                };
                Diagnostic::error("bad-template", format!("a template cannot be rendered: {}", error.kind()))
                    .at(origin, detail.unwrap_or("in this template"))
                    .help(help)
            }
        };
        self.report.add(diagnostic)
    }

    fn help_for_undefined(&mut self, path: &str) -> String {
        let known = self.variables.names().chain(self.inputs.vars.keys().map(String::as_str));
        match path {
            "name" | "index" | "item" if self.variables.is_evaluating() => {
                "`vars` are the same for every guest; put this value in a profile".to_owned()
            }
            "name" => "`name` is a guest's key, so only the values of a guest have it".to_owned(),
            "index" => "only the values of a range, such as `web-(1..3)`, and a guest with `each` have it".to_owned(),
            "item" => "only a guest with `each` has it".to_owned(),
            _ if path.split('.').next() == Some("vars") => "write a variable's name alone, without `vars.`".to_owned(),
            _ if path.contains(['.', '[']) => "add it there, or give a fallback with `| default(...)`".to_owned(),
            _ => self.report.suggest(
                path,
                known.chain(GUEST_VARIABLES),
                &format!("add it to `vars`, or pass `--var {path}=...`"),
            ),
        }
    }
}
