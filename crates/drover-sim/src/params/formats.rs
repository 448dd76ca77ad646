//! The named formats that no guest option has, and so `drover-schema` does not know.

use drover_schema::{Release, check_format, split_list};

use crate::cluster::{CONTENT_TYPES, all_privileges, is_name, is_token_name};

/// A test of whether a whole text fits a regular expression. As in Perl, a line break may follow.
macro_rules! like {
    ($($part:expr),+) => {
        |text: &str| {
            static PATTERN: std::sync::LazyLock<Result<regex::Regex, regex::Error>> =
                std::sync::LazyLock::new(|| regex::Regex::new(&["^(?:", $($part),+, ")\n?$"].concat()));
            PATTERN.as_ref().is_ok_and(|pattern| pattern.is_match(text))
        }
    };
}
pub(crate) use like;

const MAILBOX: &str = r"[\w+~-]+(\.[\w+~-]+)*";
const DOMAIN: &str = r"@[a-zA-Z0-9-]+(\.[a-zA-Z0-9-]+)*";
pub(crate) const USER: &str = r"[^\s:/]+@[A-Za-z][A-Za-z0-9._-]+";
pub(crate) const TOKEN: &str = r"![A-Za-z][A-Za-z0-9._-]+";

/// A name may end in `-list`, for several items, or in `-opt`, for one or none.
pub(super) fn check(name: &str, text: &str, release: Release) -> Result<(), String> {
    match (name.strip_suffix("-list"), name.strip_suffix("-opt")) {
        (Some(name), _) => split_list(text).try_for_each(|item| check(name, item, release)),
        (_, Some(name)) if super::is_true(text) => check(name, text, release),
        (_, Some(_)) => Ok(()),
        _ => match judge(name, text, release) {
            Some((true, _)) => Ok(()),
            Some((false, complaint)) => Err(format!("invalid format - {complaint}\n")),
            None => check_format(name, text).map_err(|invalid| invalid.to_string()),
        },
    }
}

/// Whether the text is valid, and what to say if it is not.
fn judge(name: &str, text: &str, release: Release) -> Option<(bool, String)> {
    let unlike = |what: &str| format!("value does not look like a valid {what}");
    Some(match name {
        "CIDR" => (is_network(text), unlike("CIDR network")),
        "email" => (like!(MAILBOX, DOMAIN)(text), unlike("email address")),
        "email-or-username" => (like!(MAILBOX, "(", DOMAIN, ")?")(text), unlike("email address or user name")),
        "mac-prefix" => (
            like!("(?i)[0-9a-f][02468ace](:[0-9a-f]{2}){0,2}(:[0-9a-f]?)?")(text),
            "value is not a valid unicast MAC address prefix".to_owned(),
        ),
        "pve-groupid" => (is_name(text), format!("group name '{text}' contains invalid characters")),
        "pve-ha-node" => (like!("[a-zA-Z0-9]([a-zA-Z0-9-]*[a-zA-Z0-9])?(:[0-9]+)?")(text), unlike("ha node")),
        "pve-ha-resource-id" => (like!(r"[a-z]+:\S+")(text), unlike("ha resource id")),
        "pve-ha-resource-or-vm-id" => (like!(r"[a-z]+:\S+|[0-9]+")(text), unlike("ha resource id")),
        "pve-priv" => (all_privileges(release).any(|known| known == text), format!("invalid privilege '{text}'")),
        "pve-realm" => (is_token_name(text), unlike("realm")),
        "pve-roleid" => (is_name(text), format!("role name '{text}' contains invalid characters")),
        "pve-storage-content" => {
            (text == "none" || CONTENT_TYPES.contains(&text), format!("invalid content type '{text}'"))
        }
        "pve-storage-path-in-property-string" => (
            like!("/[^;,=()](?s:.*)")(text),
            "Value does not look like a valid absolute path. These symbols are currently not allowed in path: ;,=()"
                .to_owned(),
        ),
        "pve-task-status-type" => (like!("(?i)ok|error|warning|unknown")(text), format!("invalid status '{text}'")),
        "pve-tokenid" => (like!(USER, TOKEN)(text), format!("value '{text}' does not look like a valid token ID")),
        "pve-userid" => match text.chars().count() {
            ..3 => (false, format!("user name '{text}' is too short")),
            length @ 65.. => (false, format!("user name '{text}' is too long ({length} > 64)")),
            _ => (like!(USER)(text), format!("value '{text}' does not look like a valid user name")),
        },
        "storage-pair" => match text.splitn(2, ':').find_map(|id| check_format("pve-storage-id", id).err()) {
            Some(invalid) if !matches!(text, "0" | "1") => {
                let reason = invalid.to_string().replace("invalid format - ", "");
                (false, format!("entry '{text}' contains invalid ID - {reason}\n"))
            }
            _ => (true, String::new()),
        },
        _ => return None,
    })
}

/// The formats of a guest's addresses take a network or one of a few words.
fn is_network(text: &str) -> bool {
    text.contains('/') && ["pve-ipv4-config", "pve-ipv6-config"].iter().any(|name| check_format(name, text).is_ok())
}
