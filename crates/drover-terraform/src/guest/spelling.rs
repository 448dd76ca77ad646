//! One attribute, to and from Proxmox's text.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use drover_plan::Mark;
use drover_schema::split_list;

use super::seen::Seen;
use crate::schema::{Attribute, Spelling, Wire};
use crate::value::Value;

/// `None` for one that stands for no option.
pub(super) fn read(attribute: &Attribute, seen: &Seen, slot: &str) -> Option<Value> {
    let wire = attribute.wire.as_ref()?;
    let Some(text) = seen.get(&wire.target.replace("{}", slot)) else { return Some(wire.absent.clone()) };
    Some(match wire.spelling {
        Spelling::Joined(_) => split_list(&text).collect(),
        Spelling::Keys => percent_encoding::percent_decode_str(&text).decode_utf8_lossy().trim().lines().collect(),
        Spelling::Environment => Value::Map(
            text.split('\0')
                .filter_map(|it| it.split_once('='))
                .map(|(name, it)| (name.to_owned(), it.into()))
                .collect(),
        ),
        Spelling::Notes => Mark::notes(&text).into(),
        Spelling::Base64 if seen.get("smbios1.base64").is_some_and(|it| it == "1") => {
            STANDARD.decode(&text).map_or(text, |bytes| String::from_utf8_lossy(&bytes).into_owned()).into()
        }
        Spelling::Base64 | Spelling::Plain => attribute.kind.conformed(&text.into()),
    })
}

/// `None` for a value that Proxmox is to have nothing for.
pub(super) fn write(wire: &Wire, value: &Value) -> Option<String> {
    let value = if value.is_null() && wire.absent == Value::Bool(true) { &Value::Bool(false) } else { value };
    let items =
        || value.items().iter().map(Value::as_str).map(str::trim).filter(|it| !it.is_empty()).collect::<Vec<_>>();
    let text = match wire.spelling {
        Spelling::Plain | Spelling::Notes => value.spelled(),
        Spelling::Joined(separator) => items().join(&separator.to_string()),
        Spelling::Keys => items().join("\n"),
        Spelling::Base64 => STANDARD.encode(value.as_str()),
        Spelling::Environment => {
            value.fields().map(|(name, it)| format!("{name}={}", it.as_str())).collect::<Vec<_>>().join("\0")
        }
    };
    Some(text).filter(|text| !text.trim().is_empty() && (wire.is_always_written || *value != wire.absent))
}
