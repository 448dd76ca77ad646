//! Turns options as written into [`Settings`], and reports each that Proxmox would refuse.

use drover_schema::{Format, GuestKind, OptionSpec, Release, Role, ValueSpec, ValueType, lookup, options};

use super::unchecked::is_foreign;
use super::{Setting, Settings, hints, noun};
use crate::keys::{GUEST_KEYS, Key, added_properties};
use crate::scalar::{join_list, respell, size_with_unit};
use crate::volume::{allocation, volume_key};
use crate::{Diagnostic, Mark, Origin, Sourced, WantedGuest, Written, WrittenOption, nearest, ssh_keys};

/// Reads a guest's options for one release, or with `None` for any.
pub(crate) fn read(guest: &WantedGuest, kind: GuestKind, release: Option<Release>) -> (Settings, Vec<Diagnostic>) {
    let mut reader = Reader { kind, release, is_unchecked: false, is_marked: guest.is_marked(), problems: Vec::new() };
    let mut settings = Settings::new(kind);
    for option in &guest.options {
        reader.is_unchecked = matches!(option.value.value, Written::Raw(_));
        match &option.value.value {
            Written::Unset => reader.removal(&option.key, &mut settings),
            Written::Whole(text) => reader.lay_whole(option, text, &mut settings),
            _ if kind == GuestKind::Lxc && option.key.value.starts_with("lxc.") => {
                reader.raw_lines(option, &mut settings)
            }
            Written::Raw(text) if is_foreign(kind, &option.key.value) => reader.foreign(option, text, &mut settings),
            _ => reader.lay(option, &mut settings),
        };
    }
    settings.template = settings.entries.remove("template").map(|it| Sourced::new(it.text == "1", it.origin));
    (settings, reader.problems)
}

pub(super) struct Reader {
    pub(super) kind: GuestKind,
    release: Option<Release>,
    /// Whether the option being read is from `raw`.
    is_unchecked: bool,
    /// Whether it is a fleet's guest, whose options may be pasted from another.
    is_marked: bool,
    problems: Vec<Diagnostic>,
}

impl Reader {
    pub(super) fn refuse<T>(&mut self, problem: Diagnostic) -> Option<T> {
        self.problems.push(problem);
        None
    }

    fn lay(&mut self, option: &WrittenOption, settings: &mut Settings) -> Option<()> {
        let (key, layer) = self.layer(option)?;
        if !(layer.only_removes() && settings.removes(&key)) {
            settings.removals.remove(&key);
            match settings.entries.get_mut(&key) {
                Some(weaker) => weaker.absorb(layer),
                None => drop(settings.entries.insert(key, layer)),
            }
        }
        Some(())
    }

    fn lay_whole(&mut self, option: &WrittenOption, text: &str, settings: &mut Settings) -> Option<()> {
        let value = Sourced::new(Written::Text(text.to_owned()), option.value.origin);
        let (key, mut setting) = self.layer(&WrittenOption::new(option.key.clone(), value))?;
        setting.removals = self.unnamed(&setting);
        settings.removals.remove(&key);
        settings.entries.insert(key, setting);
        Some(())
    }

    pub(super) fn invalid<T>(&mut self, path: &str, origin: Origin, why: impl Into<String>) -> Option<T> {
        self.refuse(Diagnostic::error("invalid-value", format!("invalid value for `{path}`")).at(origin, why))
    }

    fn ignore<T>(&mut self, path: &str, origin: Origin, why: &str) -> Option<T> {
        self.refuse(Diagnostic::note("ignored-option", format!("`{path}` is ignored")).at(origin, why))
    }

    /// One written option, under the key that Proxmox stores it by.
    fn layer(&mut self, option: &WrittenOption) -> Option<(String, Setting)> {
        let written_key = option.key.value.as_str();
        let mut spec = self.spec(&option.key)?;
        let key = spec.alias_of().unwrap_or(written_key);
        spec = lookup(self.kind, key).unwrap_or(spec);
        let origin = option.value.origin;
        let mut setting = Setting { is_unchecked: self.is_unchecked, ..Setting::new(spec, origin) };
        let is_blank =
            matches!(&option.value.value, Written::Text(text) | Written::Raw(text) if text.trim().is_empty());
        let unsets_part =
            matches!(&option.value.value, Written::Map(it) if it.iter().any(|it| it.value.value == Written::Unset));
        match spec.format() {
            // `qm config` prints this for a VM that has no boot order.
            _ if is_blank && key == "boot" => return None,
            _ if is_blank && !matches!(key, "tags" | "description") => {
                let problem = Diagnostic::error("missing-value", format!("`{written_key}` has no value"));
                let help = "give one, or take the line out; a value that starts with `#` needs quotes";
                return self.refuse(problem.at(origin, "a value is missing").help(help));
            }
            Some(format) => self.properties(key, format, &option.value, &mut setting)?,
            None if unsets_part => return self.invalid("unset", origin, format!("`{key}` has no properties")),
            None => setting.text = self.text(key, spec.value(), &option.value)?,
        }
        if written_key == "cdrom" {
            setting.set("media", "cdrom", origin);
        }
        Some((key.to_owned(), setting))
    }

    fn spec(&mut self, key: &Sourced<String>) -> Option<&'static OptionSpec> {
        let Sourced { value: name, origin } = key;
        let Some(spec) = lookup(self.kind, name) else {
            return self.refuse(unknown_option(
                self.kind,
                key,
                "if your Proxmox has it all the same, put it under `raw`",
            ));
        };
        match (spec.role(), self.release) {
            (Role::Action, _) => {
                let problem = Diagnostic::error("action-parameter", format!("`{name}` is no option of a guest"));
                let help = if name == "start" { "write `state: running`" } else { "take it out" };
                self.refuse(problem.at(*origin, "this only steers a call to Proxmox").help(help))
            }
            _ if spec.role() == Role::Managed || name == "lock" => {
                self.ignore(name, *origin, "Proxmox keeps this itself")
            }
            (_, Some(release)) if !spec.exists_in(release) && !self.is_unchecked => {
                self.refuse(not_in_release(name, *origin, release))
            }
            _ => Some(spec),
        }
    }

    /// The value of an option that has no properties.
    fn text(&mut self, key: &str, spec: &ValueSpec, written: &Sourced<Written>) -> Option<String> {
        let origin = written.origin;
        let mut text = self.respelled(key, key, spec, written)?;
        match key {
            "cipassword" if text == "**********" => return self.ignore(key, origin, "this is Proxmox's mask for one"),
            "vmgenid" if text.len() > 1 && self.is_marked => {
                return self.ignore(key, origin, "each VM needs its own, from Proxmox");
            }
            "description" => text = Mark::notes(&text),
            "sshkeys" | "ssh-public-keys" => {
                let lines = ssh_keys::lines(&text);
                if let Some(fault) = ssh_keys::fault(&lines) {
                    let problem =
                        Diagnostic::error("invalid-value", format!("invalid value for `{key}`")).at(origin, fault);
                    return self
                        .refuse(problem.help("to read keys from a file, write `{from_file: ~/.ssh/id_ed25519.pub}`"));
                }
                text = if key == "sshkeys" { ssh_keys::encoded(&lines.join("\n")) } else { lines.join("\n") };
            }
            _ => {}
        }
        if text.contains('\n') && !matches!(key, "description" | "ssh-public-keys") {
            return self.invalid(key, origin, "this must be one line");
        }
        self.validated(key, spec, text, origin)
    }

    fn respelled(&mut self, path: &str, name: &str, spec: &ValueSpec, written: &Sourced<Written>) -> Option<String> {
        let text = match &written.value {
            Written::Text(text) | Written::Raw(text) => Some(text.clone()),
            Written::List(items) => join_list(name, spec, items.iter().map(|item| item.value.as_str())),
            _ => None,
        };
        match text {
            Some(text) => Some(respell(name, spec, &text)),
            None => self.invalid(path, written.origin, format!("expected {}", spec.expected())),
        }
    }

    fn validated(&mut self, path: &str, spec: &ValueSpec, text: String, origin: Origin) -> Option<String> {
        let is_valid_in = |release| spec.validate(&text, release).is_ok();
        let is_valid_anywhere = || is_valid_in(Release::LATEST) || is_valid_in(Release::V8);
        match self.release {
            _ if self.is_unchecked => Some(text),
            Some(release) if is_valid_in(release) => Some(text),
            Some(release) if is_valid_anywhere() => {
                self.invalid(path, origin, format!("Proxmox VE {} does not take this value", release.major()))
            }
            None if is_valid_anywhere() => Some(text),
            _ => {
                let problem = Diagnostic::error("invalid-value", format!("invalid value for `{path}`"));
                let problem = problem.at(origin, format!("expected {}", spec.expected()));
                self.refuse(Diagnostic { help: hints::value(path, &text), ..problem })
            }
        }
    }

    /// Reads the properties of an option, from Proxmox's text or from a map. Every faulty one is reported.
    fn properties(&mut self, key: &str, format: &Format, written: &Sourced<Written>, into: &mut Setting) -> Option<()> {
        let pairs = match &written.value {
            Written::Map(pairs) => pairs.clone(),
            Written::Text(text) | Written::Raw(text) | Written::Whole(text) => {
                self.split(key, format, text, written.origin)?
            }
            Written::Unset | Written::Image(_) => return self.invalid(key, written.origin, "expected properties"),
            Written::List(items) if key == "boot" => {
                vec![WrittenOption::new(
                    Sourced::new("order".into(), written.origin),
                    Sourced::new(Written::List(items.clone()), written.origin),
                )]
            }
            Written::List(items) => {
                let pairs = items.iter().map(|item| self.split(key, format, &item.value, item.origin));
                pairs.collect::<Option<Vec<_>>>()?.concat()
            }
        };
        let errors_before = self.errors();
        for pair in &pairs {
            self.property(key, format, pair, into);
        }
        if into.spec.is_volume() {
            self.spell_out_allocation(key, into);
        }
        (self.errors() == errors_before).then_some(())
    }

    fn errors(&self) -> usize {
        self.problems.iter().filter(|problem| problem.is_error()).count()
    }

    fn split(&mut self, key: &str, format: &Format, text: &str, origin: Origin) -> Option<Vec<WrittenOption>> {
        let trim = |item: &str| match item.split_once('=') {
            Some((name, value)) => format!("{}={}", name.trim(), value.trim()),
            None => item.trim().to_owned(),
        };
        let properties = match format.split(&text.split(',').map(trim).collect::<Vec<_>>().join(",")) {
            Ok(properties) => properties,
            Err(fault) => {
                let problem = Diagnostic::error("invalid-value", format!("invalid value for `{key}`"));
                let help = "write each property once, as name=value, with commas between them";
                return self.refuse(problem.at(origin, fault.to_string().trim_end()).help(help));
            }
        };
        let pair = |(name, value): (&str, &str)| {
            WrittenOption::new(Sourced::new(name.into(), origin), Sourced::new(Written::Text(value.into()), origin))
        };
        Some(properties.iter().map(pair).collect())
    }

    fn property(&mut self, key: &str, format: &Format, pair: &WrittenOption, into: &mut Setting) -> Option<()> {
        let (written_name, origin) = (pair.key.value.as_str(), pair.value.origin);
        let path = format!("{key}.{written_name}");
        let is_volume = into.spec.is_volume();
        let property = match (format.property(written_name), format.key_alias(written_name)) {
            (property, _) if pair.value.value == Written::Unset => {
                return self.property_removal(key, property, pair, into);
            }
            (Some(property), _) => property,
            (None, Some((implied, target))) => {
                into.set(implied.name(), written_name, pair.key.origin);
                target
            }
            _ if is_volume && written_name == "storage" => {
                let spec = lookup(self.kind, "storage")?.value();
                let storage = self.respelled(&path, written_name, spec, &pair.value)?;
                into.set(written_name, &self.validated(&path, spec, storage, origin)?, origin);
                return Some(());
            }
            _ if is_volume && written_name == "image" => {
                let (Written::Image(image), GuestKind::Qemu) = (&pair.value.value, self.kind) else {
                    return self.invalid(&path, origin, "only a VM's drive takes an entry of `images`, as an ISO");
                };
                into.image = Some(image.clone());
                into.set(volume_key(into.spec), "none", origin);
                into.set("media", "cdrom", origin);
                return Some(());
            }
            _ if self.is_unchecked => {
                let Written::Text(text) = &pair.value.value else { return None };
                into.set(written_name, text, origin);
                return Some(());
            }
            _ => return self.refuse(unknown_property(key, format, added_properties(into.spec), &pair.key)),
        };
        let name = property.name();
        if let Some(release) = self.release.filter(|&release| !property.exists_in(release) && !self.is_unchecked) {
            return self.refuse(not_in_release(&path, pair.key.origin, release));
        }
        let text = self.respelled(&path, name, property.value(), &pair.value)?;
        let is_default_key = format.default_key().is_some_and(|default| default.name() == name);
        let path = if is_default_key && pair.key.origin == origin { key } else { &path };
        let text = match name {
            _ if text.is_empty() => return self.invalid(path, origin, "a value is missing"),
            _ if text.contains([',', '\n']) => {
                return self.invalid(path, origin, "Proxmox has no way to hold a comma or line break here");
            }
            "uuid" if self.is_marked => return self.ignore(path, origin, "each VM needs its own, from Proxmox"),
            "bps" | "bps_rd" | "bps_wr" => {
                return self.invalid(path, origin, format!("Proxmox would drop this limit; give `m{name}`, in MiB/s"));
            }
            _ if property.value().value_type() == ValueType::DiskSize && size_with_unit(&text).is_none() => {
                return self.invalid(path, origin, "expected a size with a unit, such as 20G or 512M");
            }
            _ if is_volume && is_default_key && (allocation(&text).is_some() || text == "cloudinit") => text,
            _ => self.validated(path, property.value(), text, origin)?,
        };
        into.set(name, &text, origin);
        Some(())
    }

    /// Rewrites `store:8` as `storage` and `size`, so that layers can change either alone.
    fn spell_out_allocation(&mut self, key: &str, setting: &mut Setting) {
        let name = volume_key(setting.spec);
        let origin = setting.origin_of(name);
        let Some(text) = setting.properties.get(name).map(str::to_owned) else { return };
        let Some((storage, size)) = allocation(&text) else { return };
        setting.properties.remove(name);
        if let Some(storage) = storage {
            setting.set("storage", storage, origin);
        }
        let stated = setting.volume().size;
        if size.bytes() == 0 && (stated.is_some() || setting.properties.get("import-from").is_some()) {
            return;
        }
        if let Some(stated) = stated.filter(|&stated| stated != size) {
            self.invalid::<()>(key, origin, format!("this gives two sizes, {size} and {stated}"));
        }
        setting.set("size", &size.to_string(), origin);
    }
}

fn not_in_release(path: &str, origin: Origin, release: Release) -> Diagnostic {
    Diagnostic::error("not-in-release", format!("Proxmox VE {} has no `{path}`", release.major()))
        .at(origin, "this belongs to another release")
}

pub(crate) fn unknown_option(kind: GuestKind, key: &Sourced<String>, otherwise: &str) -> Diagnostic {
    let name = key.value.as_str();
    let problem = Diagnostic::error("unknown-option", format!("unknown option `{name}`"))
        .at(key.origin, format!("a {} has no such option", noun(kind)));
    let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
    let slot = name.strip_prefix(stem).filter(|slot| !slot.is_empty()).unwrap_or("0");
    let settable = || options(kind).filter(|spec| matches!(spec.role(), Role::Config | Role::CreateOnly));
    if let Some(slots) = settable().filter(|spec| spec.name() == stem).find_map(OptionSpec::slots) {
        return problem.help(format!("these run from `{stem}0` to `{stem}{}`", slots - 1));
    }
    let spelled = |spec: &OptionSpec| format!("{}{}", spec.name(), spec.slots().map_or("", |_| slot));
    let names: Vec<String> = settable().map(spelled).collect();
    let other = if kind == GuestKind::Qemu { GuestKind::Lxc } else { GuestKind::Qemu };
    match (
        hints::option(kind, name),
        nearest(name, names.iter().map(String::as_str).chain(GUEST_KEYS.iter().map(|key| key.name))),
    ) {
        (Some(meant), _) => problem.help(format!("write `{meant}`")),
        _ if lookup(other, name).is_some() => problem.help(format!("only a {} (`type: {other}`) has it", noun(other))),
        (_, Some(meant)) => problem.help(format!("did you mean `{meant}`?")),
        _ => problem.help(otherwise),
    }
}

pub(super) fn unknown_property(key: &str, format: &Format, added: &[Key], name: &Sourced<String>) -> Diagnostic {
    let names = || format.properties().map(|property| property.name()).chain(added.iter().map(|it| it.name));
    let familiar = names().find(|own| hints::properties(&name.value).contains(own));
    let help = match familiar.or_else(|| nearest(&name.value, names())) {
        Some(meant) => format!("did you mean `{meant}`?"),
        None => format!("it has {}", names().collect::<Vec<_>>().join(", ")),
    };
    Diagnostic::error("unknown-property", format!("unknown property `{}` of `{key}`", name.value))
        .at(name.origin, "Proxmox has no such property")
        .help(help)
}
