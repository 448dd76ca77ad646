//! Has the planner judge an exported guest, since Proxmox may hold what drover would refuse to write.

use std::collections::BTreeSet;

use drover_plan::{Origin, Sourced, Wanted, WantedGuest, Written, WrittenOption, check};
use drover_schema::lookup;

use super::ExistingGuest;
use super::options::{Exportable, Form};

/// Moves each option that is refused under `raw`, and leaves out one that is refused there too.
pub(super) fn demote_refused(guest: &ExistingGuest, options: &mut [Exportable]) {
    loop {
        let mut has_changed = false;
        for position in refused(guest, options) {
            let Some(Exportable { key, form, remark }) = options.get_mut(position) else { continue };
            let stored = guest.options.get(key).map_or("", String::as_str);
            let is_volume = lookup(guest.kind, key).is_some_and(|spec| spec.is_volume());
            // These are stored with drover's own additions.
            let is_shared = matches!(key.as_str(), "description" | "tags");
            match form {
                Form::LeftOut => continue,
                Form::Text(_) | Form::Switch(_) | Form::List(_) if !is_volume && !is_shared => {
                    *form = Form::Raw(stored.to_owned());
                }
                _ => {
                    let shown = if is_shared { key.clone() } else { format!("{key}: {stored}") };
                    *remark = Some(format!("{shown} stays as it is; drover would refuse to write it"));
                    *form = Form::LeftOut;
                }
            }
            has_changed = true;
        }
        if !has_changed {
            return;
        }
    }
}

/// The positions of the options that an error points at. Each option's origin is its position.
fn refused(guest: &ExistingGuest, options: &[Exportable]) -> BTreeSet<usize> {
    let nowhere = |text: &str| Sourced::new(text.to_owned(), Origin::NONE);
    let mut wanted = WantedGuest::new(nowhere("guest"));
    wanted.kind = Some(Sourced::new(guest.kind, Origin::NONE));
    wanted.vmid = Some(Sourced::new(guest.vmid, Origin::NONE));
    wanted.nodes = vec![nowhere(&guest.node)];
    for (option, origin) in options.iter().zip((0..).map(Origin::new)) {
        let written = match &option.form {
            Form::Text(text) => Written::Text(text.clone()),
            Form::Switch(is_on) => Written::Text(is_on.to_string()),
            Form::List(items) => Written::List(items.iter().map(|item| Sourced::new(item.clone(), origin)).collect()),
            Form::Raw(text) => Written::Raw(text.clone()),
            Form::LeftOut => continue,
        };
        wanted
            .options
            .push(WrittenOption::new(Sourced::new(option.key.clone(), origin), Sourced::new(written, origin)));
    }
    let mut fleet = Wanted::new(nowhere("fleet"));
    fleet.guests.push(wanted);
    let errors = check(&fleet).into_iter().filter(|problem| problem.is_error());
    errors.filter_map(|error| usize::try_from(error.labels.first()?.origin.id()).ok()).collect()
}
