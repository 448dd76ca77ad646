//! A guest of which not all that was written could be read. It is checked as far as that is sure, and never touched.

use crate::cause::Cause;
use crate::draft::{Context, Draft};
use crate::settings::{infer_kind, read, stated_kind};
use crate::{Action, WantedGuest};

/// Keeps of its draft only the problems that what is missing has no part in.
pub(crate) fn checked(context: &Context, guest: &WantedGuest, draft: Draft) -> Draft {
    let kind = stated_kind(guest).map(|it| it.value).or(draft.plan.kind).unwrap_or_else(|| infer_kind(guest));
    let (_, mut problems) = read(guest, kind, Some(context.view.snapshot.release));
    let is_sure = |problem: &_| [Cause::Absence, Cause::Prohibition].iter().any(|cause| cause.explains(problem));
    problems.extend(draft.problems.into_iter().filter(is_sure));
    let mut checked = Draft {
        problems,
        ..Draft::blocked(&guest.key.value, "not all that is written of it could be read".to_owned())
    };
    checked.spares = draft.plan.vmid.filter(|_| draft.plan.action == Action::Destroy);
    checked
}
