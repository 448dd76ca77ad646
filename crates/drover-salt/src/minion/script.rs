//! The one shell script that puts a minion's files in a guest, runs the deploy script, and cleans up.

use std::path::{Path, PathBuf};

use drover_fleet::internal::{read_text, render};
use drover_plan::{Access, Diagnostic, Origin, Sourced};
use serde_json::{Value, json};

use super::keys::{Keys, is_id};
use crate::Options;
use crate::config::{Config, Machine};

use crate::installation::Installation;
use crate::reader::Reader;
use crate::tree::{Fields, Tree};

const STOCK_SCRIPT: &str = "bootstrap-salt";

pub(crate) struct Deployment {
    /// The name of its key on the master.
    pub(crate) id: String,
    pub(super) key_bits: u32,
    pub(super) given_keys: Option<Keys>,
    /// For the event and for `--show-deploy-args`. They hold no secret.
    pub(super) arguments: Value,
    pub(super) shows_output: bool,
    folder: String,
    files: Vec<(&'static str, String)>,
    preflight: Vec<String>,
    /// The deploy script, and what it may refer to if it is a template.
    template: String,
    variables: Value,
    command: String,
    environment: Vec<String>,
    keeps_uploads: bool,
}

/// A guest's minion config, grains included.
fn minion_config(machine: &Machine, reader: &mut Reader) -> Fields {
    let (settings, mut config) = (&machine.settings, Fields::default());
    for (key, text) in [("master", "salt"), ("log_level", "info"), ("hash_type", "sha256"), ("id", &machine.name.value)]
    {
        config.set(key, Tree::unwritten(text));
    }
    settings
        .get("master_finger")
        .into_iter()
        .for_each(|finger| config.set("master_finger", Tree::unwritten(finger.text().unwrap_or_default())));
    config.0.extend(reader.map(settings, "minion").0);
    if let Some(domain) = settings.get("domain").filter(|_| reader.is_on(settings, "use_fqdn", false)) {
        config.set("append_domain", domain.clone());
    }
    let mut grains = reader.map(&config, "grains");
    grains.0.extend(reader.map(settings, "grains").0);
    config.set("grains", Tree::of_fields(grains));
    config
}

impl Deployment {
    pub(crate) fn id_of(machine: &Machine) -> String {
        let config = minion_config(machine, &mut Reader::default());
        ["id", "append_domain"].iter().filter_map(|key| config.text(key)).collect::<Vec<_>>().join(".")
    }

    pub(super) fn read(
        config: &Config,
        machine: &Machine,
        options: &Options,
        access: &Access,
        reader: &mut Reader,
    ) -> Option<Self> {
        let (settings, id) = (&machine.settings, Self::id_of(machine));
        let minion = minion_config(machine, reader);
        if !is_id(&id) {
            return reader.invalid("minion.id", minion.get("id")?.origin, "a name with no `/`");
        }
        let stem = reader.string(settings, "tmp_dir").unwrap_or_else(|| "/tmp/.saltcloud".to_owned());
        let folder = format!("{}-{:032x}", stem.trim_end_matches('/'), fastrand::u128(..));
        let script =
            reader.text(settings, "script").unwrap_or_else(|| Sourced::new(STOCK_SCRIPT.to_owned(), Origin::NONE));
        let template = find_script(config, &script).map_err(|problem| reader.problems.push(problem)).ok()?;
        let script_arguments = options.script_arguments.clone().or_else(|| reader.string(settings, "script_args"));
        let [private, public] = ["priv_key", "pub_key"].map(|key| reader.string(settings, key));
        if let Some(lone) = settings.get("priv_key").xor(settings.get("pub_key")) {
            reader.invalid::<()>("pub_key", lone.origin, "both `pub_key` and `priv_key`, or neither");
        }
        let mut vm = settings.clone();
        vm.merge(&identity(machine));
        vm.set("name", Tree::unwritten(&machine.name.value));
        let assigned = |(name, field): (&String, &crate::tree::Field)| Some(format!("{name}={}", field.value.text()?));
        let deployment = Self {
            id,
            key_bits: reader.number(settings, "keysize").unwrap_or(4096),
            given_keys: private.zip(public).map(|(private, public)| Keys { private, public }),
            arguments: json!({
                "name": machine.name.value, "host": access.host, "port": access.port.unwrap_or(22), "username": access.user,
                "sudo": access.sudo, "key_filename": access.key, "tmp_dir": stem, "keep_tmp": options.keeps_uploads,
                "minion_conf": public_part(&minion), "cloud_grains": identity(machine).to_json(),
            }),
            shows_output: reader.is_on(settings, "display_ssh_output", true),
            files: files(machine, minion.clone(), reader),
            preflight: reader.list(settings, "preflight_cmds").into_iter().map(|command| command.value).collect(),
            variables: json!({"vm": vm.to_json(), "opts": config.main.to_json(), "minion": minion.to_yaml()}),
            command: command(
                settings,
                template.contains(STOCK_SCRIPT),
                options.keeps_uploads,
                script_arguments,
                reader,
            ),
            environment: reader.map(settings, "script_env").0.iter().filter_map(assigned).collect(),
            keeps_uploads: options.keeps_uploads,
            folder,
            template,
        };
        let problem = |why| {
            Diagnostic::error("template", format!("the script `{}` cannot be used", script.value))
                .at(script.origin, why)
        };
        deployment.script(&Keys::default()).map_err(|why| reader.problems.push(problem(why))).ok()?;
        Some(deployment)
    }

    fn deploy_script(&self, keys: &Keys) -> Result<String, String> {
        if !self.template.contains("{{") && !self.template.contains("{%") {
            return Ok(self.template.clone());
        }
        let mut variables = self.variables.clone();
        if let Some(vm) = variables.get_mut("vm").and_then(Value::as_object_mut) {
            vm.extend([
                ("priv_key".into(), keys.private.clone().into()),
                ("pub_key".into(), keys.public.clone().into()),
            ]);
        }
        render(&self.template, &variables, false).map_err(|(why, span)| {
            format!("in line {}, {why}", self.template.get(..span.start).unwrap_or_default().matches('\n').count() + 1)
        })
    }

    pub(super) fn script(&self, keys: &Keys) -> Result<String, String> {
        let quoted =
            |text: &str| shlex::try_quote(text).map(String::from).map_err(|_| "it holds a zero byte".to_owned());
        let mut lines = vec![format!("folder={}", quoted(&self.folder)?), r#"mkdir -p -m 700 -- "$folder""#.to_owned()];
        lines.extend(
            (!self.keeps_uploads).then(|| r#"trap 'rm -rf -- "$folder"' EXIT; trap exit HUP PIPE TERM"#.to_owned()),
        );
        let own = [
            ("minion.pem", keys.private.clone()),
            ("minion.pub", keys.public.clone()),
            ("deploy.sh", self.deploy_script(keys)?),
        ];
        for (name, text) in own.iter().chain(&self.files) {
            lines.push(format!(r#"printf %s {} > "$folder/{name}""#, quoted(text)?));
        }
        lines.push(r#"chmod 600 "$folder/minion.pem"; chmod +x "$folder/deploy.sh""#.to_owned());
        for (command, number) in self.preflight.iter().zip(1..) {
            lines.push(format!(
                "sh -c {} || {{ echo 'preflight command {number} has failed' >&2; exit 1; }}",
                quoted(command)?
            ));
        }
        let environment: Vec<String> = self.environment.iter().map(|it| quoted(it)).collect::<Result<_, _>>()?;
        lines.extend(environment.iter().map(|assignment| format!("export {assignment}")));
        lines.push(format!(r#"sh -c {} sh "$folder""#, quoted(&self.command)?));
        Ok(lines.join("\n"))
    }
}

fn identity(machine: &Machine) -> Fields {
    let mut fields = Fields::default();
    let provider = machine.provider;
    for (key, text) in
        [("driver", &provider.driver), ("provider", &provider.full_name()), ("profile", &machine.profile)]
    {
        fields.set(key, Tree::unwritten(text));
    }
    fields
}

fn files(machine: &Machine, mut minion: Fields, reader: &mut Reader) -> Vec<(&'static str, String)> {
    let grains =
        minion.take("grains").and_then(|grains| grains.fields().filter(|it| !it.0.is_empty()).map(Fields::to_yaml));
    if reader.is_on(&machine.settings, "enable_cloud_grains", true) {
        let mut own = Fields::default();
        own.set("salt-cloud", Tree::of_fields(identity(machine)));
        minion.set("grains", Tree::of_fields(own));
    }
    let signing = reader.text(&machine.settings, "master_sign_pub_file").and_then(|path| {
        read_text(Path::new(&path.value), path.origin).map_err(|problem| reader.problems.push(problem)).ok()
    });
    let all = [("minion", Some(minion.to_yaml())), ("grains", grains), ("master_sign.pub", signing)];
    all.into_iter().filter_map(|(name, text)| Some((name, text?))).collect()
}

/// For a shell whose `$1` is the folder. `script_args` is a piece of a command line, as in Salt.
fn command(
    settings: &Fields,
    is_stock: bool,
    keeps_uploads: bool,
    arguments: Option<String>,
    reader: &mut Reader,
) -> String {
    let program = reader.string(settings, "deploy_command").unwrap_or_else(|| r#""$1/deploy.sh""#.to_owned());
    let flags = [
        (r#"-c "$1""#, true),
        ("-F", reader.is_on(settings, "force_minion_config", false)),
        ("-N", !reader.is_on(settings, "make_minion", true)),
        ("-K", keeps_uploads),
    ];
    let flags = flags.into_iter().filter(|(_, is_due)| is_stock && *is_due).map(|(flag, _)| flag.to_owned());
    [program].into_iter().chain(flags).chain(arguments).collect::<Vec<_>>().join(" ")
}

fn find_script(config: &Config, name: &Sourced<String>) -> Result<String, Diagnostic> {
    let named =
        config.main.get("deploy_scripts_search_path").map(|it| it.items().iter().filter_map(Tree::text).collect());
    let own = named.unwrap_or_else(|| vec!["cloud.deploy.d"]).into_iter().map(|folder| config.folder.join(folder));
    let stock = Installation::find(&config.programs).into_iter().flat_map(|salt| salt.script_folders());
    let spellings = |folder: PathBuf| [folder.join(&name.value), folder.join(format!("{}.sh", name.value))];
    match own.chain(stock).flat_map(spellings).find(|path| path.is_file()) {
        Some(path) => Ok(read_text(&path, name.origin)?.replace("\r\n", "\n")),
        None if name.value == "None" => Ok("#!/bin/sh\n".to_owned()),
        None => Err(Diagnostic::error("no-script", format!("the deploy script `{}` was not found", name.value))
            .at(name.origin, "drover ships none, and takes the stock ones from a Salt on the PATH")
            .help(format!(
                "put it in {}, or give its path as `script`",
                config.folder.join("cloud.deploy.d").display()
            ))),
    }
}

/// Any other key may hold a secret.
fn public_part(minion: &Fields) -> Value {
    let keys = ["id", "master", "master_port", "append_domain", "log_level", "hash_type"];
    keys.into_iter().filter_map(|key| Some((key, minion.get(key)?.to_json()))).collect()
}
