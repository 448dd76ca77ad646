//! Makes a new guest a minion. The engine waits for it and gets in; this says what is done there.

mod access;
mod deployer;
pub(crate) mod keys;
mod script;

use std::path::{Path, PathBuf};

use drover_plan::{Act, BootstrapStep, Diagnostic, Origin, Payload, Readiness, Sourced};
use serde_json::{Value, json};

pub(crate) use self::access::{read_access, resolve_name};
pub(crate) use self::deployer::Deployer;
pub(crate) use self::script::Deployment;
use crate::Options;
use crate::config::{Config, Machine};
use crate::reader::{Reader, reference};
use crate::tree::Fields;

const KEYS: &str = "deploy script script_args script_env deploy_command inline_script preflight_cmds file_map tmp_dir \
    minion grains master_finger master_sign_pub_file force_minion_config make_minion make_master enable_cloud_grains \
    keysize pub_key priv_key domain use_fqdn append_domain ssh_host ssh_port ssh_username ssh_password ssh_agent \
    ssh_keyfile key_filename password sudo sudo_password tty gateway ssh_connect_timeout wait_for_ip_timeout \
    display_ssh_output sync_after_install start_action known_hosts_file wait_for_passwd_maxtries file_transport";
const NEEDING_SALT: [&str; 2] = ["sync_after_install", "start_action"];

pub(crate) fn keys<'a>() -> impl Iterator<Item = &'a str> {
    KEYS.split(' ')
}

pub(crate) fn has_key(key: &str) -> bool {
    keys().any(|own| own == key) || key.starts_with("win_")
}

/// All that follows a guest's start.
pub(crate) struct Setup {
    pub(crate) readiness: Readiness,
    pub(crate) deployment: Option<Deployment>,
    /// What salt-cloud returns once it has succeeded.
    pub(crate) result: Value,
}

impl Setup {
    pub(crate) fn read(config: &Config, machine: &Machine, options: &Options, reader: &mut Reader) -> Self {
        let settings = &machine.settings;
        let deploys = !options.no_deploy && reader.is_on(settings, "deploy", true);
        let inline = reader.list(settings, "inline_script");
        let mut readiness = read_access(machine, deploys || !inline.is_empty(), reader);
        let mut result = match deploys || !inline.is_empty() {
            true => json!({"deployed": deploys}),
            false => json!({"Error": {"No Deploy": "'deploy' is not enabled. Not deploying."}}),
        };
        let mut deployment = None;
        if deploys {
            refuse_what_needs_salt(settings, reader);
            let [sent, lacking] = upload_steps(settings, &mut readiness.steps, reader);
            if !sent.is_empty() || !lacking.is_empty() {
                result = json!({"deployed": true, "File Upload Success": sent, "File Upload Failure": lacking});
            }
            readiness.steps.push(Sourced::new(deployer::placeholder(), machine.name.origin));
            deployment = Deployment::read(config, machine, options, &readiness.access, reader);
            if let Some(id) =
                deployment.as_ref().map(|it| &it.id).filter(|id| config.pki_folder.join("minions").join(id).exists())
            {
                let warning = Diagnostic::warning("key-replaced", format!("the master has a key for `{id}` already"));
                reader.problems.push(warning.at(machine.name.origin, "the new minion's takes its place"));
            }
        }
        if let Some((result, deployment)) = result.as_object_mut().zip(deployment.as_ref()) {
            result
                .extend(options.shows_deploy_arguments.then(|| ("deploy_kwargs".into(), deployment.arguments.clone())));
        }
        for (command, number) in inline.into_iter().zip(1..) {
            // As in Salt, one that fails does not stop the rest.
            let script = r#"sh -c "$1" || echo "warning: it ended with status $?""#.to_owned();
            let step = BootstrapStep::new(
                format!("inline_script {number}"),
                Act::Run { script, arguments: vec![command.value] },
            );
            readiness.steps.push(Sourced::new(step, command.origin));
        }
        Self { readiness, deployment, result }
    }
}

fn refuse_what_needs_salt(settings: &Fields, reader: &mut Reader) {
    let master = reader.switch(settings, "make_master").filter(|it| it.value).map(|it| ("make_master", it.origin));
    for (key, origin) in master.into_iter().chain(settings.get("win_installer").map(|it| ("win_installer", it.origin)))
    {
        let problem = Diagnostic::error("needs-salt", format!("`{key}` needs Salt itself"));
        let help = "make the guest with `--no-deploy`, and then use Salt's own `salt-cloud -b`";
        reader.problems.push(problem.at(origin, "drover deploys only minions, and only over SSH").help(help));
    }
    for (key, value) in NEEDING_SALT.iter().filter_map(|key| Some((key, settings.get(key)?))) {
        let warning = Diagnostic::warning("needs-salt", format!("`{key}` needs Salt itself, and is not carried out"));
        reader.problems.push(warning.at(value.origin, "").help("have a reactor do it on `salt/cloud/*/created`"));
    }
}

/// Gives the entries of `file_map` that are sent, and those whose file is missing.
fn upload_steps(settings: &Fields, steps: &mut Vec<Sourced<BootstrapStep>>, reader: &mut Reader) -> [Vec<Value>; 2] {
    let [mut sent, mut lacking] = [Vec::new(), Vec::new()];
    for (from, field) in reader.map(settings, "file_map").in_order() {
        let Some(to) = reader.scalar("file_map", &field.value) else { continue };
        reader.problems.extend(reference(from, field.key));
        if !Path::new(from).exists() {
            let warning = Diagnostic::warning("unreadable-file", format!("`{from}` does not exist, and is not sent"));
            reader.problems.extend(reference(from, Origin::NONE).is_none().then(|| warning.at(field.key, "")));
            lacking.push(json!({from: to.value}));
            continue;
        }
        for (file, to) in files_under(from, &to.value) {
            let (label, mode) = (format!("upload {to}"), mode_of(&file));
            steps.push(Sourced::new(
                BootstrapStep::new(label, Act::Upload { content: Payload::File(file), to, mode }),
                field.key,
            ));
        }
        sent.push(json!({from: to.value}));
    }
    [sent, lacking]
}

fn files_under(from: &str, to: &str) -> Vec<(PathBuf, String)> {
    let path = std::path::absolute(from).unwrap_or_else(|_| from.into());
    if !path.is_dir() {
        let name = path.file_name().filter(|_| to.ends_with('/')).unwrap_or_default().to_string_lossy();
        return vec![(path.clone(), format!("{to}{name}"))];
    }
    let all =
        glob::glob(&format!("{}/**/*", glob::Pattern::escape(&path.to_string_lossy()))).into_iter().flatten().flatten();
    let placed = |file: PathBuf| Some((file.clone(), format!("{to}/{}", file.strip_prefix(&path).ok()?.display())));
    all.filter(|file| file.is_file()).filter_map(placed).collect()
}

#[cfg(unix)]
fn mode_of(file: &Path) -> u32 {
    file.metadata().map_or(0o600, |it| std::os::unix::fs::MetadataExt::mode(&it) & 0o777)
}

#[cfg(not(unix))]
fn mode_of(_: &Path) -> u32 {
    0o644
}
