//! Expands the entries of `guests` into one member for each guest: ranges, `each` and refinements.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use drover_plan::{Diagnostic, Origin, Sourced};
use minijinja::Value;

use crate::evaluate::{REFERENCE_KEYS, Scope};
use crate::files::{Purpose, convert};
use crate::guest::SOURCE_KEYS;
use crate::item::{Content, Field, Item};
use crate::jinja::{is_template, to_value};
use crate::limits::{MAX_GUESTS, VALUE_WEIGHT};
use crate::range::{KeyRange, frames};
use crate::reader::Reader;
use crate::report::{Outcome, Reported, all, repeated};

/// One guest, not yet evaluated.
pub(crate) struct Member {
    pub(crate) key: Sourced<String>,
    pub(crate) scope: Scope,
    /// What its own entries say: its range's or its `each`'s, then its refinement's.
    pub(crate) bodies: Vec<Item>,
    /// Whether its key is written twice.
    pub(crate) is_ambiguous: bool,
}

struct Expander<'r, 'a> {
    reader: &'r mut Reader<'a>,
    /// Each with whether a range or `each` made it.
    members: Vec<(Member, bool)>,
    generated_count: usize,
    item_files: HashMap<PathBuf, Outcome<Item>>,
    /// Where each range is written, by what is around its number.
    ranges: HashMap<(String, String), Origin>,
}

/// The guests in written order, and the keys, as written, of entries that could not be expanded.
pub(crate) fn expand(reader: &mut Reader<'_>, entries: &[Field]) -> (Vec<Member>, Vec<String>) {
    let (item_files, ranges) = (HashMap::new(), HashMap::new());
    let mut expander = Expander { reader, members: Vec::new(), generated_count: 0, item_files, ranges };
    let failed: Vec<_> = entries.iter().filter(|entry| expander.entry(entry).is_err()).map(Field::name).collect();
    let members = refine(expander.reader, expander.members, entries);
    members.iter().for_each(|member| check_not_beside_range(expander.reader, member, &expander.ranges));
    if let Some(member) = members.get(MAX_GUESTS) {
        too_many(reader, member.key.origin);
    }
    let mut seen: HashSet<_> = members.iter().map(|member| member.key.value.as_str()).collect();
    let unreadable = failed.into_iter().filter(|key| seen.insert(key)).map(str::to_owned).collect();
    (members, unreadable)
}

impl Expander<'_, '_> {
    fn entry(&mut self, entry: &Field) -> Outcome<()> {
        let Some(each) = entry.value.field("each") else { return self.add(entry, Scope::default()) };
        if !is_template(entry.name()) {
            let diagnostic = Diagnostic::error("bad-value", "`each` would give every guest the same key")
                .at(entry.key.origin, "this key uses neither `item` nor `index`")
                .help("write it like `\"web-{{ item }}\"`");
            return Err(self.reader.report.add(diagnostic));
        }
        self.reader.has_read_secret = false;
        let items = self.items(&each.value)?;
        let item_holds_secret = self.reader.has_read_secret;
        all(items.one_or_many().iter().zip(1..).map(|(item, position)| {
            let (index, item) = (Some(Value::from(position)), Some(to_value(item)));
            self.add(entry, Scope { name: None, index, item, item_holds_secret })
        }))
        .map(drop)
    }

    fn add(&mut self, entry: &Field, scope: Scope) -> Outcome<()> {
        const WHAT: &str = "a guest's key";
        let key = self.reader.evaluate_word(&entry.key, &scope, WHAT)?;
        self.reader.check_name(&key, WHAT)?;
        if self.reader.files.is_secret_key(entry) {
            return Err(self.reader.bad_value(&key, WHAT, "it looks like a password; indent it under its guest"));
        }
        let range = KeyRange::parse(&key.value).map_err(|help| self.reader.bad_value(&key, WHAT, help))?;
        self.ranges.extend(range.as_ref().map(|range| (range.frame(), key.origin)));
        let is_generated = range.is_some() || scope.item.is_some();
        if is_generated {
            self.generated_count = self.generated_count.saturating_add(range.as_ref().map_or(1, KeyRange::len));
            if self.generated_count > MAX_GUESTS {
                return Err(too_many(self.reader, key.origin));
            }
        }
        let mut push = |name: String, index| {
            let scope = Scope { name: Some(Value::from(&name)), index, ..scope.clone() };
            let (key, bodies) = (Sourced::new(name, key.origin), vec![entry.value.clone()]);
            self.members.push((Member { key, scope, bodies, is_ambiguous: false }, is_generated));
        };
        match range {
            Some(range) => range.numbers.clone().for_each(|number| push(range.key(number), Some(Value::from(number)))),
            None => push(key.value.clone(), scope.index.clone()),
        }
        Ok(())
    }

    /// The list that `each` stands for.
    fn items(&mut self, each: &Item) -> Outcome<Item> {
        let outside_guests = Scope::default();
        let reference =
            each.fields().first().filter(|field| each.fields().len() == 1 && REFERENCE_KEYS.contains(&field.name()));
        let names_file = reference.is_none_or(|field| field.name() == "from_file");
        let value = self
            .reader
            .evaluate(reference.filter(|_| names_file).map_or(each, |field| &field.value), &outside_guests)?;
        let items = match value.text() {
            Some(_) if names_file => {
                let items = self.item_file(&value)?;
                self.reader.evaluate(&items, &outside_guests)?
            }
            Some(text) => match drover_yaml::parse(text).ok().and_then(|document| document.root) {
                Some(root) => convert(&root, &mut |_| value.origin, &mut self.reader.report)?,
                None => value,
            },
            None => value,
        };
        match items.content {
            Content::List(_) => Ok(items),
            _ => {
                let diagnostic = Diagnostic::error("wrong-shape", "`each` must be a list, or a file of one")
                    .at(items.origin, format!("this is {}", items.shape()))
                    .help("write `[a, b]`, or one item a line with `- ` before it");
                Err(self.reader.report.add(diagnostic))
            }
        }
    }

    fn item_file(&mut self, written: &Item) -> Outcome<Item> {
        let written = self.reader.word(written, "`each`")?;
        let path = self.reader.path(&written)?;
        let Reader { files, report, .. } = &mut *self.reader;
        let read = |path: &PathBuf| files.read(path, written.origin, Purpose::Items, report);
        self.item_files.entry(path).or_insert_with_key(read).clone()
    }
}

/// Folds each single entry into the generated member that has its key, and reports other shared keys.
fn refine(reader: &mut Reader<'_>, members: Vec<(Member, bool)>, entries: &[Field]) -> Vec<Member> {
    let reported: HashSet<_> = entries.iter().filter(|entry| entry.is_repeat).map(|entry| entry.key.origin).collect();
    let mut clashes = HashSet::new();
    let mut first_of_its_kind: HashMap<(String, bool), (usize, Origin)> = HashMap::new();
    let mut kept: Vec<Option<Member>> = Vec::with_capacity(members.len());
    for (member, is_generated) in members {
        let again = member.key.origin;
        let (position, first) =
            *first_of_its_kind.entry((member.key.value.clone(), is_generated)).or_insert((kept.len(), again));
        let Some(Some(earlier)) = kept.get_mut(position) else {
            _ = reader.report.spend(VALUE_WEIGHT, again);
            kept.push(Some(member));
            continue;
        };
        earlier.is_ambiguous = true;
        // Two ranges that overlap are one mistake, however many keys they share.
        if !reported.contains(&again) && clashes.insert((first, again)) {
            let what = format!("the guest {}", reader.quote(&member.key));
            reader.report.add(match first == again {
                true => Diagnostic::error("repeated-key", format!("`each` gives {what} twice"))
                    .at(again, "two items make the same key")
                    .help("remove one of the items, or put what tells them apart in the key"),
                false => repeated(&what, first, again),
            });
        }
    }
    for ((key, is_generated), (single, _)) in &first_of_its_kind {
        if !is_generated
            && let Some((generated, _)) = first_of_its_kind.get(&(key.clone(), true))
            && let Some(refinement) = kept.get_mut(*single).and_then(Option::take)
            && let Some(Some(member)) = kept.get_mut(*generated)
        {
            member.bodies.extend(refinement.bodies);
            member.is_ambiguous |= refinement.is_ambiguous;
        }
    }
    kept.into_iter().flatten().collect()
}

/// Warns of what was meant to refine a range but misses it, as `web-3` misses `web-(01..30)`.
fn check_not_beside_range(reader: &mut Reader<'_>, member: &Member, ranges: &HashMap<(String, String), Origin>) {
    let stands_alone =
        |body: &Item| SOURCE_KEYS.iter().chain(&["extends", "state"]).any(|key| body.field(key).is_some());
    if member.scope.index.is_some() || ranges.is_empty() || member.bodies.iter().any(stands_alone) {
        return;
    }
    if let Some(range) = frames(&member.key.value).find_map(|frame| ranges.get(&frame)) {
        let summary = format!("{} is outside the range that it looks like", reader.quote(&member.key));
        let diagnostic = Diagnostic::warning("outside-range", summary)
            .at(member.key.origin, "this is a guest of its own")
            .at(*range, "it takes nothing from here")
            .help("check its number and padding; if it is meant to stand alone, give it `extends` or a source");
        reader.report.add(diagnostic.guest(&member.key.value));
    }
}

fn too_many(reader: &mut Reader<'_>, origin: Origin) -> Reported {
    let diagnostic = Diagnostic::error("limit", format!("the fleet has more than {MAX_GUESTS} guests"));
    reader.report.stop(diagnostic.at(origin, "the limit is passed here").help("check the ranges, or split the fleet"))
}
