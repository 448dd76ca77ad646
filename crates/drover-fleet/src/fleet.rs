//! Puts a fleet together from what its files declare.

use std::ops::RangeInclusive;
use std::path::Path;

use drover_plan::{Diagnostic, Origin, Sourced, Wanted};

use crate::declarations::{self, Declarations};
use crate::evaluate::Scope;
use crate::guest::{self, vmid};
use crate::images::Images;
use crate::item::Item;
use crate::layers::Profiles;
use crate::members;
use crate::reader::Reader;
use crate::report::Outcome;

/// The fleet, and the name of the cluster that it is for.
pub(crate) fn read(reader: &mut Reader<'_>, path: &Path) -> Outcome<(Wanted, Option<Sourced<String>>)> {
    let declared = declarations::gather(reader, path)?;
    let name = name(reader, &declared);
    let cluster = declared.cluster.as_ref().map(|name| reader.evaluate_word(name, &Scope::default(), "`cluster`"));
    let vmid_range = declared.vmid_range.as_ref().and_then(|range| vmid_range(reader, range).ok());
    let is_whole = !reader.inputs.identities_only;
    let images = if is_whole { Images::read(reader, &declared.images) } else { Images::default() };
    let profiles = Profiles::read(reader, &declared);
    let (members, mut unreadable) = members::expand(reader, &declared.guests);

    let mut guests = Vec::with_capacity(members.len());
    for member in members {
        reader.report.spend(0, member.key.origin)?;
        reader.report.guest = Some(member.key.value.clone());
        let (layers, completeness) = profiles.layers(reader, &member);
        let mut guest = guest::read(reader, &member, &layers, &images);
        guest.is_incomplete |= completeness.is_err();
        if member.is_ambiguous { unreadable.push(member.key.value) } else { guests.push(guest) }
    }

    reader.report.guest = None;
    // After a mistake, the template that uses a variable may not have been reached.
    if is_whole && reader.report.is_empty() {
        reader.check_inputs_used();
    }

    let mut wanted = Wanted::new(name?);
    wanted.vmid_range = vmid_range.unwrap_or(wanted.vmid_range);
    wanted.guests = guests;
    wanted.unreadable = unreadable;
    Ok((wanted, cluster.transpose()?))
}

fn name(reader: &mut Reader<'_>, declared: &Declarations) -> Outcome<Sourced<String>> {
    let Some(written) = &declared.fleet else {
        let diagnostic = Diagnostic::error("no-fleet-name", "the fleet has no name")
            .at(declared.start.unwrap_or(Origin::NONE), "this file has no `fleet` key")
            .help("add a line such as `fleet: shop`; drover knows its own guests by that name");
        return Err(reader.report.add(diagnostic));
    };
    let name = reader.evaluate_word(written, &Scope::default(), "`fleet`")?;
    reader.check_name(&name, "`fleet`")?;
    Ok(name)
}

fn vmid_range(reader: &mut Reader<'_>, written: &Item) -> Outcome<RangeInclusive<u32>> {
    let range = reader.evaluate(written, &Scope::default())?;
    let ends: Vec<_> = reader.words(&range, "`vmid_range`")?.into_iter().map(|end| end.value).collect();
    let text = Sourced::new(ends.join("-"), range.origin);
    let ends = text.value.split_once("..").or_else(|| text.value.split_once('-'));
    let range = ends.and_then(|(first, last)| Some(vmid(first.trim())?..=vmid(last.trim())?));
    range.filter(|range| !range.is_empty()).ok_or_else(|| {
        reader.bad_value(&text, "`vmid_range`", "write two VMIDs from 100 to 999999999, the lower first: `2000-2999`")
    })
}
