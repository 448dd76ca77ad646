//! The main file, the providers and the profiles, with `extends` followed.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use drover_plan::{Diagnostic, Origin, Severity, Sourced, nearest};

use crate::Inputs;
use crate::files::Files;
use crate::provider::Provider;
use crate::reader::Reader;
use crate::recipe::Recipe;
use crate::tree::{Fields, Tree};

const LONGEST_CHAIN: usize = 32;
/// Salt's own, where they stand beside providers or profiles.
const NO_ENTRIES: [&str; 2] = ["conf_file", "user"];

pub(crate) struct Config {
    pub(crate) folder: PathBuf,
    pub(crate) main: Fields,
    pub(crate) providers: Vec<Provider>,
    profiles: Fields,
    pub(crate) pki_folder: PathBuf,
    pub(crate) socket_folder: PathBuf,
    /// The `PATH`, on which an installed Salt is looked for.
    pub(crate) programs: String,
}

/// A guest's settings, with all layers merged.
pub(crate) struct Machine<'a> {
    pub(crate) name: Sourced<String>,
    pub(crate) profile: String,
    pub(crate) provider: &'a Provider,
    pub(crate) settings: Fields,
    /// Those from its profile and its map.
    pub(crate) own: Fields,
    /// Whether its map gives it a secret, which is then not its profile's.
    pub(crate) has_own_secret: bool,
}

impl Config {
    pub(crate) fn read(inputs: &Inputs, files: &mut Files) -> Self {
        let variable = |name: &str| inputs.environment.get(name).filter(|it| !it.is_empty()).map(PathBuf::from);
        let named = inputs.folder.clone().or_else(|| variable("SALT_CONFIG_DIR"));
        let single = |name: &str| variable(name).filter(|path| path.is_file() && inputs.folder.is_none());
        let main_file =
            single("SALT_CLOUD_CONFIG").unwrap_or_else(|| named.unwrap_or("/etc/salt".into()).join("cloud"));
        let folder = main_file.parent().unwrap_or(Path::new("")).to_owned();
        let mut main = files.read_with_folder(&main_file, "cloud.conf.d");

        let mut part = |key: &str, variable: &str, name: &str| {
            let path = single(variable).unwrap_or_else(|| folder.join(main.text(key).unwrap_or(name)));
            files.read_with_folder(&path, &format!("{name}.d"))
        };
        let mut providers = part("providers_config", "SALT_CLOUD_PROVIDERS_CONFIG", "cloud.providers");
        let mut profiles = part("profiles_config", "SALT_CLOUDVM_CONFIG", "cloud.profiles");
        let master_file = folder.join(main.text("master_config").unwrap_or("master"));
        let is_readable = std::fs::File::open(&master_file).is_ok() || !master_file.exists();
        let earlier = files.problems.len();
        let master = if is_readable { files.read_with_folder(&master_file, "master.d") } else { Fields::default() };
        // Only two paths are taken from it.
        files.problems.iter_mut().skip(earlier).for_each(|problem| problem.severity = Severity::Warning);

        // A pillar has both two levels down, and an old main file has the providers.
        for pillar in [take_pillar(&mut providers), take_pillar(&mut profiles), take_pillar(&mut main)].iter().flatten()
        {
            pillar.map("providers").into_iter().for_each(|more| providers.merge(more));
            pillar.map("profiles").into_iter().for_each(|more| profiles.merge(more));
        }
        main.take("providers").iter().filter_map(Tree::fields).for_each(|more| providers.merge(more));
        NO_ENTRIES.iter().for_each(|key| drop((providers.take(key), profiles.take(key))));

        let place = |key: &str, usual: &str| {
            let path = Path::new(master.text(key).unwrap_or(usual));
            let root = Path::new(master.text("root_dir").unwrap_or("/"));
            let rooted =
                if path.starts_with(root) { path.into() } else { root.join(path.strip_prefix("/").unwrap_or(path)) };
            main.text(key).map_or(rooted, PathBuf::from)
        };
        let (pki_folder, socket_folder) =
            (place("pki_dir", "/etc/salt/pki/master"), place("sock_dir", "/var/run/salt/master"));
        let first = providers.in_order().first().map(|(_, field)| field.key);
        let providers = read_providers(&providers, &mut files.problems);
        if providers.is_empty() && !files.problems.iter().any(Diagnostic::is_error) {
            let problem = Diagnostic::error("no-provider", format!("`{}` has no cloud provider", folder.display()));
            let problem = first.into_iter().fold(problem, |problem, origin| problem.at(origin, "this has no `driver`"));
            files
                .problems
                .push(problem.help("providers go in `cloud.providers` or `cloud.providers.d`; `-c` names the folder"));
        }
        let programs = inputs.environment.get("PATH").cloned().unwrap_or_default();
        Self { folder, main, providers, profiles, pki_folder, socket_folder, programs }
    }

    pub(crate) fn profile_names(&self) -> impl Iterator<Item = Sourced<String>> {
        self.profiles.in_order().into_iter().map(|(name, field)| Sourced::new(name.to_owned(), field.key))
    }

    /// Those that an alias, a driver, `alias:driver` or `all` means.
    pub(crate) fn providers_called(&self, name: &Sourced<String>) -> Result<Vec<&Provider>, Diagnostic> {
        let text = name.value.as_str();
        let is_meant = |it: &&Provider| ["all", &it.alias, &it.driver, &it.full_name()].contains(&text);
        let found: Vec<_> = self.providers.iter().filter(is_meant).collect();
        let aliases = || self.providers.iter().map(|provider| provider.alias.as_str());
        found.first().ok_or_else(|| unknown("provider", name, aliases()))?;
        Ok(found)
    }

    fn profile(&self, name: &Sourced<String>, depth: usize) -> Result<Fields, Diagnostic> {
        let names = || self.profiles.0.keys().map(String::as_str);
        let field = self.profiles.0.get(&name.value).ok_or_else(|| unknown("profile", name, names()))?;
        let mut own = field.value.fields().cloned().ok_or_else(|| not_a_map("profile", field.key))?;
        let Some(parent) = own.take("extends") else { return Ok(own) };
        if depth >= LONGEST_CHAIN {
            return Err(cycle(parent.origin));
        }
        let mut all = self.profile(&parent.sourced(parent.text().unwrap_or_default().to_owned()), depth + 1)?;
        all.merge(&own);
        Ok(all)
    }

    /// `entry` is what a map says of the guest.
    pub(crate) fn machine(
        &self,
        profile: &Sourced<String>,
        name: &Sourced<String>,
        entry: &Fields,
    ) -> Result<Machine<'_>, Diagnostic> {
        let mut own = self.profile(profile, 0)?;
        own.merge(entry);
        let named = own.take("provider").and_then(|it| Some(it.sourced(it.text()?.to_owned()))).ok_or_else(|| {
            let origin = self.profiles.0.get(&profile.value).map_or(profile.origin, |field| field.key);
            Diagnostic::error("no-provider", format!("the profile `{}` names no provider", profile.value))
                .at(origin, "this needs `provider` or `extends`")
        })?;
        let is_meant = |it: &&Provider| named.value == it.alias || named.value == it.full_name();
        let aliases = || self.providers.iter().map(|provider| provider.alias.as_str());
        let provider = self.providers.iter().find(is_meant).ok_or_else(|| unknown("provider", &named, aliases()))?;
        let mut settings = self.main.clone();
        // Salt's switches for its own coming features, and not a container's.
        settings.take("features");
        settings.merge(&provider.defaults());
        settings.merge(&own);
        Ok(Machine {
            name: name.clone(),
            profile: profile.value.clone(),
            provider,
            settings,
            own,
            has_own_secret: holds_secret(entry),
        })
    }
}

impl Machine<'_> {
    /// What Proxmox calls it, which a `hostname` can make differ from what Salt does.
    pub(crate) fn guest_name(&self) -> Sourced<String> {
        Recipe::read(self, &mut Reader::default()).and_then(|recipe| recipe.name).unwrap_or_else(|| self.name.clone())
    }
}

fn holds_secret(fields: &Fields) -> bool {
    fields
        .0
        .iter()
        .any(|(key, field)| crate::files::is_secret_key(key) || field.value.fields().is_some_and(holds_secret))
}

fn take_pillar(fields: &mut Fields) -> Option<Fields> {
    fields.map("cloud").filter(|it| it.map("providers").or(it.map("profiles")).is_some())?;
    fields.take("cloud")?.fields().cloned()
}

fn read_providers(all: &Fields, problems: &mut Vec<Diagnostic>) -> Vec<Provider> {
    let mut entries: BTreeMap<&str, Vec<&Fields>> = BTreeMap::new();
    for (alias, field) in all.in_order() {
        let maps: Option<Vec<_>> = field.value.items().iter().map(Tree::fields).collect();
        problems.extend(maps.is_none().then(|| not_a_map("provider", field.key)));
        entries.insert(alias, maps.unwrap_or_default());
    }
    let mut providers = Vec::new();
    for (alias, field) in all.in_order() {
        for entry in entries.get(alias).into_iter().flatten() {
            match extended(&entries, entry, 0) {
                Ok(settings) => providers.extend(Provider::new(alias, field.key, settings)),
                Err(problem) => problems.push(problem),
            }
        }
    }
    providers
}

fn extended(entries: &BTreeMap<&str, Vec<&Fields>>, entry: &Fields, depth: usize) -> Result<Fields, Diagnostic> {
    let mut own = entry.clone();
    let Some(parent) = own.take("extends") else { return Ok(own) };
    let text = parent.text().unwrap_or_default();
    let (alias, driver) = text.split_once(':').map_or((text, None), |(alias, driver)| (alias, Some(driver)));
    let candidates = entries.get(alias).map_or([].as_slice(), Vec::as_slice);
    let found = candidates.iter().find(|it| it.text("driver") == driver).or(candidates.first());
    let found = found.ok_or_else(|| unknown("provider", &parent.sourced(alias.to_owned()), entries.keys().copied()))?;
    let mut all =
        if depth < LONGEST_CHAIN { extended(entries, found, depth + 1)? } else { return Err(cycle(parent.origin)) };
    if let Some(driver) = driver.filter(|_| all.get("driver").is_none()) {
        all.set("driver", Tree::unwritten(driver));
    }
    all.merge(&own);
    Ok(all)
}

fn unknown<'a>(what: &str, name: &Sourced<String>, known: impl Iterator<Item = &'a str>) -> Diagnostic {
    const MOST_NAMED: usize = 20;
    let known: Vec<&str> = known.collect();
    let help = match nearest(&name.value, known.iter().copied()) {
        Some(meant) => format!("did you mean `{meant}`?"),
        None if known.is_empty() => "there is none".to_owned(),
        None => format!("there are {}", known.into_iter().take(MOST_NAMED).collect::<Vec<_>>().join(", ")),
    };
    Diagnostic::error("unknown-name", format!("the {what} `{}` is not defined", name.value))
        .at(name.origin, "")
        .help(help)
}

fn not_a_map(what: &str, origin: Origin) -> Diagnostic {
    Diagnostic::error("invalid-value", format!("a {what} must be a map"))
        .at(origin, "its settings go under it, indented")
}

fn cycle(origin: Origin) -> Diagnostic {
    Diagnostic::error("extends-cycle", "`extends` goes round in a circle")
        .at(origin, format!("or more than {LONGEST_CHAIN} deep"))
}
