//! What several guests may need, and is made once.

use std::path::PathBuf;

use crate::Prerequisite;
use crate::images::public_url;

#[derive(Clone)]
pub enum Need {
    Pool(String),
    Image(Fetch),
    HaGroup { name: String, nodes: String, is_strict: bool },
}

/// An image that a storage is to get.
#[derive(Clone)]
pub struct Fetch {
    pub node: String,
    pub storage: String,
    pub content: &'static str,
    pub filename: String,
    pub from: Supplier,
    /// The algorithm and the digits.
    pub checksum: Option<(String, String)>,
    pub(crate) is_shared: bool,
}

#[derive(Clone)]
pub enum Supplier {
    Url(String),
    File(PathBuf),
}

impl Fetch {
    pub fn volume(&self) -> String {
        format!("{}:{}/{}", self.storage, self.content, self.filename)
    }
}

impl Need {
    /// The same for all needs that one action meets.
    pub fn identity(&self) -> String {
        match self {
            Self::Pool(name) => format!("pool {name}"),
            Self::Image(fetch) if fetch.is_shared => fetch.volume(),
            Self::Image(fetch) => format!("{} on {}", fetch.volume(), fetch.node),
            Self::HaGroup { name, .. } => format!("HA group {name}"),
        }
    }

    pub(crate) fn shown(&self) -> Prerequisite {
        match self {
            Self::Pool(name) => Prerequisite::Pool { name: name.clone() },
            Self::Image(fetch) => {
                let (node, volume) = (fetch.node.clone(), fetch.volume());
                match &fetch.from {
                    Supplier::Url(url) => Prerequisite::Download { node, volume, url: public_url(url) },
                    Supplier::File(path) => Prerequisite::Upload { node, volume, file: path.display().to_string() },
                }
            }
            Self::HaGroup { name, nodes, .. } => Prerequisite::HaGroup { name: name.clone(), nodes: nodes.clone() },
        }
    }
}
