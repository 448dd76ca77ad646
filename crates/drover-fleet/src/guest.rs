//! Reads one guest from its layers, and gives Drover's own keys their meaning.

use std::sync::Arc;

use drover_plan::internal::is_guest_key;
use drover_plan::{Diagnostic, Source, Sourced, State, WantedGuest, is_secret_option};
use drover_schema::GuestKind;

use crate::evaluate::Scope;
use crate::images::Images;
use crate::item::{Field, Item};
use crate::jinja::is_template;
use crate::layers::Layer;
use crate::limits::VALUE_WEIGHT;
use crate::members::Member;
use crate::reader::Reader;
use crate::report::{Outcome, Reported, all};
use crate::unset::{self, Removal};
use crate::{bootstrap, ha, options, raw, readiness, user_data};
use drover_plan::internal::boolean;

/// The keys that say what a guest is made from. It is made from one thing, so each overrides the others.
pub(crate) const SOURCE_KEYS: [&str; 3] = ["clone", "image", "ostemplate"];

/// The keys by which a guest is found, selected and ordered.
const IDENTITY_KEYS: [&str; 7] = ["after", "each", "hostname", "name", "renamed_from", "tags", "vmid"];

/// A key of a guest, and the layer that it is from.
struct Setting {
    field: Field,
    layer: usize,
    is_inherited: bool,
}

pub(crate) fn read(reader: &mut Reader<'_>, member: &Member, layers: &[Layer], images: &Images) -> WantedGuest {
    let mut outcomes = Vec::new();
    let mut settings = Vec::new();
    for (layer, Layer { body, is_inherited, .. }) in layers.iter().enumerate() {
        for field in reader.evaluate_keys(body.fields(), &member.scope) {
            outcomes.push(field.map(|field| settings.push(Setting { field, layer, is_inherited: *is_inherited })));
        }
    }
    let mut guest = WantedGuest::new(member.key.clone());
    guest.profiles = layers.iter().filter_map(|layer| layer.profile.clone()).collect();
    let scope = &member.scope;
    drop_overridden(&mut settings);
    if reader.inputs.identities_only {
        // A clone goes before its template, and an inventory says how to get in. A destroy can do without either.
        for setting in settings.iter().filter(|setting| matches!(setting.field.name(), "clone" | "connection" | "wait"))
        {
            reader.if_possible(|reader| apply(reader, &mut guest, setting, scope, images));
        }
        settings.retain(|setting| IDENTITY_KEYS.contains(&setting.field.name()));
    }
    outcomes.push(check_one_source(reader, &settings));

    let raws = additive(reader, &settings, "raw", scope, &mut outcomes);
    let mut removals = Vec::new();
    for (layer, value) in additive(reader, &settings, "unset", scope, &mut outcomes) {
        outcomes.push(unset::read(reader, &value).map(|read| removals.extend(read.into_iter().map(|it| (layer, it)))));
    }
    removals.retain(|(layer, removal)| settle_removal(&mut settings, *layer, removal));

    for layer in 0..layers.len() {
        let own: Vec<_> = settings.iter().filter(|setting| setting.layer == layer).collect();
        let raw = raws.iter().find(|(of, _)| *of == layer).map(|(_, raw)| raw);
        let removals: Vec<_> = removals.iter().filter(|(of, _)| *of == layer).map(|(_, removal)| removal).collect();
        outcomes.push(add_layer(reader, &mut guest, &own, raw, &removals, scope, images));
    }
    guest.is_incomplete = all(outcomes).is_err();
    guest
}

/// Lays one layer over the weaker ones: its keys, then its `raw`, then its `unset`.
fn add_layer(
    reader: &mut Reader<'_>,
    guest: &mut WantedGuest,
    settings: &[&Setting],
    raw: Option<&Item>,
    removals: &[&Removal],
    scope: &Scope,
    images: &Images,
) -> Outcome<()> {
    let (own, fields): (Vec<&Setting>, Vec<&Setting>) =
        settings.iter().partition(|setting| is_guest_key(setting.field.name()));
    // No other check depends on these, so a mistake in one leaves the guest to be checked in full.
    let is_separable =
        |setting: &Setting| matches!(setting.field.name(), "after" | "bootstrap" | "connection" | "wait");
    let outcomes = own.iter().map(|setting| (apply(reader, guest, setting, scope, images), is_separable(setting)));
    let mut outcomes: Vec<_> = outcomes.filter(|(_, is_separable)| !is_separable).map(|(outcome, _)| outcome).collect();

    let fields: Vec<_> = fields.iter().map(|setting| &setting.field).collect();
    let (mut added, outcome) = options::read(reader, fields.iter().copied(), scope, images, &mut guest.options);
    outcomes.push(outcome);
    outcomes.extend(raw.map(|raw| raw::read(reader, raw, &fields, &mut guest.options).map(|it| added.extend(it))));

    for removal in removals {
        outcomes.push(reader.report.spend(VALUE_WEIGHT + added.len(), removal.key.origin));
        let mut own = own.iter().map(|setting| &setting.field).filter(|field| !field.is_withdrawal());
        let set_at = own.find(|field| field.name() == removal.key.value).map(|field| field.key.origin);
        let set_at = set_at.or_else(|| added.iter().find_map(|option| removal.set_at(option)));
        outcomes.extend(set_at.map(|origin| Err(removal.contradicted(reader, origin))));
    }
    guest.options.extend(added.into_iter().chain(removals.iter().map(|removal| removal.to_option())));
    all(outcomes).map(drop)
}

/// The values of a key whose layers add up, with their layers. A `null` takes back those that are weaker.
fn additive(
    reader: &mut Reader<'_>,
    settings: &[Setting],
    key: &str,
    scope: &Scope,
    outcomes: &mut Vec<Outcome<()>>,
) -> Vec<(usize, Item)> {
    let mut values = Vec::new();
    for Setting { field, layer, .. } in settings.iter().rev().filter(|setting| setting.field.name() == key) {
        match reader.evaluate(&field.value, scope) {
            Ok(value) if value.is_null() => break,
            value => outcomes.push(value.map(|value| values.push((*layer, value)))),
        }
    }
    values
}

/// Drops what weaker layers give one of drover's keys, or a secret, that `layer` removes. Tells whether the removal
/// stands, which that of one of drover's keys does not when a stronger layer has the key.
fn settle_removal(settings: &mut Vec<Setting>, layer: usize, removal: &Removal) -> bool {
    let key = removal.key.value.as_str();
    if !is_guest_key(key) && !is_secret_option(key) {
        return true;
    }
    settings.retain(|setting| setting.layer >= layer || setting.field.name() != key);
    !settings.iter().any(|setting| setting.layer > layer && setting.field.name() == key)
}

pub(crate) fn vmid(text: &str) -> Option<u32> {
    text.parse().ok().filter(|vmid| drover_schema::VMIDS.contains(vmid))
}

/// Drops what a stronger layer replaces whole, so that it need not be evaluated. Other options are the planner's to merge.
fn drop_overridden(settings: &mut Vec<Setting>) {
    let mut strongest: Vec<(String, usize)> = Vec::new();
    settings.reverse();
    settings.retain(|Setting { field, layer, .. }| {
        let slot = match field.name() {
            name if SOURCE_KEYS.contains(&name) && !field.value.is_null() => {
                let is_unset = strongest.iter().any(|(slot, _)| slot == name);
                if is_unset {
                    return false;
                }
                "source"
            }
            "connection" | "each" | "ha" | "raw" | "unset" | "wait" => return true,
            name if is_guest_key(name) || SOURCE_KEYS.contains(&name) || is_secret_option(name) => name,
            _ => return true,
        };
        match strongest.iter().find(|(taken, _)| taken == slot) {
            Some((_, winner)) => winner == layer,
            None => {
                strongest.push((slot.to_owned(), *layer));
                true
            }
        }
    });
    settings.reverse();
}

fn check_one_source(reader: &mut Reader<'_>, settings: &[Setting]) -> Outcome<()> {
    let fields = settings.iter().map(|setting| &setting.field);
    let mut sources = fields.filter(|field| SOURCE_KEYS.contains(&field.name()) && !field.value.is_null());
    let (Some(first), Some(second)) = (sources.next(), sources.next()) else { return Ok(()) };
    let summary = format!("`{}` and `{}` both say what the guest is made from", first.name(), second.name());
    let diagnostic = Diagnostic::error("two-sources", summary)
        .at(second.key.origin, "a second source")
        .at(first.key.origin, "the first")
        .help("keep one of them");
    Err(reader.report.add(diagnostic))
}

fn apply(
    reader: &mut Reader<'_>,
    guest: &mut WantedGuest,
    setting: &Setting,
    scope: &Scope,
    images: &Images,
) -> Outcome<()> {
    let field = &setting.field;
    let what = &format!("`{}`", field.name());
    match field.name() {
        "each" if setting.is_inherited => {
            let diagnostic = Diagnostic::error("not-inherited", "`each` cannot be inherited")
                .at(field.key.origin, "in a profile or `defaults`")
                .help("put it on the guest whose key uses `item`");
            return Err(reader.report.add(diagnostic));
        }
        "each" | "extends" => return Ok(()),
        "renamed_from" if setting.is_inherited && field.value.text().is_some_and(|text| !is_template(text)) => {
            let diagnostic = Diagnostic::error("not-inherited", "`renamed_from` cannot be inherited")
                .at(field.key.origin, "every guest would have the same former key")
                .help("put it on the guest that was renamed, or use `name`, `index` or `item` in it");
            return Err(reader.report.add(diagnostic));
        }
        _ if field.is_blank() => return Err(reader.missing_value(field.key.origin, what)),
        "raw" | "unset" => return Ok(()),
        "ha" => return ha::read(reader, field, scope, guest.ha.take()).map(|ha| guest.ha = ha),
        "wait" => {
            let wait = &mut Arc::make_mut(&mut guest.readiness).wait;
            return readiness::wait(reader, field, scope, wait.take()).map(|read| *wait = read);
        }
        "connection" => {
            return readiness::connection(reader, field, scope, &mut Arc::make_mut(&mut guest.readiness).access);
        }
        "bootstrap" => {
            return bootstrap::read(reader, field, scope).map(|it| Arc::make_mut(&mut guest.readiness).steps = it);
        }
        "user_data" => return user_data::read(reader, field, scope).map(|data| guest.user_data = data),
        _ => {}
    }
    let value = reader.evaluate(&field.value, scope)?;
    match field.name() {
        _ if value.is_null() => {}
        "node" => guest.nodes = reader.words(&value, what)?,
        "after" => guest.after = reader.words(&value, what)?,
        name => {
            let word = reader.word(&value, what)?;
            let origin = word.origin;
            match name {
                "type" => guest.kind = Some(Sourced::new(kind(reader, &word)?, origin)),
                "state" => guest.state = Some(Sourced::new(state(reader, &word, setting)?, origin)),
                "vmid" => {
                    let help = "write a number from 100 to 999999999, or leave it out for drover to choose";
                    let vmid = vmid(&word.value).ok_or_else(|| reader.bad_value(&word, what, help))?;
                    guest.vmid = Some(Sourced::new(vmid, origin));
                }
                "full" => {
                    let full =
                        boolean(&word.value).ok_or_else(|| reader.bad_value(&word, what, "write `true` or `false`"))?;
                    guest.full = Some(Sourced::new(full, origin));
                }
                "clone" => {
                    reader.refuse_url(&word, "`clone` takes a template", "put it under `images`, and use `image`")?;
                    guest.source = Some(Sourced::new(Source::Clone(word.value), origin));
                }
                "image" => guest.source = Some(Sourced::new(Source::Image(images.find(reader, &word)?), origin)),
                "pool" => guest.pool = Some(word),
                "storage" => guest.storage = Some(word),
                "spread" => guest.spread = Some(word),
                "renamed_from" => guest.renamed_from = Some(reader.check_name(&word, what).map(|()| word)?),
                _ => return Err(reader.unknown_key(field, "a guest", &[], "take it out")),
            }
        }
    }
    Ok(())
}

fn kind(reader: &mut Reader<'_>, word: &Sourced<String>) -> Outcome<GuestKind> {
    match word.value.to_ascii_lowercase().as_str() {
        "qemu" => Ok(GuestKind::Qemu),
        "lxc" => Ok(GuestKind::Lxc),
        _ => Err(reader.bad_value(word, "`type`", "write `qemu` for a virtual machine, or `lxc` for a container")),
    }
}

fn state(reader: &mut Reader<'_>, word: &Sourced<String>, setting: &Setting) -> Outcome<State> {
    match word.value.to_ascii_lowercase().as_str() {
        "running" => Ok(State::Running),
        "stopped" => Ok(State::Stopped),
        "absent" if setting.is_inherited || setting.field.is_borrowed => Err(inherited_absence(reader, word, setting)),
        "absent" => Ok(State::Absent),
        other => {
            let help = reader.report.suggest(other, ["running", "stopped"], "write `running`, `stopped` or `absent`");
            Err(reader.bad_value(word, "`state`", help))
        }
    }
}

fn inherited_absence(reader: &mut Reader<'_>, word: &Sourced<String>, setting: &Setting) -> Reported {
    let route = if setting.is_inherited { "a profile or `defaults`" } else { "an alias" };
    let diagnostic = Diagnostic::error("not-inherited", "`state: absent` cannot be inherited")
        .at(word.origin, format!("this would destroy a guest through {route}"))
        .help("write it on each guest that is to go, and nowhere that others take from");
    reader.report.add(diagnostic)
}
