//! Gives each exported guest a key of its own.

use std::collections::{HashMap, HashSet};

use drover_schema::GuestKind;

use super::ExistingGuest;
use crate::range::KeyRange;
use crate::reader::is_fleet_name;

/// What is kept of a name that gets a VMID after it.
const LONGEST_STEM: usize = 200;

/// The keys, in the order of `guests`: that in its mark, else its name, else its name and VMID.
pub(super) fn choose(fleet: &str, guests: &[ExistingGuest]) -> Vec<String> {
    // Of those that want one key, the strongest claim wins, unless two are as strong.
    let claim = |guest: &ExistingGuest| match guest.mark() {
        Ok(Some(mark)) if is_key(&mark.guest) => (mark.guest, if mark.fleet == fleet { 2 } else { 1 }),
        _ => (from_name(guest), 0),
    };
    let claims: Vec<_> = guests.iter().map(claim).collect();
    let mut rivals: HashMap<&str, Vec<u8>> = HashMap::new();
    claims.iter().for_each(|(key, strength)| rivals.entry(key).or_default().push(*strength));

    let mut taken: HashSet<String> = claims.iter().map(|(key, _)| key.clone()).collect();
    let settle = |((key, strength), guest): (&(String, u8), &ExistingGuest)| {
        if rivals.get(key.as_str()).into_iter().flatten().filter(|rival| *rival >= strength).nth(1).is_none() {
            return key.clone();
        }
        let mut key = key.get(..key.floor_char_boundary(LONGEST_STEM)).unwrap_or_default().to_owned();
        loop {
            key = format!("{key}-{}", guest.vmid);
            if taken.insert(key.clone()) {
                return key;
            }
        }
    };
    claims.iter().zip(guests).map(settle).collect()
}

fn is_key(text: &str) -> bool {
    is_fleet_name(text) && matches!(KeyRange::parse(text), Ok(None))
}

fn from_name(guest: &ExistingGuest) -> String {
    let name = guest.options.get(guest.kind.name_option()).map_or("", String::as_str);
    let words = |label: &str| {
        let words = label.split(|each: char| !each.is_ascii_alphanumeric() && each != '-');
        Some(words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-")).filter(|label| !label.is_empty())
    };
    let key = name.split('.').filter_map(words).collect::<Vec<_>>().join(".");
    if is_key(&key) {
        key
    } else {
        format!("{}-{}", if guest.kind == GuestKind::Lxc { "ct" } else { "vm" }, guest.vmid)
    }
}
