//! Collects problems, and stops the reading when a limit is passed.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};

use drover_plan::{Diagnostic, Origin, nearest};

use crate::limits::{MAX_PROBLEMS, MAX_SUGGESTIONS, MAX_WEIGHT, PROBLEM_WEIGHT};

/// A failure whose diagnostic is in the [`Report`] already.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Reported;

pub(crate) type Outcome<T> = Result<T, Reported>;

#[derive(Default)]
pub(crate) struct Report {
    /// The guest being read, which new problems concern.
    pub(crate) guest: Option<String>,
    diagnostics: Vec<Diagnostic>,
    places: HashSet<Origin>,
    suggestions: HashMap<(String, String), String>,
    weight: usize,
    has_stopped: bool,
}

impl Report {
    pub(crate) fn add(&mut self, mut diagnostic: Diagnostic) -> Reported {
        let place = diagnostic.labels.first().map_or(Origin::NONE, |label| label.origin);
        self.places.insert(place);
        if self.places.len() > MAX_PROBLEMS {
            let summary = format!("more than {MAX_PROBLEMS} places have a problem");
            return self.stop(Diagnostic::error("limit", summary).help("fix those that are shown, and run again"));
        }
        if self.spend(PROBLEM_WEIGHT, place).is_ok() {
            diagnostic.guests.extend(self.guest.clone());
            self.diagnostics.push(diagnostic);
        }
        Reported
    }

    /// Reports a problem after which nothing more is read.
    pub(crate) fn stop(&mut self, diagnostic: Diagnostic) -> Reported {
        if !std::mem::replace(&mut self.has_stopped, true) {
            self.diagnostics.push(diagnostic);
        }
        Reported
    }

    /// Counts work against [`MAX_WEIGHT`]. It always fails once the reading has stopped.
    pub(crate) fn spend(&mut self, weight: usize, origin: Origin) -> Outcome<()> {
        self.weight = self.weight.saturating_add(weight);
        if self.weight > MAX_WEIGHT && !self.has_stopped {
            let summary = format!("written out for each guest, the fleet takes more than {} MiB", MAX_WEIGHT >> 20);
            let diagnostic = Diagnostic::error("limit", summary).at(origin, "the limit is passed here");
            self.stop(diagnostic.help("share fewer large values and long templates among guests, or split the fleet"));
        }
        if self.has_stopped { Err(Reported) } else { Ok(()) }
    }

    /// Help for a name that is not among `known`. Each kind of name has its own `otherwise`.
    pub(crate) fn suggest<'a>(
        &mut self,
        typed: &str,
        known: impl IntoIterator<Item = &'a str>,
        otherwise: &str,
    ) -> String {
        const MOST_CANDIDATES: usize = 1_000;
        // The search is slow, and a mistake in a range comes here once for each guest.
        let may_search = self.suggestions.len() < MAX_SUGGESTIONS;
        match self.suggestions.entry((typed.to_owned(), otherwise.to_owned())) {
            Entry::Occupied(earlier) => earlier.get().clone(),
            Entry::Vacant(slot) if may_search => {
                let near = nearest(typed, known.into_iter().take(MOST_CANDIDATES));
                slot.insert(near.map_or_else(|| otherwise.to_owned(), |name| format!("did you mean `{name}`?"))).clone()
            }
            Entry::Vacant(_) => otherwise.to_owned(),
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.diagnostics.len()
    }

    /// Takes back all but the first `count` problems, unless the reading has stopped.
    pub(crate) fn truncate(&mut self, count: usize) {
        if !self.has_stopped {
            self.diagnostics.truncate(count);
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.diagnostics.is_empty()
    }

    pub(crate) fn has_stopped(&self) -> bool {
        self.has_stopped
    }

    pub(crate) fn into_diagnostics(self) -> Vec<Diagnostic> {
        Diagnostic::merged(self.diagnostics)
    }
}

/// Like `collect`, but goes on after a failure, so that one run reports them all.
pub(crate) fn all<T>(outcomes: impl IntoIterator<Item = Outcome<T>>) -> Outcome<Vec<T>> {
    let mut failure = Ok(());
    let values =
        outcomes.into_iter().filter_map(|outcome| outcome.map_err(|error| failure = Err(error)).ok()).collect();
    failure.map(|()| values)
}

/// The error for a name that is defined in two places.
pub(crate) fn repeated(what: &str, first: Origin, again: Origin) -> Diagnostic {
    Diagnostic::error("repeated-key", format!("{what} is written twice"))
        .at(again, "written again here")
        .at(first, "first written here")
        .help("remove one of them, or join the two")
}
