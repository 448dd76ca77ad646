//! Passes Proxmox's options on to the planner, as they were written.

use std::collections::{HashMap, HashSet};

use drover_plan::{Diagnostic, Origin, Sourced, Written, WrittenOption, is_secret_option, nearest};
use drover_schema::{GuestKind, lookup};

use crate::evaluate::{REFERENCE_KEYS, Scope};
use crate::images::Images;
use crate::item::{Content, Field, Item, is_raw_lxc_key};
use crate::pasted;
use crate::reader::Reader;
use crate::report::{Outcome, all};
use crate::secrets::looks_secret;

/// Reads a layer whose keys are evaluated already, and takes what it withdraws out of the `options` of weaker ones.
/// So does an option that cannot be read, since what it overrides is not wanted either.
pub(crate) fn read<'f>(
    reader: &mut Reader<'_>,
    fields: impl Iterator<Item = &'f Field>,
    scope: &Scope,
    images: &Images,
    options: &mut Vec<WrittenOption>,
) -> (Vec<WrittenOption>, Outcome<()>) {
    let (mut layer, mut withdrawn, mut outcome) = (Vec::new(), HashSet::new(), Ok(()));
    for field in fields {
        match option(reader, field, scope, images).inspect_err(|reported| outcome = Err(*reported)) {
            Ok(Some(option)) => layer.push(option),
            _ => _ = withdrawn.insert(field.name()),
        }
    }
    if !withdrawn.is_empty() {
        let origin = options.last().map_or(Origin::NONE, |last| last.key.origin);
        outcome = reader.report.spend(options.len(), origin).and(outcome);
        options.retain(|weaker| !withdrawn.contains(weaker.key.value.as_str()));
    }
    (join_raw_lines(layer), outcome)
}

/// There is none for `null`, which takes back what weaker layers say.
fn option(reader: &mut Reader<'_>, field: &Field, scope: &Scope, images: &Images) -> Outcome<Option<WrittenOption>> {
    check_not_split(reader, field)?;
    let key = key(field);
    if field.is_withdrawal() {
        return Ok(None);
    }
    if is_secret_option(field.name()) {
        return Ok(Some(WrittenOption::new(key, secret(reader, field, scope)?)));
    }
    if looks_secret(field.name()) {
        // No option has such a name. The planner will say so, and must not have the value to show.
        return Ok(Some(WrittenOption::new(key, Sourced::new(Written::Text(String::new()), field.value.origin))));
    }
    // Proxmox prints `description: # Title` so, and as a blank it would clear the notes.
    if field.is_blank() && reader.files.sources.text_after(key.origin).is_some_and(|rest| rest.starts_with(": #")) {
        return Err(reader.missing_value(key.origin, &reader.quote(&key)));
    }
    if let ("description", Content::Plain(text)) = (field.name(), &field.value.content) {
        if let Some(notes) = pasted::decoded_notes(text) {
            reader.report.spend(notes.len(), field.value.origin)?;
            return Ok(Some(WrittenOption::new(key, Sourced::new(Written::Text(notes), field.value.origin))));
        }
        check_not_cut(reader, &field.value);
    }
    let value = reader.evaluate(&field.value, scope)?;
    let written = match &value.content {
        Content::Null if !field.is_blank() => return Ok(None),
        Content::List(items) => {
            // `[a, "{{ more }}"]` adds a variable's list to this one.
            let items = items.iter().flat_map(Item::one_or_many);
            Written::List(all(items.map(|item| scalar(reader, item, "an item of this list")))?)
        }
        Content::Map(properties) => Written::Map(all(properties.iter().map(|each| match each.name() {
            "image" if is_drive(field.name()) => image(reader, each, images),
            _ => property(reader, each),
        }))?),
        _ => {
            let text = scalar(reader, &value, "this option")?;
            check_not_a_url(reader, field.name(), &text)?;
            Written::Text(text.value)
        }
    };
    Ok(Some(WrittenOption::new(key, Sourced::new(written, value.origin))))
}

/// Refuses a URL where a volume belongs, before any message can repeat its login.
fn check_not_a_url(reader: &mut Reader<'_>, key: &str, text: &Sourced<String>) -> Outcome<()> {
    let usage = match key {
        _ if key == "ostemplate" || key == "import-from" || is_drive(key) && text.value.contains("import-from=") => {
            "`image: NAME` on the guest"
        }
        _ if is_drive(key) && text.value.starts_with("http") => "`{image: NAME}` here",
        _ => return Ok(()),
    };
    let help = format!("put `NAME: {{url: ...}}` under `images`, and {usage}");
    reader.refuse_url(text, &format!("`{key}` takes a volume"), &help)
}

/// Warns of `description: ticket #12`. A comment that is meant as one has a space after its `#`.
fn check_not_cut(reader: &mut Reader<'_>, notes: &Item) {
    let comment = reader.files.sources.text_after(notes.origin).and_then(|rest| rest.strip_prefix(" #"));
    if comment.is_some_and(|comment| comment.starts_with(char::is_alphanumeric)) {
        let diagnostic = Diagnostic::warning("cut-at-comment", "`description` ends at a `#`, which starts a comment")
            .at(notes.origin, "only this is read")
            .help("put the whole text in quotes, or a space after the `#` if it is a comment");
        reader.report.add(diagnostic);
    }
}

fn is_drive(key: &str) -> bool {
    let spec = |key| lookup(GuestKind::Qemu, key);
    spec(key).and_then(|written| spec(written.alias_of().unwrap_or(key))).is_some_and(|spec| spec.is_volume())
}

fn image(reader: &mut Reader<'_>, field: &Field, images: &Images) -> Outcome<WrittenOption> {
    let name = reader.word(&field.value, "`image`")?;
    Ok(WrittenOption::new(key(field), Sourced::new(Written::Image(images.find(reader, &name)?), name.origin)))
}

pub(crate) fn check_not_mistyped_reference(reader: &mut Reader<'_>, field: &Field) -> Outcome<()> {
    if field.name().starts_with("from") && nearest(field.name(), REFERENCE_KEYS).is_some() {
        return Err(reader.unknown_key(field, "a value", &REFERENCE_KEYS, ""));
    }
    Ok(())
}

pub(crate) fn property(reader: &mut Reader<'_>, field: &Field) -> Outcome<WrittenOption> {
    check_not_split(reader, field)?;
    check_not_mistyped_reference(reader, field)?;
    let written = match &field.value.content {
        _ if looks_secret(field.name()) => Written::Text(String::new()),
        Content::List(items) => {
            Written::List(all(items.iter().map(|item| scalar(reader, item, "an item of this list")))?)
        }
        _ => {
            let text = scalar(reader, &field.value, "a property")?;
            check_not_a_url(reader, field.name(), &text)?;
            Written::Text(text.value)
        }
    };
    Ok(WrittenOption::new(key(field), Sourced::new(written, field.value.origin)))
}

fn secret(reader: &mut Reader<'_>, field: &Field, scope: &Scope) -> Outcome<Sourced<Written>> {
    // Only now is it known of a key that was a template.
    reader.files.secrets.mark(&field.value);
    let what = format!("`{}`", field.name());
    if matches!(&field.value.content, Content::Plain(text) if text.starts_with("${") && text.ends_with('}')) {
        let diagnostic =
            Diagnostic::error("bad-value", format!("{what} looks like a shell variable, which is not expanded"))
                .at(field.value.origin, "this very text would be the password")
                .help("write `{from_env: NAME}`, or put it in quotes if it is the password");
        return Err(reader.report.add(diagnostic));
    }
    let value = reader.evaluate(&field.value, scope)?;
    match value.text() {
        Some(text) if !text.is_empty() => Ok(Sourced::new(Written::Text(text.to_owned()), value.origin)),
        None if !value.is_null() => {
            let diagnostic = Diagnostic::error("wrong-shape", format!("{what} must be text"))
                .at(value.origin, format!("this is {}", value.shape()))
                .help("put it in quotes, or use `{from_env: ...}`, `{from_file: ...}` or `{from_command: ...}`");
            Err(reader.report.add(diagnostic))
        }
        _ => Err(reader.missing_value(value.origin, &what)),
    }
}

pub(crate) fn scalar(reader: &mut Reader<'_>, item: &Item, what: &str) -> Outcome<Sourced<String>> {
    match item.content {
        Content::List(_) | Content::Map(_) => Err(reader.wrong_shape(item, what, "a single value")),
        _ => Ok(Sourced::new(item.text().unwrap_or_default().to_owned(), item.origin)),
    }
}

pub(crate) fn key(field: &Field) -> Sourced<String> {
    Sourced::new(field.name().to_owned(), field.key.origin)
}

/// Refuses a key that is really a piece of a value, as in `{net0: virtio,bridge=vmbr0}` and `{cores:2}`.
pub(crate) fn check_not_split(reader: &mut Reader<'_>, field: &Field) -> Outcome<()> {
    let is_piece = field.is_blank() && field.name().contains(['=', ':', ' ']);
    if !is_piece && !reader.files.is_secret_key(field) {
        return Ok(());
    }
    let summary = format!("{} is read as a key", reader.files.quote(field.name(), field.key.origin));
    let diagnostic = Diagnostic::error("split-value", summary)
        .at(field.key.origin, "this is not `key: value`")
        .help("put a space after the `:`; inside `{ }`, a value that holds a comma needs quotes");
    Err(reader.report.add(diagnostic))
}

/// Makes one list of the lines that repeat an `lxc.*` key, since a later option would override an earlier one.
fn join_raw_lines(options: Vec<WrittenOption>) -> Vec<WrittenOption> {
    let into_lines = |value: Sourced<Written>| match value.value {
        Written::List(lines) => lines,
        Written::Text(text) => vec![Sourced::new(text, value.origin)],
        _ => Vec::new(),
    };
    let mut positions = HashMap::new();
    let mut joined: Vec<WrittenOption> = Vec::with_capacity(options.len());
    for option in options {
        let is_raw_line = is_raw_lxc_key(&option.key.value) && !matches!(option.value.value, Written::Map(_));
        let position = is_raw_line.then(|| *positions.entry(option.key.value.clone()).or_insert(joined.len()));
        let Some(first) = position.and_then(|position| joined.get_mut(position)) else {
            joined.push(option);
            continue;
        };
        let earlier = std::mem::replace(&mut first.value.value, Written::List(Vec::new()));
        let mut lines = into_lines(Sourced::new(earlier, first.value.origin));
        lines.extend(into_lines(option.value));
        first.value.value = Written::List(lines);
    }
    joined
}
