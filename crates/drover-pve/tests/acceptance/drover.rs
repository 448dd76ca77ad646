//! Runs the binary as a user would, and keeps a transcript.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::process::{Child, Command, Output, Stdio};

use serde_json::Value;
use tempfile::TempDir;

/// What a check found, unless all was well.
#[derive(Debug, PartialEq)]
pub(crate) enum Finding {
    Failed(String),
    /// The cluster lacks something that the check needs.
    NotRun(String),
}

pub(crate) type Checked<T = ()> = Result<T, Finding>;

pub(crate) fn expect<T: PartialEq<U> + std::fmt::Debug, U: std::fmt::Debug>(what: &str, seen: T, wanted: U) -> Checked {
    if seen == wanted { Ok(()) } else { Err(Finding::Failed(format!("{what}: expected {wanted:?}, and got {seen:?}"))) }
}

pub(crate) fn expect_in(what: &str, seen: &str, part: &str) -> Checked {
    if seen.contains(part) { Ok(()) } else { Err(Finding::Failed(format!("{what}: expected {part:?} in {seen:?}"))) }
}

/// A string without its quotes, nothing for null, and any other value as JSON writes it.
pub(crate) fn text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Null => String::new(),
        other => other.to_string(),
    }
}

pub(crate) fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

pub(crate) struct Drover {
    home: TempDir,
    environment: BTreeMap<String, String>,
    transcript: RefCell<String>,
}

pub(crate) struct Ended {
    pub(crate) code: Option<i32>,
    pub(crate) json: Value,
    pub(crate) stderr: String,
}

impl Ended {
    pub(crate) fn exits(self, code: i32) -> Checked<Self> {
        let error = self.stderr.lines().find(|line| line.starts_with("error")).unwrap_or("the exit code");
        expect(error, self.code, Some(code)).map(|()| self)
    }

    /// The requests that `-v` showed and that were no reads.
    pub(crate) fn writes(&self) -> usize {
        self.stderr.lines().filter(|line| ["POST /", "PUT /", "DELETE /"].iter().any(|it| line.contains(it))).count()
    }
}

impl Drover {
    /// `given` holds the `DROVER_TEST_` variables, by the rest of their names.
    pub(crate) fn new(given: &BTreeMap<String, String>) -> Self {
        let passed = |name: &str| {
            let value = given.get(name)?;
            let value =
                if name == "CA" { std::path::absolute(value).ok()?.display().to_string() } else { value.clone() };
            Some((format!("DROVER_{name}"), value))
        };
        let environment = ["URL", "TOKEN", "FINGERPRINT", "CA", "INSECURE"].into_iter().filter_map(passed).collect();
        Self { home: TempDir::new().unwrap(), environment, transcript: RefCell::default() }
    }

    pub(crate) fn write_fleet(&self, text: &str) {
        std::fs::write(self.home.path().join("fleet.yaml"), text).unwrap();
        self.transcript.borrow_mut().push_str(&format!("$ cat fleet.yaml\n{text}\n"));
    }

    pub(crate) fn start(&self, arguments: &[&str]) -> Child {
        self.transcript.borrow_mut().push_str(&format!("$ drover {}\n", arguments.join(" ")));
        let mut command = Command::new(env!("CARGO_BIN_EXE_drover"));
        command.args(["--json", "-v"]).args(arguments).current_dir(&self.home);
        command.env_clear().env("HOME", self.home.path()).envs(&self.environment);
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    }

    pub(crate) fn finish(&self, child: Child) -> Ended {
        self.record(&child.wait_with_output().unwrap())
    }

    pub(crate) fn record(&self, output: &Output) -> Ended {
        let (code, stderr) = (output.status.code(), String::from_utf8_lossy(&output.stderr).into_owned());
        self.transcript.borrow_mut().push_str(&format!("{stderr}[{}]\n", output.status));
        Ended { code, json: serde_json::from_slice(&output.stdout).unwrap_or_default(), stderr }
    }

    pub(crate) fn run(&self, arguments: &[&str]) -> Ended {
        self.finish(self.start(arguments))
    }

    /// Makes a call such as `GET /version`, whatever comes of it.
    pub(crate) fn try_api(&self, request: &str, parameters: &[&str]) -> Ended {
        self.run(&[&["api", "--yes"], request.split(' ').collect::<Vec<_>>().as_slice(), parameters].concat())
    }

    pub(crate) fn api(&self, request: &str, parameters: &[&str]) -> Checked<Value> {
        Ok(self.try_api(request, parameters).exits(0)?.json)
    }

    /// All since the last call. It leaves out what was printed as data, which may describe other guests.
    pub(crate) fn take_transcript(&self) -> String {
        self.transcript.take()
    }
}
