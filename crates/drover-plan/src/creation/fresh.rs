//! A new guest that is no clone: one call makes it, from an image or from nothing.

use drover_schema::GuestKind;

use super::sources::file_in_mark;
use super::{Proposal, blueprint};
use crate::config::Config;
use crate::edit::Stage;
use crate::images::{UNKNOWN_IMAGE, Usage, insert_isos, provide};
use crate::snapshot::View;
use crate::supplies::{enter_edit, missing_file};
use crate::target::Target;
use crate::{Source, Sourced, WantedGuest};

pub(super) fn propose(view: &View, guest: &WantedGuest, target: Target) -> Proposal {
    let mut proposal = Proposal::new(guest, target);
    let Proposal { draft, target, birth, outcome, .. } = &mut proposal;
    let (kind, nothing) = (target.settings.kind, Config::default());
    birth.from = file_in_mark(view, guest, &target.settings);
    let volume = match guest.source.as_ref().map(|source| &source.value) {
        Some(Source::Image(image)) => {
            let volume = provide(view, target, image, Usage::Source(kind), draft);
            // The other options are still worth checking when the image is not to be had.
            let name = volume.as_ref().map_or(UNKNOWN_IMAGE, |volume| &volume.value);
            blueprint::use_image(&mut target.settings, name, image.source.origin);
            volume
        }
        _ => target.settings.get("ostemplate").map(|it| Sourced::new(it.text.clone(), it.origin)),
    };
    if kind == GuestKind::Lxc && draft.needs.is_empty() {
        draft.problems.extend(volume.as_ref().and_then(|volume| missing_file(view, target, volume)));
    }
    draft.plan.source = volume.map(|volume| volume.value);
    insert_isos(view, target, &nothing, draft);

    let mut edit = target.edit(&nothing, Stage::Unborn);
    edit.changes.retain(|change| change.option != "ostemplate");
    enter_edit(view, target, &nothing, &mut edit, draft);
    let later = Target { settings: target.settings.following_creation(), user_data: None, ..target.clone() };
    let mut later = later.edit(&nothing, Stage::New { owes_secrets: false });
    enter_edit(view, target, &nothing, &mut later, draft);
    *outcome = edit.outcome(kind, &nothing).after(&later.writes);
    (birth.parameters, birth.storages) = (edit.writes, edit.allocates_on);
    proposal
}
