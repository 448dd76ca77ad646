//! What new guests can be made from.

use std::collections::{BTreeMap, BTreeSet};

use drover_api::{Client, Error};
use drover_schema::GuestKind;
use futures_util::future::join_all;
use serde::{Serialize, Serializer};

use super::guests::refreshed;
use super::nodes::storages;
use super::{Gaps, Guest, Listing};

/// The content types that hold images, as Proxmox names them.
const CONTENT: [(&str, ImageKind); 3] =
    [("vztmpl", ImageKind::OsTemplate), ("import", ImageKind::Disk), ("iso", ImageKind::Iso)];

/// A template or an image file.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Image {
    /// What it is.
    #[serde(rename = "type")]
    pub kind: ImageKind,
    /// A template's name, or a file's volume id.
    pub name: Option<String>,
    /// A template's VMID.
    pub vmid: Option<u32>,
    /// A file's size, in bytes.
    pub size: Option<u64>,
    /// The nodes that have it.
    pub nodes: Vec<String>,
}

/// The sorts of [`Image`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum ImageKind {
    /// A VM to clone.
    VmTemplate,
    /// A container to clone.
    ContainerTemplate,
    /// A container's root file system, as an archive.
    OsTemplate,
    /// A disk image to import.
    Disk,
    /// An ISO to attach.
    Iso,
}

impl ImageKind {
    /// Its name in tables and in JSON.
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::VmTemplate => "qemu-template",
            Self::ContainerTemplate => "lxc-template",
            Self::OsTemplate => "ostemplate",
            Self::Disk => "disk",
            Self::Iso => "iso",
        }
    }
}

impl Serialize for ImageKind {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

/// The cluster's templates and image files, by kind and name. A file that several nodes have is listed once.
pub async fn images(client: &Client) -> Result<Listing<Image>, Error> {
    let resources = client.resources().await?;
    let mut gaps = Gaps::of_offline(&resources.nodes);
    let guests = refreshed(client, &resources, &mut gaps).await;
    let mut images: Vec<Image> = guests.into_iter().filter(|guest| guest.template).map(template).collect();

    let nodes: Vec<&str> = resources.nodes.iter().filter(|row| row.may_answer()).map(|row| &*row.node).collect();
    let shelves = shelves(client, &nodes, &mut gaps).await;
    images.extend(files(client, &shelves, &mut gaps).await);
    images.sort_by(|a, b| (a.kind, &a.name, a.vmid).cmp(&(b.kind, &b.name, b.vmid)));
    Ok(gaps.around(images))
}

fn template(guest: Guest) -> Image {
    let kind = match guest.kind {
        GuestKind::Qemu => ImageKind::VmTemplate,
        GuestKind::Lxc => ImageKind::ContainerTemplate,
    };
    Image { kind, name: guest.name, vmid: Some(guest.vmid), size: None, nodes: vec![guest.node] }
}

/// One content type on one storage, and the nodes that see the same files there. It takes one request to list.
struct Shelf<'a> {
    storage: String,
    content: &'static str,
    kind: ImageKind,
    asked_node: &'a str,
    nodes: Vec<&'a str>,
}

async fn shelves<'a>(client: &Client, nodes: &[&'a str], gaps: &mut Gaps) -> Vec<Shelf<'a>> {
    let answers = join_all(nodes.iter().map(|node| storages(client, node))).await;
    let mut shelves = BTreeMap::new();
    for (&node, answer) in nodes.iter().zip(answers) {
        for storage in gaps.keep(node, answer).into_iter().flatten().filter(|storage| storage.active) {
            let held = CONTENT.into_iter().filter(|(content, _)| storage.content.iter().any(|other| other == content));
            for (content, kind) in held {
                let identity = (storage.name.clone(), kind, (!storage.shared).then_some(node));
                let new =
                    || Shelf { storage: storage.name.clone(), content, kind, asked_node: node, nodes: Vec::new() };
                shelves.entry(identity).or_insert_with(new).nodes.push(node);
            }
        }
    }
    shelves.into_values().collect()
}

async fn files(client: &Client, shelves: &[Shelf<'_>], gaps: &mut Gaps) -> Vec<Image> {
    let answers = join_all(shelves.iter().map(|it| client.volumes(it.asked_node, &it.storage, it.content))).await;
    let mut holders: BTreeMap<_, BTreeSet<&str>> = BTreeMap::new();
    for (shelf, answer) in shelves.iter().zip(answers) {
        for volume in gaps.keep(shelf.asked_node, answer).into_iter().flatten() {
            holders.entry((shelf.kind, volume.volid, volume.size)).or_default().extend(&shelf.nodes);
        }
    }
    let image = |((kind, volume, size), nodes): (_, BTreeSet<&str>)| Image {
        kind,
        name: Some(volume),
        vmid: None,
        size,
        nodes: nodes.into_iter().map(Into::into).collect(),
    };
    holders.into_iter().map(image).collect()
}
