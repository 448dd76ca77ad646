//! Saved clusters, without their secrets.

use drover_api::{Endpoint, Fingerprint, Trust};
use serde::Serialize;

use super::text::{BOLD, escaped, painted, table};
use crate::saved::{Cluster, Saved};

#[derive(Serialize)]
pub(crate) struct ClusterRow {
    name: String,
    default: bool,
    user: String,
    /// Its id.
    token: Option<String>,
    endpoints: Vec<EndpointRow>,
}

#[derive(Serialize)]
struct EndpointRow {
    url: String,
    trust: &'static str,
    fingerprint: Option<Fingerprint>,
}

impl ClusterRow {
    pub(crate) fn new(name: &str, cluster: &Cluster, saved: &Saved) -> Self {
        let endpoint = |(endpoint, trust): &(Endpoint, Trust)| {
            let (trust, fingerprint) = match trust {
                Trust::Fingerprint(fingerprint) => ("fingerprint", Some(*fingerprint)),
                Trust::Authority(_) => ("ca", None),
                _ => ("system", None),
            };
            EndpointRow { url: endpoint.to_string(), trust, fingerprint }
        };
        Self {
            name: name.to_owned(),
            default: saved.default.as_deref() == Some(name),
            user: cluster.user.clone(),
            token: cluster.token.as_ref().map(|token| token.identity().to_owned()),
            endpoints: cluster.nodes.iter().map(endpoint).collect(),
        }
    }

    fn urls(&self, separator: &str) -> String {
        self.endpoints.iter().map(|endpoint| endpoint.url.as_str()).collect::<Vec<_>>().join(separator)
    }
}

pub(crate) fn cluster_table(rows: &[ClusterRow]) -> String {
    let cells = |row: &ClusterRow| {
        let login = row.token.as_ref().unwrap_or(&row.user).clone();
        [row.name.clone(), if row.default { "yes" } else { "-" }.to_owned(), login, row.urls(",")]
    };
    table(["NAME", "DEFAULT", "LOGIN", "ENDPOINTS"], rows.iter().map(cells))
}

pub(crate) fn certificate(endpoint: &Endpoint, fingerprint: &Fingerprint) -> String {
    format!(
        "The certificate of {} has this SHA-256 fingerprint:\n\n    {}\n\n\
         Compare it with the one that `pvenode cert info` shows on the node, or its\n\
         System > Certificates page: that of pveproxy-ssl.pem if there is one, else of\n\
         pve-ssl.pem.",
        escaped(&endpoint.to_string()),
        painted(BOLD, &fingerprint.to_string())
    )
}

pub(crate) fn logged_in(row: &ClusterRow) -> String {
    let name = escaped(&row.name);
    let login = match &row.token {
        Some(token) => format!("the token {token}"),
        None => format!("{}, whose password each command will ask for", row.user),
    };
    let (role, flag) = if row.default { (", the default", String::new()) } else { ("", format!(" --cluster {name}")) };
    format!(
        "Saved the cluster {}{role}.\n    login  {}\n    nodes  {}\n\n\
         Next: `drover init{flag}` writes a first fleet file, and `drover list{flag}` shows the guests.",
        painted(BOLD, &row.name),
        escaped(&login),
        escaped(&row.urls(", "))
    )
}
