//! Writing property strings.

use crate::disk_size::DiskSize;
use crate::format::{Format, PropertySpec, Syntax};
use crate::properties::Properties;
use crate::text::is_blank;
use crate::value::ValueType;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Style {
    /// Reads back as the same properties, in every release that has them.
    Lossless,
    /// What the newest Proxmox prints, even where it could not read that back.
    Proxmox,
}

impl Format {
    /// Prints the default key, then the required properties, then the rest, each group by name.
    pub(crate) fn print(&self, properties: &Properties, style: Style) -> String {
        let mut rest = properties.clone();
        let leading = self.take_leading_item(&mut rest, style);
        let mut rest: Vec<_> = rest.iter().map(|(name, value)| (self.property(name), name, value)).collect();
        rest.sort_by_key(|(spec, ..)| !spec.is_some_and(PropertySpec::is_required));
        let rest = rest.into_iter().map(|(spec, name, value)| print_pair(spec, name, value, style));
        leading.into_iter().chain(rest).collect::<Vec<_>>().join(",")
    }

    fn take_leading_item(&self, rest: &mut Properties, style: Style) -> Option<String> {
        let name = self.default_key()?.name();
        let value = rest.remove(name)?;
        if let Some(partner) = self.key_alias(&value).and_then(|(_, partner)| rest.remove(partner.name())) {
            return Some(format!("{value}={partner}"));
        }
        let is_misread_bare = value.contains('=') || is_blank(&value);
        // A bare start-up order of 0 would be refused.
        let needs_name = self.syntax == Syntax::Startup || (is_misread_bare && style == Style::Lossless);
        Some(if needs_name { format!("{name}={value}") } else { value })
    }
}

fn print_pair(spec: Option<&PropertySpec>, name: &str, value: &str, style: Style) -> String {
    let (name, read_size): (_, fn(&str) -> Option<DiskSize>) = match style {
        Style::Lossless => (spec.and_then(|spec| spec.name_in_v8).unwrap_or(name), DiskSize::parse_exact),
        Style::Proxmox => (name, DiskSize::parse),
    };
    let is_size = spec.is_some_and(|spec| spec.value().value_type() == ValueType::DiskSize);
    match read_size(value).filter(|_| is_size) {
        Some(size) => format!("{name}={size}"),
        None => format!("{name}={value}"),
    }
}
