//! Renders one template, and converts between the loader's values and Jinja's.

use std::collections::HashMap;
use std::rc::Rc;

use drover_plan::Origin;
use drover_plan::internal::boolean;
use drover_yaml::Span;
use minijinja::syntax::SyntaxConfig;
use minijinja::value::ValueKind;
use minijinja::{AutoEscape, Environment, Error, ErrorKind, Output, State, UndefinedBehavior, Value};

use crate::item::{Content, Field, Item};
use crate::limits::{FILE_FUEL, MAX_TEMPLATE_BYTES, MAX_TEMPLATE_TOKENS, TEMPLATE_FUEL, VALUE_WEIGHT};
use crate::meter;
use crate::sources::lines;
use crate::tokens::Tokens;

/// Ends the name of a template that is a single `{{ }}`.
const SOLE: &str = " sole";

/// Where the value of such a template is kept, in place of being printed.
const RESULT: &str = "result";

/// A failed render does not say how much fuel it used. Trying small tanks first bounds that.
const TANKS: [u64; 4] = [100, 3_000, 50_000, TEMPLATE_FUEL];

pub(crate) struct Jinja {
    /// It holds no template, so that none can include another and run it unmetered.
    environment: Environment<'static>,
    templates: Environment<'static>,
    compiled: HashMap<Origin, Rc<Result<Template, Refusal>>>,
}

/// A compiled template.
pub(crate) struct Template {
    /// Its name in `templates`.
    id: String,
    /// The variables that it uses, sorted.
    pub(crate) names: Vec<String>,
    /// The paths that it tests for truth.
    pub(crate) conditions: Vec<String>,
}

/// Why a template is not compiled.
pub(crate) enum Refusal {
    TooLong,
    TooManyTokens,
    Syntax(Error),
}

pub(crate) fn is_template(text: &str) -> bool {
    text.contains('{') && (text.contains("{{") || text.contains("{%")) && !is_for_cloud_init(text)
}

/// Whether the text declares itself one of cloud-init's own templates, which is rendered in the guest.
fn is_for_cloud_init(text: &str) -> bool {
    let header = text.trim_start().lines().next().unwrap_or_default();
    header.starts_with("##") && header.replace(' ', "").eq_ignore_ascii_case("##template:jinja")
}

impl Jinja {
    pub(crate) fn new() -> Self {
        let mut environment = Environment::new();
        environment.set_undefined_behavior(UndefinedBehavior::Strict);
        environment.set_auto_escape_callback(|_| AutoEscape::None);
        environment.set_recursion_limit(drover_yaml::MAX_DEPTH);
        // The default differs between debug and release builds, and messages must not.
        environment.set_debug(true);
        meter::install(&mut environment);
        environment.add_filter("bool", |value: Value| match value.as_str() {
            Some(text) => boolean(text).ok_or_else(|| invalid("`bool` takes true, false, yes, no, on, off, 1 or 0")),
            None if value.is_undefined() => Err(ErrorKind::UndefinedError.into()),
            None => Ok(value.is_true()),
        });
        environment.add_filter("quote", |text: String| {
            shlex::try_quote(&text).map(String::from).map_err(|_| invalid("`quote` cannot take a zero byte"))
        });
        // It would print every variable.
        environment.remove_global("debug");
        // With it, a loop could nest a value without end, or put one inside itself.
        environment.remove_global("namespace");
        environment.set_formatter(print);
        let mut templates = Environment::empty();
        templates.set_debug(true);
        templates.set_syntax(SyntaxConfig::builder().keep_trailing_newline(true).build().unwrap_or_default());
        Self { environment, templates, compiled: HashMap::new() }
    }

    /// Compiles the template at `origin`, once.
    pub(crate) fn compile(&mut self, source: &str, origin: Origin) -> Rc<Result<Template, Refusal>> {
        let mut compile = || {
            if source.len() > MAX_TEMPLATE_BYTES {
                return Err(Refusal::TooLong);
            }
            let tokens = Tokens::of(source);
            if tokens.code_length() > MAX_TEMPLATE_TOKENS {
                return Err(Refusal::TooManyTokens);
            }
            let id = format!("{}{}", origin.id(), if tokens.is_sole_expression() { SOLE } else { "" });
            self.templates.add_template_owned(id.clone(), tokens.with_products_deferred()).map_err(Refusal::Syntax)?;
            let template = self.templates.get_template(&id).map_err(Refusal::Syntax)?;
            let mut names = Vec::from_iter(template.undeclared_variables(false));
            names.sort();
            Ok(Template { id, names, conditions: tokens.conditions() })
        };
        self.compiled.entry(origin).or_insert_with(|| Rc::new(compile())).clone()
    }

    /// Renders a compiled template, and gives the fuel that this took.
    pub(crate) fn render(
        &mut self,
        template: &Template,
        origin: Origin,
        variables: &[(&str, Value)],
    ) -> (Result<Item, Error>, usize) {
        let mut fuel_used = 0;
        let mut rendered = Err(ErrorKind::OutOfFuel.into());
        for tank in TANKS {
            self.environment.set_fuel(Some(tank));
            rendered = self.render_once(template, origin, variables);
            fuel_used += rendered.as_ref().map_or(tank, |(_, used)| *used);
            if !rendered.as_ref().is_err_and(|error| error.kind() == ErrorKind::OutOfFuel) {
                break;
            }
        }
        (rendered.map(|(item, _)| item), usize::try_from(fuel_used).unwrap_or(usize::MAX))
    }

    fn render_once(
        &self,
        template: &Template,
        origin: Origin,
        variables: &[(&str, Value)],
    ) -> Result<(Item, u64), Error> {
        let template = self.templates.get_template(&template.id)?;
        let variables = Value::from_pairs(variables.iter().cloned());
        let (text, (result, fuel)) = meter::render(&self.environment, &template, variables, |state| {
            (state.get_temp(RESULT), state.fuel_levels())
        })?;
        let item = match result {
            Some(value) => from_value(&value, origin)?,
            None => Item::new(Content::Text(text.into()), origin),
        };
        let (fuel_used, _) = fuel.unwrap_or_default();
        Ok((item, fuel_used))
    }

    pub(crate) fn render_file(
        mut self,
        source: &str,
        variables: &serde_json::Value,
        is_strict: bool,
    ) -> Result<String, (String, Span)> {
        let tokens = Tokens::of(source);
        if tokens.longest_chain() > MAX_TEMPLATE_TOKENS {
            return Err((format!("a tag or a chain of `elif` has more than {MAX_TEMPLATE_TOKENS} parts"), 0..0));
        }
        let placed = |error: Error| {
            let line = lines(source).nth(error.line().unwrap_or(1).saturating_sub(1));
            let words = error.detail().map_or(error.kind().to_string(), |detail| format!("{}: {detail}", error.kind()));
            (words, line.map_or(0..0, |(start, text)| start + text.len() - text.trim_start().len()..start + text.len()))
        };
        self.environment.set_fuel(Some(FILE_FUEL));
        for name in ["json", "yaml"] {
            self.environment.add_filter(name, minijinja::filters::tojson);
        }
        if !is_strict {
            self.environment.set_undefined_behavior(UndefinedBehavior::Lenient);
        }
        self.templates.add_template_owned("file", tokens.with_products_deferred()).map_err(placed)?;
        let template = self.templates.get_template("file").map_err(placed)?;
        let rendered =
            meter::render(&self.environment, &template, Value::from(minijinja::value::Serde(variables)), |_| ());
        rendered.map(|(text, ())| text).map_err(placed)
    }

    /// The name or path whose lack caused `error`, given the variables that were `unset`.
    pub(crate) fn undefined_name<'s>(&self, error: &'s Error, source: &str, unset: &[&'s str]) -> Option<&'s str> {
        let detail = error.detail().unwrap_or_default();
        let is_about_undefined = error.kind() == ErrorKind::UndefinedError;
        let named = detail.split('`').nth(1).filter(|path| is_about_undefined && source.contains(path));
        // An operator says only that one of its operands is undefined.
        let culprit = error.range().and_then(|range| error.template_source()?.get(range)).unwrap_or(source);
        let is_culprit =
            |name: &&str| culprit.contains(name) && !self.environment.globals().any(|(global, _)| global == *name);
        named.or_else(|| {
            unset.iter().copied().find(is_culprit).filter(|_| is_about_undefined || detail.contains("undefined"))
        })
    }
}

/// Prints the value of a `{{ }}`. One that is the whole template keeps its type instead, so it may give a list.
fn print(output: &mut Output<'_>, state: &mut State<'_, '_>, value: &Value) -> Result<(), Error> {
    if value.is_undefined() {
        return minijinja::escape_formatter(output, state, value);
    }
    meter::walk(value, 0, &mut |inner| match inner.is_undefined() {
        // Inside a list, Jinja would print it as a word.
        true => Err(ErrorKind::UndefinedError.into()),
        false => meter::pay_for_bytes(state, VALUE_WEIGHT + meter::text_length(inner)),
    })?;
    if state.name().ends_with(SOLE) {
        state.set_temp(RESULT, value.clone());
        return Ok(());
    }
    match value.kind() {
        ValueKind::Bool => Ok(write!(output, "{}", value.is_true())?),
        ValueKind::None => Ok(()),
        _ => minijinja::escape_formatter(output, state, value),
    }
}

pub(crate) fn to_value(item: &Item) -> Value {
    match &item.content {
        Content::Null => Value::from(()),
        Content::Plain(text) => from_plain(text),
        Content::Text(text) => Value::from(&**text),
        Content::List(items) => items.iter().map(to_value).collect(),
        Content::Map(fields) => {
            Value::from_pairs(fields.iter().map(|field| (to_value(&field.key), to_value(&field.value))))
        }
    }
}

/// A number only if it prints as it was written, so that `0123` and `1.10` come through whole.
pub(crate) fn from_plain(text: &str) -> Value {
    let number = match text {
        "true" | "True" | "TRUE" => return Value::from(true),
        "false" | "False" | "FALSE" => return Value::from(false),
        _ => text.parse::<i64>().map(Value::from).ok(),
    };
    let number = number.or_else(|| text.parse::<f64>().ok().filter(|number| number.is_finite()).map(Value::from));
    number.filter(|number| number.to_string() == text).unwrap_or_else(|| Value::from(text))
}

/// Converts a value that is paid for, and so is bounded in size and depth.
fn from_value(value: &Value, origin: Origin) -> Result<Item, Error> {
    let inner = |value: &Value| from_value(value, origin);
    let content = match value.kind() {
        ValueKind::None => Content::Null,
        ValueKind::Bool => Content::Plain(value.is_true().to_string().into()),
        ValueKind::Number => Content::Plain(value.to_string().into()),
        ValueKind::String => Content::Text(value.to_string().into()),
        ValueKind::Seq | ValueKind::Iterable => {
            Content::List(value.try_iter()?.map(|value| inner(&value)).collect::<Result<_, _>>()?)
        }
        ValueKind::Map => {
            let field = |key| Ok(Field::new(inner(&key)?, inner(&value.get_item(&key)?)?));
            Content::Map(value.try_iter()?.map(field).collect::<Result<_, Error>>()?)
        }
        _ => return Err(invalid("the result is not text, a number, a list or a map")),
    };
    Ok(Item::new(content, origin))
}

fn invalid(detail: &'static str) -> Error {
    Error::new(ErrorKind::InvalidOperation, detail)
}
