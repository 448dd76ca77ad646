//! Reads `ha`, whose maps merge property by property.

use drover_plan::{Sourced, Written, WrittenOption};

use crate::evaluate::Scope;
use crate::item::{Content, Field};
use crate::options;
use crate::reader::Reader;
use crate::report::{Outcome, all};
use drover_plan::internal::boolean;

/// Lays one layer's `ha` over that of the weaker ones.
pub(crate) fn read(
    reader: &mut Reader<'_>,
    field: &Field,
    scope: &Scope,
    weaker: Option<Sourced<Written>>,
) -> Outcome<Option<Sourced<Written>>> {
    let value = reader.evaluate(&field.value, scope)?;
    let inherited = match weaker.as_ref().map(|weaker| &weaker.value) {
        Some(Written::Map(properties)) => Some(properties),
        _ => None,
    };
    let written = match &value.content {
        Content::Null => return Ok(None),
        Content::List(_) => return Err(reader.wrong_shape(&value, "`ha`", "a map, `true` or `false`")),
        Content::Map(fields) => {
            let is_kept = |weaker: &&WrittenOption| value.field(&weaker.key.value).is_none();
            let kept = inherited.into_iter().flatten().filter(is_kept).cloned();
            let given = fields.iter().filter(|field| !field.is_withdrawal());
            Written::Map(kept.chain(all(given.map(|field| options::property(reader, field)))?).collect())
        }
        Content::Plain(_) | Content::Text(_) => match reader.word(&value, "`ha`")?.value {
            word if inherited.is_some() && boolean(&word) == Some(true) => return Ok(weaker),
            word => Written::Text(word),
        },
    };
    Ok(Some(Sourced::new(written, value.origin)))
}
