//! The standard streams. Data goes to stdout and all else to stderr, in colour only where that is wanted.

use std::io::{self, ErrorKind, Write};
use std::sync::{Arc, Mutex, PoisonError};

use indicatif::MultiProgress;

/// Text passed to it is written as it is, so whatever came from outside must have been escaped by a view.
#[derive(Clone)]
pub(crate) struct Console {
    live_lines: MultiProgress,
    write_error: Arc<Mutex<Option<io::Error>>>,
}

impl Console {
    pub(crate) fn new() -> Self {
        Self { live_lines: MultiProgress::new(), write_error: Arc::default() }
    }

    /// Writes lines to stdout. A failure waits for the command's end, so that it cannot cut an `apply` short.
    pub(crate) fn data(&self, lines: &str) {
        let written = write_all(anstream::stdout().lock(), &ended(lines));
        // A reader that leaves early, as `head` does, has what it wanted.
        if let Some(error) = written.err().filter(|error| error.kind() != ErrorKind::BrokenPipe) {
            *self.write_error.lock().unwrap_or_else(PoisonError::into_inner) = Some(error);
        }
    }

    /// Writes lines to stderr, above any live ones.
    pub(crate) fn say(&self, lines: &str) {
        self.begin_line(&ended(lines));
    }

    /// Writes to stderr and stays on the line.
    pub(crate) fn begin_line(&self, text: &str) {
        // There is nowhere left to report a failure to.
        _ = self.live_lines.suspend(|| write_all(anstream::stderr().lock(), text));
    }

    /// Lines that are redrawn in place, if stderr is a terminal that can do so.
    pub(crate) fn live_lines(&self) -> Option<&MultiProgress> {
        Some(&self.live_lines).filter(|lines| !lines.is_hidden())
    }

    pub(crate) fn take_write_error(&self) -> Option<io::Error> {
        self.write_error.lock().unwrap_or_else(PoisonError::into_inner).take()
    }
}

fn ended(lines: &str) -> String {
    if lines.is_empty() || lines.ends_with('\n') { lines.to_owned() } else { format!("{lines}\n") }
}

fn write_all(mut stream: impl Write, text: &str) -> io::Result<()> {
    stream.write_all(text.as_bytes())?;
    stream.flush()
}
