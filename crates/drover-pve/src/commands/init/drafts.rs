//! The guests that a first fleet file might have, as the text that it would give them.

use drover_engine::inventory::ImageKind;

use super::survey::Survey;

/// Both addresses stay the same from one build of the image to the next.
const VM_IMAGE: Download = Download {
    name: "debian",
    url: "https://cloud.debian.org/images/cloud/trixie/latest/debian-13-genericcloud-amd64.qcow2",
};
const CONTAINER_IMAGE: Download = Download {
    name: "ubuntu",
    url: "https://cloud-images.ubuntu.com/releases/noble/release/ubuntu-24.04-server-cloudimg-amd64-root.tar.xz",
};

#[derive(Clone, Copy)]
struct Download {
    name: &'static str,
    url: &'static str,
}

pub(super) struct Draft {
    pub(super) key: String,
    pub(super) summary: String,
    lines: Vec<String>,
    download: Option<Download>,
}

/// Whether YAML and Jinja both read the text as it stands. What they would not is never offered.
pub(super) fn is_plain(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_alphanumeric())
        && text.chars().all(|character| character.is_ascii_alphanumeric() || "._-+:/".contains(character))
        && !text.ends_with(':')
        && !text.eq_ignore_ascii_case("null")
}

pub(super) fn vms(survey: &Survey) -> Vec<Draft> {
    let mut drafts = Vec::new();
    for template in &survey.templates {
        let summary = format!("a VM, cloned from the template {template}");
        drafts.push(cloud_vm(survey, summary, vec![format!("clone: {template}")], None));
    }
    let on_hand = survey.files(ImageKind::Disk).into_iter().map(|volume| (volume, None));
    for (image, download) in on_hand.chain([(VM_IMAGE.name, Some(VM_IMAGE))]) {
        let summary =
            download.map_or_else(|| format!("a VM, from {image}"), |_| "a VM, from Debian's cloud image".into());
        for storage in survey.storages("images") {
            let mut lines = vec![format!("image: {image}"), format!("storage: {storage}"), "scsi0: {size: 16G}".into()];
            lines.extend(survey.bridge().map(|bridge| format!("net0: {{bridge: {bridge}}}")));
            drafts.push(cloud_vm(survey, summary.clone(), lines, download));
        }
    }
    drafts
}

pub(super) fn containers(survey: &Survey) -> Vec<Draft> {
    let from = |template| {
        on_each_storage(survey, &format!("a container, from {template}"), &format!("ostemplate: {template}"), None)
    };
    survey.files(ImageKind::OsTemplate).into_iter().flat_map(from).collect()
}

/// For a cluster that has nothing to make a guest from, and nowhere to put a disk image.
pub(super) fn last_resorts(survey: &Survey) -> Vec<Draft> {
    let source = format!("image: {}", CONTAINER_IMAGE.name);
    let mut drafts = on_each_storage(survey, "a container, from Ubuntu's root archive", &source, Some(CONTAINER_IMAGE));
    for storage in survey.storages("images") {
        let mut lines = ["type: qemu", "state: stopped", "cores: 2", "memory: 2G"].map(String::from).to_vec();
        lines.push(format!("scsi0: {{storage: {storage}, size: 16G}}"));
        lines.extend(survey.bridge().map(|bridge| format!("net0: {{bridge: {bridge}}}")));
        let installer = survey.files(ImageKind::Iso).first().copied().unwrap_or("local:iso/NAME.iso");
        lines.push(format!("# ide2: {installer},media=cdrom"));
        let summary = "a VM with an empty disk, to install a system on".to_owned();
        drafts.push(Draft { key: survey.unused_key("first-vm"), summary, lines, download: None });
    }
    drafts
}

fn cloud_vm(survey: &Survey, summary: String, mut lines: Vec<String>, download: Option<Download>) -> Draft {
    lines.extend(["cores: 2", "memory: 2G", "ipconfig0: ip=dhcp", "ciuser: ops"].map(String::from));
    lines.push(key_line("sshkeys", survey));
    Draft { key: survey.unused_key("first-vm"), summary, lines, download }
}

fn on_each_storage(survey: &Survey, summary: &str, source: &str, download: Option<Download>) -> Vec<Draft> {
    let container = |storage| {
        let mut lines =
            vec!["type: lxc".to_owned(), source.to_owned(), format!("rootfs: {{storage: {storage}, size: 4G}}")];
        lines.extend(survey.bridge().map(|bridge| format!("net0: {{name: eth0, bridge: {bridge}, ip: dhcp}}")));
        lines.extend(["cores: 1", "memory: 512M", "features: nesting=1 # systemd needs it"].map(String::from));
        lines.push(key_line("ssh-public-keys", survey));
        Draft { key: survey.unused_key("first-container"), summary: summary.to_owned(), lines, download }
    };
    survey.storages("rootdir").into_iter().map(container).collect()
}

fn key_line(option: &str, survey: &Survey) -> String {
    match survey.public_key {
        Some(path) => format!("{option}: {{from_file: ~/{path}}}"),
        None => format!("# {option}: {{from_file: ~/.ssh/id_ed25519.pub}} # to log in; `ssh-keygen` makes one"),
    }
}

pub(super) fn fleet_file(fleet: &str, cluster: Option<&str>, guests: &[Draft]) -> String {
    let mut text = format!(
        "# `drover plan` shows what would change, `drover apply` does it, and\n\
         # `drover destroy` removes the guests.\n\
         # Options have Proxmox's own names. `drover explain OPTION` tells of one.\n\
         # `drover images` and `drover nodes` list what else the cluster offers.\n\
         fleet: {fleet} # drover knows its own guests by this name\n"
    );
    if let Some(cluster) = cluster {
        let name = if is_plain(cluster) { cluster.to_owned() } else { serde_json::Value::from(cluster).to_string() };
        text += &format!("cluster: {name} # as `drover login` saved it; any other is refused\n");
    }
    // Only a VM or a last resort has one, and never both.
    if let Some(Download { name, url }) = guests.iter().find_map(|guest| guest.download) {
        text +=
            &format!("\nimages:\n  {name}: # a node downloads it, once\n    url: {url}\n    # checksum: sha256:...\n");
    }
    let guest = |guest: &Draft| format!("  {}:\n    {}\n", guest.key, guest.lines.join("\n    "));
    format!("{text}\nguests:\n{}", guests.iter().map(guest).collect::<Vec<_>>().join("\n"))
}
