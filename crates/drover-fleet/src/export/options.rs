//! Decides what an exported file says of each stored option.

use drover_plan::Mark;
use drover_plan::internal::{Seed, index_tag};
use drover_schema::{GuestKind, OptionSpec, Release, Role, ValueType, lookup, split_list};
use percent_encoding::percent_decode_str;

use super::ExistingGuest;
use crate::evaluate::REFERENCE_KEYS;
use crate::secrets::looks_secret;

/// Options and families in the order in which people look for them. The others follow by name.
const ORDER: &str = "template name hostname description tags ostype arch unprivileged features machine bios cpu \
                     sockets cores memory balloon swap boot scsihw rootfs mp scsi virtio sata ide efidisk tpmstate \
                     unused net ipconfig nameserver searchdomain ciuser cipassword sshkeys";

/// One option in the file.
pub(super) struct Exportable {
    pub(super) key: String,
    pub(super) form: Form,
    /// What is left out of it, and why.
    pub(super) remark: Option<String>,
}

pub(super) enum Form {
    Text(String),
    Switch(bool),
    List(Vec<String>),
    /// Proxmox's text, under `raw`.
    Raw(String),
    LeftOut,
}

/// The guest's options in their order, without those that Proxmox makes up and a name that `key` gives.
pub(super) fn of(fleet: &str, key: &str, guest: &ExistingGuest) -> Vec<Exportable> {
    let mut stored: Vec<_> = guest.options.iter().map(|(key, text)| (key.as_str(), text.as_str())).collect();
    stored.retain(|option| *option != (guest.kind.name_option(), key));
    // A container that says nothing is privileged, while a file that says nothing asks for the opposite.
    if guest.kind == GuestKind::Lxc && !guest.options.contains_key("unprivileged") {
        stored.push(("unprivileged", "0"));
    }
    stored.sort_by_key(|(key, _)| rank(key));
    stored.into_iter().filter_map(|(key, text)| option(fleet, guest, key, text)).collect()
}

fn rank(key: &str) -> (usize, &str, usize, &str) {
    let family = key.trim_end_matches(|each: char| each.is_ascii_digit());
    (ORDER.split(' ').position(|known| known == family).unwrap_or(usize::MAX), family, key.len(), key)
}

fn option(fleet: &str, guest: &ExistingGuest, key: &str, text: &str) -> Option<Exportable> {
    let mut remark = None;
    let mut left_out = |why: String| {
        remark = Some(why);
        Form::LeftOut
    };
    let form = match (key, lookup(guest.kind, key)) {
        _ if text.trim().is_empty() => return None,
        ("cipassword", _) => left_out("cipassword is set, and cannot be read back; it stays as it is".to_owned()),
        _ if looks_secret(key) => left_out(format!("{key} is left out, as it may be a secret")),
        _ if key.starts_with("unused") => left_out(format!("{key}: {text} is detached, and stays as it is")),
        _ if !is_option_name(key) => left_out(format!("{key} is left out, as a fleet file cannot name it")),
        (_, Some(spec)) if spec.role() == Role::Managed => return None,
        ("lock", _) => return None,
        ("vmgenid", _) if text != "0" => return None,
        ("template", _) if text == "0" => return None,
        ("description", _) => Form::Text(Some(Mark::notes(text)).filter(|notes| !notes.is_empty())?),
        ("tags", _) => {
            let index = [Some(fleet.to_owned()), guest.fleet()].map(|fleet| fleet.as_deref().map(index_tag));
            list(split_list(text).filter(|tag| !index.contains(&Some(tag.to_ascii_lowercase()))))?
        }
        ("sshkeys", _) => list(percent_decode_str(text).decode_utf8_lossy().lines().map(str::trim))?,
        ("env", Some(_)) => list(text.split('\0'))?,
        ("smbios1", _) => {
            let written: Vec<_> = items(text).filter(|item| !item.starts_with("uuid=")).collect();
            written.iter().any(|item| !item.starts_with("base64=")).then(|| Form::Text(written.join(",")))?
        }
        (_, Some(spec)) if spec.is_volume() => return Some(volume(key, spec, text)),
        (_, Some(spec)) if spec.value().value_type() == ValueType::Boolean && matches!(text, "0" | "1") => {
            Form::Switch(text == "1")
        }
        (_, Some(spec)) if spec.role() == Role::Config => Form::Text(text.to_owned()),
        _ => Form::Raw(text.to_owned()),
    };
    Some(Exportable { key: key.to_owned(), form, remark })
}

/// Whether the loader would take `key` for nothing but the name of an option.
pub(super) fn is_option_name(key: &str) -> bool {
    key.starts_with(|first: char| first.is_ascii_alphabetic())
        && key.chars().all(|each| each.is_ascii_alphanumeric() || "_-.".contains(each))
        && !REFERENCE_KEYS.contains(&key)
}

fn list<'a>(items: impl Iterator<Item = &'a str>) -> Option<Form> {
    let items: Vec<_> = items.filter(|item| !item.is_empty()).map(str::to_owned).collect();
    (!items.is_empty()).then_some(Form::List(items))
}

fn items(text: &str) -> impl Iterator<Item = &str> {
    text.split(',').filter(|item| !item.trim().is_empty())
}

/// A volume is never `raw`, where nothing would keep a new guest from taking it. It loses what drover would refuse.
fn volume(key: &str, spec: &OptionSpec, text: &str) -> Exportable {
    let key = key.to_owned();
    if items(text).any(|item| Seed::owner(item.trim_start_matches("file=")).is_some()) {
        let remark = format!("{key} holds the `user_data`, which cannot be read back; it stays as it is");
        return Exportable { key, form: Form::LeftOut, remark: Some(remark) };
    }
    let is_writable = |item: &&str| {
        let Some((name, value)) = item.split_once('=') else { return true };
        let property = spec.format().and_then(|format| format.property(name));
        let is_valid_in = |release| property.is_some_and(|it| it.value().validate(value, release).is_ok());
        !matches!(name, "bps" | "bps_rd" | "bps_wr") && [Release::V8, Release::LATEST].into_iter().any(is_valid_in)
    };
    // The size of a disc is that of its ISO.
    let is_disc = items(text).any(|item| item == "media=cdrom");
    let (kept, refused): (Vec<_>, Vec<_>) =
        items(text).filter(|item| !(is_disc && item.starts_with("size="))).partition(is_writable);
    let remark = (!refused.is_empty()).then(|| format!("{key} also has {}, which stays as it is", refused.join(",")));
    Exportable { key, form: Form::Text(kept.join(",")), remark }
}
