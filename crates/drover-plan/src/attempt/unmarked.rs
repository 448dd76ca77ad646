//! Keeps the mark of a guest of no fleet off that guest, once it is finished or if it never had one.

use super::progress::Decision;
use super::{Attempt, MOST_UNMARKED_STEPS, Next, Sight, Step, give_up};
use crate::Mark;
use crate::unmarked::{Likeness, SKIP_LOCK};

impl Attempt<'_> {
    pub(super) fn decide_unmarked(&mut self, sight: &Sight) -> Decision {
        for _ in 0..MOST_UNMARKED_STEPS {
            let mut decision = self.decide(sight);
            if let Next::Do(Step::Configure { writes, .. }) = &mut decision.next {
                writes.extend(self.job.parameters.get(SKIP_LOCK).map(|text| (SKIP_LOCK.to_owned(), text.clone())));
            }
            let Sight::Guest(_, config) = sight else { return decision };
            let written = self.written_mark(config);
            let mark = match &decision.next {
                Next::Do(Step::Record { description, .. }) => Mark::find(description).ok().flatten(),
                Next::Done(_) => written.clone().map(|mark| Mark { todo: Vec::new(), ..mark }),
                _ => None,
            };
            let Some(mark) = mark.filter(|mark| written.is_none() || mark.todo.is_empty()) else { return decision };
            self.likeness.get_or_insert_with(|| Likeness::of_mark(mark.clone())).mark = mark.clone();
            if written.is_some() {
                let description = Mark::notes(config.description());
                return Step::Record { description, digest: config.digest() }.reaching(decision.reaches);
            }
            self.progress.reached.extend(decision.reaches);
        }
        give_up("its steps do not come to an end".to_owned())
    }
}
