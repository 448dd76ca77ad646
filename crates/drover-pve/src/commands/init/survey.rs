//! What a cluster offers to a first guest, the likeliest of each kind first.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use drover_api::{Client, Error, GuestRef};
use drover_engine::inventory::{self, Guest, Image, ImageKind, Node};
use drover_schema::GuestKind;

use super::drafts::is_plain;
use crate::commands::unused_name;

/// Each one that is tried costs a plan.
const MOST_TRIED: usize = 3;
const MOST_TEMPLATES_READ: usize = 20;
const FAMILIAR_SYSTEMS: [&str; 6] = ["debian", "ubuntu", "alma", "rocky", "fedora", "alpine"];
const PUBLIC_KEYS: [&str; 3] = [".ssh/id_ed25519.pub", ".ssh/id_ecdsa.pub", ".ssh/id_rsa.pub"];

pub(super) struct Survey {
    nodes: Vec<Node>,
    images: Vec<Image>,
    guests: Vec<Guest>,
    /// The names or VMIDs of the VM templates that are fit to be cloned unseen.
    pub(super) templates: Vec<String>,
    /// The user's own, below their home folder.
    pub(super) public_key: Option<&'static str>,
}

impl Survey {
    pub(super) async fn take(client: &Client) -> Result<Self, Error> {
        let (nodes, images, guests) =
            tokio::try_join!(inventory::nodes(client), inventory::images(client), inventory::guests(client))?;
        let mut images = images.items;
        // Within one system, the later release.
        images.sort_by_cached_key(|image| (familiarity(image), Reverse(image.name.clone())));
        let templates = cloud_templates(client, &images).await;
        Ok(Self { nodes: nodes.items, images, guests: guests.items, templates, public_key: public_key() })
    }

    /// A disk file of no familiar system may be anything, such as a server that somebody is moving in.
    pub(super) fn files(&self, kind: ImageKind) -> Vec<&str> {
        let is_fit = |image: &&Image| kind != ImageKind::Disk || is_cloud_image(image);
        let names = self.images.iter().filter(|it| it.kind == kind).filter(is_fit).filter_map(|it| it.name.as_deref());
        names.filter(|name| is_plain(name)).take(MOST_TRIED).collect()
    }

    /// The storages for this content, the roomiest first.
    pub(super) fn storages(&self, content: &str) -> Vec<&str> {
        let all = self.nodes.iter().flat_map(|node| node.storages.iter().flatten());
        let mut fit: Vec<_> = all.filter(|it| it.active && it.content.iter().any(|held| held == content)).collect();
        fit.sort_by_key(|storage| Reverse(storage.free));
        let mut seen = BTreeSet::new();
        let names = fit.into_iter().map(|storage| storage.name.as_str());
        names.filter(|name| is_plain(name) && seen.insert(*name)).take(MOST_TRIED).collect()
    }

    /// The one that Proxmox's installer makes, else the one that most nodes have.
    pub(super) fn bridge(&self) -> Option<&str> {
        let all = || self.nodes.iter().flat_map(|node| node.bridges.iter().flatten());
        let rank = |bridge: &&String| (*bridge != "vmbr0", Reverse(all().filter(|other| other == bridge).count()));
        all().filter(|bridge| is_plain(bridge)).min_by_key(rank).map(String::as_str)
    }

    pub(super) fn unused_key(&self, stem: &str) -> String {
        unused_name(stem, |key| self.guests.iter().any(|guest| guest.name.as_deref() == Some(key)))
    }

    /// A new file must not take over the guests of a fleet that is there.
    pub(super) fn unused_fleet_name(&self, stem: &str) -> String {
        let tags = || self.guests.iter().flat_map(|guest| &guest.tags);
        unused_name(stem, |name| tags().any(|tag| *tag == drover_plan::internal::index_tag(name)))
    }
}

fn file_name(image: &Image) -> String {
    image.name.as_deref().and_then(|name| name.rsplit('/').next()).unwrap_or_default().to_ascii_lowercase()
}

fn familiarity(image: &Image) -> (usize, bool) {
    let name = file_name(image);
    let system = FAMILIAR_SYSTEMS.iter().position(|system| name.contains(system));
    (system.unwrap_or(FAMILIAR_SYSTEMS.len()), name.contains("turnkey"))
}

fn is_cloud_image(image: &Image) -> bool {
    let name = file_name(image);
    name.contains("cloud") || name.contains("generic")
}

/// Without cloud-init, a clone would come up with its template's address and keys.
async fn cloud_templates(client: &Client, images: &[Image]) -> Vec<String> {
    let mut fit = Vec::new();
    for image in images.iter().filter(|image| image.kind == ImageKind::VmTemplate).take(MOST_TEMPLATES_READ) {
        let (Some(vmid), Some(node)) = (image.vmid, image.nodes.first()) else { continue };
        let config = client.config(&GuestRef::new(node, GuestKind::Qemu, vmid)).await.unwrap_or_default();
        let is_cloud_drive = |key: &str, value: &str| {
            key != "description" && value.contains("cloudinit") && value.contains("media=cdrom")
        };
        if config.iter().any(|row| row.value.as_ref().is_some_and(|value| is_cloud_drive(&row.key, value))) {
            let is_unique = images.iter().filter(|other| other.name == image.name).count() == 1;
            let name = image.name.clone().filter(|name| is_unique && is_plain(name) && name.parse::<u32>().is_err());
            fit.push(name.unwrap_or_else(|| vmid.to_string()));
        }
        if fit.len() == MOST_TRIED {
            break;
        }
    }
    fit
}

fn public_key() -> Option<&'static str> {
    let home = std::env::home_dir()?;
    let is_key = |text: String| text.starts_with("ssh-") || text.starts_with("ecdsa-");
    PUBLIC_KEYS.into_iter().find(|path| std::fs::read_to_string(home.join(path)).is_ok_and(is_key))
}
