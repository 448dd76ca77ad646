//! Gives settings their types, and gathers what is wrong with them.

use drover_plan::{Diagnostic, Origin, Sourced};

use crate::tree::{Content, Fields, Tree};

#[derive(Default)]
pub(crate) struct Reader {
    pub(crate) problems: Vec<Diagnostic>,
}

pub(crate) fn boolean(text: &str) -> Option<bool> {
    drover_plan::internal::boolean(text.trim())
}

/// The error for a reference that only Salt can follow.
pub(crate) fn reference(text: &str, origin: Origin) -> Option<Diagnostic> {
    let (what, help) = match text.trim_start() {
        text if text.starts_with("sdb://") => ("an `sdb://` reference", "write the value itself"),
        text if text.starts_with("salt://") => ("a `salt://` address", "give the path of the file on this machine"),
        text if text.starts_with("-----BEGIN PGP MESSAGE") => ("an encrypted value", "write the value itself"),
        _ => return None,
    };
    Some(
        Diagnostic::error("needs-salt", format!("{what} needs Salt itself"))
            .at(origin, "drover cannot resolve it")
            .help(help),
    )
}

impl Reader {
    pub(crate) fn has_errors(&self) -> bool {
        self.problems.iter().any(Diagnostic::is_error)
    }

    pub(crate) fn refuse<T>(&mut self, problem: Diagnostic) -> Option<T> {
        self.problems.push(problem);
        None
    }

    pub(crate) fn invalid<T>(&mut self, key: &str, origin: Origin, expected: &str) -> Option<T> {
        let problem = Diagnostic::error("invalid-value", format!("invalid value for `{key}`"));
        self.refuse(problem.at(origin, format!("expected {expected}")))
    }

    pub(crate) fn ignore(&mut self, key: &str, origin: Origin, why: &str) {
        self.problems.push(Diagnostic::warning("ignored-option", format!("`{key}` has no effect")).at(origin, why));
    }

    pub(crate) fn scalar(&mut self, key: &str, value: &Tree) -> Option<Sourced<String>> {
        let Some(text) = value.text() else { return self.invalid(key, value.origin, "text") };
        if matches!(value.content, Content::Plain(_)) && text.contains("{{") {
            let problem = Diagnostic::error("template", "this file is not rendered");
            let help = "Salt renders only maps, and files whose first line is `#!jinja|yaml`";
            return self.refuse(problem.at(value.origin, "this looks like Jinja").help(help));
        }
        match reference(text, value.origin) {
            Some(problem) => self.refuse(problem),
            None => Some(value.sourced(text.to_owned())),
        }
    }

    /// Empty text counts as none, as in `image: ''`.
    pub(crate) fn text(&mut self, fields: &Fields, key: &str) -> Option<Sourced<String>> {
        self.scalar(key, fields.get(key)?).filter(|text| !text.value.trim().is_empty())
    }

    pub(crate) fn string(&mut self, fields: &Fields, key: &str) -> Option<String> {
        self.text(fields, key).map(|text| text.value)
    }

    pub(crate) fn parsed<T>(
        &mut self,
        (fields, key): (&Fields, &str),
        expected: &str,
        parse: impl FnOnce(&str) -> Option<T>,
    ) -> Option<Sourced<T>> {
        let text = self.text(fields, key)?;
        let value = parse(text.value.trim()).or_else(|| self.invalid(key, text.origin, expected))?;
        Some(Sourced::new(value, text.origin))
    }

    pub(crate) fn switch(&mut self, fields: &Fields, key: &str) -> Option<Sourced<bool>> {
        self.parsed((fields, key), "true or false", boolean)
    }

    pub(crate) fn is_on(&mut self, fields: &Fields, key: &str, default: bool) -> bool {
        self.switch(fields, key).map_or(default, |switch| switch.value)
    }

    pub(crate) fn number<T: std::str::FromStr>(&mut self, fields: &Fields, key: &str) -> Option<T> {
        self.parsed((fields, key), "a whole number", |text| text.parse().ok()).map(|number| number.value)
    }

    pub(crate) fn vmid(&mut self, fields: &Fields, key: &str) -> Option<Sourced<u32>> {
        let parse = |text: &str| text.parse().ok().filter(|vmid| drover_schema::VMIDS.contains(vmid));
        self.parsed((fields, key), "a VMID, from 100 to 999999999", parse)
    }

    /// One text, or a list of them.
    pub(crate) fn list(&mut self, fields: &Fields, key: &str) -> Vec<Sourced<String>> {
        fields.get(key).into_iter().flat_map(Tree::items).filter_map(|item| self.scalar(key, item)).collect()
    }

    pub(crate) fn map(&mut self, fields: &Fields, key: &str) -> Fields {
        let Some(value) = fields.get(key) else { return Fields::default() };
        self.forbid_references(value);
        value.fields().cloned().or_else(|| self.invalid(key, value.origin, "a map")).unwrap_or_default()
    }

    /// A minion's own config may well name `salt://` files, which it fetches itself.
    fn forbid_references(&mut self, value: &Tree) {
        match &value.content {
            Content::List(items) => items.iter().for_each(|item| self.forbid_references(item)),
            Content::Map(fields) => fields.0.values().for_each(|field| self.forbid_references(&field.value)),
            _ => self.problems.extend(
                value.text().filter(|text| !text.starts_with("salt://")).and_then(|text| reference(text, value.origin)),
            ),
        }
    }
}
