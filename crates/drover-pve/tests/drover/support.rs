//! A user with an empty home and environment, and a cluster for them to work on.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::{fmt, fs};

use drover_sim::{LoggedRequest, Release, Server, Settings, Simulator};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;
use tokio::task::spawn_blocking;

pub(crate) const SHOP: &str = include_str!("../../../../examples/shop.yaml");
pub(crate) const OS_TEMPLATE: &str = "local:vztmpl/debian-12-standard_12.7-1_amd64.tar.zst";
pub(crate) const ONE_VM: &str = "fleet: lab\nguests:\n  app: {clone: debian-13, vmid: 200, node: pve1}\n";

pub(crate) struct User {
    home: TempDir,
    environment: BTreeMap<String, String>,
}

impl User {
    pub(crate) fn new() -> Self {
        let mut user = Self { home: TempDir::new().unwrap(), environment: BTreeMap::new() };
        user.set("HOME", &user.home.path().display().to_string());
        user.set("DROVER_SIM_TIME_SCALE", "0");
        if let Ok(log) = std::env::var("DROVER_TEST_TRAFFIC") {
            user.set("DROVER_SIM_LOG", &log);
        }
        user
    }

    pub(crate) fn set(&mut self, name: &str, value: &str) {
        self.environment.insert(name.to_owned(), value.to_owned());
    }

    pub(crate) fn unset(&mut self, name: &str) {
        self.environment.remove(name);
    }

    pub(crate) fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.home.path().join(name)
    }

    pub(crate) fn write_fleet(&self, text: &str) {
        fs::write(self.path("fleet.yaml"), text).unwrap();
    }

    /// `drover` with these space-separated arguments, and with no terminal.
    pub(crate) fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_drover"));
        command.args(arguments.split(' ').filter(|word| !word.is_empty()));
        command.current_dir(self.home.path()).env_clear().envs(&self.environment);
        piped(command)
    }

    pub(crate) fn start(&self, arguments: &str) -> Running {
        Running::start(self.command(arguments))
    }

    pub(crate) async fn run(&self, arguments: &str) -> Ended {
        self.start(arguments).end().await
    }

    /// With further variables, for this command alone.
    pub(crate) async fn run_with(&self, variables: &[(&str, &str)], arguments: &str) -> Ended {
        let mut command = self.command(arguments);
        command.envs(variables.iter().copied());
        Running::start(command).end().await
    }
}

pub(crate) fn piped(mut command: Command) -> Command {
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

/// A process that is killed if its test fails first.
pub(crate) struct Running(Option<Child>);

impl Running {
    pub(crate) fn start(mut command: Command) -> Self {
        Self(Some(command.spawn().unwrap()))
    }

    fn child(&mut self) -> &mut Child {
        self.0.as_mut().unwrap()
    }

    pub(crate) fn signal(&mut self, signal: Signal) {
        kill_process(Pid::from_child(self.child()), signal).unwrap();
    }

    pub(crate) async fn stdout_line(&mut self) -> String {
        next_line(&mut self.child().stdout).await
    }

    pub(crate) async fn stderr_line(&mut self) -> String {
        next_line(&mut self.child().stderr).await
    }

    pub(crate) async fn end(mut self) -> Ended {
        let child = self.0.take().unwrap();
        let output = spawn_blocking(|| child.wait_with_output()).await.unwrap().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Ended { code: output.status.code(), stdout, stderr }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Some(child) = &mut self.0 {
            _ = child.kill();
            _ = child.wait();
        }
    }
}

/// Reads no further than the line's end, so that the rest stays in the pipe.
async fn next_line<P: Read + Send + 'static>(slot: &mut Option<P>) -> String {
    let mut reader = BufReader::with_capacity(1, slot.take().unwrap());
    let read = spawn_blocking(move || {
        let mut line = String::new();
        reader.read_line(&mut line).unwrap();
        (reader.into_inner(), line)
    });
    let (pipe, line) = read.await.unwrap();
    *slot = Some(pipe);
    line
}

pub(crate) struct Ended {
    code: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Ended {
    #[track_caller]
    pub(crate) fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{self}");
        self
    }

    /// Asserts that it failed with one error, which holds `words`, and printed no data.
    #[track_caller]
    pub(crate) fn refuses(self, code: i32, words: &str) -> Self {
        let errors = self.stderr.lines().filter(|line| line.starts_with("error")).count();
        assert!(errors == 1 && self.stderr.contains(words) && self.stdout.is_empty(), "no `{words}` alone in {self}");
        self.exits(code)
    }

    #[track_caller]
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error} in {self}"))
    }
}

impl fmt::Display for Ended {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "--- stdout\n{}--- stderr\n{}", self.stdout, self.stderr)
    }
}

/// A simulated cluster on a loopback port, and a user whose environment names it.
pub(crate) struct Lab {
    pub(crate) cluster: Simulator,
    pub(crate) server: Server,
    pub(crate) user: User,
}

impl Lab {
    pub(crate) async fn new(fleet: &str) -> Self {
        let lab = Self::of(Release::V9, None).await;
        lab.user.write_fleet(fleet);
        lab
    }

    /// The cluster that `scene` describes, or the default one.
    pub(crate) async fn of(release: Release, scene: Option<&str>) -> Self {
        let mut settings = Settings::default();
        settings.release = release;
        settings.log = std::env::var_os("DROVER_TEST_TRAFFIC").map(Into::into);
        let cluster = match scene {
            Some(scene) => Simulator::from_scene(scene, settings).unwrap(),
            None => Simulator::new(settings),
        };
        let server = cluster.serve(([127, 0, 0, 1], 0).into()).await.unwrap();
        let mut user = User::new();
        user.set("DROVER_URL", server.url());
        user.set("DROVER_FINGERPRINT", server.fingerprint());
        user.set("DROVER_TOKEN", server.token());
        cluster.record_requests();
        Self { cluster, server, user }
    }

    /// Goes on as `root@pam` with a password, the one login that may use a node's own paths and devices.
    pub(crate) fn log_in_as_root(&mut self) {
        self.user.unset("DROVER_TOKEN");
        self.user.set("DROVER_USER", "root@pam");
        self.user.set("DROVER_PASSWORD", &self.cluster.password());
    }

    /// A cluster that already has the fleet's guests.
    pub(crate) async fn applied(fleet: &str) -> Self {
        let lab = Self::new(fleet).await;
        lab.run("apply --yes").await.exits(0);
        lab.cluster.record_requests();
        lab
    }

    pub(crate) async fn run(&self, arguments: &str) -> Ended {
        self.user.run(arguments).await
    }

    pub(crate) fn writes(&self) -> Vec<LoggedRequest> {
        self.cluster.requests().into_iter().filter(LoggedRequest::is_write).collect()
    }

    /// Acts on the cluster as somebody else would.
    pub(crate) async fn by_hand(&self, method: &str, path: &str, parameters: &[(&str, &str)]) -> Value {
        self.cluster.call(method, path, parameters).await.unwrap()
    }

    /// The cluster's own rows for all guests but templates, by name.
    pub(crate) async fn guests(&self) -> Vec<Value> {
        let mut rows = self.by_hand("GET", "/cluster/resources", &[("type", "vm")]).await.as_array().unwrap().clone();
        rows.retain(|row| row["template"] != 1);
        rows.sort_by_key(|row| text(&row["name"]));
        rows
    }

    pub(crate) async fn names(&self) -> Vec<String> {
        self.guests().await.iter().map(|row| text(&row["name"])).collect()
    }

    /// Such as `/nodes/pve1/qemu/200`.
    pub(crate) async fn path_of(&self, name: &str) -> String {
        let row = self.guests().await.into_iter().find(|row| row["name"] == name).unwrap();
        format!("/nodes/{}/{}/{}", text(&row["node"]), text(&row["type"]), row["vmid"])
    }

    pub(crate) async fn config(&self, name: &str) -> Value {
        self.by_hand("GET", &format!("{}/config", self.path_of(name).await), &[]).await
    }
}

/// A string without its quotes, or any other value as JSON writes it.
pub(crate) fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// These fields of each row, joined by spaces.
pub(crate) fn columns(rows: &Value, fields: &[&str]) -> Vec<String> {
    let line = |row: &Value| fields.iter().map(|field| text(&row[field])).collect::<Vec<_>>().join(" ");
    rows.as_array().unwrap().iter().map(line).collect()
}
