//! Images: where one is on a node, or how it gets there.

use drover_schema::GuestKind;
use sha2::{Digest, Sha256};
use url::Url;

use crate::config::Config;
use crate::draft::Draft;
use crate::need::{Fetch, Need, Supplier};
use crate::snapshot::{Observed, View};
use crate::storage::Storage;
use crate::target::Target;
use crate::volume::{Backing, volume_key};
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
const ISO_ENDINGS: &[(&str, &str)] = &[(".iso", ".iso"), (".img", ".img")];
/// Stands for an image that is not to be had, and about which nothing more is to be said.
pub(crate) const UNKNOWN_IMAGE: &str = "/unknown";
const LONGEST_STEM: usize = 128;

/// What an image is used as.
#[derive(Clone, Copy)]
pub(crate) enum Usage {
    Source(GuestKind),
    Iso,
}

impl Usage {
    fn content(self) -> &'static str {
        match self {
            Self::Source(GuestKind::Qemu) => "import",
            Self::Source(GuestKind::Lxc) => "vztmpl",
            Self::Iso => "iso",
        }
    }

    fn endings(self) -> &'static [(&'static str, &'static str)] {
        match self {
            Self::Source(GuestKind::Qemu) => DISK_ENDINGS,
            Self::Source(GuestKind::Lxc) => ARCHIVE_ENDINGS,
            Self::Iso => ISO_ENDINGS,
        }
    }
}

/// Tells each drive that names an image which volume that is. One that holds it already keeps its copy.
pub(crate) fn insert_isos(view: &View, target: &mut Target, config: &Config, draft: &mut Draft) {
    let drives = target.settings.iter().filter_map(|(key, setting)| Some((key.to_owned(), setting.image.clone()?)));
    for (key, image) in drives.collect::<Vec<_>>() {
        let held = config.volume(GuestKind::Qemu, &key).and_then(|drive| match drive.backing {
            Backing::Media(volume) if file_name(view, &image, Usage::Iso)? == without_storage(&volume) => Some(volume),
            _ => None,
        });
        let volume = held.or_else(|| {
            target.storages = view.storages(&target.node).known();
            Some(provide(view, target, &image, Usage::Iso, draft)?.value)
        });
        if let (Some(volume), Some(setting)) = (volume, target.settings.entries.get_mut(&key)) {
            setting.set(volume_key(setting.spec), &volume, setting.origin);
        }
    }
}

/// The volume that holds the image on the target's node. Fetching it is added to the draft if it takes that.
pub(crate) fn provide(
    view: &View,
    target: &Target,
    image: &Image,
    usage: Usage,
    draft: &mut Draft,
) -> Option<Sourced<String>> {
    let (content, origin) = (usage.content(), image.source.origin);
    let faults = problems(image, usage);
    if !faults.is_empty() {
        draft.problems.extend(faults);
        return None;
    }
    let from = match &image.source.value {
        ImageSource::Volume(volume) => return Some(Sourced::new(volume.clone(), origin)),
        ImageSource::Url(url) => Supplier::Url(url.clone()),
        ImageSource::File(path) => Supplier::File(path.clone()),
    };
    draft.problems.extend(ignored_query(image));
    let storages = target.storages();
    let mut suiting = storages.suiting(content);
    if let Some(named) = &image.storage {
        storages.check(&named.value, content, named.origin).map_err(|problem| draft.problems.push(problem)).ok()?;
        suiting.retain(|storage| storage.id == named.value);
    }
    let Some(filename) = file_name(view, image, usage) else {
        draft.problems.extend(unreadable(view, image));
        return None;
    };
    let fetch = |storage: &Storage| Fetch {
        node: target.node.clone(),
        storage: storage.id.clone(),
        content,
        filename: filename.clone(),
        from: from.clone(),
        checksum: checksum(view, image),
        is_shared: storage.is_shared,
    };
    let is_there = |fetch: &Fetch| {
        view.volumes(&target.node, &fetch.storage, content).known().is_some_and(|it| it.contains(&fetch.volume()))
    };
    let choices = suiting.into_iter().map(fetch).map(|fetch| (is_there(&fetch), fetch));
    let Some((is_there, fetch)) = choices.min_by_key(|(is_there, fetch)| (!is_there, !fetch.is_shared)) else {
        let problem = Diagnostic::error("no-storage", storages.lack("this image"))
            .at(origin, format!("it needs one with the content type `{content}`"))
            .help("add that type to a directory storage, under Datacenter > Storage");
        draft.problems.push(problem);
        return None;
    };
    let volume = Sourced::new(fetch.volume(), origin);
    if !is_there {
        draft.problems.extend(unreadable(view, image).or_else(|| mismatch(view, image)));
        draft.needs.push(Need::Image(fetch));
    }
    Some(volume)
}

/// A query may be a signature that is new each time, so it is no part of an image's name.
fn ignored_query(image: &Image) -> Option<Diagnostic> {
    let ImageSource::Url(url) = &image.source.value else { return None };
    Url::parse(url).ok().filter(|url| url.query().is_some() && image.checksum.is_none())?;
    let warning = Diagnostic::warning("ignored-query", "an image is not told apart by the query of its URL")
        .at(image.source.origin, "one that was fetched with another query is taken for this one");
    Some(warning.help("add its `checksum`"))
}

/// The error for a file that Proxmox would refuse once it was uploaded. Other algorithms are left to Proxmox.
fn mismatch(view: &View, image: &Image) -> Option<Diagnostic> {
    let (ImageSource::File(path), Some(stated)) = (&image.source.value, &image.checksum) else { return None };
    let (_, digits) = parse_checksum(&stated.value).filter(|(algorithm, _)| algorithm == "sha256")?;
    let found = view.file_digest(path).known().filter(|found| **found != digits)?;
    let problem = Diagnostic::error("invalid-checksum", "the image has another checksum");
    Some(problem.at(stated.origin, format!("the file's is sha256:{found}")).help("if it is damaged, fetch it again"))
}

fn unreadable(view: &View, image: &Image) -> Option<Diagnostic> {
    let ImageSource::File(path) = &image.source.value else { return None };
    let why = match view.file_size(path) {
        Observed::Known(0) => "is empty",
        Observed::Known(_) | Observed::NotRead => return None,
        Observed::Absent => "does not exist",
        Observed::Forbidden | Observed::Unreachable => "is no file that this user may read",
    };
    let problem = Diagnostic::error("unreadable-image", "the image cannot be uploaded");
    Some(problem.at(image.source.origin, format!("{} {why}", path.display())))
}

/// What is wrong with an image on any cluster.
pub(crate) fn problems(image: &Image, usage: Usage) -> Vec<Diagnostic> {
    let mut problems = Vec::new();
    if let Some(checksum) = image.checksum.as_ref().filter(|checksum| parse_checksum(&checksum.value).is_none()) {
        let problem = Diagnostic::error("invalid-checksum", "invalid value for `checksum`");
        let help = "Proxmox verifies md5, sha1, sha224, sha256, sha384 and sha512";
        problems.push(
            problem.at(checksum.origin, "expected an algorithm and all its digits, as in sha256:9f2c...").help(help),
        );
    }
    let expected = match &image.source.value {
        ImageSource::Volume(_) => return problems,
        ImageSource::Url(_) => "an http or https URL",
        ImageSource::File(_) => "a file name",
    };
    if stem_and_ending(image, usage).is_none() {
        let endings = usage.endings().iter().map(|(ending, _)| *ending).collect::<Vec<_>>().join(", ");
        let problem = Diagnostic::error("unfit-image", "Proxmox cannot use this image for this guest");
        problems.push(problem.at(image.source.origin, format!("expected {expected} that ends in one of {endings}")));
    }
    problems
}

/// The stated checksum, or else that of the file.
fn checksum(view: &View, image: &Image) -> Option<(String, String)> {
    match (&image.checksum, &image.source.value) {
        (Some(checksum), _) => parse_checksum(&checksum.value),
        (None, ImageSource::File(path)) => Some(("sha256".to_owned(), view.file_digest(path).known()?.to_owned())),
        (None, _) => None,
    }
}

fn parse_checksum(text: &str) -> Option<(String, String)> {
    let text = text.trim().to_ascii_lowercase();
    let (algorithm, digits) = text.split_once(':')?;
    let is_whole = CHECKSUMS.contains(&(algorithm, digits.len())) && digits.chars().all(|c| c.is_ascii_hexdigit());
    is_whole.then(|| (algorithm.to_owned(), digits.to_owned()))
}

/// The image's name on a storage. One that drover fetches holds a hash, of its checksum or else of its URL.
pub(crate) fn file_name(view: &View, image: &Image, usage: Usage) -> Option<String> {
    let identity = match (&image.source.value, checksum(view, image)) {
        (ImageSource::Volume(volume), _) => return Some(without_storage(volume).to_owned()),
        (_, Some((algorithm, digits))) => format!("{algorithm}:{digits}"),
        (ImageSource::Url(url), None) => public_url(url),
        (ImageSource::File(_), None) => return None,
    };
    let (stem, ending) = stem_and_ending(image, usage)?;
    Some(format!("{stem}-{}{ending}", hex::encode(Sha256::digest(identity).get(..6)?)))
}

fn stem_and_ending(image: &Image, usage: Usage) -> Option<(String, &'static str)> {
    let name = match &image.source.value {
        ImageSource::Volume(_) => return None,
        ImageSource::File(path) => path.file_name()?.to_string_lossy().into_owned(),
        ImageSource::Url(text) => {
            let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"))?;
            url.path_segments()?.next_back()?.to_owned()
        }
    };
    let lower = name.to_ascii_lowercase();
    let (from, to) = usage.endings().iter().find(|(from, _)| lower.ends_with(from))?;
    let allowed = |c: char| if c.is_ascii_alphanumeric() || "_.-".contains(c) { c } else { '_' };
    Some((name.get(..name.len() - from.len())?.chars().take(LONGEST_STEM).map(allowed).collect(), to))
}

pub(crate) fn without_storage(volume: &str) -> &str {
    volume.split_once('/').map_or(volume, |(_, name)| name)
}

/// A URL without the parts that may hold a secret.
pub(crate) fn public_url(text: &str) -> String {
    Url::parse(text).map(|url| format!("{}{}", url.origin().ascii_serialization(), url.path())).unwrap_or_default()
}
