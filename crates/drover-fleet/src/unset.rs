//! Reads `unset`: the options and properties that are to be removed.

use drover_plan::internal::is_guest_key;
use drover_plan::{Diagnostic, Origin, Sourced, Written, WrittenOption};

use crate::item::{Item, is_raw_lxc_key};
use crate::reader::Reader;
use crate::report::{Outcome, Reported, all};

/// Those of drover's own keys that stand for something that a guest has, and so can lose.
const REMOVABLE_KEYS: [&str; 4] = ["pool", "ha", "spread", "user_data"];

/// One name in an `unset`.
pub(crate) struct Removal {
    pub(crate) key: Sourced<String>,
    pub(crate) property: Option<String>,
}

pub(crate) fn read(reader: &mut Reader<'_>, value: &Item) -> Outcome<Vec<Removal>> {
    // `[a, "{{ more }}"]` adds a variable's list to this one.
    let items = value.one_or_many().iter().flat_map(Item::one_or_many);
    let words = all(items.map(|item| reader.word(item, "a name in `unset`")))?;
    let names = words.iter().flat_map(|word| {
        // As in `qm set --delete a,b`.
        let names = word.value.split([',', ';', ' ']).filter(|name| !name.is_empty());
        names.map(|name| Sourced::new(name.to_owned(), word.origin))
    });
    all(names.map(|name| removal(reader, &name)))
}

fn removal(reader: &mut Reader<'_>, name: &Sourced<String>) -> Outcome<Removal> {
    const WHAT: &str = "a name in `unset`";
    let (key, property) = match name.value.split_once('.') {
        Some((key, property)) if !is_raw_lxc_key(&name.value) => (key, Some(property)),
        _ => (name.value.as_str(), None),
    };
    if key.is_empty() || property.is_some_and(|it| it.is_empty() || it.contains('.')) || name.value.contains(['=', ':'])
    {
        // What follows a `=` may be a password.
        reader.files.secrets.mark_if_hinted(&name.value, name.origin);
        return Err(reader.bad_value(
            name,
            WHAT,
            "write an option or one of its properties, as in `[scsi1, net0.tag]`",
        ));
    }
    if is_guest_key(key) && (property.is_some() || !REMOVABLE_KEYS.contains(&key)) {
        let help = "of drover's own keys, it takes `pool`, `ha`, `spread` and `user_data`, whole; `null` takes back \
                    what a profile says";
        return Err(reader.bad_value(name, WHAT, help));
    }
    Ok(Removal { key: Sourced::new(key.to_owned(), name.origin), property: property.map(str::to_owned) })
}

impl Removal {
    pub(crate) fn to_option(&self) -> WrittenOption {
        let origin = self.key.origin;
        let unset = Sourced::new(Written::Unset, origin);
        let value = match &self.property {
            Some(name) => {
                Sourced::new(Written::Map(vec![WrittenOption::new(Sourced::new(name.clone(), origin), unset)]), origin)
            }
            None => unset,
        };
        WrittenOption::new(self.key.clone(), value)
    }

    /// Where `option` sets what this removes.
    pub(crate) fn set_at(&self, option: &WrittenOption) -> Option<Origin> {
        if option.key.value != self.key.value {
            return None;
        }
        let Some(name) = &self.property else { return Some(option.key.origin) };
        let sets =
            |text: &str| text.split(',').filter_map(|pair| pair.split_once('=')).any(|(it, _)| it.trim() == name);
        match &option.value.value {
            Written::Map(properties) => properties.iter().find(|it| it.key.value == *name).map(|it| it.key.origin),
            Written::List(items) => items.iter().find(|item| sets(&item.value)).map(|item| item.origin),
            Written::Text(text) | Written::Raw(text) => sets(text).then_some(option.value.origin),
            _ => None,
        }
    }

    pub(crate) fn contradicted(&self, reader: &mut Reader<'_>, set_at: Origin) -> Reported {
        let name = [Some(self.key.value.as_str()), self.property.as_deref()].into_iter().flatten();
        let name = reader.files.quote(&name.collect::<Vec<_>>().join("."), self.key.origin);
        let diagnostic = Diagnostic::error("set-and-unset", format!("{name} is both set and unset"))
            .at(self.key.origin, "removed here")
            .at(set_at, "set here")
            .help("keep one of the two");
        reader.report.add(diagnostic)
    }
}
