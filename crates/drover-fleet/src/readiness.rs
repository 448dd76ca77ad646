//! Reads `wait` and `connection`.

use std::time::Duration;

use drover_plan::{Access, Condition, Diagnostic, Jump, Protocol, Sourced, Wait, is_plain_word};

use crate::evaluate::Scope;
use crate::item::{Content, Field, Item};
use crate::reader::Reader;
use crate::report::{Outcome, all};
use drover_plan::internal::boolean;

pub(crate) const WAIT_KEYS: [&str; 6] = ["for", "port", "timeout", "cidr", "ignore_cidr", "protocol"];
pub(crate) const CONNECTION_KEYS: [&str; 8] = ["via", "host", "port", "user", "key", "password", "sudo", "jump"];
const LONGEST_TIMEOUT: Duration = Duration::from_secs(7 * 24 * 3600);

/// Lays one layer's `wait` over that of the weaker ones. `null` and `false` take those back.
pub(crate) fn wait(
    reader: &mut Reader<'_>,
    field: &Field,
    scope: &Scope,
    weaker: Option<Sourced<Wait>>,
) -> Outcome<Option<Sourced<Wait>>> {
    let value = reader.evaluate(&field.value, scope)?;
    if value.is_null() || value.text().and_then(boolean) == Some(false) {
        return Ok(None);
    }
    let mut wait = weaker.map_or_else(|| Wait::new(Condition::Address), |weaker| weaker.value);
    match &value.content {
        Content::Map(fields) => _ = all(fields.iter().map(|field| wait_property(reader, field, &mut wait)))?,
        _ => wait.condition = condition(reader, &value)?,
    }
    Ok(Some(Sourced::new(wait, value.origin)))
}

fn wait_property(reader: &mut Reader<'_>, field: &Field, wait: &mut Wait) -> Outcome<()> {
    let what = &format!("`{}`", field.name());
    match field.name() {
        "for" => wait.condition = condition(reader, &field.value)?,
        "timeout" => wait.timeout = timeout(reader, &field.value)?,
        "protocol" => {
            wait.choice.protocol = Some(parsed(reader, &field.value, what, "write `ipv4` or `ipv6`", Protocol::parse)?)
        }
        name @ ("cidr" | "ignore_cidr") => {
            for network in reader.words(&field.value, what)? {
                if !if name == "cidr" { wait.choice.allow(&network.value) } else { wait.choice.ignore(&network.value) }
                {
                    return Err(reader.bad_value(
                        &network,
                        what,
                        "write a network, such as 192.0.2.0/24, or a list of them",
                    ));
                }
            }
        }
        "port" => wait.condition = Condition::Port(parsed(reader, &field.value, what, PORT_HELP, port)?),
        _ => {
            return Err(reader.unknown_key(
                field,
                "`wait`",
                &WAIT_KEYS,
                "it takes `for` or `port`, `timeout`, `cidr`, `ignore_cidr` and `protocol`",
            ));
        }
    }
    Ok(())
}

const PORT_HELP: &str = "write a number from 1 to 65535";

fn port(text: &str) -> Option<u16> {
    text.trim().parse().ok().filter(|port| *port > 0)
}

fn condition(reader: &mut Reader<'_>, item: &Item) -> Outcome<Condition> {
    parsed(reader, item, "`wait`", "write `address`, `ssh`, `cloud-init` or `port:N`", |text| {
        match text.to_ascii_lowercase().replace('_', "-").as_str() {
            "address" => Some(Condition::Address),
            "ssh" => Some(Condition::Ssh),
            "cloud-init" | "cloudinit" => Some(Condition::CloudInit),
            other => port(other.strip_prefix("port:")?).map(Condition::Port),
        }
    })
}

/// A bare number counts seconds.
pub(crate) fn timeout(reader: &mut Reader<'_>, item: &Item) -> Outcome<Duration> {
    parsed(reader, item, "`timeout`", "write a time such as 90s, 10m or 1h, of a week at most", |text| {
        let time = text.parse().map(Duration::from_secs).ok().or_else(|| humantime::parse_duration(text).ok());
        time.filter(|time| !time.is_zero() && *time <= LONGEST_TIMEOUT)
    })
}

pub(crate) fn switch(reader: &mut Reader<'_>, item: &Item, what: &str) -> Outcome<bool> {
    parsed(reader, item, what, "write `true` or `false`", boolean)
}

pub(crate) fn parsed<T>(
    reader: &mut Reader<'_>,
    item: &Item,
    what: &str,
    help: &str,
    parse: impl FnOnce(&str) -> Option<T>,
) -> Outcome<T> {
    let word = reader.word(item, what)?;
    parse(&word.value).ok_or_else(|| reader.bad_value(&word, what, help))
}

/// Lays one layer's `connection` over that of the weaker ones.
pub(crate) fn connection(reader: &mut Reader<'_>, field: &Field, scope: &Scope, access: &mut Access) -> Outcome<()> {
    // An inventory must not need a password, which is only fetched with the map that it is in.
    let mut written = field.value.clone();
    if reader.inputs.identities_only && written.field("password").is_some() {
        written.content = Content::Map(written.fields().iter().filter(|it| it.name() != "password").cloned().collect());
    }
    let value = reader.evaluate(&written, scope)?;
    if value.is_null() {
        *access = Access::default();
    }
    access.is_stated = !value.is_null();
    all(reader.map(&value, "`connection`")?.iter().map(|field| connection_property(reader, field, access))).map(drop)
}

fn connection_property(reader: &mut Reader<'_>, field: &Field, access: &mut Access) -> Outcome<()> {
    let (what, value) = (&format!("`{}`", field.name()), Some(&field.value).filter(|_| !field.is_withdrawal()));
    let mut word = |help, is_sound: fn(&str) -> bool| {
        value.map(|value| parsed(reader, value, what, help, |text| is_sound(text).then(|| text.to_owned()))).transpose()
    };
    match field.name() {
        "via" => {
            access.is_by_agent =
                word("write `ssh` or `agent`", |it| matches!(it, "ssh" | "agent"))?.is_some_and(|it| it == "agent")
        }
        "host" => {
            access.host =
                word("write a name or an address", |it| is_plain_word(it) || it.parse::<std::net::IpAddr>().is_ok())?
        }
        "user" => access.user = word("use letters, digits and `._-@`", is_plain_word)?,
        "port" => access.port = word(PORT_HELP, |it| port(it).is_some())?.as_deref().and_then(port),
        "jump" => {
            access.jump =
                word("write `[user@]host[:port]`", |it| Jump::parse(it).is_some())?.as_deref().and_then(Jump::parse)
        }
        "sudo" => access.sudo = value.map(|value| switch(reader, value, what)).transpose()?.unwrap_or_default(),
        "password" => {
            access.password =
                value.map(|value| crate::options::scalar(reader, value, what)).transpose()?.map(|it| it.value)
        }
        "key" => access.key = value.map(|value| key_file(reader, value)).transpose()?,
        _ => {
            let known = "it takes `via`, `host`, `port`, `user`, `key`, `password`, `sudo` and `jump`";
            return Err(reader.unknown_key(field, "`connection`", &CONNECTION_KEYS, known));
        }
    }
    Ok(())
}

fn key_file(reader: &mut Reader<'_>, value: &Item) -> Outcome<std::path::PathBuf> {
    let written = reader.word(value, "`key`")?;
    if written.value.contains("PRIVATE KEY") || written.value.ends_with(".pub") {
        let problem = Diagnostic::error("bad-value", "`key` takes the path of a private key")
            .at(written.origin, "this is not one");
        return Err(reader.report.add(problem.help("write a path such as `~/.ssh/id_ed25519`")));
    }
    reader.existing_file(&written)
}
