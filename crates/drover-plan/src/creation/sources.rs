//! What `clone` means: a guest of the same fleet as it will be, or else templates of the cluster.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use crate::census::Whereabouts;
use crate::config::Config;
use crate::diagnostic::offer;
use crate::draft::{Context, Draft, Foreseen};
use crate::images::{Usage, file_name, without_storage};
use crate::job::Original;
use crate::privileges::Held;
use crate::settings::{Settings, noun};
use crate::snapshot::{Listed, Observed, View};
use crate::supplies::hidden;
use crate::{Action, Diagnostic, Mark, Origin, Source, State, WantedGuest};

/// Why there is nothing to clone.
pub(super) enum Lack {
    OutOfReach(String),
    Refused(Diagnostic),
    /// It has been reported, or is not known until more has been read.
    Unknown,
}

/// A guest that can be cloned.
pub(super) struct Model {
    pub(super) original: Original,
    pub(super) config: Config,
    pub(super) is_running: bool,
}

pub(crate) struct Sources<'a> {
    context: &'a Context<'a>,
    templates: BTreeMap<String, Vec<&'a Listed>>,
    /// The fleet's guests that others are cloned from, as far as they have been planned.
    own: HashMap<&'a str, Own>,
}

enum Own {
    There(Foreseen),
    Missing,
    Leaving,
    Blocked,
    Faulty,
}

impl<'a> Sources<'a> {
    pub(crate) fn new(context: &'a Context<'a>, whereabouts: &[Whereabouts<'a>]) -> Self {
        let (view, wanted) = (context.view, context.wanted);
        let mut templates: BTreeMap<String, Vec<&Listed>> = BTreeMap::new();
        for listed in view.snapshot.guests.values().map(|it| view.live(it)).filter(|it| it.template) {
            templates
                .entry(listed.name.clone().unwrap_or_else(|| listed.place.vmid.to_string()))
                .or_default()
                .push(listed);
        }
        let cloned: HashSet<&str> = wanted.guests.iter().filter_map(WantedGuest::cloned_key).collect();
        let as_it_is = |(guest, whereabouts): (&'a WantedGuest, &Whereabouts<'a>)| {
            let own = match whereabouts {
                _ if guest.wants(State::Absent) => Own::Leaving,
                Whereabouts::Found(found) => Own::There(Foreseen {
                    place: found.listed.place.clone(),
                    config: found.config.clone(),
                    born: Some(found.mark.born.clone()),
                    is_template: found.config.is_on("template"),
                    is_running: view.live(found.listed).running == Some(true),
                }),
                Whereabouts::Missing { .. } => Own::Missing,
                Whereabouts::Blocked { .. } | Whereabouts::Twice(_) => Own::Blocked,
            };
            (guest.key.value.as_str(), own)
        };
        let sources =
            wanted.guests.iter().zip(whereabouts).filter(|(guest, _)| cloned.contains(guest.key.value.as_str()));
        let unreadable = wanted.unreadable.iter().map(|key| (key.as_str(), Own::Faulty));
        Self { context, templates, own: sources.map(as_it_is).chain(unreadable).collect() }
    }

    pub(crate) fn is_cloned(&self, guest: &WantedGuest) -> bool {
        self.own.contains_key(guest.key.value.as_str())
    }

    /// Takes note of a guest's plan, for those that are cloned from it.
    pub(crate) fn foresee(&mut self, draft: &mut Draft) {
        let Some(own) = self.own.get_mut(draft.plan.key.as_str()) else { return };
        match (draft.foreseen.take(), draft.plan.action) {
            (Some(foreseen), _) => *own = Own::There(foreseen),
            (None, Action::Blocked) => *own = Own::Blocked,
            (None, Action::Create) => *own = Own::Faulty,
            (None, _) => {}
        }
    }

    /// The guests that `name` means: at most one on each node, and all of one type.
    pub(super) fn find(&self, guest: &WantedGuest, name: &str, origin: Origin) -> Result<Vec<Model>, Lack> {
        let mut models = match guest.cloned_key().and_then(|key| self.own.get(key)) {
            Some(own) => vec![own_model(own, name, origin)?],
            None => self.cluster_models(guest, name, origin)?,
        };
        let refuse = |code, summary, label| Err(Lack::Refused(Diagnostic::error(code, summary).at(origin, label)));
        if let Some(stated) = &guest.kind {
            models.retain(|model| model.original.place.kind == stated.value);
            if models.is_empty() {
                let summary = format!("`{name}` is no {}", noun(stated.value));
                return refuse("other-type", summary, "a clone has its template's type".to_owned());
            }
        }
        let places = || models.iter().map(|model| &model.original.place);
        let nodes: BTreeSet<&str> = places().map(|place| place.node.as_str()).collect();
        if nodes.len() < models.len() || places().zip(places().skip(1)).any(|(a, b)| a.kind != b.kind) {
            let ids = places().map(|place| place.vmid.to_string()).collect::<Vec<_>>().join(" or ");
            return refuse(
                "ambiguous-template",
                format!("several templates are called `{name}`"),
                format!("write {ids}"),
            );
        }
        Ok(models)
    }

    fn cluster_models(&self, guest: &WantedGuest, name: &str, origin: Origin) -> Result<Vec<Model>, Lack> {
        let view = self.context.view;
        let by_vmid = name.parse().ok().and_then(|vmid| view.snapshot.guests.get(&vmid)).map(|it| vec![view.live(it)]);
        let found = by_vmid.or_else(|| self.templates.get(name).cloned()).ok_or_else(|| self.unknown(name, origin))?;
        let configs: Vec<_> = found.iter().map(|listed| (listed, &listed.place, view.config(&listed.place))).collect();
        let mut models = Vec::new();
        for (listed, place, config) in configs {
            match config {
                Observed::NotRead => return Err(Lack::Unknown),
                Observed::Known(config) if !config.is_on("template") && guest.is_marked() => {
                    let problem = Diagnostic::error("not-a-template", format!("{place} is no template"));
                    return Err(Lack::Refused(
                        problem.at(origin, "only a template, or a guest of this file, is cloned"),
                    ));
                }
                Observed::Known(config) => {
                    let original =
                        Original { place: place.clone(), is_template: config.is_on("template"), key: None, born: None };
                    // A snapshot stands still, whatever its guest does.
                    let is_running = listed.running == Some(true) && !guest.parameters.contains_key("snapname");
                    models.push(Model { original, config: config.clone(), is_running });
                }
                _ => {}
            }
        }
        let nodes = found.iter().map(|listed| listed.place.node.as_str()).collect::<Vec<_>>().join(" and ");
        let out_of_reach = || Lack::OutOfReach(format!("its template is on {nodes}, which cannot be reached"));
        Some(models).filter(|models| !models.is_empty()).ok_or_else(out_of_reach)
    }

    fn unknown(&self, name: &str, origin: Origin) -> Lack {
        let view = self.context.view;
        let mut guests = view.snapshot.guests.values().map(|listed| view.live(listed));
        let is_nameless = |listed: &&Listed| listed.name.is_none() && !view.is_online(&listed.place.node);
        if let Some(listed) = guests.clone().find(is_nameless).filter(|_| name.parse::<u32>().is_err()) {
            let node = &listed.place.node;
            return Lack::OutOfReach(format!("its template `{name}` may be on {node}, which cannot be reached"));
        }
        let label = match guests.find(|listed| listed.name.as_deref() == Some(name)) {
            Some(listed) => format!("{} has this name, but is no template", listed.place),
            None if !Held::of(view).covers("/vms", &["VM.Audit"]) => {
                let others = offer(self.templates.keys(), name);
                return Lack::Refused(hidden(
                    &format!("template `{name}`"),
                    origin,
                    "VM.Audit and VM.Clone on it",
                    others,
                ));
            }
            None => "no template has this name or VMID".to_owned(),
        };
        let problem = Diagnostic::error("unknown-template", format!("template `{name}` was not found"));
        Lack::Refused(problem.at(origin, label).help(offer(self.templates.keys(), name)))
    }

    /// Whether the guest is known to come from another source than today's.
    pub(crate) fn is_outdated(&self, guest: &WantedGuest, settings: &Settings, mark: &Mark) -> bool {
        let (view, Some(from)) = (self.context.view, &mark.from) else { return false };
        let Some(Source::Clone(name)) = guest.source.as_ref().map(|source| &source.value) else {
            return file_in_mark(view, guest, settings).is_some_and(|today| today != *from);
        };
        let Some((vmid, born)) = Original::of_mark(mark) else { return true };
        match guest.cloned_key().and_then(|key| self.own.get(key)) {
            Some(Own::There(source)) => source.place.vmid != vmid || born.is_some() && born != source.born.as_deref(),
            Some(Own::Missing) => true,
            Some(Own::Leaving | Own::Blocked | Own::Faulty) => false,
            // One whose name cannot be read now may be anything.
            None => {
                let listed = view.snapshot.guests.get(&vmid).map(|listed| view.live(listed));
                name.parse() != Ok(vmid) && listed.is_none_or(|it| it.name.as_ref().is_some_and(|own| own != name))
            }
        }
    }
}

fn own_model(own: &Own, key: &str, origin: Origin) -> Result<Model, Lack> {
    let (why, help) = match own {
        Own::There(Foreseen { place, config, born, is_template, is_running }) => {
            let (place, key, born) = (place.clone(), Some(key.to_owned()), born.clone());
            let original = Original { place, is_template: *is_template, key, born };
            return Ok(Model { original, config: config.clone(), is_running: *is_running });
        }
        Own::Blocked => return Err(Lack::OutOfReach(format!("its source `{key}` cannot be planned"))),
        Own::Faulty => return Err(Lack::Unknown),
        Own::Missing => ("it does not exist yet", format!("run `drover apply {key}` first, or select it too")),
        Own::Leaving => ("it has `state: absent`", "clone another".to_owned()),
    };
    Err(Lack::Refused(Diagnostic::error("no-source", format!("`{key}` cannot be cloned")).at(origin, why).help(help)))
}

/// The mark's `from` for a guest that is no clone. It leaves the storage out, since that may differ from node to node.
pub(super) fn file_in_mark(view: &View, guest: &WantedGuest, settings: &Settings) -> Option<String> {
    let file = match guest.source.as_ref().map(|source| &source.value) {
        Some(Source::Image(image)) => file_name(view, image, Usage::Source(settings.kind))?,
        Some(Source::Clone(_)) => return None,
        None => without_storage(settings.text("ostemplate")?).to_owned(),
    };
    Some(format!("file:{file}"))
}
