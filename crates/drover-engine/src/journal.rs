//! One guest's report, kept true at every moment since the run may be stopped at any.

use std::sync::{Mutex, PoisonError};

use crate::failure::Failure;
use crate::{Activity, Event, EventKind, GuestReport, Outcome};

pub(crate) struct Journal<'a> {
    key: String,
    report: Mutex<GuestReport>,
    /// The last step and the last wait that were told, so that trying again is not told again.
    told: Mutex<[String; 2]>,
    on_event: &'a (dyn Fn(Event) + Sync),
}

impl<'a> Journal<'a> {
    pub(crate) fn new(report: GuestReport, on_event: &'a (dyn Fn(Event) + Sync)) -> Self {
        Self { key: report.key.clone(), report: Mutex::new(report), told: Mutex::default(), on_event }
    }

    pub(crate) fn update<T>(&self, change: impl FnOnce(&mut GuestReport) -> T) -> T {
        change(&mut self.report.lock().unwrap_or_else(PoisonError::into_inner))
    }

    pub(crate) fn into_report(self) -> GuestReport {
        self.report.into_inner().unwrap_or_else(PoisonError::into_inner)
    }

    fn tell(&self, kind: EventKind, text: String) {
        let activity = self.update(|report| report.activity);
        (self.on_event)(Event { guest: self.key.clone(), kind, text, activity });
    }

    fn tell_once(&self, kind: EventKind, text: String) {
        let mut told = self.told.lock().unwrap_or_else(PoisonError::into_inner);
        let [step, wait] = &mut *told;
        let last = if kind == EventKind::Step { step } else { wait };
        if *last != text {
            last.clone_from(&text);
            drop(told);
            self.tell(kind, text);
        }
    }

    /// Notes the step that is under way. `None` is one that is no news unless it fails.
    pub(crate) fn begin(&self, activity: Activity, step: Option<String>) {
        let words = step.clone().unwrap_or_else(|| "updating its mark".to_owned());
        self.update(|report| (report.step, report.activity) = (Some(words), Some(activity)));
        step.into_iter().for_each(|text| self.tell_once(EventKind::Step, text));
    }

    pub(crate) fn wait(&self, text: String) {
        self.tell_once(EventKind::Waiting, text);
    }

    pub(crate) fn progress(&self, text: String) {
        self.tell_once(EventKind::Progress, text);
    }

    pub(crate) fn output(&self, line: String) {
        self.tell(EventKind::Output, line);
    }

    pub(crate) fn blame(&self, failure: Failure) {
        self.update(|report| match failure {
            Failure::Proxmox(error) => report.error = Some(error),
            Failure::Own(reason) => report.reason = Some(reason),
        });
    }

    /// Notes that the step under way has succeeded.
    pub(crate) fn finish(&self, mut warnings: Vec<String>) {
        self.update(|report| {
            (report.step, report.activity) = (None, None);
            warnings.retain(|warning| !report.warnings.contains(warning));
            report.warnings.extend(warnings.iter().cloned());
        });
        warnings.into_iter().for_each(|text| self.tell(EventKind::Warning, text));
    }

    pub(crate) fn end(&self, outcome: Outcome) {
        self.end_saying(outcome, &format!("{outcome:?}").to_lowercase());
    }

    pub(crate) fn end_saying(&self, outcome: Outcome, word: &str) {
        let why = self.update(|report| {
            report.outcome = outcome;
            report.reason.clone().or_else(|| report.error.as_ref().map(|error| error.message().to_owned()))
        });
        self.tell(EventKind::Ended(outcome), why.map_or(word.to_owned(), |why| format!("{word}: {why}")));
    }
}
