//! Checks that a node has the bridges, mappings and files that a guest's writes refer to.

use drover_schema::DiskSize;

use crate::config::Config;
use crate::diagnostic::offer;
use crate::draft::Draft;
use crate::edit::{Edit, NeededFile, shrinking};
use crate::need::Need;
use crate::privileges::{self, Held};
use crate::snapshot::View;
use crate::storage::Storages;
use crate::target::Target;
use crate::volume::{Backing, Volume};
use crate::{Diagnostic, Origin, Sourced};

/// The code of the error for something that the login cannot see, and that may be there all the same.
pub(crate) const HIDDEN: &str = "hidden";

pub(crate) fn hidden(what: &str, origin: Origin, grant: &str, others: String) -> Diagnostic {
    Diagnostic::error(HIDDEN, format!("this login can see no {what}"))
        .at(origin, format!("if there is one, this takes {grant}"))
        .help(others)
}

/// Moves the findings of an edit of `config` into a draft, with those that take a look at the node.
pub(crate) fn enter_edit(view: &View, target: &Target, config: &Config, edit: &mut Edit, draft: &mut Draft) {
    draft.claims.extend(privileges::of_edit(view, target, config, edit));
    draft.problems.extend(edit.writes.iter().filter_map(|(key, text)| unfit_write(view, target, key, text)));
    draft.problems.append(&mut edit.problems);
    draft.problems.extend(edit.bridges.iter().filter_map(|bridge| missing_bridge(view, &target.node, bridge)));
    draft.problems.extend(edit.mappings.iter().filter_map(|(kind, id)| missing_mapping(view, &target.node, kind, id)));
    let is_fetched = |file: &&NeededFile| {
        draft.needs.iter().any(|need| matches!(need, Need::Image(fetch) if fetch.volume() == file.volume.value))
    };
    let unfit: Vec<_> =
        edit.files.iter().filter(|file| !is_fetched(file)).filter_map(|it| unfit(view, target, it)).collect();
    draft.problems.extend(unfit);
    draft.plan.changes.append(&mut edit.changes);
    draft.plan.misplaced.append(&mut edit.misplaced);
}

pub(crate) fn missing_bridge(view: &View, node: &str, bridge: &Sourced<String>) -> Option<Diagnostic> {
    let bridges = view.bridges(node).known().filter(|bridges| !bridges.contains(&bridge.value))?;
    let (name, others) = (&bridge.value, offer(bridges.iter(), &bridge.value));
    if !Held::of(view).covers("/sdn/zones", &["SDN.Audit", "SDN.Use"]) {
        let grant = format!("SDN.Use on /sdn/zones/localnetwork/{name}, or on a VNet's own zone");
        return Some(hidden(&format!("bridge `{name}` on {node}"), bridge.origin, &grant, others));
    }
    let problem = Diagnostic::error("unknown-bridge", format!("bridge `{name}` was not found on {node}"));
    Some(problem.at(bridge.origin, "no bridge or VNet has this name").help(others))
}

/// A format that the storage lacks, or a hook script that is not there.
fn unfit_write(view: &View, target: &Target, key: &str, text: &str) -> Option<Diagnostic> {
    let setting = target.settings.get(key)?;
    if key == "hookscript" {
        return missing_file(view, target, &Sourced::new(text.to_owned(), setting.origin));
    }
    let format = setting.properties.get("format").filter(|format| *format != "raw" && setting.spec.is_volume())?;
    // An import falls back to a format that the storage has.
    let volume = Volume::stored(setting.spec, text)
        .filter(|it| it.backing == Backing::Disk(None) && !text.contains("import-from"))?;
    let storage = target.storages().find(&volume.storage?).filter(|storage| storage.is_raw_only(target.release))?;
    let problem = Diagnostic::error("storage-format", format!("storage `{}` cannot hold {format}", storage.id));
    Some(
        problem
            .at(setting.origin_of("format"), format!("its type, {}, has only raw", storage.plugin))
            .help("take `format` out"),
    )
}

pub(crate) fn missing_mapping(view: &View, node: &str, kind: &'static str, id: &Sourced<String>) -> Option<Diagnostic> {
    let (mappings, name) = (view.mappings(kind).known()?, &id.value);
    let (label, help) = match mappings.get(name) {
        Some(nodes) if nodes.contains(node) => return None,
        Some(nodes) => {
            ("it is for other nodes", format!("set `node` to one of: {}", Vec::from_iter(nodes.clone()).join(", ")))
        }
        None if !Held::of(view)
            .covers(&format!("/mapping/{kind}"), &["Mapping.Audit", "Mapping.Use", "Mapping.Modify"]) =>
        {
            let grant = format!("Mapping.Use on /mapping/{kind}/{name}");
            return Some(hidden(&format!("{kind} mapping `{name}`"), id.origin, &grant, offer(mappings.keys(), name)));
        }
        None => ("no mapping has this name", offer(mappings.keys(), name)),
    };
    let problem = Diagnostic::error("unknown-mapping", format!("{kind} mapping `{name}` was not found on {node}"));
    Some(problem.at(id.origin, label).help(help))
}

fn unfit(view: &View, target: &Target, file: &NeededFile) -> Option<Diagnostic> {
    missing_file(view, target, &file.volume).or_else(|| {
        let (slot, wanted) = file.wanted_size.as_ref().filter(|_| !file.volume.value.starts_with('/'))?;
        let size = view.volume_size(&target.node, &file.volume.value).known()?;
        shrinking(slot, "the image", DiskSize::from_bytes(size), wanted)
    })
}

/// The error for an ISO, container template or importable image that the node lacks.
pub(crate) fn missing_file(view: &View, target: &Target, volume: &Sourced<String>) -> Option<Diagnostic> {
    let (storage, path) = volume.value.split_once(':')?;
    let (directory, name) = path.split_once('/')?;
    let content = ["iso", "vztmpl", "import", "snippets"].into_iter().find(|content| *content == directory)?;
    let list = target.storages.clone().or_else(|| view.storages(&target.node).known())?;
    // Snippets are listed only to a login that may delete them.
    let is_listed = content != "snippets" || Held::of(view).covers("/storage", &["Datastore.Allocate"]);
    is_listed.then_some(())?;
    if let Err(problem) = (Storages { list: Some(&list), ..target.storages() }).check(storage, content, volume.origin) {
        return Some(problem);
    }
    let present = view.volumes(&target.node, storage, content).known()?;
    // A disk inside an archive is named `archive.ova/disk.vmdk`.
    let archive = format!("{storage}:{directory}/{}", name.split('/').next()?);
    if present.contains(&volume.value) || present.contains(&archive) {
        return None;
    }
    let problem = Diagnostic::error("unknown-file", format!("`{}` was not found on {}", volume.value, target.node));
    Some(problem.at(volume.origin, format!("`{storage}` has no such file there")).help(if present.is_empty() {
        "upload it there, or name it under `images`".to_owned()
    } else {
        offer(present.iter(), &volume.value)
    }))
}
