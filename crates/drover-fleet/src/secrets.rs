//! Finds the places that hold a secret, or something that goes into one.
//!
//! It works from what is written and not from what is evaluated, so that a profile that no guest uses is covered too.

use std::collections::{HashMap, HashSet};

use drover_plan::{Origin, is_secret_option, nearest};

use crate::item::{Content, Item};
use crate::jinja::is_template;

/// The name under which templates see the items of `each`.
pub(crate) const ITEM: &str = "item";

#[derive(Default)]
pub(crate) struct Secrets {
    places: HashSet<Origin>,
    /// Those that may hold one. They are masked in quoted lines, but messages about them need not be vague.
    veiled: HashSet<Origin>,
    /// The words of secret templates, which include every variable that they use.
    names: HashSet<String>,
    /// What each name that is not yet known to be secret stands for.
    definitions: HashMap<String, Vec<Item>>,
}

impl Secrets {
    /// Takes in a file's tree.
    pub(crate) fn scan(&mut self, item: &Item) {
        if let Content::List(items) = &item.content {
            items.iter().for_each(|item| self.scan(item));
        }
        // User data may be written anywhere that a template or an alias can take it from.
        if item.text().is_some_and(|text| text.starts_with('#') && text.contains('\n')) {
            self.scan_user_data(item);
        }
        if item.text().is_some_and(|text| text.contains("PRIVATE KEY") || is_templated_url_with_key(text)) {
            self.mark(item);
        }
        let mut follows_secret = false;
        for field in item.fields() {
            // In `{password: ab,cd}` the comma ends the value, and makes a key of the rest.
            if follows_secret && field.is_blank() && !is_known_option(field.name()) {
                self.places.insert(field.key.origin);
                continue;
            }
            follows_secret =
                is_secret_option(field.name()) || (field.value.text().is_some() && looks_secret(field.name()));
            match field.name() {
                _ if follows_secret && !field.is_blank() => {
                    // A password that starts with `{` is read as a map.
                    let pieces = field.value.fields().iter().filter(|piece| !piece.name().starts_with("from_"));
                    self.places.extend(pieces.map(|piece| piece.key.origin));
                    self.mark(&field.value);
                }
                "vars" => field.value.fields().iter().for_each(|var| self.define(var.name(), &var.value)),
                "each" => self.define(ITEM, &field.value),
                "user_data" | "bootstrap" => self.scan_user_data(&field.value),
                "url" if field.value.text().is_some_and(is_irregular_url_with_key) => self.mark(&field.value),
                _ => {}
            }
            self.scan(&field.value);
        }
    }

    /// A secret may be anywhere in user data, such as in a command, so a hint of one is enough.
    fn scan_user_data(&mut self, item: &Item) {
        if item.one_or_many().iter().filter_map(Item::text).any(hints_at_secret) {
            self.mark(item);
        }
        if let Content::List(items) = &item.content {
            items.iter().for_each(|item| self.scan_part_of_user_data(item));
        }
        for field in item.fields().iter().filter(|field| !matches!(field.name(), "from_env" | "from_file")) {
            // `- echo password: abc` is a map, and a part of the command is its key.
            if field.name().contains(' ') {
                self.mark_if_hinted(field.name(), field.key.origin);
            }
            if hints_at_secret(field.name()) {
                self.mark(&field.value)
            } else {
                self.scan_part_of_user_data(&field.value)
            }
        }
    }

    /// Nothing hints at the password in `mysql -pabc`.
    fn scan_part_of_user_data(&mut self, item: &Item) {
        self.veiled.extend(item.text().map(|_| item.origin));
        self.scan_user_data(item);
    }

    pub(crate) fn mark_if_hinted(&mut self, text: &str, origin: Origin) {
        self.places.extend(hints_at_secret(text).then_some(origin));
    }

    /// Notes that templates see `value` as `name`.
    pub(crate) fn define(&mut self, name: &str, value: &Item) {
        if self.names.contains(name) {
            self.mark(value);
        } else {
            self.definitions.entry(name.to_owned()).or_default().push(value.clone());
        }
    }

    /// Makes a secret of `value` and of all that its templates use.
    pub(crate) fn mark(&mut self, value: &Item) {
        let mut pending = vec![value.clone()];
        while let Some(item) = pending.pop() {
            match &item.content {
                Content::Null => {}
                Content::List(items) => pending.extend(items.iter().cloned()),
                Content::Map(fields) => {
                    for field in fields.iter() {
                        match field.name() {
                            // These say where a secret is, and the user needs to see which one is missing.
                            "from_env" | "from_file" => {}
                            _ if field.is_blank() => pending.push(field.key.clone()),
                            _ => pending.push(field.value.clone()),
                        }
                    }
                }
                Content::Plain(text) | Content::Text(text) => {
                    if self.places.insert(item.origin) && is_template(text) {
                        for word in words(text).filter(|word| self.names.insert((*word).to_owned())) {
                            pending.extend(self.definitions.remove(word).unwrap_or_default());
                        }
                    }
                }
            }
        }
    }

    /// Makes a secret of every variable and item, for when an unreadable file might have used any of them.
    pub(crate) fn mark_all_definitions(&mut self) {
        std::mem::take(&mut self.definitions).values().flatten().for_each(|value| self.mark(value));
    }

    pub(crate) fn holds(&self, origin: Origin) -> bool {
        self.places.contains(&origin)
    }

    /// Whether `template` uses a variable that is secret.
    pub(crate) fn is_used_by(&self, template: &str) -> bool {
        words(template).any(|word| self.names.contains(word) || looks_secret(word))
    }

    pub(crate) fn places(&self) -> impl Iterator<Item = Origin> {
        self.places.union(&self.veiled).copied()
    }
}

/// Whether `key` may be meant for a secret. A mistyped `password` is the very line that a diagnostic shows.
pub(crate) fn looks_secret(key: &str) -> bool {
    let key = key.to_ascii_lowercase();
    ["passw", "pwd", "secret", "token"].iter().any(|part| key.contains(part))
        || ["pass", "_pw", "-pw"].iter().any(|ending| key.ends_with(ending))
        || ((6..=12).contains(&key.len()) && key.contains('w') && nearest(&key, ["password", "cipassword"]).is_some())
}

/// A login or a query, in a form in which the look of its line does not show where that starts and ends.
fn is_irregular_url_with_key(text: &str) -> bool {
    text.contains(['@', '?']) && (!text.contains("://") || text.contains([' ', '\t', '\n', '"', '\'', '{']))
}

fn is_templated_url_with_key(text: &str) -> bool {
    let address = text.split_once("://").map_or("", |(_, address)| address);
    address.contains(['@', '?']) && is_template(address) && !text.trim_end().contains('\n')
}

pub(crate) fn hints_at_secret(text: &str) -> bool {
    let text = text.to_ascii_lowercase();
    ["pass", "pwd", "secret", "token", "key", "private", "auth", "credential"].iter().any(|part| text.contains(part))
}

fn is_known_option(key: &str) -> bool {
    use drover_schema::{GuestKind, lookup};
    lookup(GuestKind::Qemu, key).or(lookup(GuestKind::Lxc, key)).is_some()
        || drover_plan::internal::is_guest_key(key)
        || crate::item::is_raw_lxc_key(key)
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|character: char| !character.is_alphanumeric() && character != '_').filter(|word| !word.is_empty())
}
