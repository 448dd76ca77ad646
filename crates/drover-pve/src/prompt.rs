//! Questions to the user, on the terminal.

use std::io::{self, IsTerminal};

use crate::arguments::Consent;
use crate::context::Context;
use crate::failure::Failure;
use crate::view;

impl Context {
    pub(crate) fn can_ask(&self) -> bool {
        io::stdin().is_terminal() && io::stderr().is_terminal()
    }

    /// Succeeds only if the user agrees, by `--yes` or by answering.
    pub(crate) async fn confirm(&self, consent: Consent, question: &str) -> Result<(), Failure> {
        if consent.yes {
            return Ok(());
        }
        if !self.can_ask() {
            let failure = Failure::bad_input("no-terminal", "there is no terminal to ask on; nothing was changed");
            return Err(failure.help("add --yes to go ahead without being asked"));
        }
        match self.answer(&view::question(question)).await?.trim().to_ascii_lowercase().as_str() {
            "y" | "yes" => Ok(()),
            _ => Err(declined()),
        }
    }

    /// Asks something that Enter agrees to, and that may be turned down without ending the command.
    pub(crate) async fn offer(&self, question: &str) -> Result<bool, Failure> {
        loop {
            match self.ask(&format!("{question} [Y/n]")).await?.to_ascii_lowercase().as_str() {
                "" | "y" | "yes" => return Ok(true),
                "n" | "no" => return Ok(false),
                _ => {}
            }
        }
    }

    pub(crate) async fn ask(&self, prompt: &str) -> Result<String, Failure> {
        Ok(self.answer(&view::prompt(prompt)).await?.trim().to_owned())
    }

    /// The answer is not shown, and keeps its spaces.
    pub(crate) async fn ask_hidden(&self, prompt: &str) -> Result<String, Failure> {
        let _hidden = Hidden::begin().map_err(|error| Failure::system("cannot hide what is typed", &error))?;
        self.answer(&view::prompt(prompt)).await
    }

    pub(crate) async fn answer(&self, prompt: &str) -> Result<String, Failure> {
        self.console.begin_line(prompt);
        let answer = self.blocking(|| io::stdin().lines().next()?.ok()).await;
        if !matches!(answer, Ok(Some(_))) {
            // Ctrl-C and Ctrl-D leave the cursor on the question's line.
            self.console.say("\n");
        }
        answer?.ok_or_else(declined)
    }
}

fn declined() -> Failure {
    Failure::bad_input("declined", "declined; nothing was changed")
}

/// Turns the terminal's echo off until it is dropped. The crates that read a password do that on the thread that
/// blocks, and so would leave it off after Ctrl-C or SIGTERM.
#[cfg(unix)]
struct Hidden(rustix::termios::Termios);

#[cfg(unix)]
impl Hidden {
    fn begin() -> io::Result<Self> {
        use rustix::termios::{LocalModes, OptionalActions, tcgetattr, tcsetattr};
        let before = tcgetattr(io::stdin())?;
        let mut silent = before.clone();
        silent.local_modes = (before.local_modes - LocalModes::ECHO) | LocalModes::ECHONL;
        tcsetattr(io::stdin(), OptionalActions::Now, &silent)?;
        Ok(Self(before))
    }
}

#[cfg(unix)]
impl Drop for Hidden {
    fn drop(&mut self) {
        _ = rustix::termios::tcsetattr(io::stdin(), rustix::termios::OptionalActions::Now, &self.0);
    }
}

#[cfg(not(unix))]
struct Hidden;

#[cfg(not(unix))]
impl Hidden {
    fn begin() -> io::Result<Self> {
        Err(io::Error::other("on this system, set DROVER_TOKEN or DROVER_PASSWORD"))
    }
}
