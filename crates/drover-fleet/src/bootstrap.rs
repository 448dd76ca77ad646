//! Reads the steps of `bootstrap`.

use std::path::Path;

use drover_plan::{Act, BootstrapStep, Diagnostic, Payload, Sourced};

use crate::evaluate::Scope;
use crate::item::{Content, Field, Item};
use crate::limits::MAX_VALUE_BYTES;
use crate::options::scalar;
use crate::outside;
use crate::reader::Reader;
use crate::readiness::{parsed, switch, timeout};
use crate::report::{Outcome, all};
use crate::secrets::{hints_at_secret, looks_secret};

const ACTS: [&str; 4] = ["run", "script", "upload", "local"];
const STEP_KEYS: [&str; 9] = ["run", "script", "upload", "local", "name", "args", "env", "sudo", "timeout"];
const UPLOAD_KEYS: [&str; 4] = ["from", "content", "to", "mode"];
const LONGEST_LABEL: usize = 60;

pub(crate) fn read(reader: &mut Reader<'_>, field: &Field, scope: &Scope) -> Outcome<Vec<Sourced<BootstrapStep>>> {
    let groups = field.value.one_or_many().iter().map(|written| {
        let (value, holds_secret) = reader.watch_for_secrets(|reader| reader.evaluate(written, scope));
        // `[a, "{{ more }}"]` adds a variable's steps to these.
        all(value?.one_or_many().iter().map(|item| Ok(Sourced::new(step(reader, item, holds_secret)?, item.origin))))
    });
    Ok(all(groups)?.into_iter().flatten().collect())
}

fn step(reader: &mut Reader<'_>, item: &Item, holds_secret: bool) -> Outcome<BootstrapStep> {
    let fields = item.fields();
    let unknown = fields.iter().filter(|field| !STEP_KEYS.contains(&field.name()));
    all::<()>(
        unknown.map(|field| {
            Err(reader.unknown_key(field, "a step", &STEP_KEYS, "a command that holds `: ` needs quotes"))
        }),
    )?;
    let acts: Vec<&Field> = fields.iter().filter(|field| ACTS.contains(&field.name())).collect();
    let [field] = acts.as_slice() else {
        let problem = Diagnostic::error("wrong-shape", "a step must have one of `run`, `script`, `upload` and `local`")
            .at(item.origin, format!("this has {}", if acts.is_empty() { "none" } else { "several" }))
            .help("begin each step with a `-`, as in `- run: uptime`");
        return Err(reader.report.add(problem));
    };
    let arguments = item.field("args").map(|args| texts(reader, &args.value)).transpose()?.unwrap_or_default();
    let (subject, act) = act(reader, field, arguments)?;
    let mut step = BootstrapStep::new(String::new(), act);
    step.sudo = item.field("sudo").map(|sudo| switch(reader, &sudo.value, "`sudo`")).transpose()?;
    step.timeout = item.field("timeout").map(|it| timeout(reader, &it.value)).transpose()?.unwrap_or(step.timeout);
    if let Some(variables) = item.field("env") {
        step.environment = all(reader.map(&variables.value, "`env`")?.iter().map(|field| variable(reader, field)))?;
    }
    let named = step.environment.iter().filter(|(name, _)| looks_secret(name)).map(|(_, value)| value);
    step.secrets = reader.secret_values.iter().filter(|secret| holds(item, secret)).chain(named).cloned().collect();
    let name = item.field("name").map(|name| reader.word(&name.value, "`name`")).transpose()?;
    let is_telling = |text: &str| step.secrets.iter().any(|secret| text.contains(secret.as_str()));
    // A filter may have changed a secret past recognition.
    let is_command = matches!(field.name(), "run" | "local");
    let may_tell = is_telling(&subject) || is_command && (holds_secret || hints_at_secret(&subject));
    step.label = match name.filter(|name| !is_telling(&name.value)) {
        Some(name) => name.value,
        None if may_tell => format!("{} (not shown)", field.name()),
        None => format!("{} {}", field.name(), shortened(&subject)),
    };
    Ok(step)
}

/// What a step does, and its subject for a label.
fn act(reader: &mut Reader<'_>, field: &Field, mut arguments: Vec<String>) -> Outcome<(String, Act)> {
    let (what, value) = (&format!("`{}`", field.name()), &field.value);
    let is_list = matches!(value.content, Content::List(ref words) if !words.is_empty());
    Ok(match field.name() {
        "upload" => return upload(reader, value),
        "script" => {
            let written = reader.word(value, what)?;
            let text = outside::read_file(&reader.path(&written)?, MAX_VALUE_BYTES);
            let script = text.map_err(|failure| reader.report.add(failure.at(written.origin)))?.replace("\r\n", "\n");
            reader.report.spend(script.len(), written.origin)?;
            (written.value, Act::Run { script, arguments })
        }
        name => {
            let words = if is_list { texts(reader, value)? } else { vec![reader.word(value, what)?.value] };
            let subject = words.join(" ");
            let directory = Path::new(".").join(reader.files.sources.directory(value.origin));
            if is_list {
                arguments.splice(..0, words);
            } else if name == "local" {
                let in_sh = || ["/bin/sh", "-ec", &subject, "sh"].map(str::to_owned).into();
                arguments.splice(..0, if cfg!(unix) { in_sh() } else { outside::in_shell(&subject) });
            }
            let act = match (name, is_list) {
                ("local", _) => Act::Local { command: arguments, directory },
                (_, true) => Act::Run { script: "exec \"$@\"".to_owned(), arguments },
                (_, false) => Act::Run { script: subject.clone(), arguments },
            };
            (subject, act)
        }
    })
}

fn upload(reader: &mut Reader<'_>, value: &Item) -> Outcome<(String, Act)> {
    const HELP: &str = "write `upload: {from: FILE, to: PATH}`, or `content` in the place of `from`";
    let unknown = reader.map(value, "`upload`")?.iter().filter(|field| !UPLOAD_KEYS.contains(&field.name()));
    all::<()>(unknown.map(|field| Err(reader.unknown_key(field, "`upload`", &UPLOAD_KEYS, HELP))))?;
    let [from, content, to, mode] = UPLOAD_KEYS.map(|key| value.field(key).map(|field| &field.value));
    let (content, to) = match (from, content, to) {
        (Some(from), None, Some(to)) => {
            let from = reader.word(from, "`from`")?;
            (Payload::File(reader.existing_file(&from)?), to)
        }
        (None, Some(content), Some(to)) => (Payload::Text(scalar(reader, content, "`content`")?.value), to),
        _ => {
            let problem = Diagnostic::error("wrong-shape", "`upload` needs `to`, and either `from` or `content`");
            return Err(reader.report.add(problem.at(value.origin, "in this step").help(HELP)));
        }
    };
    let name = if let Payload::File(path) = &content { path.file_name().and_then(|name| name.to_str()) } else { None };
    let to = parsed(reader, to, "`to`", "end it with the file's name", |to| {
        Some(format!("{}{}", to.strip_prefix("~/").unwrap_or(to), if to.ends_with('/') { name? } else { "" }))
    })?;
    let octal = |text: &str| u32::from_str_radix(text.trim_start_matches("0o"), 8).ok().filter(|mode| *mode <= 0o7777);
    let mode = mode.map(|mode| parsed(reader, mode, "`mode`", "write octal digits, such as 600", octal)).transpose()?;
    Ok((to.clone(), Act::Upload { content, to, mode: mode.unwrap_or(0o644) }))
}

fn texts(reader: &mut Reader<'_>, list: &Item) -> Outcome<Vec<String>> {
    all(list.one_or_many().iter().map(|item| Ok(scalar(reader, item, "an argument")?.value)))
}

fn variable(reader: &mut Reader<'_>, field: &Field) -> Outcome<(String, String)> {
    let is_name = |name: &str| {
        !name.starts_with(char::is_numeric) && name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_')
    };
    let name = parsed(reader, &field.key, "a variable's name", "use letters, digits and `_`", |it| {
        is_name(it).then(|| it.to_owned())
    })?;
    Ok((name, scalar(reader, &field.value, "a variable")?.value))
}

fn holds(item: &Item, secret: &str) -> bool {
    match &item.content {
        Content::List(items) => items.iter().any(|item| holds(item, secret)),
        Content::Map(fields) => fields.iter().any(|field| holds(&field.value, secret)),
        _ => item.text().is_some_and(|text| text.contains(secret)),
    }
}

fn shortened(subject: &str) -> String {
    let start: String = subject.lines().next().unwrap_or_default().chars().take(LONGEST_LABEL).collect();
    if start.len() < subject.len() { start + " ..." } else { start }
}
