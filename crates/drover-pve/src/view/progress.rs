//! A run as it goes: a live line for each guest on a terminal, and otherwise one line for each event.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use drover_engine::{Event, EventKind, Outcome};
use drover_plan::{Action, GuestPlan, Plan};
use tokio::time::MissedTickBehavior;

use super::text::{BAD, BOLD, GOOD, PLAIN, column_width, escaped, painted};
use crate::console::Console;

const FRAME: Duration = Duration::from_millis(100);
const SPINNER: &str = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏";
/// Fits the smallest usual terminal, and keeps the cost of a frame from growing with the fleet.
const MOST_LINES: usize = 20;
const LONGEST_TEXT: usize = 100;

pub(crate) struct Progress<'a> {
    console: &'a Console,
    key_width: usize,
    is_live: bool,
    board: Mutex<Board<'a>>,
}

impl<'a> Progress<'a> {
    pub(crate) fn of_plan(plan: &'a Plan, console: &'a Console) -> Self {
        let is_busy = |guest: &&GuestPlan| !matches!(guest.action, Action::Unchanged | Action::Blocked);
        Self::new(plan.guests.iter().filter(is_busy).map(|guest| guest.key.as_str()).collect(), console)
    }

    pub(crate) fn new(keys: Vec<&'a str>, console: &'a Console) -> Self {
        let is_live = console.can_redraw() && !keys.is_empty();
        Self { console, key_width: column_width(&keys), is_live, board: Mutex::new(Board::new(&keys)) }
    }

    pub(crate) fn show(&self, event: &Event) {
        let text = if event.kind == EventKind::Warning { &format!("warning: {}", event.text) } else { &event.text };
        if event.kind == EventKind::Output {
            self.console.say(&super::output_line(Some(&self.padded(&event.guest)), text));
        } else if self.is_live {
            self.board().note(&event.guest, event.kind, text);
        } else {
            self.console.say(&format!("{}  {}", self.padded(&event.guest), escaped(text)));
        }
    }

    /// Keeps the live lines up to date until `work` ends, and then takes them away.
    pub(crate) async fn while_drawing<T>(&self, work: impl Future<Output = T>) -> T {
        let (began, mut spinner) = (Instant::now(), SPINNER.chars().cycle());
        let mut frames = tokio::time::interval(FRAME);
        frames.set_missed_tick_behavior(MissedTickBehavior::Skip);
        let mut work = std::pin::pin!(work);
        let outcome = loop {
            tokio::select! {
                outcome = &mut work => break outcome,
                _ = frames.tick(), if self.is_live => {
                    self.console.redraw(&self.frame(spinner.next().unwrap_or(' '), began.elapsed()));
                }
            }
        };
        self.console.redraw("");
        outcome
    }

    fn frame(&self, spinner: char, elapsed: Duration) -> String {
        let board = self.board();
        let mut frame = format!("\n{} of {} done, {}s", board.ended(), board.entries.len(), elapsed.as_secs());
        for entry in board.foremost(MOST_LINES) {
            let (sign, style) = match entry.outcome {
                None => (spinner, PLAIN),
                Some(outcome) if outcome.is_success() => (' ', GOOD),
                Some(_) => ('!', BAD),
            };
            // A long reason would push the others off the screen, and is shown whole at the end.
            let text: String = entry.text.chars().take(LONGEST_TEXT).collect();
            frame += &format!("\n{sign} {}  {}", painted(BOLD, &self.padded(entry.key)), painted(style, &text));
        }
        frame
    }

    fn padded(&self, key: &str) -> String {
        format!("{:1$}", escaped(key), self.key_width)
    }

    fn board(&self) -> MutexGuard<'_, Board<'a>> {
        self.board.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The latest news of each guest.
struct Board<'a> {
    entries: HashMap<&'a str, Entry<'a>>,
    steps_seen: u64,
}

struct Entry<'a> {
    key: &'a str,
    position: usize,
    text: String,
    /// Counts up across all guests. It is 0 for one that has only waited.
    last_step: u64,
    outcome: Option<Outcome>,
}

impl<'a> Board<'a> {
    fn new(keys: &[&'a str]) -> Self {
        let entry =
            |(position, &key)| (key, Entry { key, position, text: "waiting".into(), last_step: 0, outcome: None });
        Self { entries: keys.iter().enumerate().map(entry).collect(), steps_seen: 0 }
    }

    fn note(&mut self, key: &str, kind: EventKind, text: &str) {
        let Some(entry) = self.entries.get_mut(key) else { return };
        text.clone_into(&mut entry.text);
        match kind {
            EventKind::Ended(outcome) => entry.outcome = Some(outcome),
            EventKind::Step => {
                self.steps_seen += 1;
                entry.last_step = self.steps_seen;
            }
            _ => {}
        }
    }

    fn ended(&self) -> usize {
        self.entries.values().filter(|entry| entry.outcome.is_some()).count()
    }

    /// The guests that most deserve a line, in the plan's order: those at work, then those that wait, then the rest.
    fn foremost(&self, count: usize) -> Vec<&Entry<'a>> {
        let mut entries: Vec<&Entry> = self.entries.values().collect();
        entries.sort_unstable_by_key(|entry| (entry.outcome.is_some(), Reverse(entry.last_step), entry.position));
        entries.truncate(count);
        entries.sort_unstable_by_key(|entry| entry.position);
        entries
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn when_lines_are_short_they_go_to_the_guests_at_work() {
        let mut board = Board::new(&["done", "untouched", "queued", "busy"]);
        board.note("busy", EventKind::Step, "cloning");
        board.note("queued", EventKind::Waiting, "waiting for busy");
        board.note("done", EventKind::Step, "starting");
        board.note("done", EventKind::Ended(Outcome::Created), "created");

        let shown = |count| board.foremost(count).iter().map(|entry| entry.key).collect::<Vec<_>>();
        assert_eq!(shown(1), ["busy"]);
        assert_eq!(shown(2), ["untouched", "busy"]);
        assert_eq!(shown(4), ["done", "untouched", "queued", "busy"]);
    }
}
