//! The clusters that `login` saves. The file is described in `docs/formats.md`.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use drover_api::{Credentials, SetupError, Trust};
use drover_plan::{Diagnostic, nearest};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::connection::Node;
use crate::context::Context;
use crate::failure::Failure;

const VERSION: u32 = 1;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Saved {
    version: u32,
    pub(crate) default: Option<String>,
    pub(crate) clusters: BTreeMap<String, Cluster>,
    /// What a later release added.
    #[serde(flatten)]
    unknown: Map<String, Value>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "StoredCluster", into = "StoredCluster")]
pub(crate) struct Cluster {
    pub(crate) nodes: Vec<Node>,
    pub(crate) user: String,
    /// With none, the user's password is needed each time.
    pub(crate) token: Option<Credentials>,
    unknown: Map<String, Value>,
}

#[derive(Serialize, Deserialize)]
struct StoredCluster {
    endpoints: Vec<StoredNode>,
    user: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    token: Option<String>,
    #[serde(flatten)]
    unknown: Map<String, Value>,
}

#[derive(Serialize, Deserialize)]
struct StoredNode {
    url: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    fingerprint: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    ca: Option<String>,
}

impl Saved {
    /// With no file, or no folder to look in, nothing is saved.
    pub(crate) fn load(context: &Context) -> Result<Self, Failure> {
        let Ok(path) = path() else { return Ok(Self::default()) };
        if is_open_to_others(&path) {
            let summary = format!("other users can read or change {}, which holds API tokens", path.display());
            context.remark(Diagnostic::warning("saved-clusters", summary).help("give it mode 600"));
        }
        Self::read(&path)
    }

    /// Changes the file as it is now, so that two commands at once lose neither's work.
    pub(crate) fn update(change: impl FnOnce(&mut Self) -> Result<(), Failure>) -> Result<Self, Failure> {
        let path = path()?;
        let cannot_write = |error: io::Error| {
            Failure::system(&format!("cannot write {}", path.display()), &error)
                .help("set DROVER_CONFIG_DIR to a folder that can be written")
        };
        let _lock = lock(&path).map_err(cannot_write)?;
        let mut saved = Self::read(&path)?;
        change(&mut saved)?;
        saved.version = VERSION;
        saved.write(&path).map_err(cannot_write)?;
        Ok(saved)
    }

    pub(crate) fn get(&self, name: &str) -> Result<&Cluster, Failure> {
        self.clusters.get(name).ok_or_else(|| {
            let names = || self.clusters.keys().map(String::as_str);
            let known = Some(names().collect::<Vec<_>>().join(", ")).filter(|known| !known.is_empty());
            let help = match nearest(name, names()) {
                Some(meant) => format!("did you mean `{meant}`?"),
                None => format!("save it with `drover login URL --cluster {name}`"),
            };
            let failure = Failure::bad_input("unknown-cluster", format!("no cluster is saved as `{name}`"));
            failure.notes(known.map(|known| format!("the saved clusters are {known}"))).help(help)
        })
    }

    fn read(path: &Path) -> Result<Self, Failure> {
        #[derive(Deserialize)]
        struct Head {
            version: u32,
        }
        let refuse = |why: String| Failure::bad_input("saved-clusters", format!("{} {why}", path.display()));
        // The decoder's own message may quote a token.
        let damaged = |error: serde_json::Error| {
            refuse(format!("is damaged at or before line {}", error.line()))
                .help("mend it, or remove it and log in again")
        };
        let bytes = match fs::read(path) {
            Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
                return Ok(Self::default());
            }
            outcome => outcome.map_err(|error| refuse(format!("cannot be read: {error}")))?,
        };
        let Head { version } = serde_json::from_slice(&bytes).map_err(damaged)?;
        if version > VERSION {
            return Err(refuse(format!("is of version {version}, from a later drover"))
                .help("upgrade drover, or set DROVER_CONFIG_DIR to another folder"));
        }
        serde_json::from_slice(&bytes).map_err(damaged)
    }

    /// The new file is its owner's alone from its first moment, and takes the old one's place whole or not at all.
    fn write(&self, path: &Path) -> io::Result<()> {
        // A link, as into a folder of dotfiles, stays one.
        let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
        writeln!(file, "{}", serde_json::to_string_pretty(self)?)?;
        file.as_file().sync_all()?;
        file.persist(path).map(drop).map_err(|failure| failure.error)
    }
}

impl Cluster {
    pub(crate) fn new(nodes: Vec<Node>, login: &Credentials) -> Self {
        let token = login.is_token().then(|| login.clone());
        Self { nodes, user: login.user().to_owned(), token, unknown: Map::new() }
    }

    pub(crate) fn has_token(&self, login: &Credentials) -> bool {
        self.token.as_ref().is_some_and(|token| token.expose_token() == login.expose_token())
    }

    /// `node` with a certificate that only this cluster can show, if it is one of this cluster's. An address alone
    /// proves nothing: the far end of a tunnel changes.
    pub(crate) fn recognise(&self, node: &Node) -> Option<Node> {
        let at_address = self.nodes.iter().find(|(endpoint, _)| *endpoint == node.0);
        let Trust::Fingerprint(given) = &node.1 else { return at_address.cloned() };
        if self.nodes.iter().any(|(_, trust)| matches!(trust, Trust::Fingerprint(saved) if saved == given)) {
            return Some(node.clone());
        }
        at_address.filter(|(_, trust)| !matches!(trust, Trust::Fingerprint(_))).cloned()
    }
}

impl TryFrom<StoredCluster> for Cluster {
    type Error = SetupError;

    fn try_from(stored: StoredCluster) -> Result<Self, SetupError> {
        let node = |node: StoredNode| {
            let trust = match (node.fingerprint, node.ca) {
                (Some(fingerprint), _) => Trust::Fingerprint(fingerprint.parse()?),
                (None, Some(pem)) => Trust::Authority(pem.into_bytes()),
                (None, None) => Trust::System,
            };
            Ok((node.url.parse()?, trust))
        };
        let nodes: Vec<Node> = stored.endpoints.into_iter().map(node).collect::<Result<_, SetupError>>()?;
        if nodes.is_empty() {
            return Err(SetupError::MalformedAddress);
        }
        let token = stored.token.as_deref().map(Credentials::token).transpose()?;
        Ok(Self { nodes, user: stored.user, token, unknown: stored.unknown })
    }
}

impl From<Cluster> for StoredCluster {
    fn from(cluster: Cluster) -> Self {
        let node = |(endpoint, trust): Node| {
            let (fingerprint, ca) = match trust {
                Trust::Fingerprint(fingerprint) => (Some(fingerprint.to_string()), None),
                Trust::Authority(pem) => (None, Some(String::from_utf8_lossy(&pem).into_owned())),
                _ => (None, None),
            };
            StoredNode { url: endpoint.to_string(), fingerprint, ca }
        };
        Self {
            endpoints: cluster.nodes.into_iter().map(node).collect(),
            user: cluster.user,
            token: cluster.token.and_then(|token| token.expose_token()),
            unknown: cluster.unknown,
        }
    }
}

pub(crate) fn path() -> Result<PathBuf, Failure> {
    let folder = crate::environment::folder("DROVER_CONFIG_DIR", "XDG_CONFIG_HOME", ".config");
    folder.map(|folder| folder.join("clusters.json")).ok_or_else(|| {
        Failure::bad_input("environment", "there is no home folder to save clusters in")
            .help("set DROVER_CONFIG_DIR to a folder")
    })
}

/// It is held until the result is dropped. The file itself cannot bear it, since that is replaced.
fn lock(path: &Path) -> io::Result<File> {
    let mut folders = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut folders, 0o700);
    folders.recursive(true).create(path.parent().unwrap_or(path))?;
    let file = File::options().create(true).append(true).open(path.with_extension("lock"))?;
    file.lock()?;
    Ok(file)
}

#[cfg(unix)]
fn is_open_to_others(path: &Path) -> bool {
    use std::os::unix::fs::PermissionsExt;
    fs::metadata(path).is_ok_and(|metadata| metadata.is_file() && metadata.permissions().mode() & 0o066 != 0)
}

#[cfg(not(unix))]
fn is_open_to_others(_: &Path) -> bool {
    false
}
