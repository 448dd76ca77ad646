//! A node's storages, and choosing among them.

use drover_schema::{GuestKind, Release};

use crate::supplies::hidden;
use crate::{Diagnostic, Origin, nearest};

/// A storage, as one node has it.
#[derive(Clone, Debug)]
pub struct Storage {
    pub id: String,
    /// Its type, such as `dir` or `lvmthin`.
    pub plugin: String,
    pub content: Vec<String>,
    pub is_shared: bool,
    /// Whether it is enabled on the node and can be reached now.
    pub is_usable: bool,
    /// In bytes.
    pub free: Option<u64>,
}

impl Storage {
    pub(crate) fn holds(&self, content: &str) -> bool {
        self.content.iter().any(|held| held == content)
    }

    /// Whether a volume takes its whole size from the start.
    pub(crate) fn is_thick(&self) -> bool {
        self.plugin == "lvm"
    }

    /// Whether it is known to have no format but `raw`.
    pub(crate) fn is_raw_only(&self, release: Option<Release>) -> bool {
        matches!(self.plugin.as_str(), "lvmthin" | "rbd" | "zfspool" | "zfs")
            || self.is_thick() && release == Some(Release::V8)
    }

    /// Whether a template's disk here can be the base of a linked clone.
    pub(crate) fn can_link(&self, kind: GuestKind) -> bool {
        match self.plugin.as_str() {
            "lvmthin" | "rbd" | "zfspool" | "zfs" | "btrfs" => true,
            "dir" | "nfs" | "cifs" | "glusterfs" => kind == GuestKind::Qemu,
            _ => false,
        }
    }
}

/// The content type of a guest's own disks.
pub(crate) fn disk_content(kind: GuestKind) -> &'static str {
    match kind {
        GuestKind::Qemu => "images",
        GuestKind::Lxc => "rootdir",
    }
}

/// The storages of one node that this login can see. With none read, every choice passes.
#[derive(Clone, Copy)]
pub(crate) struct Storages<'a> {
    pub(crate) node: &'a str,
    pub(crate) list: Option<&'a [Storage]>,
    /// Whether the login would see any other.
    pub(crate) is_whole: bool,
}

impl<'a> Storages<'a> {
    pub(crate) fn find(self, id: &str) -> Option<&'a Storage> {
        self.list?.iter().find(|storage| storage.id == id)
    }

    pub(crate) fn suiting(self, content: &str) -> Vec<&'a Storage> {
        let mut suiting: Vec<_> =
            self.list.into_iter().flatten().filter(|it| it.is_usable && it.holds(content)).collect();
        suiting.sort_by_key(|storage| &storage.id);
        suiting
    }

    /// Checks that the storage `id` can take this content here.
    pub(crate) fn check(self, id: &str, content: &str, origin: Origin) -> Result<(), Diagnostic> {
        let Some(list) = self.list else { return Ok(()) };
        let node = self.node;
        let problem = match self.find(id) {
            Some(storage) if !storage.is_usable => {
                Diagnostic::error("storage-unavailable", format!("storage `{id}` is not available on {node}"))
                    .at(origin, "it is disabled there, or cannot be reached")
            }
            Some(storage) if !storage.holds(content) => {
                Diagnostic::error("storage-content", format!("storage `{id}` cannot hold {}", in_words(content)))
                    .at(origin, format!("its content types lack `{content}`"))
            }
            Some(_) => return Ok(()),
            None if !self.is_whole => {
                let grant = format!("Datastore.AllocateSpace on /storage/{id}");
                return Err(hidden(&format!("storage `{id}`"), origin, &grant, self.choices(content)));
            }
            None => {
                let guess = nearest(id, list.iter().map(|storage| storage.id.as_str()));
                let label = guess.map_or("no storage has this name".into(), |it| format!("did you mean `{it}`?"));
                Diagnostic::error("unknown-storage", format!("storage `{id}` was not found on {node}"))
                    .at(origin, label)
            }
        };
        Err(problem.help(self.choices(content)))
    }

    /// The one storage that can take this content.
    pub(crate) fn only(self, content: &str, origin: Origin) -> Result<String, Diagnostic> {
        match (self.list, self.suiting(content).as_slice()) {
            (None, _) => Ok(String::new()),
            (_, [only]) => Ok(only.id.clone()),
            _ => Err(Diagnostic::error("no-storage", "no storage is named for a new volume")
                .at(origin, "this needs one")
                .help(format!("set `storage` on the guest; {}", self.choices(content)))),
        }
    }

    pub(crate) fn lack(self, purpose: &str) -> String {
        match self.is_whole {
            true => format!("{} has no storage for {purpose}", self.node),
            false => format!("this login can see no storage on {} for {purpose}", self.node),
        }
    }

    pub(crate) fn choices(self, content: &str) -> String {
        let ids: Vec<&str> = self.suiting(content).iter().map(|storage| storage.id.as_str()).collect();
        match ids.as_slice() {
            [] => format!("no storage that this login may use on {} holds {}", self.node, in_words(content)),
            ids => format!("{} can go on {}", in_words(content), ids.join(" or ")),
        }
    }
}

fn in_words(content: &str) -> &str {
    match content {
        "images" => "VM disks",
        "rootdir" => "container volumes",
        "vztmpl" => "container templates",
        "import" => "disk images to import",
        "iso" => "ISO images",
        "snippets" => "scripts and snippets",
        other => other,
    }
}
