//! Pools, which are made where they are missing.

use drover_schema::{GuestKind, Release, lookup};

use crate::draft::Draft;
use crate::need::Need;
use crate::snapshot::{Observed, View};
use crate::{Diagnostic, Sourced};

/// Plans the pool and its parents where they are missing. Says whether this login can see who is in it.
pub(crate) fn provide_pool(view: &View, pool: &Sourced<String>, draft: &mut Draft) -> bool {
    if let Some(problem) = invalid_pool(pool) {
        draft.problems.push(problem);
        return true;
    }
    let name = pool.value.as_str();
    let lineage = name.match_indices('/').filter_map(|(end, _)| name.get(..end)).chain([name]);
    let missing = lineage.filter(|name| matches!(view.pool(name), Observed::Absent));
    for name in missing {
        let is_fit = name.rsplit('/').next().is_some_and(|leaf| leaf.starts_with(|c: char| c.is_ascii_alphabetic()));
        let problem = Diagnostic::error("invalid-pool", "invalid value for `pool`");
        let is_refused = !is_fit && view.snapshot.release != Release::V8;
        draft.problems.extend(is_refused.then(|| problem.at(pool.origin, "a new pool's name starts with a letter")));
        draft.needs.push(Need::Pool(name.to_owned()));
    }
    !matches!(view.pool(name), Observed::Forbidden)
}

pub(crate) fn invalid_pool(pool: &Sourced<String>) -> Option<Diagnostic> {
    let is_valid = lookup(GuestKind::Qemu, "pool")?.value().validate(&pool.value, Release::LATEST).is_ok();
    let has_dot_part = pool.value.split('/').any(|part| matches!(part, "." | ".."));
    (!is_valid || has_dot_part).then(|| {
        Diagnostic::error("invalid-pool", "invalid value for `pool`")
            .at(pool.origin, "expected letters, digits, `.`, `-` and `_`, in at most three parts with `/` between")
    })
}
