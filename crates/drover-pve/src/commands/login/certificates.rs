//! Settles which certificate to accept from each node. Nothing here sends a credential.

use drover_api::{Credentials, Endpoint, Error, ErrorKind, Fingerprint, Trust};
use drover_plan::Diagnostic;

use super::Attempt;
use crate::arguments::Consent;
use crate::connection::{self, Node};
use crate::failure::Failure;
use crate::{session, view};

impl Attempt<'_> {
    /// The nodes, and the cluster's realms if it tells them.
    pub(super) async fn trust(&self, endpoints: Vec<Endpoint>) -> Result<(Vec<Node>, Vec<String>), Failure> {
        let count = endpoints.len();
        let given = match (&self.options.fingerprint, &self.options.ca) {
            (Some(text), _) => connection::pins(text, count, "--fingerprint")?,
            (None, Some(path)) => vec![connection::authority(path, "--ca")?; count],
            (None, None) if self.uses_environment => connection::trusts(count)?,
            (None, None) => vec![Trust::System; count],
        };
        let (mut nodes, mut realms) = (Vec::new(), Vec::new());
        for (endpoint, given) in endpoints.into_iter().zip(given) {
            let trust = match given {
                Trust::Fingerprint(_) | Trust::Authority(_) => given,
                _ => self.meet(&endpoint, matches!(given, Trust::Insecure)).await?,
            };
            realms = self.realms(&endpoint, &trust).await?.map_err(unfit)?;
            if nodes.iter().all(|(earlier, _)| *earlier != endpoint) {
                nodes.push((endpoint, trust));
            }
        }
        Ok((nodes, realms))
    }

    /// What was accepted before, else what this machine trusts, else what the user confirms.
    async fn meet(&self, endpoint: &Endpoint, is_unchecked: bool) -> Result<Trust, Failure> {
        let before = self.former.and_then(|(_, former)| former.nodes.iter().find(|(at, _)| at == endpoint));
        if let Some((_, trust)) = before {
            if self.rejected(endpoint, trust).await?.is_none() {
                return Ok(trust.clone());
            }
            let summary = format!("the certificate of {endpoint} has changed since it was saved");
            let help = "it may have been renewed, or somebody else may be answering at that address";
            self.context.remark(Diagnostic::warning("certificate", summary).help(help));
        }
        let Some((fingerprint, error)) = self.rejected(endpoint, &Trust::System).await? else {
            let summary = format!("the certificate of {endpoint} is from an authority that this machine trusts");
            self.context.remark(Diagnostic::note("certificate", summary));
            return Ok(Trust::System);
        };
        if is_unchecked {
            let summary = format!("DROVER_INSECURE is set, so the certificate {fingerprint} is pinned unchecked");
            self.context.remark(Diagnostic::warning("insecure", summary));
        } else if self.context.can_ask() {
            self.context.console.say(&view::certificate(endpoint, &fingerprint));
            // No `--yes` can stand for having compared it.
            self.context.confirm(Consent { yes: false }, "Is it the same?").await?;
        } else {
            return Err(Failure::from(error).help(format!("{COMPARE}\nif they match, add --fingerprint {fingerprint}")));
        }
        Ok(Trust::Fingerprint(fingerprint))
    }

    /// The node's certificate, if `trust` does not accept it.
    async fn rejected(&self, endpoint: &Endpoint, trust: &Trust) -> Result<Option<(Fingerprint, Error)>, Failure> {
        let Err(error) = self.realms(endpoint, trust).await? else { return Ok(None) };
        match error.fingerprint() {
            Some(fingerprint) => Ok(Some((*fingerprint, error))),
            None => Err(unfit(error)),
        }
    }

    async fn realms(&self, endpoint: &Endpoint, trust: &Trust) -> Result<Result<Vec<String>, Error>, Failure> {
        let client = session::client(&[(endpoint.clone(), trust.clone())], Credentials::anonymous(), self.context)?;
        Ok(match self.context.interruptible(client.realms()).await? {
            // A proxy in front may let nothing through without a login.
            Err(error) if matches!(error.kind(), ErrorKind::Unauthenticated | ErrorKind::Forbidden) => Ok(Vec::new()),
            outcome => outcome,
        })
    }
}

fn unfit(error: Error) -> Failure {
    match error.kind() {
        ErrorKind::Certificate => Failure::from(error).help(COMPARE),
        ErrorKind::BadAnswer | ErrorKind::Refused => Failure::from(error)
            .help("no Proxmox VE API answers there; give a node's address alone, as in https://pve.example.org:8006"),
        _ => error.into(),
    }
}

const COMPARE: &str =
    "compare it with the one that `pvenode cert info` shows on the node, or its System > Certificates page";
