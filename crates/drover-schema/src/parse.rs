//! Reading property strings.

use std::collections::BTreeMap;

use crate::format::{Format, PropertySpec, Syntax};
use crate::invalid::{Invalid, UNDEFINED};
use crate::platform::Rules;
use crate::properties::Properties;
use crate::text::{chomp, is_blank, is_digits, is_one_line, is_truthy, normalise_boolean};
use crate::value::ValueType;

impl Format {
    /// Takes a string apart without judging it, for configs from a cluster that may be newer than these tables.
    ///
    /// Aliases are resolved and booleans become `0` or `1`. Unknown properties are kept.
    pub fn split(&self, text: &str) -> Result<Properties, Invalid> {
        let standard = || self.read_items(text, Rules::AnyRelease);
        match self.syntax {
            Syntax::Standard => standard(),
            Syntax::Startup => parse_startup(text).or_else(|_| standard()),
        }
    }

    /// Takes a string apart and judges it. Messages name a property as `<path>.<name>`.
    pub(crate) fn parse(&self, path: &str, text: &str, rules: Rules) -> Result<Properties, Invalid> {
        if self.syntax == Syntax::Startup {
            return parse_startup(text);
        }
        let properties = self.read_items(text, rules)?;
        self.check_each(path, &properties, rules)?;
        self.cross_check.map_or(Ok(()), |check| check(&properties, rules))?;
        Ok(properties)
    }

    fn read_items(&self, text: &str, rules: Rules) -> Result<Properties, Invalid> {
        let mut properties = Properties::new();
        let mut seen_bare = false;
        for item in items(text) {
            if let Some((key, value)) = item.split_once('=') {
                self.read_pair(key, chomp(value), rules, &mut properties)?;
                continue;
            }
            let Some(spec) = self.default_key() else {
                return Err(Invalid::new("value without key, but schema does not define a default key\n"));
            };
            // Proxmox tests the earlier value for truth, so a bare value may replace `enabled=0`.
            if seen_bare || properties.get(spec.name()).is_some_and(is_truthy) {
                return Err(duplicate(spec.name()));
            }
            seen_bare = true;
            // Release 8 takes `enabled=yes`, but not a bare `yes`.
            properties.set(spec.name(), if rules.are_v8() { item } else { normalise(spec, item) });
        }
        Ok(properties)
    }

    fn read_pair(&self, key: &str, value: &str, rules: Rules, properties: &mut Properties) -> Result<(), Invalid> {
        if key.is_empty() || !is_one_line(value) {
            return Err(Invalid::new("missing key in comma-separated list property\n"));
        }
        if properties.has(key) {
            return Err(duplicate(key));
        }
        let mut spec = self.find(key, rules);
        if let Some((implied, target)) = self.key_alias(key) {
            let name = implied.name();
            if properties.has(name) {
                return Err(Invalid::at(name, format!("key alias '{name}' is already defined\n")));
            }
            properties.set(name, key);
            spec = Some(target);
        }
        let name = spec.map_or(key, |spec| spec.name_under(rules));
        // In release 8 an alias silently replaces the earlier value.
        if properties.has(name) && !rules.are_v8() {
            return Err(Invalid::at(name, format!("key '{name}' is already defined (via alias)\n")));
        }
        properties.set(name, spec.map_or(value, |spec| normalise(spec, value)));
        Ok(())
    }

    /// Reports every faulty property, as Proxmox does. Its order is random; ours is by name.
    fn check_each(&self, path: &str, properties: &Properties, rules: Rules) -> Result<(), Invalid> {
        let path_of = |name: &str| if path.is_empty() { name.to_owned() } else { format!("{path}.{name}") };
        let mut faults = BTreeMap::new();
        for spec in self.properties().filter(|spec| spec.is_required() && !properties.has(spec.name())) {
            faults.insert(spec.name(), "property is missing and it is not optional".to_owned());
        }
        for (name, value) in properties.iter() {
            let Some(spec) = self.find(name, rules) else {
                faults.insert(name, UNDEFINED.to_owned());
                continue;
            };
            if let Err(fault) = spec.value().check("", value, rules) {
                faults.insert(name, fault.to_string());
            }
            if let Some(missing) = spec.requires.filter(|other| !properties.has(other)) {
                faults.insert(missing, required_by(&path_of(name), rules));
            }
        }
        let Some(first) = faults.keys().next() else { return Ok(()) };
        let lines: String = faults.iter().map(|(name, fault)| format!("{}: {fault}\n", path_of(name))).collect();
        Err(Invalid::at(first, format!("format error\n{lines}")))
    }
}

fn items(text: &str) -> impl Iterator<Item = &str> {
    text.split(',').filter(|item| !is_blank(item))
}

fn normalise<'a>(spec: &PropertySpec, value: &'a str) -> &'a str {
    if spec.value().value_type() == ValueType::Boolean { normalise_boolean(value) } else { value }
}

fn duplicate(key: &str) -> Invalid {
    Invalid::at(key, format!("duplicate key in comma-separated list property: {key}\n"))
}

fn required_by(path: &str, rules: Rules) -> String {
    if rules.are_v8() {
        format!("missing property - '{path}' requires this property")
    } else {
        format!("missing property required by '{path}'")
    }
}

/// Unlike the standard grammar, this lets a later value win, and refuses `0` and the empty string.
pub(crate) fn parse_startup(text: &str) -> Result<Properties, Invalid> {
    let pairs = items(text).map(chomp).map(|item| {
        let (name, value) = item.split_once('=').unwrap_or(("order", item));
        (matches!(name, "order" | "up" | "down") && is_digits(value)).then(|| (name.to_owned(), value.to_owned()))
    });
    let properties = pairs.collect::<Option<Properties>>().filter(|_| is_truthy(text));
    properties.ok_or_else(|| Invalid::new("unable to parse startup options\n"))
}
