//! Reads `raw`: options that are passed to Proxmox unchecked.

use drover_plan::{Diagnostic, Sourced, Written, WrittenOption};

use crate::item::{Field, Item};
use crate::options::{check_not_split, key, scalar};
use crate::reader::Reader;
use crate::report::{Outcome, all, repeated};
use crate::secrets::looks_secret;

/// Reads a layer's evaluated `raw`, and takes what it replaces out of the `options` of weaker layers. The layer's
/// checked options are `own`.
pub(crate) fn read(
    reader: &mut Reader<'_>,
    raw: &Item,
    own: &[&Field],
    options: &mut Vec<WrittenOption>,
) -> Outcome<Vec<WrittenOption>> {
    let fields = reader.map(raw, "`raw`")?;
    let given = all(fields.iter().filter(|field| !field.is_withdrawal()).map(|field| option(reader, field, own)))?;
    reader.report.spend(options.len().saturating_mul(fields.len()), raw.origin)?;
    options.retain(|weaker| !matches!(weaker.value.value, Written::Raw(_)) || raw.field(&weaker.key.value).is_none());
    Ok(given)
}

fn option(reader: &mut Reader<'_>, field: &Field, own: &[&Field]) -> Outcome<WrittenOption> {
    check_not_split(reader, field)?;
    let key = key(field);
    let what = reader.quote(&key);
    if looks_secret(field.name()) {
        reader.files.secrets.mark(&field.value);
        let diagnostic = Diagnostic::error("secret-in-raw", format!("`raw` cannot hold {what}"))
            .at(key.origin, "this looks like a secret, and plans show what is in `raw`")
            .help("write `password` or `cipassword` as an option of its own; set any other secret in Proxmox");
        return Err(reader.report.add(diagnostic));
    }
    if let Some(checked) = own.iter().find(|option| option.name() == field.name() && !option.is_withdrawal()) {
        return Err(reader.report.add(repeated(&what, checked.key.origin, key.origin)));
    }
    let text = scalar(reader, &field.value, "an option in `raw`")?;
    // `''` removes the option, while a key with nothing after it is more likely a slip.
    if field.is_blank() {
        return Err(reader.missing_value(text.origin, &what));
    }
    Ok(WrittenOption::new(key, Sourced::new(Written::Raw(text.value.trim().to_owned()), text.origin)))
}
