//! The question and the live lines, on a pseudo-terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::sync::Arc;

use rustix::fs::{Mode, OFlags};
use rustix::io::{FdFlags, fcntl_setfd};
use rustix::process::Signal;
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use rustix::termios::{LocalModes, tcgetattr};
use tokio::task::spawn_blocking;

use crate::support::{Ended, Lab, ONE_VM, Running, User};

const QUESTION_END: &str = "[y/N] ";
const ERASE_LINE: &str = "\u{1b}[2K";

/// A command whose stdin and stderr are a terminal, and whose stdout is a pipe.
pub(crate) struct OnTerminal {
    pub(crate) process: Running,
    keyboard_and_screen: Arc<File>,
    shown: Vec<u8>,
}

impl OnTerminal {
    pub(crate) fn start(user: &User, arguments: &str) -> Self {
        let ours = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
        fcntl_setfd(&ours, FdFlags::CLOEXEC).unwrap();
        grantpt(&ours).and_then(|()| unlockpt(&ours)).unwrap();
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
        let theirs = rustix::fs::open(ptsname(&ours, Vec::new()).unwrap(), flags, Mode::empty()).unwrap();
        let mut command = user.command(arguments);
        command.env("TERM", "xterm").env("NO_COLOR", "1").stdin(theirs.try_clone().unwrap()).stderr(theirs);
        Self { process: Running::start(command), keyboard_and_screen: Arc::new(ours.into()), shown: Vec::new() }
    }

    /// Whether there was more to read.
    async fn read(&mut self) -> bool {
        let screen = self.keyboard_and_screen.clone();
        let read = spawn_blocking(move || {
            let mut buffer = [0; 4096];
            // Linux reports the other end's closing as an error.
            let length = screen.as_ref().read(&mut buffer).unwrap_or(0);
            buffer[..length].to_vec()
        });
        let bytes = read.await.unwrap();
        self.shown.extend(&bytes);
        !bytes.is_empty()
    }

    fn shown(&self) -> String {
        String::from_utf8_lossy(&self.shown).into_owned()
    }

    pub(crate) async fn wait_for(&mut self, words: &str) {
        while !self.shown().contains(words) {
            assert!(self.read().await, "no `{words}` in {}", self.shown());
        }
    }

    async fn answer(&mut self, keys: &str) {
        self.type_at(QUESTION_END, keys).await;
    }

    pub(crate) async fn type_at(&mut self, prompt: &str, keys: &str) {
        self.wait_for(prompt).await;
        self.keyboard_and_screen.as_ref().write_all(keys.as_bytes()).unwrap();
    }

    pub(crate) fn echoes(&self) -> bool {
        tcgetattr(&self.keyboard_and_screen).unwrap().local_modes.contains(LocalModes::ECHO)
    }

    pub(crate) async fn end(mut self) -> Ended {
        while self.read().await {}
        let shown = self.shown();
        let mut ended = self.process.end().await;
        ended.stderr = shown;
        ended
    }
}

#[tokio::test]
async fn yes_goes_ahead_and_each_guest_has_a_live_line() {
    let lab = Lab::new(ONE_VM).await;
    let clone = lab.cluster.hold_next_task("qmclone");
    let mut apply = OnTerminal::start(&lab.user, "apply");
    apply.wait_for(QUESTION_END).await;
    assert!(apply.shown().contains("+ app: create VM 200"));
    assert_eq!(lab.writes(), []);

    apply.answer("Yes\n").await;
    apply.wait_for("app  cloning").await;
    apply.wait_for("0 of 1 done").await;
    clone.release();
    let applied = apply.end().await.exits(0);
    assert!(applied.stderr.contains(ERASE_LINE) && applied.stdout.ends_with("Done: 1 created.\n"), "{applied}");
}

#[tokio::test]
async fn anything_but_yes_declines() {
    let lab = Lab::applied(ONE_VM).await;
    const END_OF_FILE: &str = "\u{4}";
    for keys in ["n\n", "\n", "yes please not\n", END_OF_FILE] {
        let mut destroy = OnTerminal::start(&lab.user, "destroy");
        destroy.answer(keys).await;
        let declined = destroy.end().await.refuses(2, "declined; nothing was changed");
        assert!(declined.stderr.contains("This destroys 1 guest"), "{declined}");
    }
    assert_eq!(lab.writes(), []);
}

#[tokio::test]
async fn ctrl_c_ends_the_question() {
    let lab = Lab::new(ONE_VM).await;
    let mut apply = OnTerminal::start(&lab.user, "apply");
    apply.wait_for(QUESTION_END).await;
    apply.process.signal(Signal::INT);
    apply.end().await.refuses(1, "interrupted; nothing was changed");
    assert_eq!(lab.writes(), []);
}

#[tokio::test]
async fn the_question_keeps_out_of_json() {
    let lab = Lab::new(ONE_VM).await;
    let mut apply = OnTerminal::start(&lab.user, "apply --json");
    apply.answer("y\n").await;
    let applied = apply.end().await.exits(0);
    assert!(applied.stderr.contains("+ app: create VM 200"), "{applied}");
    assert_eq!(applied.json()["report"]["guests"][0]["outcome"], "created");
}
