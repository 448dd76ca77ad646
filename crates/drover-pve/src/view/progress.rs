//! A run as it goes: a live line for each guest on a terminal, and otherwise one line for each event.

use std::collections::HashMap;
use std::time::Duration;

use drover_engine::{Event, EventKind};
use drover_plan::{Action, GuestPlan, Plan};
use indicatif::{MultiProgress, ProgressBar, ProgressStyle};

use super::text::{column_width, escaped};
use crate::console::Console;

const FRAME: Duration = Duration::from_millis(100);
/// With more guests than this, those that are done give up their lines to those that are not.
const MOST_LINES_KEPT: usize = 20;

pub(crate) struct Progress<'a> {
    console: &'a Console,
    key_width: usize,
    live: Option<Live<'a>>,
}

struct Live<'a> {
    screen: &'a MultiProgress,
    total: ProgressBar,
    guests: HashMap<&'a str, ProgressBar>,
}

impl<'a> Progress<'a> {
    pub(crate) fn new(plan: &'a Plan, console: &'a Console) -> Self {
        let is_busy = |guest: &&GuestPlan| !matches!(guest.action, Action::Unchanged | Action::Blocked);
        let keys: Vec<&str> = plan.guests.iter().filter(is_busy).map(|guest| guest.key.as_str()).collect();
        let key_width = column_width(&keys);
        let live = console.live_lines().filter(|_| !keys.is_empty()).map(|screen| Live::new(screen, &keys, key_width));
        Self { console, key_width, live }
    }

    pub(crate) fn show(&self, event: &Event) {
        match &self.live {
            Some(live) => live.show(event),
            None => {
                let tone = if event.kind == EventKind::Warning { "warning: " } else { "" };
                let (key, width) = (escaped(&event.guest), self.key_width);
                self.console.say(&format!("{key:width$}  {tone}{}", escaped(&event.text)));
            }
        }
    }

    /// Keeps the live lines moving until `work` ends, and then takes them away.
    pub(crate) async fn while_drawing<T>(&self, work: impl Future<Output = T>) -> T {
        let Some(live) = &self.live else { return work.await };
        let mut frames = tokio::time::interval(FRAME);
        let mut work = std::pin::pin!(work);
        let outcome = loop {
            tokio::select! {
                outcome = &mut work => break outcome,
                _ = frames.tick() => live.lines().filter(|line| !line.is_finished()).for_each(ProgressBar::tick),
            }
        };
        live.lines().for_each(|line| live.screen.remove(line));
        _ = live.screen.clear();
        outcome
    }
}

impl<'a> Live<'a> {
    fn new(screen: &'a MultiProgress, keys: &[&'a str], key_width: usize) -> Self {
        let total =
            screen.add(ProgressBar::new(keys.len() as u64).with_style(style("\n{pos} of {len} done, {elapsed}")));
        let under_way = style("{spinner:.cyan} {prefix:.bold}  {wide_msg}");
        let line = |key: &&'a str| {
            let line = ProgressBar::hidden().with_style(under_way.clone()).with_message("waiting");
            (*key, screen.add(line.with_prefix(format!("{:key_width$}", escaped(key)))))
        };
        Self { screen, total, guests: keys.iter().map(line).collect() }
    }

    fn lines(&self) -> impl Iterator<Item = &ProgressBar> {
        self.guests.values().chain([&self.total])
    }

    fn show(&self, event: &Event) {
        let Some(line) = self.guests.get(event.guest.as_str()) else { return };
        let EventKind::Ended(outcome) = event.kind else { return line.set_message(escaped(&event.text)) };
        self.total.inc(1);
        if self.guests.len() > MOST_LINES_KEPT {
            return line.finish_and_clear();
        }
        let ended = if outcome.is_success() {
            "  {prefix:.bold}  {wide_msg:.green}"
        } else {
            "! {prefix:.bold}  {wide_msg:.red}"
        };
        line.set_style(style(ended));
        line.finish_with_message(escaped(&event.text));
    }
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_spinner())
}
