//! A directory of files to load, and short ways to state what came of it.

use std::fmt::Write;
use std::path::Path;

use drover_fleet::{Inputs, Loaded};
use drover_plan::{ImageSource, Source, Sourced, WantedGuest, Written};
use tempfile::TempDir;

pub(crate) struct Project {
    directory: TempDir,
    pub(crate) inputs: Inputs,
}

pub(crate) struct Result {
    pub(crate) loaded: Loaded,
    directory: String,
}

/// Loads a fleet named `shop`. Its name goes last, so that line numbers are those of `text`.
pub(crate) fn load(text: &str) -> Result {
    Project::new().load(text)
}

impl Project {
    pub(crate) fn new() -> Self {
        let mut inputs = Inputs::default();
        inputs.environment.insert("PATH".into(), "/usr/bin:/bin".into());
        Self { directory: TempDir::new().unwrap(), inputs }
    }

    pub(crate) fn path(&self) -> &Path {
        self.directory.path()
    }

    pub(crate) fn file(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        let path = self.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
        self
    }

    pub(crate) fn env(mut self, name: &str, value: &str) -> Self {
        self.inputs.environment.insert(name.into(), value.into());
        self
    }

    pub(crate) fn var(mut self, name: &str, value: &str) -> Self {
        self.inputs.vars.insert(name.into(), value.into());
        self
    }

    pub(crate) fn load(&self, text: &str) -> Result {
        self.load_exactly(format!("{text}\nfleet: shop\n"))
    }

    pub(crate) fn load_exactly(&self, bytes: impl AsRef<[u8]>) -> Result {
        let path = self.path().join("fleet.yaml");
        std::fs::write(&path, bytes).unwrap();
        Result { loaded: drover_fleet::load(&path, &self.inputs), directory: format!("{}/", self.path().display()) }
    }
}

impl Result {
    /// A line for each guest, of a fleet that must have no problems.
    #[track_caller]
    pub(crate) fn guests(&self) -> Vec<String> {
        assert_eq!(self.problems(), [""; 0]);
        self.readable()
    }

    pub(crate) fn readable(&self) -> Vec<String> {
        self.loaded.wanted.as_ref().unwrap().guests.iter().filter(|it| !it.is_incomplete).map(outline).collect()
    }

    pub(crate) fn unreadable(&self) -> Vec<&str> {
        let wanted = self.loaded.wanted.as_ref().unwrap();
        let incomplete = wanted.guests.iter().filter(|it| it.is_incomplete).map(|it| &it.key.value);
        wanted.unreadable.iter().chain(incomplete).map(String::as_str).collect()
    }

    /// `LINE: summary` for each problem, with every line that it points at, and the file if it is not the main one.
    pub(crate) fn problems(&self) -> Vec<String> {
        let place = |label: &drover_plan::Label| {
            let place = self.loaded.sources.locate(label.origin).unwrap();
            format!("{}:{}", place.file.display(), place.line).replace(&format!("{}fleet.yaml:", self.directory), "")
        };
        let problem = |diagnostic: &drover_plan::Diagnostic| {
            let places: Vec<_> = diagnostic.labels.iter().map(place).collect();
            format!("{}: {}", places.join(","), diagnostic.summary).replace(&self.directory, "")
        };
        self.loaded.diagnostics.iter().map(problem).collect()
    }

    /// All that could be shown: the diagnostics, and every line of the files.
    pub(crate) fn all_that_shows(&self) -> String {
        let places = (0..).map_while(|id| self.loaded.sources.locate(drover_plan::Origin::new(id)));
        let lines: Vec<_> = places.map(|place| place.text).collect();
        format!("{:?}\n{}", self.loaded, lines.join("\n"))
    }

    /// The help of the only problem.
    #[track_caller]
    pub(crate) fn help(&self) -> &str {
        assert_eq!(self.loaded.diagnostics.len(), 1, "{:?}", self.problems());
        self.loaded.diagnostics[0].help.as_deref().unwrap()
    }
}

fn outline(guest: &WantedGuest) -> String {
    let mut line = format!("{}:", guest.key.value);
    let source = guest.source.as_ref().map(|source| match &source.value {
        Source::Clone(name) => format!("clone {name}"),
        Source::Image(image) => match &image.source.value {
            ImageSource::Url(url) => format!("url {url}"),
            ImageSource::Volume(volume) => format!("volume {volume}"),
            other => format!("{other:?}"),
        },
        other => format!("{other:?}"),
    });
    let own = [
        ("type", guest.kind.as_ref().map(|kind| kind.value.to_string())),
        ("node", (!guest.nodes.is_empty()).then(|| list(&guest.nodes))),
        ("vmid", guest.vmid.as_ref().map(|vmid| vmid.value.to_string())),
        ("pool", guest.pool.as_ref().map(|pool| pool.value.clone())),
        ("storage", guest.storage.as_ref().map(|storage| storage.value.clone())),
        ("source", source),
        ("full", guest.full.as_ref().map(|full| full.value.to_string())),
        ("state", guest.state.as_ref().map(|state| format!("{:?}", state.value))),
        ("after", (!guest.after.is_empty()).then(|| list(&guest.after))),
        ("renamed_from", guest.renamed_from.as_ref().map(|key| key.value.clone())),
        ("ha", guest.ha.as_ref().map(|ha| written(&ha.value))),
        ("spread", guest.spread.as_ref().map(|group| group.value.clone())),
        ("user_data", guest.user_data.as_ref().map(|data| format!("{:?}", data.value.text))),
    ];
    for (name, value) in own {
        value.into_iter().for_each(|value| write!(line, " <{name} {value}>").unwrap());
    }
    for option in &guest.options {
        write!(line, " {}={}", option.key.value, written(&option.value.value)).unwrap();
    }
    line
}

fn written(value: &Written) -> String {
    match value {
        Written::Text(text) => text.clone(),
        Written::List(items) => list(items),
        Written::Map(properties) => {
            let properties = properties.iter().map(|each| format!("{}={}", each.key.value, written(&each.value.value)));
            format!("{{{}}}", properties.collect::<Vec<_>>().join("|"))
        }
        Written::Image(image) => format!("{:?}", image.source.value),
        other => format!("{other:?}"),
    }
}

fn list(items: &[Sourced<String>]) -> String {
    format!("[{}]", items.iter().map(|item| item.value.as_str()).collect::<Vec<_>>().join("|"))
}
