//! A map: which guests there are to be, and from which profiles.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use drover_plan::{Diagnostic, Origin, Sourced};

use crate::files::{Files, Kind};
use crate::reader::reference;
use crate::tree::{Content, Fields, Tree};

const MOST_GUESTS: usize = 50_000;
/// As a guest's name, each of these is a setting that has lost its indentation.
const SETTINGS: [&str; 4] = ["grains", "minion", "create", "clone"];

pub(crate) struct Entry {
    pub(crate) name: Sourced<String>,
    pub(crate) profile: Sourced<String>,
    pub(crate) overrides: Fields,
}

#[derive(Default)]
pub(crate) struct Map {
    pub(crate) entries: Vec<Entry>,
    /// Whether an `include` has matched no file.
    pub(crate) has_gaps: bool,
}

impl Map {
    pub(crate) fn read(path: &Path, files: &mut Files) -> Self {
        let mut map = Self::default();
        if let Some(problem) = reference(&path.to_string_lossy(), Origin::NONE) {
            files.problems.push(problem);
            return map;
        }
        let earlier = files.problems.len();
        let profiles = files.read(path, Origin::NONE, Kind::Map);
        map.has_gaps = files.problems.len() > earlier;
        for (profile, field) in profiles.in_order() {
            let profile = Sourced::new(profile.to_owned(), field.key);
            let is_list = matches!(field.value.content, Content::List(_));
            files.problems.extend(field.value.items().iter().filter_map(|item| map.add(&profile, item, is_list).err()));
        }
        if map.entries.len() > MOST_GUESTS {
            files.problems.push(Diagnostic::error("limit", format!("the map has more than {MOST_GUESTS} guests")));
        }
        let mut bare = HashSet::new();
        map.entries
            .retain(|it| !it.overrides.0.is_empty() || bare.insert((it.profile.value.clone(), it.name.value.clone())));
        let mut seen = HashMap::new();
        for Entry { name, .. } in &map.entries {
            if let Some(first) = seen.insert(&name.value, name.origin) {
                let problem = Diagnostic::error("repeated-key", format!("the map has `{}` twice", name.value));
                files.problems.push(problem.at(name.origin, "again here").at(first, "first here").help("keep one"));
            }
        }
        map
    }

    fn add(&mut self, profile: &Sourced<String>, item: &Tree, is_in_list: bool) -> Result<(), Diagnostic> {
        let mut add = |name, overrides| self.entries.push(Entry { name, profile: profile.clone(), overrides });
        if let Some(name) = item.text() {
            add(item.sourced(name.to_owned()), Fields::default());
            return Ok(());
        }
        let invalid = |origin, expected| Diagnostic::error("invalid-value", "this is no guest").at(origin, expected);
        let guests =
            item.fields().ok_or_else(|| invalid(item.origin, "expected a name, or `name:` and its settings"))?;
        for (position, (name, field)) in guests.in_order().into_iter().enumerate() {
            let is_bare = field.value.is_null()
                || field.value.text().is_some_and(|it| ["true", "false"].contains(&&*it.to_lowercase()));
            let follows_bare = is_in_list && position > 0 && guests.0.values().any(|other| other.value.is_null());
            if SETTINGS.contains(&name) && position > 0 || follows_bare || field.value.fields().is_none() && !is_bare {
                let problem = Diagnostic::error("map-indentation", format!("`{name}` would be a guest of its own"));
                let help = "indent a guest's settings further than its name";
                return Err(problem.at(field.key, "this is level with the guests' names").help(help));
            }
            let mut overrides = field.value.fields().cloned().unwrap_or_default();
            for key in ["grains", "minion", "requires"] {
                overrides.take(&format!("map_{key}")).into_iter().for_each(|value| overrides.set(key, value));
            }
            let renamed = overrides.take("name").and_then(|name| Some(name.sourced(name.text()?.to_owned())));
            add(renamed.unwrap_or_else(|| Sourced::new(name.to_owned(), field.key)), overrides);
        }
        Ok(())
    }
}
