//! Reads what drover has no table for: unknown options under `raw`, and a container's `lxc.*` lines.

use drover_schema::{GuestKind, lookup};

use super::Settings;
use super::read::Reader;
use crate::keys::is_guest_key;
use crate::{Diagnostic, Sourced, Written, WrittenOption};

/// Whether a name under `raw` is none of the options that drover knows.
pub(super) fn is_foreign(kind: GuestKind, name: &str) -> bool {
    is_guest_key(name) || lookup(kind, name).is_none()
}

impl Reader {
    pub(super) fn foreign(&mut self, option: &WrittenOption, text: &str, settings: &mut Settings) -> Option<()> {
        let (name, text, origin) = (option.key.value.as_str(), text.trim(), option.value.origin);
        let is_a_name = name.starts_with(|c: char| c.is_ascii_lowercase())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
        if !is_a_name || is_guest_key(name) {
            let problem = Diagnostic::error("unknown-option", format!("`{name}` cannot go under `raw`"));
            return self.refuse(problem.at(option.key.origin, "this can be no option of Proxmox's"));
        }
        if text.contains('\n') {
            return self.invalid(name, origin, "this must be one line");
        }
        // `unset` could not tell such a name from a slip, so an empty value is how one is removed.
        if text.is_empty() {
            settings.foreign.remove(name);
            settings.removals.insert(name.to_owned(), origin);
        } else {
            settings.removals.remove(name);
            settings.foreign.insert(name.to_owned(), Sourced::new(text.to_owned(), origin));
        }
        Some(())
    }

    pub(super) fn raw_lines(&mut self, option: &WrittenOption, settings: &mut Settings) -> Option<()> {
        let (name, origin) = (&option.key.value, option.value.origin);
        let lines: Vec<&str> = match &option.value.value {
            Written::Text(text) | Written::Raw(text) => vec![text],
            Written::List(items) => items.iter().map(|item| item.value.as_str()).collect(),
            _ => return self.invalid(name, origin, "expected a line of text, or a list of them"),
        };
        let lines: Vec<String> = lines.into_iter().map(|line| line.trim().to_owned()).collect();
        if lines.iter().any(|line| line.contains('\n')) {
            return self.invalid(name, origin, "this must be one line; repeat the key for each");
        }
        settings.raw_lines.insert(name.clone(), Sourced::new(lines, origin));
        Some(())
    }
}
