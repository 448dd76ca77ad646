//! Gathers the top-level keys of a fleet file and of those that it includes.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use drover_plan::internal::Key;
use drover_plan::{Diagnostic, Origin, Sourced};
use wildmatch::WildMatch;

use crate::evaluate::{GUEST_VARIABLES, Scope};
use crate::files::Purpose;
use crate::item::{Content, Field, Item};
use crate::outside::reason;
use crate::reader::Reader;
use crate::report::{Outcome, Reported, all, repeated};

/// The keys at the top of a file.
#[rustfmt::skip]
pub const FILE_KEYS: &[Key] = &[
    Key::new("fleet", "The name by which drover knows its own guests", "shop"),
    Key::new("guests", "Guests by key. `web-(1..3)` is three", "{web: {clone: debian-13, memory: 2G}}"),
    Key::new("profiles", "Named settings, for `extends`", "{server: {cores: 2}}"),
    Key::new("defaults", "Settings for every guest", "{storage: local-lvm}"),
    Key::new("images", "Images by name, each with `url` or `file`, `checksum` and `storage`", "{debian: {file: debian.qcow2}}"),
    Key::new("vars", "Variables for templates", "{net: 192.0.2}"),
    Key::new("include", "Further files", "[guests/*.yaml]"),
    Key::new("cluster", "The saved cluster to use", "lab"),
    Key::new("vmid_range", "Where guests with no `vmid` get theirs", "2000-2999"),
    Key::new("version", "The version of the file's format", "1"),
];

/// What the files say, not yet evaluated. An included file's entries come before those of the file that includes it.
#[derive(Default)]
pub(crate) struct Declarations {
    pub(crate) fleet: Option<Item>,
    pub(crate) cluster: Option<Item>,
    pub(crate) vmid_range: Option<Item>,
    pub(crate) defaults: Vec<Item>,
    pub(crate) profiles: Vec<Field>,
    pub(crate) images: Vec<Field>,
    pub(crate) guests: Vec<Field>,
    /// The start of the main file.
    pub(crate) start: Option<Origin>,
}

struct Gatherer<'r, 'a> {
    reader: &'r mut Reader<'a>,
    found: Declarations,
    /// The files whose includes are being read, outermost first: their real paths, and their numbers.
    open_paths: Vec<String>,
    open_files: Vec<usize>,
    finished: HashSet<PathBuf>,
}

/// It fails when a file cannot be read, since any guest, profile or variable might be in that one.
pub(crate) fn gather(reader: &mut Reader<'_>, path: &Path) -> Outcome<Declarations> {
    let found = Declarations::default();
    let mut gatherer =
        Gatherer { reader, found, open_paths: Vec::new(), open_files: Vec::new(), finished: HashSet::new() };
    gatherer.file(path, Origin::NONE)?;
    Ok(gatherer.found)
}

/// Profiles or images by their rendered names. A name that is written twice stands for a failure.
pub(crate) fn by_name(reader: &mut Reader<'_>, fields: &[Field], what: &str) -> BTreeMap<String, Outcome<Item>> {
    let mut first_written = BTreeMap::new();
    let mut named = BTreeMap::new();
    for field in fields {
        let Ok(name) = reader.evaluate_word(&field.key, &Scope::default(), &format!("the name of {what}")) else {
            continue;
        };
        let first = *first_written.entry(name.value.clone()).or_insert(name.origin);
        let value = match first {
            _ if field.is_repeat => Err(Reported),
            first if first != name.origin => Err(reader.report.add(repeated(&reader.quote(&name), first, name.origin))),
            _ => Ok(field.value.clone()),
        };
        named.insert(name.value, value);
    }
    named
}

impl Gatherer<'_, '_> {
    fn file(&mut self, path: &Path, named_at: Origin) -> Outcome<()> {
        let real_path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        if self.finished.contains(&real_path) {
            return Ok(());
        }
        let shown_path = real_path.display().to_string();
        self.reader.check_link(&self.open_paths, &shown_path, "includes", named_at)?;
        let number = self.reader.files.sources.file_count();
        let root = self.reader.files.read(path, named_at, Purpose::Fleet, &mut self.reader.report);

        self.open_paths.push(shown_path);
        self.open_files.push(number);
        let outcome = root.and_then(|root| self.top_level(&root));
        self.open_paths.pop();
        self.open_files.pop();
        self.finished.insert(real_path);
        outcome
    }

    fn top_level(&mut self, root: &Item) -> Outcome<()> {
        let fields = self.reader.map(root, "a fleet file")?;
        self.found.start.get_or_insert(fields.first().map_or(root.origin, |field| field.key.origin));
        if let Some(version) = root.field("version") {
            self.check_version(&version.value)?;
        }
        let values = |name| fields.iter().filter(move |field| field.name() == name).map(|field| &field.value);
        let vars = all(values("vars").map(|vars| self.vars(vars)));
        let includes = all(values("include").map(|include| self.includes(include)));
        let others = all(fields.iter().map(|field| self.declaration(field)));
        vars.and(includes).and(others).map(drop)
    }

    fn declaration(&mut self, field: &Field) -> Outcome<()> {
        let value = &field.value;
        match field.name() {
            "fleet" => self.found.fleet = Some(value.clone()),
            "vmid_range" => self.found.vmid_range = Some(value.clone()),
            "defaults" => self.found.defaults.push(self.reader.map(value, "`defaults`").map(|_| value.clone())?),
            "profiles" => self.found.profiles.extend_from_slice(self.reader.map(value, "`profiles`")?),
            "images" => self.found.images.extend_from_slice(self.reader.map(value, "`images`")?),
            "guests" => self.found.guests.extend_from_slice(self.reader.map(value, "`guests`")?),
            "cluster" => self.found.cluster = Some(value.clone()),
            "version" | "vars" | "include" => {}
            name if name.starts_with("x-") => {}
            _ => {
                let help = "a guest is indented under `guests`; a key that only holds anchors starts with `x-`";
                self.reader.unknown_key(
                    field,
                    "a fleet file",
                    &Vec::from_iter(FILE_KEYS.iter().map(|key| key.name)),
                    help,
                );
            }
        }
        Ok(())
    }

    fn check_version(&mut self, version: &Item) -> Outcome<()> {
        let version = self.reader.evaluate_word(version, &Scope::default(), "`version`")?;
        match version.value.as_str() {
            "1" | "1.0" => Ok(()),
            _ => Err(self.reader.bad_value(&version, "`version`", "this drover reads version 1 of the file format")),
        }
    }

    fn vars(&mut self, vars: &Item) -> Outcome<()> {
        for field in self.reader.map(vars, "`vars`")? {
            let name = Sourced::new(field.name().to_owned(), field.key.origin);
            let is_identifier = name.value.starts_with(|first: char| !first.is_ascii_digit())
                && name.value.chars().all(|character| character.is_ascii_alphanumeric() || character == '_');
            if !is_identifier {
                self.reader.bad_value(
                    &name,
                    "a variable's name",
                    "use letters, digits and `_`; to Jinja, `-` is a minus",
                );
            } else if GUEST_VARIABLES.contains(&field.name()) {
                self.reader.bad_value(&name, "a variable's name", "each guest has its own; choose another name");
            }
            let earlier = self.reader.variables.origin(field.name());
            let earlier_file = earlier.and_then(|origin| self.reader.files.sources.place(origin));
            if !earlier_file.is_some_and(|(file, _)| self.open_files.contains(&file)) {
                self.reader.variables.define(field.name(), &field.value);
            }
        }
        Ok(())
    }

    fn includes(&mut self, include: &Item) -> Outcome<()> {
        // One at a time, so that a path may use the variables of the files before it.
        let each = include.one_or_many().iter().map(|written| {
            let written = self.reader.evaluate(written, &Scope::default())?;
            if matches!(written.content, Content::Map(_)) {
                return Err(self.reader.wrong_shape(&written, "`include`", "a path or a list of paths"));
            }
            all(self
                .reader
                .words(&written, "`include`")?
                .iter()
                .map(|pattern| all(self.matches(pattern)?.iter().map(|path| self.file(path, pattern.origin)))))
        });
        all(each).map(drop)
    }

    /// The files that `pattern` names, in the order of their names.
    fn matches(&mut self, pattern: &Sourced<String>) -> Outcome<Vec<PathBuf>> {
        let path = self.reader.path(pattern)?;
        let name = path.file_name().and_then(|name| name.to_str()).filter(|name| name.contains(['*', '?']));
        let (Some(name), Some(directory)) = (name, path.parent()) else { return Ok(vec![path]) };

        let listing = Path::new(".").join(directory).read_dir();
        let names =
            listing.and_then(|listing| listing.map(|entry| Ok(entry?.file_name())).collect::<Result<Vec<_>, _>>());
        let glob = WildMatch::new(name);
        // As in a shell, so that an editor's hidden copy is not read.
        let is_wanted = |found: &str| glob.matches(found) && found.starts_with('.') == name.starts_with('.');
        let mut names = names.map_err(|error| self.no_match(pattern, &reason(&error)))?;
        names.retain(|found| is_wanted(&found.to_string_lossy()));
        names.sort();
        if names.is_empty() {
            return Err(self.no_match(pattern, "nothing has such a name"));
        }
        let is_open = |path: &PathBuf| {
            path.canonicalize().is_ok_and(|real| self.open_paths.contains(&real.display().to_string()))
        };
        Ok(names.iter().map(|name| directory.join(name)).filter(|path| !is_open(path)).collect())
    }

    fn no_match(&mut self, pattern: &Sourced<String>, why: &str) -> Reported {
        let diagnostic =
            Diagnostic::error("unreadable-file", format!("no file matches {}", self.reader.quote(pattern)))
                .at(pattern.origin, why)
                .help("the path is relative to this file, and only its last part may hold `*` or `?`");
        self.reader.report.add(diagnostic)
    }
}
