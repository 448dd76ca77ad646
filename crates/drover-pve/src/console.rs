//! The standard streams. Data goes to stdout and all else to stderr, in colour only where that is wanted.

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use anstream::adapter::strip_str;
use anstream::{AutoStream, ColorChoice};
use indicatif::{ProgressBar, ProgressStyle};

/// Text passed to it is written as it is, so whatever came from outside must have been escaped by a view.
#[derive(Clone)]
pub(crate) struct Console {
    /// All of them are one message, so that no frame is drawn half updated.
    live_lines: ProgressBar,
    write_error: Arc<Mutex<Option<io::Error>>>,
    /// A file that gets all that is said too.
    log: Arc<OnceLock<File>>,
}

impl Console {
    pub(crate) fn new() -> Self {
        let style = ProgressStyle::with_template("{msg}").unwrap_or_else(|_| ProgressStyle::default_spinner());
        Self {
            live_lines: ProgressBar::no_length().with_style(style),
            write_error: Arc::default(),
            log: Arc::default(),
        }
    }

    pub(crate) fn log_to(&self, file: File) {
        self.log.get_or_init(|| file);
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
        self.log.get().into_iter().for_each(|file| _ = write_all(file, &strip_str(&ended(lines)).to_string()));
        self.begin_line(&ended(lines));
    }

    /// Writes to stderr and stays on the line.
    pub(crate) fn begin_line(&self, text: &str) {
        // There is nowhere left to report a failure to.
        _ = self.live_lines.suspend(|| write_all(anstream::stderr().lock(), text));
    }

    /// Whether stderr is a terminal on which lines can be redrawn in place.
    pub(crate) fn can_redraw(&self) -> bool {
        !self.live_lines.is_hidden()
    }

    /// Replaces the live lines. Empty text takes them away.
    pub(crate) fn redraw(&self, lines: &str) {
        let is_plain = AutoStream::choice(&io::stderr()) == ColorChoice::Never;
        self.live_lines.set_message(if is_plain { strip_str(lines).to_string() } else { lines.to_owned() });
        if lines.is_empty() {
            self.live_lines.force_draw();
        }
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
