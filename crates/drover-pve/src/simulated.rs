//! The simulated cluster behind `--sim`. It is reached over HTTPS like any other, so that no code path is its alone.

use std::error::Error as _;
use std::io;
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};

use drover_api::{Connection, Credentials, Pace, SetupError, Trust};
use drover_plan::Diagnostic;
use drover_sim::{Server, Settings, Simulator};

use crate::arguments;
use crate::connection::unusable;
use crate::context::Context;
use crate::environment::{invalid, path_variable, variable};
use crate::failure::Failure;

/// Slow enough to watch the steps go by, and fast enough that a few guests take a few seconds.
const DEFAULT_TIME_SCALE: f64 = 0.2;

pub(crate) async fn with_connection<T>(
    context: &Context,
    work: impl AsyncFnOnce(Connection) -> Result<T, Failure>,
) -> Result<T, Failure> {
    let path = state_file()?;
    let mut settings = Settings::default();
    settings.time_scale = time_scale()?;
    settings.log = path_variable("DROVER_SIM_LOG");
    let simulator = context.interruptible(open_when_free(&path, settings, context)).await??;
    remark(context, format!("this cluster is simulated, and kept in {}", path.display()));

    let outcome = async {
        let server = simulator.serve((Ipv4Addr::LOCALHOST, 0).into()).await?;
        work(connection_to(&server, &simulator.password()).map_err(unusable)?).await
    };
    let outcome = outcome.await;
    simulator.close().await?;
    outcome
}

pub(crate) async fn reset(context: &Context) -> Result<(), Failure> {
    let path = state_file()?;
    if path.exists() {
        // Only to wait for a run that would save the cluster again. A file that cannot be opened must go too.
        if let Ok(simulator) = context.interruptible(open_when_free(&path, Settings::default(), context)).await? {
            simulator.close().await?;
        }
    }
    match std::fs::remove_file(&path) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => {
            return Err(Failure::system(&format!("cannot remove {}", path.display()), &error));
        }
        _ => remark(context, "the next command with --sim starts from a fresh simulated cluster".to_owned()),
    }
    Ok(())
}

async fn open_when_free(path: &Path, settings: Settings, context: &Context) -> Result<Simulator, drover_sim::Error> {
    let mut waiting = None;
    loop {
        match Simulator::open(path, settings.clone()).await {
            Err(error) if error.is_busy() => {
                let pace = waiting.get_or_insert_with(|| {
                    remark(context, format!("{error}; waiting"));
                    Pace::begin()
                });
                pace.pause().await;
            }
            opened => return opened,
        }
    }
}

/// With a token, Proxmox would refuse bind mounts and a node's devices, and so they could not be tried.
fn connection_to(server: &Server, password: &str) -> Result<Connection, SetupError> {
    let trust = Trust::Fingerprint(server.fingerprint().parse()?);
    Ok(Connection::new(server.url().parse()?, Credentials::password("root@pam", password)?, trust))
}

fn state_file() -> Result<PathBuf, Failure> {
    let folder = crate::environment::folder("DROVER_SIM_DIR", "XDG_STATE_HOME", ".local/state");
    folder.map(|folder| folder.join("sim.json")).ok_or_else(|| {
        Failure::bad_input("environment", "there is no home folder to keep the simulated cluster in")
            .help("set DROVER_SIM_DIR to a folder")
    })
}

fn time_scale() -> Result<f64, Failure> {
    const NAME: &str = "DROVER_SIM_TIME_SCALE";
    let read = |text: String| arguments::time_scale(&text).map_err(|reason| invalid(NAME, reason));
    variable(NAME)?.map_or(Ok(DEFAULT_TIME_SCALE), read)
}

fn remark(context: &Context, text: String) {
    context.remark(Diagnostic::note("simulated", text));
}

impl From<drover_sim::Error> for Failure {
    fn from(error: drover_sim::Error) -> Self {
        use drover_sim::Error::{Damaged, File, Listen, Newer};
        let summary = error.source().map_or_else(|| error.to_string(), |cause| format!("{error}: {cause}"));
        let failure = Self::failed("simulator", summary);
        match error {
            Damaged { .. } | Newer { .. } => failure.help("`drover sim reset` discards it"),
            File { .. } => failure.help("set DROVER_SIM_DIR to a folder that can be written"),
            Listen { .. } => failure.help("with port 0, any free one is taken"),
            _ => failure,
        }
    }
}
