//! What every command has: the common options, the console, and its user's power to stop it or to say no.

use std::io::{self, IsTerminal};

use drover_engine::CancellationToken;
use serde::Serialize;

use crate::arguments::{Common, Consent};
use crate::console::Console;
use crate::failure::Failure;
use crate::view;

pub(crate) struct Context {
    pub(crate) options: Common,
    pub(crate) console: Console,
    /// Cancelled by Ctrl-C or SIGTERM.
    pub(crate) interruption: CancellationToken,
}

impl Context {
    pub(crate) fn new(options: Common, console: Console) -> Result<Self, Failure> {
        let interruption = CancellationToken::new();
        let signal = stop_signal().map_err(|error| Failure::system("cannot listen for signals", &error))?;
        let trigger = interruption.clone();
        tokio::spawn(async move {
            signal.await;
            trigger.cancel();
        });
        Ok(Self { options, console, interruption })
    }

    /// Awaits work that writes nothing, unless the user stops it first.
    pub(crate) async fn interruptible<T>(&self, work: impl Future<Output = T>) -> Result<T, Failure> {
        let outcome = self.interruption.run_until_cancelled(work).await;
        outcome.ok_or_else(|| Failure::failed("interrupted", "interrupted; nothing was changed"))
    }

    /// Like [`Self::interruptible`], for work that blocks its thread.
    pub(crate) async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, Failure> {
        let outcome = self.interruptible(tokio::task::spawn_blocking(work)).await?;
        outcome.map_err(|error| Failure::system("internal error", &error))
    }

    /// Succeeds only if the user agrees, by `--yes` or by answering.
    pub(crate) async fn confirm(&self, consent: Consent, question: &str) -> Result<(), Failure> {
        if consent.yes {
            return Ok(());
        }
        if !io::stdin().is_terminal() || !io::stderr().is_terminal() {
            let failure = Failure::bad_input("no-terminal", "there is no terminal to ask on; nothing was changed");
            return Err(failure.help("add --yes to go ahead without being asked"));
        }
        self.console.begin_line(&view::question(question));
        let answer = self.blocking(|| io::stdin().lines().next()?.ok()).await;
        if !matches!(answer, Ok(Some(_))) {
            // Ctrl-C and Ctrl-D leave the cursor on the question's line.
            self.console.say("\n");
        }
        match answer?.unwrap_or_default().trim().to_ascii_lowercase().as_str() {
            "y" | "yes" => Ok(()),
            _ => Err(Failure::bad_input("declined", "declined; nothing was changed")),
        }
    }

    /// Prints a command's result, in the form that was asked for.
    pub(crate) fn print<T: Serialize + ?Sized>(&self, result: &T, as_text: fn(&T) -> String) -> Result<(), Failure> {
        self.console.data(&if self.options.json { view::json(result)? } else { as_text(result) });
        Ok(())
    }
}

/// The signals are caught from this call on, not from the first poll.
#[cfg(unix)]
fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

#[cfg(windows)]
fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move { _ = interrupt.recv().await })
}
