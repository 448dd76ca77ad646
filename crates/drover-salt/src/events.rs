//! The `salt/cloud/NAME/...` events: as lines of JSON in a file, and on Salt's bus where there is one.

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Mutex, PoisonError};
use std::thread::JoinHandle;
use std::time::SystemTime;

use drover_plan::Diagnostic;
use serde_json::{Value, json};

use crate::config::Config;
use crate::installation::Installation;

const RELAY: &str = include_str!("relay.py");
const BUS: &str = "master_event_pull.ipc";

type Outlet = (&'static str, Sender<String>, JoinHandle<io::Result<()>>);

/// Each outlet has a thread, so that a slow one holds no guest up.
pub(crate) struct Events(Mutex<Vec<Outlet>>);

impl Events {
    pub(crate) fn new(config: &Config, file: Option<File>, is_simulated: bool) -> Self {
        let mut outlets = Vec::new();
        let mut open = |name, work: Box<dyn FnOnce(Receiver<String>) -> io::Result<()> + Send>| {
            let (sender, lines) = channel();
            outlets.extend(std::thread::Builder::new().spawn(|| work(lines)).map(|thread| (name, sender, thread)));
        };
        if let Some(mut file) = file {
            open(
                "their file",
                Box::new(move |lines| lines.iter().try_for_each(|line| file.write_all(line.as_bytes()))),
            );
        }
        if !is_simulated && config.socket_folder.join(BUS).exists() {
            let (programs, sockets) = (config.programs.clone(), config.socket_folder.clone());
            open("Salt's bus", Box::new(move |lines| relay(&programs, sockets, lines)));
        }
        Self(outlets.into())
    }

    /// `data` must hold no secret.
    pub(crate) fn fire(&self, guest: &str, step: &str, words: &str, mut data: Value) {
        if let Some(data) = data.as_object_mut() {
            let now = humantime::format_rfc3339_micros(SystemTime::now()).to_string();
            data.extend([("event".into(), words.into()), ("_stamp".into(), now.trim_end_matches('Z').into())]);
        }
        let line = format!("{}\n", json!({"tag": format!("salt/cloud/{guest}/{step}"), "data": data}));
        let outlets = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        outlets.iter().for_each(|(_, sender, _)| _ = sender.send(line.clone()));
    }

    /// Waits until all are delivered, and says where they could not be.
    pub(crate) async fn close(&self) -> Vec<Diagnostic> {
        let outlets = std::mem::take(&mut *self.0.lock().unwrap_or_else(PoisonError::into_inner));
        let end = |(name, sender, thread): Outlet| {
            drop(sender);
            let why = thread.join().ok()?.err()?;
            Some(Diagnostic::warning("events", format!("events have not reached {name}: {why}")))
        };
        tokio::task::spawn_blocking(move || outlets.into_iter().filter_map(end).collect()).await.unwrap_or_default()
    }
}

/// One process takes them all, since Salt needs a second to start.
fn relay(programs: &str, sockets: PathBuf, lines: Receiver<String>) -> io::Result<()> {
    let Ok(first) = lines.recv() else { return Ok(()) };
    let python = Installation::find(programs).and_then(|salt| salt.python());
    let mut command = Command::new(python.ok_or_else(|| io::Error::other("no Salt is on the PATH"))?);
    command.args(["-I", "-c", RELAY]).arg(sockets);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
    if let Some(mut input) = child.stdin.take() {
        // Its exit status says more than a broken pipe.
        _ = [first].into_iter().chain(lines).try_for_each(|line| input.write_all(line.as_bytes()));
    }
    child.wait()?.success().then_some(()).ok_or_else(|| io::Error::other("Salt could not reach its master"))
}
