//! Finds the other nodes of a cluster, from the one that answers.

use std::net::IpAddr;

use serde::Deserialize;

use crate::{Client, Endpoint, Error, Fingerprint, Method, Request, lenient};

/// What a node says of its cluster.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Membership {
    /// The cluster's name, or that of a node that is in none.
    pub name: Option<String>,
    /// How many nodes it has.
    pub size: usize,
    /// Where the other nodes answer, and with which certificates. None of them has been dialled.
    ///
    /// It is empty unless this node was reached at the very address that the cluster knows it by. Through a tunnel, a
    /// proxy or another network, the cluster's addresses may belong to strangers.
    pub peers: Vec<(Endpoint, Fingerprint)>,
}

#[derive(Deserialize)]
struct Member {
    #[serde(rename = "type")]
    kind: String,
    #[serde(deserialize_with = "lenient::text")]
    name: String,
    #[serde(default, deserialize_with = "lenient::text")]
    ip: String,
    #[serde(default, deserialize_with = "lenient::flag")]
    local: bool,
}

#[derive(Deserialize)]
struct Certificate {
    #[serde(deserialize_with = "lenient::text")]
    node: String,
    #[serde(default, deserialize_with = "lenient::text")]
    ssl_fingerprint: String,
}

impl Member {
    fn address(&self) -> Option<IpAddr> {
        self.ip.parse().ok()
    }
}

impl Client {
    /// The cluster's name and other nodes. It needs `Sys.Audit` on `/`.
    pub async fn membership(&self) -> Result<Membership, Error> {
        let request = Request::new(Method::Get, ["cluster", "status"]);
        let answer = self.0.login.deliver(&self.0.transport, &request, None).await?;
        let rows: Vec<Member> = self.decode(&request, answer.data)?;
        let (mut nodes, clusters): (Vec<_>, Vec<_>) = rows.into_iter().partition(|row| row.kind == "node");
        nodes.sort_by(|a, b| a.name.cmp(&b.name));
        let name = clusters.first().or(nodes.first()).map(|row| row.name.clone());

        let own_address = nodes.iter().find(|node| node.local).and_then(Member::address);
        let mut peers = Vec::new();
        if nodes.len() > 1 && own_address.is_some() && own_address == answer.address {
            let certificates: Vec<Certificate> = self.call_for(&Request::new(Method::Get, ["nodes"])).await?;
            let peer = |node: &Member| {
                let certificate = certificates.iter().find(|certificate| certificate.node == node.name)?;
                Some((answer.endpoint.sibling(node.address()?)?, certificate.ssl_fingerprint.parse().ok()?))
            };
            peers.extend(nodes.iter().filter(|node| !node.local).filter_map(peer));
        }
        Ok(Membership { name, size: nodes.len(), peers })
    }
}
