//! What every command has: the common options, the console, and its user's power to stop it.

use std::io;

use drover_engine::CancellationToken;
use drover_plan::Diagnostic;
use serde::Serialize;

use crate::arguments::Common;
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

    /// Says something that does not end the command.
    pub(crate) fn remark(&self, diagnostic: Diagnostic) {
        self.console.say(&view::problem(&diagnostic.into(), None));
    }

    /// What `--cluster` says.
    pub(crate) fn cluster_name(&self) -> Option<String> {
        self.options.cluster.as_ref().map(|name| name.to_string_lossy().into_owned())
    }

    /// Prints a command's result, in the form that was asked for.
    pub(crate) fn print<T: Serialize + ?Sized>(
        &self,
        result: &T,
        as_text: impl FnOnce(&T) -> String,
    ) -> Result<(), Failure> {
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
