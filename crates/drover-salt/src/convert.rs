//! Writes a fleet file that asks for the same guests as the profiles and the map.

use std::collections::BTreeSet;

use drover_fleet::internal::literal;
use drover_plan::{Diagnostic, Protocol, Sourced};
use drover_schema::GuestKind;
use drover_yaml::{Data, Line};

use crate::Cloud;
use crate::config::Machine;
use crate::files::is_secret_key;
use crate::minion::read_access;
use crate::reader::Reader;
use crate::recipe::Recipe;
use crate::session::unwritten;
use crate::tree::Fields;

const MINION_KEYS: &str = "minion grains script script_args script_env master_finger keysize pub_key priv_key tmp_dir \
    force_minion_config make_master sync_after_install start_action use_dns";

/// A fleet file.
pub struct Converted {
    /// `None` if there is an error among the diagnostics.
    pub text: Option<String>,
    /// The same as JSON, without its comments.
    pub json: Option<serde_json::Value>,
    /// The problems.
    pub diagnostics: Vec<Diagnostic>,
}

impl Cloud {
    /// The fleet file for one provider's profiles and guests. With no provider, there must be only one that has any.
    pub fn convert(&self, fleet: &str, provider: Option<&str>) -> Converted {
        let mut reader = Reader::default();
        let lines = self.fleet(fleet, provider, &mut reader).map_err(|problem| reader.problems.push(problem));
        let lines = lines.ok().filter(|_| !reader.has_errors());
        let text = lines.as_deref().map(drover_yaml::write);
        Converted {
            text,
            json: lines.map(|lines| drover_fleet::internal::json(&Data::Map(lines))),
            diagnostics: Diagnostic::merged(reader.problems),
        }
    }

    fn fleet(&self, fleet: &str, asked: Option<&str>, reader: &mut Reader) -> Result<Vec<Line>, Diagnostic> {
        let config = &self.config;
        let allowed = config.providers_called(&unwritten(asked.unwrap_or("all")))?;
        let is_taken =
            |it: &Machine| it.provider.is_proxmox() && allowed.iter().any(|other| std::ptr::eq(*other, it.provider));
        let entries = self.map.iter().flat_map(|map| &map.entries);
        let guests: Vec<_> =
            entries.map(|it| config.machine(&it.profile, &it.name, &it.overrides)).collect::<Result<_, _>>()?;
        let mut aliases = BTreeSet::new();
        let (mut profiles, mut members) = (Vec::new(), Vec::new());
        for name in config.profile_names() {
            // A profile may be whole only together with a map's entry.
            let mut own = Reader::default();
            let machine =
                config.machine(&name, &name, &Fields::default()).map_err(|problem| own.problems.push(problem)).ok();
            let lines =
                machine.as_ref().filter(|it| is_taken(it)).and_then(|machine| settings(machine, true, &mut own));
            profiles.push(match (lines.filter(|_| !own.has_errors()), machine) {
                (Some(lines), Some(machine)) => {
                    aliases.extend(self.map.is_none().then(|| machine.provider.alias.clone()));
                    Line::Entry(name.value, Data::Map(lines))
                }
                (_, Some(machine)) if !is_taken(&machine) => {
                    Line::Comment(format!("{} is for {}", name.value, machine.provider.full_name()))
                }
                _ => {
                    let cause = own.problems.into_iter().find(Diagnostic::is_error);
                    let why = cause.as_ref().map(|it| it.summary.clone()).unwrap_or_default();
                    reader.problems.extend(cause.map(|mut it| {
                        it.severity = drover_plan::Severity::Warning;
                        it
                    }));
                    Line::Comment(format!("{} is left out: {why}", name.value))
                }
            });
        }
        for machine in &guests {
            if !is_taken(machine) {
                members.push(Line::Comment(format!("{} is on {}", machine.name.value, machine.provider.full_name())));
                continue;
            }
            aliases.insert(machine.provider.alias.clone());
            let lines = settings(machine, false, reader).unwrap_or_default();
            members.push(Line::Entry(machine.name.value.clone(), Data::Map(beyond_profile(machine, lines, &profiles))));
        }
        if aliases.len() > 1 {
            let problem = Diagnostic::error("ambiguous-provider", "a fleet file is for one cluster");
            return Err(problem.help(format!("choose with `--provider` among {}", Vec::from_iter(aliases).join(", "))));
        }
        let alias = aliases
            .pop_first()
            .ok_or_else(|| Diagnostic::error("no-such-guest", "there is no Proxmox profile or guest to convert"))?;
        Ok(vec![
            Line::Comment(format!(
                "From salt-cloud's provider `{alias}`. Its login has no place here: run `drover login`."
            )),
            Line::Comment("`drover adopt` takes over those of the guests that exist.".to_owned()),
            Line::Entry("fleet".to_owned(), literal(fleet)),
            Line::Gap,
            Line::Entry("profiles".to_owned(), Data::Map(profiles)),
            Line::Gap,
            Line::Entry("guests".to_owned(), Data::Map(members)),
        ])
    }
}

/// A fleet's guest merges a value into its profile's, where Salt replaces it. So one that differs there stands alone.
fn beyond_profile(machine: &Machine, mut lines: Vec<Line>, profiles: &[Line]) -> Vec<Line> {
    let inherited = profiles.iter().find_map(|line| match line {
        Line::Entry(name, Data::Map(lines)) if *name == machine.profile => Some(lines),
        _ => None,
    });
    let is_replaceable = |line: &Line| match line {
        Line::Entry(key, Data::Bare(text) | Data::Text(text)) => {
            !text.contains([',', '=']) && lines.iter().any(|own| matches!(own, Line::Entry(other, _) if other == key))
        }
        line => matches!(line, Line::Comment(_)),
    };
    let Some(inherited) = inherited.filter(|all| all.iter().all(|line| lines.contains(line) || is_replaceable(line)))
    else {
        return lines;
    };
    lines.retain(|line| !inherited.contains(line));
    lines.insert(0, Line::Entry("extends".to_owned(), literal(&machine.profile)));
    lines
}

fn entry(key: &str, value: Option<impl ToString>) -> Option<Line> {
    let text = value?.to_string();
    Some(Line::Entry(key.to_owned(), if text.contains('{') { literal(&text) } else { Data::Bare(text) }))
}

/// A secret is not copied: the file names a variable for it.
fn secret(machine: &Machine, key: &str) -> Line {
    let owner = if machine.has_own_secret { &machine.name.value } else { &machine.profile };
    let name = format!("{owner}_{key}").to_uppercase().replace(|it: char| !it.is_ascii_alphanumeric(), "_");
    Line::Entry(key.to_owned(), Data::Map(vec![Line::Entry("from_env".to_owned(), Data::Text(name))]))
}

fn settings(machine: &Machine, is_profile: bool, reader: &mut Reader) -> Option<Vec<Line>> {
    let earlier = reader.problems.len();
    let recipe = Recipe::read(machine, reader)?;
    let kind = recipe.kind.as_ref().map(|kind| kind.value);
    let text = |value: &Option<Sourced<String>>| value.as_ref().map(|it| it.value.clone());
    let name = recipe.name.as_ref().filter(|name| name.value != machine.name.value);
    let own = [
        entry("type", kind),
        entry("clone", recipe.source.as_ref().map(|it| it.value)),
        entry("full", recipe.full.as_ref().map(|it| it.value)),
        entry("node", text(&recipe.node)),
        entry("vmid", recipe.vmid.as_ref().map(|it| it.value)),
        entry("pool", text(&recipe.pool)),
        entry("storage", text(&recipe.storage)),
        entry(kind.unwrap_or(GuestKind::Qemu).name_option(), name.map(|name| &name.value)),
    ];
    let mut lines: Vec<Line> = own.into_iter().flatten().collect();
    lines.extend(recipe.options.in_order().into_iter().map(|(key, field)| match is_secret_key(key) {
        true => secret(machine, key),
        false => Line::Entry(key.to_owned(), field.value.to_data(literal)),
    }));
    let requires =
        reader.list(&machine.settings, "requires").into_iter().map(|name| literal(&name.value)).collect::<Vec<_>>();
    lines.extend((!requires.is_empty() && !is_profile).then(|| Line::Entry("after".to_owned(), Data::List(requires))));
    lines.extend(readiness(machine, reader));

    let mut remarks: Vec<String> =
        reader.problems.extract_if(earlier.., |it| !it.is_error()).map(|it| it.summary).collect();
    if kind == Some(GuestKind::Lxc) && recipe.source.is_none() && recipe.options.get("unprivileged").is_none() {
        remarks
            .push("unprivileged: a new container is so here; from salt-cloud it was only on Proxmox VE 9".to_owned());
    }
    remarks.extend(recipe.parameters.keys().map(|key| format!("{key} has no counterpart")));
    let minion: Vec<_> = MINION_KEYS.split(' ').filter(|key| machine.settings.get(key).is_some()).collect();
    remarks.extend((!minion.is_empty()).then(|| format!("no counterpart: {}", minion.join(", "))));
    lines.extend(remarks.into_iter().map(Line::Comment));
    Some(lines)
}

fn readiness(machine: &Machine, reader: &mut Reader) -> Vec<Line> {
    let settings = &machine.settings;
    let deploys = reader.is_on(settings, "deploy", true);
    let mut steps = Vec::new();
    for (from, field) in reader.map(settings, "file_map").in_order().into_iter().filter(|_| deploys) {
        let upload = vec![
            Line::Entry("from".to_owned(), literal(from)),
            Line::Entry("to".to_owned(), field.value.to_data(literal)),
        ];
        steps.push(Data::Map(vec![Line::Entry("upload".to_owned(), Data::Map(upload))]));
    }
    let lists = ["preflight_cmds", "inline_script"].into_iter().skip(usize::from(!deploys));
    let commands = lists.flat_map(|key| reader.list(settings, key));
    steps.extend(commands.map(|command| Data::Map(vec![Line::Entry("run".to_owned(), literal(&command.value))])));

    // What is wrong with the login is for `drover validate` to say, on the machine that has its files.
    let readiness = read_access(machine, !steps.is_empty(), &mut Reader::default());
    let (access, mut lines) = (&readiness.access, Vec::new());
    if let Some(wait) = &readiness.wait {
        let ignored: Vec<_> = reader.list(settings, "ignore_cidr").iter().map(|it| literal(&it.value)).collect();
        let parts = [
            entry("for", Some(if steps.is_empty() { "address" } else { "ssh" })),
            entry("protocol", Some(if wait.value.choice.protocol == Some(Protocol::V6) { "ipv6" } else { "ipv4" })),
            (!ignored.is_empty()).then(|| Line::Entry("ignore_cidr".to_owned(), Data::List(ignored))),
        ];
        lines.push(Line::Entry("wait".to_owned(), Data::Map(parts.into_iter().flatten().collect())));
    }
    if !steps.is_empty() {
        let parts = [
            entry("host", access.host.as_ref()),
            entry("port", access.port),
            entry("user", access.user.as_ref()),
            entry("key", settings.text("key_filename").or(settings.text("ssh_keyfile"))),
            access.password.as_ref().map(|_| secret(machine, "password")),
            entry("sudo", access.sudo.then_some(true)),
            entry("jump", access.jump.as_ref()),
        ];
        lines.push(Line::Entry("connection".to_owned(), Data::Map(parts.into_iter().flatten().collect())));
        lines.push(Line::Entry("bootstrap".to_owned(), Data::List(steps)));
    }
    lines
        .extend(deploys.then(|| {
            Line::Comment("deploy has no counterpart: a step of `bootstrap` can install a minion".to_owned())
        }));
    lines
}
