//! `requires`. One plan orders the guests of one provider, so those that wait for another's go in a later wave.

use std::collections::{BTreeMap, HashMap};

use drover_plan::{Diagnostic, Wanted};

use super::{Birth, Work};

/// The guests of one provider that are made together.
pub(super) struct Wave<'w, 'a>(pub(super) Vec<&'w Birth<'a>>);

impl Wave<'_, '_> {
    pub(super) fn wanted(&self) -> Wanted {
        let names: std::collections::HashSet<_> = self.0.iter().map(|birth| &birth.wanted.key.value).collect();
        let guest = |birth: &&Birth| {
            let mut guest = birth.wanted.clone();
            guest.after.retain(|name| names.contains(&name.value));
            guest
        };
        Wanted::unmarked(self.0.iter().map(guest).collect())
    }
}

/// `exists` says whether a guest that this run does not make is there.
pub(super) fn waves<'w, 'a>(
    work: &'w Work<'a>,
    exists: impl Fn(&Birth, &str) -> bool,
    problems: &mut Vec<Diagnostic>,
) -> Vec<Wave<'w, 'a>> {
    let positions: HashMap<&str, usize> =
        work.births.iter().map(|birth| birth.wanted.key.value.as_str()).zip(0..).collect();
    let mut waiters = vec![Vec::new(); work.births.len()];
    let mut states = vec![State::default(); work.births.len()];
    for ((position, birth), state) in work.births.iter().enumerate().zip(&mut states) {
        for name in &birth.wanted.after {
            match positions.get(name.value.as_str()).and_then(|&at| waiters.get_mut(at)) {
                Some(waiters) => {
                    waiters.push(position);
                    state.awaited += 1;
                }
                None if exists(birth, &name.value) => {}
                None => problems.push(
                    Diagnostic::error("no-such-guest", format!("`{}` is required, and is missing", name.value))
                        .at(name.origin, "it does not exist, and this run does not make it"),
                ),
            }
        }
    }
    let mut ready: Vec<usize> =
        (0..states.len()).filter(|&at| states.get(at).is_some_and(|it| it.awaited == 0)).collect();
    let provider = |at: usize| work.births.get(at).map(|birth| birth.site.provider.full_name());
    while let Some(done) = ready.pop() {
        let wave = states.get(done).map_or(0, |state| state.wave);
        for &waiter in waiters.get(done).into_iter().flatten() {
            let Some(state) = states.get_mut(waiter) else { continue };
            state.wave = state.wave.max(wave + usize::from(provider(done) != provider(waiter)));
            state.awaited -= 1;
            ready.extend((state.awaited == 0).then_some(waiter));
        }
    }
    let mut waves: BTreeMap<_, Vec<_>> = BTreeMap::new();
    let mut cycle = Diagnostic::error("cycle", "`requires` goes round in a circle");
    for ((position, birth), state) in work.births.iter().enumerate().zip(&states) {
        match birth.wanted.after.first().filter(|_| state.awaited > 0) {
            Some(name) if cycle.labels.len() < 2 => cycle = cycle.at(name.origin, "this can never be met"),
            Some(_) => {}
            None => waves.entry((state.wave, provider(position))).or_default().push(birth),
        }
    }
    problems.extend((!cycle.labels.is_empty()).then_some(cycle));
    waves.into_values().map(Wave).collect()
}

#[derive(Clone, Default)]
struct State {
    /// How many of the guests that it requires have no wave yet.
    awaited: usize,
    wave: usize,
}
