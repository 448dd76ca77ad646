//! Renders one template, and converts between the loader's values and Jinja's.

use std::collections::HashMap;
use std::rc::Rc;

use drover_plan::Origin;
use minijinja::syntax::SyntaxConfig;
use minijinja::value::ValueKind;
use minijinja::{AutoEscape, Environment, Error, ErrorKind, UndefinedBehavior, Value};

use crate::item::{Content, Field, Item};
use crate::limits::TEMPLATE_FUEL;

const LAST_PRINTED: &str = "last printed";

pub(crate) struct Jinja {
    /// Holds each compiled template under the number of its origin.
    environment: Environment<'static>,
    names_used: HashMap<Origin, Result<Rc<[String]>, Rc<Error>>>,
}

pub(crate) struct Rendered {
    pub(crate) item: Item,
    pub(crate) length: usize,
    pub(crate) fuel_used: u64,
}

pub(crate) fn is_template(text: &str) -> bool {
    text.contains('{') && (text.contains("{{") || text.contains("{%"))
}

impl Jinja {
    pub(crate) fn new() -> Self {
        let mut environment = Environment::new();
        environment.set_undefined_behavior(UndefinedBehavior::Strict);
        environment.set_auto_escape_callback(|_| AutoEscape::None);
        environment.set_fuel(Some(TEMPLATE_FUEL));
        environment.set_recursion_limit(drover_yaml::MAX_DEPTH);
        // The default differs between debug and release builds, and messages must not.
        environment.set_debug(true);
        environment.set_syntax(SyntaxConfig::builder().keep_trailing_newline(true).build().unwrap_or_default());
        environment.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
        environment.add_filter("bool", |value: Value| match value.as_str() {
            Some(text) => boolean(text).ok_or_else(|| invalid("`bool` takes true, false, yes, no, on, off, 1 or 0")),
            None if value.is_undefined() => Err(ErrorKind::UndefinedError.into()),
            None => Ok(value.is_true()),
        });
        // It would print every variable.
        environment.remove_global("debug");
        environment.set_formatter(|output, state, value| {
            state.set_temp(LAST_PRINTED, value.clone());
            match value.kind() {
                ValueKind::Bool => Ok(write!(output, "{}", value.is_true())?),
                ValueKind::None => Ok(()),
                // Jinja would print an undefined item as a word.
                ValueKind::Seq | ValueKind::Map => {
                    from_value(value, Origin::NONE, 0).and_then(|_| minijinja::escape_formatter(output, state, value))
                }
                _ => minijinja::escape_formatter(output, state, value),
            }
        });
        Self { environment, names_used: HashMap::new() }
    }

    /// Compiles the template at `origin`, once, and gives the variables that it uses.
    pub(crate) fn compile(&mut self, source: &str, origin: Origin) -> Result<Rc<[String]>, Rc<Error>> {
        let compile = || {
            let name = origin.id().to_string();
            self.environment.add_template_owned(name.clone(), source.to_owned())?;
            let mut names = Vec::from_iter(self.environment.get_template(&name)?.undeclared_variables(false));
            names.sort();
            Ok(names.into())
        };
        self.names_used.entry(origin).or_insert_with(compile).clone()
    }

    /// Renders a compiled template. One that is a single `{{ }}` keeps its value's type, so it may give a list.
    pub(crate) fn render(&self, origin: Origin, variables: &[(&str, Value)]) -> Result<Rendered, Error> {
        let template = self.environment.get_template(&origin.id().to_string())?;
        let captured = template.render_captured(Value::from_pairs(variables.iter().cloned()))?;
        let content = match captured.state().get_temp(LAST_PRINTED) {
            Some(value) if sole_expression(template.source()).is_some() && !value.is_undefined() => {
                from_value(&value, origin, 0)?.content
            }
            _ => Content::Text(captured.output().into()),
        };
        let (fuel_used, _) = captured.state().fuel_levels().unwrap_or_default();
        Ok(Rendered { item: Item::new(content, origin), length: captured.output().len(), fuel_used })
    }

    /// The name or path whose lack caused `error`, given the variables that were `unset`.
    pub(crate) fn undefined_name<'s>(&self, error: &'s Error, source: &str, unset: &[&'s str]) -> Option<&'s str> {
        let detail = error.detail().unwrap_or_default();
        let is_about_undefined = error.kind() == ErrorKind::UndefinedError;
        let named = detail.split('`').nth(1).filter(|path| is_about_undefined && source.contains(path));
        // An operator says only that one of its operands is undefined.
        let culprit = error.range().and_then(|range| source.get(range)).unwrap_or(source);
        let is_culprit =
            |name: &&str| culprit.contains(name) && !self.environment.globals().any(|(global, _)| global == *name);
        named.or_else(|| {
            unset.iter().copied().find(is_culprit).filter(|_| is_about_undefined || detail.contains("undefined"))
        })
    }
}

/// What is between the braces, if `source` is one `{{ }}` and nothing else.
pub(crate) fn sole_expression(source: &str) -> Option<&str> {
    source.trim_end_matches('\n').strip_prefix("{{")?.strip_suffix("}}").filter(|inside| !is_template(inside))
}

pub(crate) fn boolean(text: &str) -> Option<bool> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "yes" | "on" | "y" | "1" => Some(true),
        "false" | "no" | "off" | "n" | "0" => Some(false),
        _ => None,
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

fn from_value(value: &Value, origin: Origin, depth: usize) -> Result<Item, Error> {
    if depth > drover_yaml::MAX_DEPTH {
        return Err(invalid("the result nests too deeply"));
    }
    let inner = |value: &Value| from_value(value, origin, depth + 1);
    let content = match value.kind() {
        ValueKind::Undefined => return Err(ErrorKind::UndefinedError.into()),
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
