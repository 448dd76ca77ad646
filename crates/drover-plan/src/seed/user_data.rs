//! What can be told of user data before a guest reads it. No message quotes it, since any line may be a secret.

use drover_yaml::{ErrorKind, Node, Value};

use crate::{Diagnostic, Sourced, UserData};

/// What Proxmox allows on its own drive.
const LARGEST_BYTES: usize = 3 << 20;

/// How cloud-init knows its formats, and then how cloudbase-init knows those for Windows.
const OPENINGS: [&str; 10] = [
    "#cloud-config",
    "#!",
    "## template: jinja",
    "#include",
    "#cloud-boothook",
    "#part-handler",
    "#ps1",
    "rem cmd",
    "<powershell>",
    "<script>",
];

/// The endings of names whose values are secrets.
const SECRET_NAMES: [&str; 9] =
    ["password", "passwd", "secret", "token", "authkey", "auth-key", "api_key", "secret_key", "access_key"];

/// The text without what an editor adds unseen, and would keep a guest from recognising or running it.
pub(super) fn cleaned(user_data: &UserData) -> String {
    user_data.text.trim_start_matches('\u{feff}').trim_start().replace("\r\n", "\n")
}

/// What cloud-init would make nothing of.
pub(crate) fn problems(user_data: &Sourced<UserData>) -> Vec<Diagnostic> {
    let error = |summary: &str, label: &str, help: &str| {
        vec![Diagnostic::error("bad-user-data", summary).at(user_data.origin, label).help(help)]
    };
    if user_data.value.text.len() > LARGEST_BYTES {
        let summary = format!("user data is larger than {} MiB", LARGEST_BYTES >> 20);
        return error(&summary, "this does not fit on a seed", "have the guest download large files");
    }
    let text = cleaned(&user_data.value).to_lowercase();
    if is_cloud_config(&text) {
        return yaml_problems(user_data);
    }
    if is_recognised(&text) {
        return Vec::new();
    }
    let squeezed = |line: &str| line.chars().filter(|c| c.is_alphanumeric() || *c == '#').collect::<String>();
    let (label, help) = match text.lines().position(|line| squeezed(line) == "#cloudconfig") {
        Some(0) => ("its first line is misspelt", "write exactly `#cloud-config`, with no space"),
        Some(_) => ("`#cloud-config` is not its first line", "move that line to the top"),
        None if text.is_empty() => ("it is empty", "start it with `#cloud-config`, or leave `user_data` out"),
        None => (
            "its first line does not say what it is",
            "start it with `#cloud-config`, or a script with `#!/bin/sh`; to read a file, write `{from_file: PATH}`",
        ),
    };
    error("cloud-init would ignore this user data", label, help)
}

fn is_cloud_config(lower_case: &str) -> bool {
    let rest = lower_case.strip_prefix("#cloud-config");
    rest.is_some_and(|rest| !rest.starts_with("-archive") && !rest.starts_with("-jsonp"))
}

fn is_recognised(text: &str) -> bool {
    let is_mime = text.lines().take_while(|line| !line.is_empty()).any(|line| line.starts_with("mime-version:"));
    // These two systems read a seed without cloud-init.
    let is_ignition = text.starts_with('{') && text.contains("\"ignition\"");
    let is_talos = text.lines().any(|line| line.starts_with("version: v1alpha1"));
    OPENINGS.iter().any(|opening| text.starts_with(opening)) || is_mime || is_ignition || is_talos
}

fn yaml_problems(user_data: &Sourced<UserData>) -> Vec<Diagnostic> {
    let text = user_data.value.text.as_str();
    let line = |offset: usize| text.bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1;
    let invalid = |label: String, help: &str| {
        let error = Diagnostic::error("bad-user-data", "cloud-init would ignore this user data");
        vec![error.at(user_data.origin, label).help(help)]
    };
    match drover_yaml::parse(text) {
        // cloud-init reads more of YAML than a fleet file may use.
        Err(error) if error.kind.is_limit() || matches!(error.kind, ErrorKind::UnknownTag | ErrorKind::ComplexKey) => {
            Vec::new()
        }
        Err(error) => invalid(format!("its line {} is not valid YAML", line(error.span.start)), error.kind.help()),
        Ok(document) => match document.root.as_ref().map(Node::value) {
            None | Some(Value::Null | Value::Map(_)) => {
                let repeated = |it: &drover_yaml::Duplicate| {
                    let label =
                        format!("its line {} repeats the key of line {}", line(it.again.start), line(it.first.start));
                    let warning =
                        Diagnostic::warning("repeated-user-data", "cloud-init would ignore part of this user data");
                    warning.at(user_data.origin, label).help("only the last one counts; join the two")
                };
                document.duplicates.first().map(repeated).into_iter().collect()
            }
            Some(_) => invalid("it is not a map".to_owned(), "after `#cloud-config`, write keys such as `packages:`"),
        },
    }
}

/// The names under its `users`, if it has that list. Its `user` counts as `default`.
pub(super) fn users(user_data: &UserData) -> Option<Vec<String>> {
    let text = Some(cleaned(user_data)).filter(|text| is_cloud_config(&text.to_lowercase()))?;
    let root = drover_yaml::parse(&text).ok()?.root?;
    let Value::List(users) = root.get("users")?.value() else { return None };
    let names = users.iter().filter_map(|user| user.get("name").unwrap_or(user).text());
    Some(names.chain(root.get("user").map(|_| "default")).map(str::to_owned).collect())
}

/// Whether the front end knows of a secret in it, or it plainly has one.
pub(crate) fn holds_secret(user_data: &UserData) -> bool {
    let text = user_data.text.to_lowercase().replace("lock_passwd", "").replace("nopasswd", "");
    let is_given = |name: &&str| {
        let mut rests = text.split(name).skip(1).map(|rest| rest.trim_start_matches(['"', '\'', ' ']));
        rests.any(|rest| rest.starts_with([':', '='])) || text.contains(&format!("--{name} "))
    };
    user_data.holds_secret
        || text.contains("private key")
        || text.contains("chpasswd")
        || SECRET_NAMES.iter().any(is_given)
}
