//! Works out a guest's type when nothing on the cluster settles it.

use drover_schema::GuestKind;

use super::{Settings, read};
use crate::{ImageSource, Source, Sourced, WantedGuest};

/// The type that the guest's `type` or source gives.
pub(crate) fn stated_kind(guest: &WantedGuest) -> Option<Sourced<GuestKind>> {
    let of_template = || {
        let option = guest.options.iter().rfind(|option| option.key.value == "ostemplate")?;
        Some(Sourced::new(GuestKind::Lxc, option.key.origin))
    };
    let of_image = || {
        let source = guest.source.as_ref()?;
        let Source::Image(image) = &source.value else { return None };
        let name = match &image.source.value {
            ImageSource::Volume(name) | ImageSource::Url(name) => name.as_str(),
            ImageSource::File(path) => path.to_str()?,
        };
        let name = name.split(['?', '#']).next().unwrap_or_default().rsplit('/').next().unwrap_or_default();
        let is_archive = name.ends_with(".tar") || name.contains(".tar.");
        Some(Sourced::new(if is_archive { GuestKind::Lxc } else { GuestKind::Qemu }, source.origin))
    };
    guest.kind.clone().or_else(of_template).or_else(of_image)
}

/// The stated type, or else the one that makes more sense of the options. A tie goes to a VM, which needs no source.
pub(crate) fn infer_kind(guest: &WantedGuest) -> GuestKind {
    let errors = |kind| read(guest, kind, None).1.iter().filter(|problem| problem.is_error()).count();
    match stated_kind(guest) {
        Some(kind) => kind.value,
        None if errors(GuestKind::Lxc) < errors(GuestKind::Qemu) => GuestKind::Lxc,
        None => GuestKind::Qemu,
    }
}

/// Only the options of the guest's cards, and whether it is a template.
pub(crate) fn read_network(guest: &WantedGuest) -> Settings {
    let is_wanted = |name: &str| name.starts_with("net") || name.starts_with("ipconfig") || name == "template";
    let options = guest.options.iter().filter(|option| is_wanted(&option.key.value)).cloned().collect();
    let cards = WantedGuest { kind: stated_kind(guest), options, ..WantedGuest::new(guest.key.clone()) };
    read(&cards, infer_kind(&cards), None).0
}
