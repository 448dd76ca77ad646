//! Reads `user_data`: text as it is, or a map that is written out as a cloud-config.

use drover_plan::{Sourced, UserData};
use drover_yaml::{Data, Line};

use crate::evaluate::Scope;
use crate::item::{Content, Field, Item};
use crate::jinja::from_plain;
use crate::options::check_not_mistyped_reference;
use crate::reader::Reader;
use crate::report::{Outcome, all};
use crate::secrets::looks_secret;

const WHAT: &str = "`user_data`";

pub(crate) fn read(reader: &mut Reader<'_>, field: &Field, scope: &Scope) -> Outcome<Option<Sourced<UserData>>> {
    let (value, holds_secret) = reader.watch_for_secrets(|reader| reader.evaluate(&field.value, scope));
    let value = value?;
    let mut text = match &value.content {
        Content::Null => return Ok(None),
        Content::Map(fields) => format!("#cloud-config\n{}", drover_yaml::write(&lines(reader, fields)?)),
        Content::List(_) => return Err(reader.wrong_shape(&value, WHAT, "a map, or text after a `|`")),
        Content::Plain(text) | Content::Text(text) if text.trim().is_empty() => {
            return Err(reader.missing_value(value.origin, WHAT));
        }
        Content::Plain(text) | Content::Text(text) => text.to_string(),
    };
    // `from_file` takes it off, and a block at the end of the text would lose its own.
    if !text.ends_with('\n') {
        text.push('\n');
    }
    reader.report.spend(text.len(), value.origin)?;
    let mut user_data = UserData::new(text);
    user_data.holds_secret = holds_secret;
    Ok(Some(Sourced::new(user_data, value.origin)))
}

fn lines(reader: &mut Reader<'_>, fields: &[Field]) -> Outcome<Vec<Line>> {
    all(fields.iter().map(|field| {
        check_not_mistyped_reference(reader, field)?;
        let data = match &field.value.content {
            Content::Plain(text) if looks_secret(field.name()) && !is_boolean(text) => Data::Text(text.to_string()),
            _ => data(reader, &field.value)?,
        };
        Ok(Line::Entry(field.name().to_owned(), data))
    }))
}

fn data(reader: &mut Reader<'_>, item: &Item) -> Outcome<Data> {
    Ok(match &item.content {
        Content::Null => Data::Null,
        // As with variables, it is a number only if nothing is lost by that: `0644` and `1.10` stay text.
        Content::Plain(text) if is_boolean(text) || from_plain(text).is_number() => Data::Bare(text.to_string()),
        Content::Plain(text) | Content::Text(text) => Data::Text(text.to_string()),
        Content::List(items) => Data::List(all(items.iter().map(|item| data(reader, item)))?),
        Content::Map(fields) => Data::Map(lines(reader, fields)?),
    })
}

/// The words that cloud-init's own examples use.
fn is_boolean(text: &str) -> bool {
    ["true", "false", "yes", "no", "on", "off"].iter().any(|word| text.eq_ignore_ascii_case(word))
}
