//! Lays out one guest's entry.

use std::collections::BTreeMap;

use drover_yaml::{Data, Line};

use super::options::{self, Exportable, Form, is_option_name};
use super::{ExistingGuest, literal, switch, vetting};
use crate::item::is_raw_lxc_key;

/// An HA resource's options, each with the value that goes without saying.
const HA_OPTIONS: [(&str, &str); 5] =
    [("group", ""), ("max_restart", "1"), ("max_relocate", "1"), ("failback", "1"), ("comment", "")];

pub(super) fn lines(fleet: &str, key: &str, guest: &ExistingGuest) -> Vec<Line> {
    let owner = guest.fleet().filter(|owner| owner != fleet);
    let mut lines = Vec::from_iter(owner.map(|owner| Line::Comment(format!("the fleet {owner} owns this guest"))));
    lines.push(entry("type", literal(guest.kind.as_str())));
    lines.push(entry("vmid", literal(&guest.vmid.to_string())));
    lines.push(entry("node", literal(&guest.node)));
    lines.extend(guest.pool.as_ref().map(|pool| entry("pool", literal(pool))));

    let mut options = options::of(fleet, key, guest);
    vetting::demote_refused(guest, &mut options);
    let mut raw = Vec::new();
    for Exportable { key, form, remark } in options {
        lines.extend(remark.map(Line::Comment));
        match form {
            Form::Text(text) => lines.push(entry(&key, literal(&text))),
            Form::Switch(is_on) => lines.push(entry(&key, switch(is_on))),
            Form::List(items) => lines.push(entry(&key, Data::List(items.iter().map(|it| literal(it)).collect()))),
            Form::Raw(text) => raw.push(entry(&key, literal(&text))),
            Form::LeftOut => {}
        }
    }
    lines.extend(
        guest.ha_rules.iter().map(|rule| Line::Comment(format!("left out, and left alone: the HA rule {rule}"))),
    );
    lines.extend(guest.ha.as_ref().map(|resource| entry("ha", ha(resource))));
    lines.extend(raw_lxc_lines(&guest.raw_lines));
    lines.extend((!raw.is_empty()).then(|| entry("raw", Data::Map(raw))));
    lines
}

fn entry(key: &str, value: Data) -> Line {
    Line::Entry(key.to_owned(), value)
}

fn ha(resource: &BTreeMap<String, String>) -> Data {
    let stated = |(name, usual): &(&str, &str)| {
        let text = resource.get(*name).map(|text| text.trim()).filter(|text| text != usual)?;
        Some(entry(name, if *name == "failback" { switch(text != "0") } else { literal(text) }))
    };
    // The other states only follow the guest's.
    let state = resource.get("state").filter(|state| matches!(state.as_str(), "ignored" | "disabled"));
    let stated: Vec<_> =
        HA_OPTIONS.iter().filter_map(stated).chain(state.map(|it| entry("state", literal(it)))).collect();
    if stated.is_empty() { switch(true) } else { Data::Map(stated) }
}

/// A key that repeats becomes a list, which other readers of YAML take too.
fn raw_lxc_lines(lines: &[(String, String)]) -> Vec<Line> {
    let mut by_key: Vec<(&str, Vec<Data>)> = Vec::new();
    for (key, text) in lines.iter().filter(|(key, _)| is_raw_lxc_key(key) && is_option_name(key)) {
        match by_key.iter_mut().find(|(earlier, _)| earlier == key) {
            Some((_, values)) => values.push(literal(text)),
            None => by_key.push((key, vec![literal(text)])),
        }
    }
    let line = |(key, values): (&str, Vec<Data>)| match <[Data; 1]>::try_from(values) {
        Ok([only]) => entry(key, only),
        Err(several) => entry(key, Data::List(several)),
    };
    by_key.into_iter().map(line).collect()
}
