//! What the engine asks of whoever can get into a guest. It opens no connection to one itself.

use std::fmt;
use std::net::IpAddr;
use std::pin::Pin;

use drover_api::{Client, GuestRef};
use drover_plan::{Access, BootstrapStep};

/// Carries out errands at a guest. `drover-bootstrap` has one that does so over SSH or the guest's agent.
pub trait Visitor: fmt::Debug + Send + Sync {
    /// Tries the errand once, and passes on each line that it prints.
    fn visit<'a>(
        &'a self,
        visit: &'a Visit<'a>,
        errand: Errand<'a>,
        on_line: &'a (dyn Fn(&str) + Sync),
    ) -> Visiting<'a>;
}

/// A try that is under way. If it logged in over SSH, it gives the host key, as [`Visit::host_key`] spells it.
pub type Visiting<'a> = Pin<Box<dyn Future<Output = Result<Option<String>, Setback>> + Send + 'a>>;

/// A guest, and the way into it.
#[derive(Debug)]
#[non_exhaustive]
pub struct Visit<'a> {
    /// The cluster, for the guest's agent.
    pub client: &'a Client,
    /// The guest.
    pub guest: GuestRef,
    /// Its address, if that is known. It is whenever the errand needs it and [`Access::host`] is not set.
    pub address: Option<IpAddr>,
    /// What its fleet says.
    pub access: &'a Access,
    /// Who logs in.
    pub user: &'a str,
    /// The only host key to trust, as its type and Base64 with a space between. With none, any is.
    pub host_key: Option<String>,
    /// Variables that tell every step which guest it is for.
    pub environment: Vec<(String, String)>,
}

/// What is done at a guest.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Errand<'a> {
    /// Connects to this TCP port.
    Port(u16),
    /// Sees that its SSH server answers, and sends no credential.
    Ssh,
    /// Logs in.
    LogIn,
    /// Sees that cloud-init has finished.
    CloudInit,
    /// Carries out a step.
    Step(&'a BootstrapStep),
}

/// Why a try did not succeed, in a few lower-case words.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Setback {
    /// Nothing was begun, and a later try may succeed.
    NotYet(String),
    /// The login was refused, as it may be for a moment while a guest boots.
    Refused(String),
    /// Waiting cannot change it.
    Final(String),
}
