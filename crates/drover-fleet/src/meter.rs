//! Makes a template pay for all that is inside the values that it works on.
//!
//! Jinja charges for a list's own slots. Lists share their items and repeat lazily, so a cheap one may hold billions,
//! and one comparison or conversion to text would visit them all. So each such step first pays for its operands.

use std::collections::BTreeMap;

use minijinja::machinery::{Instruction, Instructions, eval, get_compiled_template, make_string_output};
use minijinja::value::ValueKind;
use minijinja::{AutoEscape, Environment, Error, ErrorKind, State, Template, Value};

use crate::limits::FUEL_WEIGHT;

/// Filters that no template can spell.
const PAY: &str = "$pay";
const PAY_FOR_SEARCH: &str = "$search";
const REMAINDER: &str = "$remainder";

/// The filters, tests and methods that do not look inside their subject.
const SHALLOW: &[&str] = &[
    "attr",
    "d",
    "default",
    "defined",
    "first",
    "get",
    "items",
    "iterable",
    "keys",
    "length",
    "mapping",
    "none",
    "sequence",
    "undefined",
    "values",
];

/// What it takes to make an item of a lazy list, besides visiting it.
const LAZY_ITEM_FUEL: u64 = 4;

/// Has the engine look a filter up by name each time.
const UNCACHED: u8 = u8::MAX;

pub(crate) fn install(environment: &mut Environment<'_>) {
    environment.add_filter(PAY, |state: &State<'_, '_>, operands: Value| pay(state, &operands, usize::MAX));
    // A map finds a key without looking at the rest.
    environment.add_filter(PAY_FOR_SEARCH, |state: &State<'_, '_>, operands: Value| {
        pay(state, &operands, if operands.get_item_by_index(1)?.kind() == ValueKind::Map { 1 } else { 2 })
    });
    environment.add_filter("trim", |state: &State<'_, '_>, text: String, characters: Option<String>| {
        let Some(characters) = characters else { return Ok(text.trim().to_owned()) };
        pay_for_bytes(state, text.len().saturating_mul(characters.len()))?;
        Ok::<_, Error>(text.trim_matches(|character| characters.contains(character)).to_owned())
    });
    environment.add_filter(REMAINDER, remainder);
    environment.set_unknown_method_callback(python_method);
}

/// Renders `template`, and gives its text together with what `read` takes from its last state.
pub(crate) fn render<'e, T>(
    environment: &'e Environment<'e>,
    template: &Template<'e, 'e>,
    variables: Value,
    read: impl FnOnce(&State<'_, '_>) -> T,
) -> Result<(String, T), Error> {
    let instructions = metered(&get_compiled_template(template).instructions);
    let (mut text, no_blocks) = (String::new(), BTreeMap::new());
    let (_, state) =
        eval(environment, &instructions, variables, &no_blocks, &mut make_string_output(&mut text), AutoEscape::None)?;
    Ok((text, read(&state)))
}

fn metered<'s>(original: &Instructions<'s>) -> Instructions<'s> {
    let steps: Vec<_> = (0..).map_while(|at| original.get(at)).map(with_payments).collect();
    let mut starts = vec![0];
    steps.iter().for_each(|step| starts.push(starts.last().copied().unwrap_or(0) + step.len() as u32));

    let mut metered = Instructions::new(original.name(), original.source());
    for (at, step) in (0..).zip(steps) {
        for mut instruction in step {
            if let Some(target) = jump_target(&mut instruction) {
                *target = starts.get(*target as usize).copied().unwrap_or(u32::MAX);
            }
            match original.get_span(at) {
                Some(span) => metered.add_with_span(instruction, span),
                None => metered.add_with_line(instruction, 1),
            };
        }
    }
    metered
}

fn with_payments<'s>(instruction: &Instruction<'s>) -> Vec<Instruction<'s>> {
    use Instruction::*;
    let payment = |filter, count| match count {
        0 => Vec::new(),
        _ => vec![BuildList(Some(count)), ApplyFilter(filter, Some(1), UNCACHED), UnpackList(count)],
    };
    if matches!(instruction, Rem) {
        return [payment(PAY, 2), vec![ApplyFilter(REMAINDER, Some(2), UNCACHED)]].concat();
    }
    let before = match *instruction {
        In => payment(PAY_FOR_SEARCH, 2),
        Add | Mul | StringConcat | Eq | Ne | Gt | Gte | Lt | Lte | CompareAndPreserve(_) => payment(PAY, 2),
        GetItem => payment(PAY, 1),
        BuildList(Some(count)) | BuildTuple(Some(count)) | UnpackLists(count) | MergeKwargs(count) => {
            payment(PAY, count)
        }
        BuildMap(pairs) => payment(PAY, 2 * pairs),
        CallFunction(_, Some(count)) | CallObject(Some(count)) => payment(PAY, count.into()),
        ApplyFilter(name, Some(count), _) | PerformTest(name, Some(count), _) | CallMethod(name, Some(count)) => {
            payment(PAY, usize::from(count).saturating_sub(SHALLOW.contains(&name).into()))
        }
        _ => Vec::new(),
    };
    let after = payment(PAY, matches!(instruction, Mul).into());
    [before, vec![instruction.clone()], after].concat()
}

fn jump_target<'i>(instruction: &'i mut Instruction<'_>) -> Option<&'i mut u32> {
    use Instruction::{BuildMacro, Iterate, Jump, JumpIfFalse, JumpIfFalseOrPop, JumpIfTrueOrPop};
    match instruction {
        Iterate(target)
        | Jump(target)
        | JumpIfFalse(target)
        | JumpIfFalseOrPop(target)
        | JumpIfTrueOrPop(target)
        | BuildMacro(_, target, _) => Some(target),
        _ => None,
    }
}

/// Pays for the first `count` operands, and gives all back in reverse, so that unpacking leaves them as they were.
fn pay(state: &State<'_, '_>, operands: &Value, count: usize) -> Result<Value, Error> {
    let mut operands = Vec::from_iter(operands.try_iter()?);
    for operand in operands.iter().take(count) {
        walk(operand, 0, &mut |value| {
            let lazy_items = Some(value).filter(|value| value.kind() == ValueKind::Iterable).and_then(Value::len);
            state.consume_fuel((lazy_items.unwrap_or(0) as u64).saturating_mul(LAZY_ITEM_FUEL))?;
            pay_for_bytes(state, FUEL_WEIGHT + text_length(value))
        })?;
    }
    operands.reverse();
    Ok(operands.into())
}

/// Visits `value` and each key and value inside it, until `visit` fails.
pub(crate) fn walk(
    value: &Value,
    depth: usize,
    visit: &mut impl FnMut(&Value) -> Result<(), Error>,
) -> Result<(), Error> {
    if depth > drover_yaml::MAX_DEPTH {
        return Err(Error::new(ErrorKind::InvalidOperation, "a value nests too deeply"));
    }
    visit(value)?;
    let Some(object) = value.as_object() else { return Ok(()) };
    let mut inner = |value: Value| walk(&value, depth + 1, visit);
    match value.kind() {
        ValueKind::Map => object
            .try_iter_pairs()
            .into_iter()
            .flatten()
            .try_for_each(|(key, value)| inner(key).and_then(|()| inner(value))),
        _ => object.try_iter().into_iter().flatten().try_for_each(inner),
    }
}

pub(crate) fn pay_for_bytes(state: &State<'_, '_>, bytes: usize) -> Result<(), Error> {
    state.consume_fuel((bytes / FUEL_WEIGHT) as u64)
}

pub(crate) fn text_length(value: &Value) -> usize {
    value.as_str().map_or(0, str::len)
}

/// As in Python, `%` also fills a text in, and has the sign of the divisor.
fn remainder(state: &mut State<'_, '_>, left: Value, right: Value) -> Result<Value, Error> {
    if left.as_str().is_some() {
        let values = if right.kind() == ValueKind::Seq { right.try_iter()?.collect() } else { vec![right] };
        return state.apply_filter("format", &[vec![left], values].concat());
    }
    let whole = left.as_i64().zip(right.as_i64()).filter(|_| left.is_integer() && right.is_integer());
    let result = match (whole, f64::try_from(left).ok().zip(f64::try_from(right).ok())) {
        (Some((a, b)), _) => {
            a.checked_rem(b).map(|rest| Value::from(if rest != 0 && (rest < 0) != (b < 0) { rest + b } else { rest }))
        }
        (None, fractions) => fractions.filter(|(_, b)| *b != 0.0).map(|(a, b)| Value::from(a - b * (a / b).floor())),
    };
    result
        .ok_or_else(|| Error::new(ErrorKind::InvalidOperation, "`%` takes text, or a number and another that is not 0"))
}

/// Methods such as `split`. Some do work that is the product of their operands' sizes.
fn python_method(state: &mut State<'_, '_>, value: &Value, method: &str, arguments: &[Value]) -> Result<Value, Error> {
    let longest_argument = || arguments.iter().map(|argument| argument.to_string().len()).max().unwrap_or_default();
    match (method, value.as_str()) {
        ("format", Some(pattern)) => {
            let longest_argument = longest_argument();
            for (field, _) in pattern.split('{').skip(1).filter_map(|rest| rest.split_once('}')) {
                let numbers = field.split(|character: char| !character.is_ascii_digit());
                let width = numbers.filter_map(|digits| digits.parse().ok()).fold(longest_argument, usize::max);
                pay_for_bytes(state, width.max(FUEL_WEIGHT))?;
            }
        }
        ("zfill", Some(text)) => {
            let width = arguments.first().and_then(Value::as_usize).unwrap_or_default();
            pay_for_bytes(state, width)?;
            return Ok(("0".repeat(width.saturating_sub(text.chars().count())) + text).into());
        }
        ("strip" | "lstrip" | "rstrip", Some(text)) => {
            pay_for_bytes(state, text.len().saturating_mul(longest_argument()))?;
        }
        // Each byte may become an item of a list.
        ("split" | "splitlines", Some(text)) => state.consume_fuel(text.len() as u64 / 4)?,
        _ => {}
    }
    minijinja_contrib::pycompat::unknown_method_callback(state, value, method, arguments)
}
