//! Which of a fleet's guests a run covers.

use drover_schema::split_list;

use crate::census::{Census, Found, Whereabouts};
use crate::draft::Context;
use crate::goal::Aim;
use crate::settings::{infer_kind, read};
use crate::{Diagnostic, Selector, WantedGuest, nearest};

/// What a selector can match in one guest.
struct Entry<'a> {
    key: &'a str,
    name: &'a str,
    vmid: Option<u32>,
    tags: Vec<String>,
    is_stray: bool,
}

impl<'a> Entry<'a> {
    fn found(found: &'a Found, is_stray: bool) -> Self {
        let (key, vmid) = (found.mark.guest.as_str(), Some(found.listed.place.vmid));
        Self { key, name: found.config.name().unwrap_or(key), vmid, tags: found.listed.tags.clone(), is_stray }
    }

    fn unmade(guest: &'a WantedGuest) -> Self {
        let (settings, _) = read(guest, infer_kind(guest), None);
        let tags = split_list(settings.text("tags").unwrap_or_default()).map(str::to_owned).collect();
        let vmid = guest.vmid.as_ref().map(|vmid| vmid.value);
        Self { key: &guest.key.value, name: guest.name(), vmid, tags, is_stray: false }
    }
}

/// For each guest of the fleet and then each stray, whether it is covered.
pub(crate) fn select(context: &Context, census: &Census, problems: &mut Vec<Diagnostic>) -> Vec<bool> {
    let guests = context.wanted.guests.iter().zip(&census.whereabouts);
    if context.goal.selection.is_empty() {
        let is_wanted = context.goal.aim != Aim::Rebuild || context.goal.outdated_only;
        let problem = Diagnostic::error("no-such-guest", "no guest is named")
            .help("name each guest that is to be rebuilt, or give `--outdated`");
        problems.extend((!is_wanted).then_some(problem));
        return guests.map(|_| is_wanted).chain(census.strays.iter().map(|_| false)).collect();
    }
    let entries = guests.map(|(guest, whereabouts)| match whereabouts {
        Whereabouts::Found(found) => Entry { key: &guest.key.value, ..Entry::found(found, false) },
        _ => Entry::unmade(guest),
    });
    let entries: Vec<Entry> = entries.chain(census.strays.iter().map(|found| Entry::found(found, true))).collect();
    let mut covered = vec![false; entries.len()];
    for selector in &context.goal.selection {
        match matches(context, selector, &entries) {
            Ok(positions) => {
                positions.into_iter().for_each(|at| covered.get_mut(at).into_iter().for_each(|it| *it = true))
            }
            Err(problem) => problems.push(problem),
        }
    }
    covered
}

fn matches(context: &Context, selector: &Selector, entries: &[Entry]) -> Result<Vec<usize>, Diagnostic> {
    let takes_strays = context.goal.destroys() && selector.is_exact();
    let matching = |test: &dyn Fn(&Entry) -> bool| {
        let matching = entries.iter().enumerate().filter(|(_, entry)| (takes_strays || !entry.is_stray) && test(entry));
        Some(matching.collect::<Vec<_>>()).filter(|matching| !matching.is_empty())
    };
    let by_vmid_or_key = || {
        matching(&|entry| entry.vmid.is_some() && entry.vmid == selector.vmid())
            .or_else(|| matching(&|entry| selector.matches(&[entry.key], None, &[])))
    };
    let by_anything = || matching(&|entry| selector.matches(&[entry.key, entry.name], entry.vmid, &entry.tags));
    match selector.is_exact().then(by_vmid_or_key).flatten().or_else(by_anything) {
        Some(several) if selector.is_exact() && several.len() > 1 => {
            let id =
                |(_, entry): &(usize, &Entry)| entry.vmid.map_or_else(|| entry.key.to_owned(), |vmid| vmid.to_string());
            let ids = several.iter().map(id).collect::<Vec<_>>().join(" and ");
            Err(Diagnostic::error("ambiguous-guest", format!("`{selector}` is the name of {ids}"))
                .help("give one of those"))
        }
        Some(matching) => Ok(matching.into_iter().map(|(position, _)| position).collect()),
        None if context.wanted.unreadable.iter().any(|key| selector.matches(&[key], None, &[])) => Ok(Vec::new()),
        None => {
            let fleet = &context.wanted.fleet.value;
            let problem =
                Diagnostic::error("no-such-guest", format!("no guest of the fleet `{fleet}` matches `{selector}`"));
            let stray =
                entries.iter().find(|entry| selector.matches(&[entry.key, entry.name], entry.vmid, &entry.tags));
            Err(match (stray, nearest(&selector.to_string(), entries.iter().map(|entry| entry.key))) {
                (Some(stray), _) => {
                    problem.help(format!("`{0}` is a stray; only `drover destroy {0}` acts on it", stray.key))
                }
                (None, Some(meant)) => problem.help(format!("did you mean `{meant}`?")),
                (None, None) => problem,
            })
        }
    }
}
