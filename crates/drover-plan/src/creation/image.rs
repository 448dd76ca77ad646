//! Images: where one is on a node, or how it gets there.

use drover_schema::GuestKind;
use sha2::{Digest, Sha256};
use url::Url;

use crate::draft::Draft;
use crate::job::{Download, Need, Target};
use crate::snapshot::View;
use crate::{Diagnostic, Image, ImageSource, Sourced};

/// Each algorithm that Proxmox verifies, with the number of its hex digits.
const CHECKSUMS: [(&str, usize); 6] =
    [("md5", 32), ("sha1", 40), ("sha224", 56), ("sha256", 64), ("sha384", 96), ("sha512", 128)];
/// What a URL may end in, and the ending that Proxmox needs for that. Cloud images called `.img` are qcow2.
const DISK_ENDINGS: &[(&str, &str)] = &[(".qcow2", ".qcow2"), (".img", ".qcow2"), (".raw", ".raw"), (".vmdk", ".vmdk")];
const ARCHIVE_ENDINGS: &[(&str, &str)] = &[
    (".tar.gz", ".tar.gz"),
    (".tar.xz", ".tar.xz"),
    (".tar.zst", ".tar.zst"),
    (".tar.bz2", ".tar.bz2"),
    (".tar", ".tar"),
];
const LONGEST_STEM: usize = 128;

/// The volume that holds the image on the target's node. A download is added to the draft if it takes one.
pub(super) fn provide(view: &View, target: &Target, image: &Image, draft: &mut Draft) -> Option<Sourced<String>> {
    let (kind, origin) = (target.settings.kind, image.source.origin);
    let faults = problems(image, kind);
    if !faults.is_empty() {
        draft.problems.extend(faults);
        return None;
    }
    let url = match &image.source.value {
        ImageSource::Volume(volume) => return Some(Sourced::new(volume.clone(), origin)),
        ImageSource::Url(url) => url,
        ImageSource::File(_) => return None,
    };
    let content = if kind == GuestKind::Qemu { "import" } else { "vztmpl" };
    let storages = target.storages();
    let mut suiting = storages.suiting(content);
    if let Some(named) = &image.storage {
        storages.check(&named.value, content, named.origin).map_err(|problem| draft.problems.push(problem)).ok()?;
        suiting.retain(|storage| storage.id == named.value);
    }
    let filename = file_name(image, kind)?;
    let download = |storage: &crate::storage::Storage| Download {
        node: target.node.clone(),
        storage: storage.id.clone(),
        content,
        filename: filename.clone(),
        url: url.clone(),
        checksum: image.checksum.as_ref().and_then(|checksum| parse_checksum(&checksum.value)),
        is_shared: storage.is_shared,
    };
    let is_there = |download: &Download| {
        view.volumes(&target.node, &download.storage, content).known().is_some_and(|it| it.contains(&download.volume()))
    };
    let choices = suiting.into_iter().map(download).map(|download| (is_there(&download), download));
    let Some((is_there, download)) = choices.min_by_key(|(is_there, download)| (!is_there, !download.is_shared)) else {
        let problem = Diagnostic::error("no-storage", format!("{} has no storage for this image", target.node))
            .at(origin, format!("it needs one with the content type `{content}`"))
            .help("add that type to a directory storage, under Datacenter > Storage");
        draft.problems.push(problem);
        return None;
    };
    let volume = Sourced::new(download.volume(), origin);
    draft.needs.extend((!is_there).then_some(Need::Download(download)));
    Some(volume)
}

/// What is wrong with an image on any cluster.
pub(crate) fn problems(image: &Image, kind: GuestKind) -> Vec<Diagnostic> {
    let mut problems = Vec::new();
    if let Some(checksum) = image.checksum.as_ref().filter(|checksum| parse_checksum(&checksum.value).is_none()) {
        let problem = Diagnostic::error("invalid-checksum", "invalid value for `checksum`");
        let help = "Proxmox verifies md5, sha1, sha224, sha256, sha384 and sha512";
        problems.push(
            problem.at(checksum.origin, "expected an algorithm and all its digits, as in sha256:9f2c...").help(help),
        );
    }
    if file_name(image, kind).is_none() {
        let endings = endings(kind).iter().map(|(ending, _)| *ending).collect::<Vec<_>>().join(", ");
        let problem = Diagnostic::error("unfit-image", "Proxmox cannot use this image for this guest");
        problems.push(
            problem.at(image.source.origin, format!("expected an http or https URL that ends in one of {endings}")),
        );
    }
    problems
}

fn endings(kind: GuestKind) -> &'static [(&'static str, &'static str)] {
    if kind == GuestKind::Qemu { DISK_ENDINGS } else { ARCHIVE_ENDINGS }
}

fn parse_checksum(text: &str) -> Option<(String, String)> {
    let text = text.trim().to_ascii_lowercase();
    let (algorithm, digits) = text.split_once(':')?;
    let is_whole = CHECKSUMS.contains(&(algorithm, digits.len())) && digits.chars().all(|c| c.is_ascii_hexdigit());
    is_whole.then(|| (algorithm.to_owned(), digits.to_owned()))
}

/// The image's name on a storage. A download's holds a hash, so that another image is never taken for this one.
pub(super) fn file_name(image: &Image, kind: GuestKind) -> Option<String> {
    let text = match &image.source.value {
        ImageSource::Volume(volume) => return Some(without_storage(volume).to_owned()),
        ImageSource::Url(url) => url,
        ImageSource::File(_) => return None,
    };
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"))?;
    let name = url.path_segments()?.next_back()?;
    let (stem, ending) = endings(kind).iter().find_map(|(from, to)| Some((name.strip_suffix(from)?, to)))?;
    let allowed = |c: char| if c.is_ascii_alphanumeric() || "_.-".contains(c) { c } else { '_' };
    let stem: String = stem.chars().take(LONGEST_STEM).map(allowed).collect();
    let identity = match image.checksum.as_ref().and_then(|checksum| parse_checksum(&checksum.value)) {
        Some((algorithm, digits)) => format!("{algorithm}:{digits}"),
        None => public_url(text),
    };
    let hash = hex::encode(Sha256::digest(identity).get(..6)?);
    Some(format!("{stem}-{hash}{ending}"))
}

pub(super) fn without_storage(volume: &str) -> &str {
    volume.split_once('/').map_or(volume, |(_, name)| name)
}

/// A URL without the parts that may hold a secret.
pub(crate) fn public_url(text: &str) -> String {
    Url::parse(text).map(|url| format!("{}{}", url.origin().ascii_serialization(), url.path())).unwrap_or_default()
}
