//! Gets into guests for `drover-engine`: over SSH, or through a VM's agent.
//!
//! ```no_run
//! # fn example(client: drover_api::Client) {
//! let mut caller = drover_bootstrap::Caller::default();
//! caller.home = std::env::home_dir();
//! let engine = drover_engine::Engine::new(client).with_visitor(caller);
//! # }
//! ```

mod lines;
mod local;
mod login;
#[doc(hidden)]
pub mod node;
mod scripts;
mod shell;
mod ssh;

use std::path::PathBuf;

use drover_engine::{Errand, Setback, Visit, Visiting, Visitor};
use drover_plan::{Act, BootstrapStep};

pub use self::local::{Stream, run_printing};
use self::shell::Shell;

type OnLine<'a> = &'a (dyn Fn(&str) + Sync);

/// A visitor who really calls. It reads nothing of its user's that it is not told of here.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Caller {
    /// The folder whose `.ssh` has the user's usual keys, and the `known_hosts` that a jump host must be in.
    pub home: Option<PathBuf>,
    /// The socket of the user's SSH agent.
    pub agent: Option<PathBuf>,
    /// The user's name, for a jump host that names none.
    pub user: Option<String>,
}

impl Visitor for Caller {
    fn visit<'a>(&'a self, visit: &'a Visit<'a>, errand: Errand<'a>, on_line: OnLine<'a>) -> Visiting<'a> {
        Box::pin(self.call(visit, errand, on_line))
    }
}

impl Caller {
    async fn call(
        &self,
        visit: &Visit<'_>,
        errand: Errand<'_>,
        on_line: OnLine<'_>,
    ) -> Result<Option<String>, Setback> {
        match errand {
            Errand::Port(port) => return ssh::dial(self, visit, port).await.map(|_| None),
            Errand::Ssh => return ssh::greet(self, visit, None).await.map(|_| None),
            Errand::Step(BootstrapStep { act: Act::Local { command, directory }, environment, .. }) => {
                let environment = visit.environment.iter().chain(environment);
                return local::run_step(command, directory, environment, on_line).await.map(|()| None);
            }
            _ => {}
        }
        let shell = Shell::open(self, visit).await?;
        let outcome = match errand {
            Errand::LogIn => Ok(()),
            Errand::CloudInit => scripts::check_cloud_init(&shell, on_line).await,
            Errand::Step(step) => scripts::carry_out(&shell, visit, step, on_line).await,
            _ => Err(Setback::Final("this errand is unknown".to_owned())),
        };
        let host_key = shell.close().await;
        outcome.map(|()| host_key)
    }
}

/// A visitor for a simulated cluster, whose guests have made-up addresses. It dials and runs nothing.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Pretender;

impl Visitor for Pretender {
    fn visit<'a>(&'a self, _: &'a Visit<'a>, errand: Errand<'a>, on_line: OnLine<'a>) -> Visiting<'a> {
        if matches!(errand, Errand::Step(_)) {
            on_line("simulated: nothing is run");
        }
        Box::pin(async { Ok(None) })
    }
}

/// Why a command failed, if it did.
fn judge(status: Option<u32>) -> Result<(), Setback> {
    match status {
        Some(0) => Ok(()),
        Some(status) => Err(Setback::Final(format!("it ended with status {status}"))),
        None => Err(Setback::Final("a signal ended it".to_owned())),
    }
}
