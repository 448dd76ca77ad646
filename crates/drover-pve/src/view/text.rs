//! The pieces that all views share: escaping, colours, tables and a few words.

use anstyle::{AnsiColor, Style};
use comfy_table::{Table, presets};
use drover_schema::GuestKind;

pub(super) const PLAIN: Style = Style::new();
pub(super) const BOLD: Style = Style::new().bold();
pub(super) const DIM: Style = Style::new().dimmed();
pub(super) const GOOD: Style = AnsiColor::Green.on_default();
pub(super) const NOTABLE: Style = AnsiColor::Yellow.on_default();
pub(super) const BAD: Style = AnsiColor::Red.on_default();

/// Whether a terminal would act on the character, or let it reorder the text around it.
pub(super) fn is_active(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// The text as one harmless line.
pub(super) fn escaped(text: &str) -> String {
    let mut harmless = String::with_capacity(text.len());
    for character in text.chars() {
        if is_active(character) { harmless.extend(character.escape_default()) } else { harmless.push(character) }
    }
    harmless
}

/// Like [`escaped`], but lines stay lines.
pub(super) fn escaped_lines(text: &str) -> String {
    text.lines().map(escaped).collect::<Vec<_>>().join("\n")
}

/// Escapes the text and gives it a style.
pub(super) fn painted(style: Style, text: &str) -> String {
    format!("{style}{}{style:#}", escaped(text))
}

/// Columns of escaped cells under a header, with no frame, so that `grep` and `awk` can read them.
pub(super) fn table<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(header);
    table.add_rows(rows.into_iter().map(|row| row.map(|cell| escaped(&cell))));
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    let styles = [BOLD].into_iter().chain(std::iter::repeat(PLAIN));
    table.lines().zip(styles).map(|(line, style)| format!("{style}{}{style:#}\n", line.trim_end())).collect()
}

/// A table's cell for something that may be missing.
pub(super) fn cell(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).filter(|text| !text.is_empty()).unwrap_or_else(|| "-".to_owned())
}

/// The width of a column that holds these texts, once escaped. One very long text does not widen it for all.
pub(super) fn column_width<T: AsRef<str>>(texts: impl IntoIterator<Item = T>) -> usize {
    const WIDEST: usize = 40;
    texts.into_iter().map(|text| escaped(text.as_ref()).chars().count()).max().unwrap_or_default().min(WIDEST)
}

pub(super) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Such as `3 created, 1 failed`. What did not occur is left out.
pub(super) fn tally<'a>(counts: impl IntoIterator<Item = (usize, &'a str)>) -> String {
    let occurring = counts.into_iter().filter(|(count, _)| *count > 0);
    occurring.map(|(count, what)| format!("{count} {what}")).collect::<Vec<_>>().join(", ")
}

/// Such as `VM 48213 on pve1`, as far as that is known.
pub(super) fn whereabouts(kind: Option<GuestKind>, vmid: Option<u32>, node: Option<&str>) -> String {
    let noun = match kind {
        Some(GuestKind::Qemu) => "VM",
        Some(GuestKind::Lxc) => "container",
        None => "guest",
    };
    let (vmid, node) = (vmid.map(|vmid| format!(" {vmid}")), node.map(|node| format!(" on {node}")));
    format!("{noun}{}{}", vmid.unwrap_or_default(), node.unwrap_or_default())
}

/// Such as `2048 -> 4096`.
pub(super) fn transition(old: Option<&str>, new: Option<&str>) -> String {
    let side = |value| match value {
        None => "(none)",
        Some("") => "(empty)",
        Some(text) => text,
    };
    format!("{} -> {}", side(old), side(new))
}

/// The end of a summary, so that output that was saved to a file still says it.
pub(super) fn simulated_suffix(is_simulated: bool) -> &'static str {
    if is_simulated { " (simulated)" } else { "" }
}

/// Such as `2G` or `1.5T`, in powers of two as Proxmox counts.
pub(super) fn size(bytes: u64) -> String {
    let units = [("T", 40), ("G", 30), ("M", 20), ("K", 10)];
    let (unit, power) = units.into_iter().find(|(_, power)| bytes >> power > 0).unwrap_or(("B", 0));
    let number = format!("{:.1}", bytes as f64 / (1_u64 << power) as f64);
    format!("{}{unit}", number.trim_end_matches(".0"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_what_a_terminal_would_act_on_and_nothing_else() {
        assert_eq!(escaped("a\u{1b}[2J\r\n\u{9b}\u{202e}b"), r"a\u{1b}[2J\r\n\u{9b}\u{202e}b");
        assert_eq!(escaped(r#"Büro "東京" C:\x"#), r#"Büro "東京" C:\x"#);
    }

    #[test]
    fn sizes_take_the_largest_unit_that_they_fill() {
        let sizes = [0, 1023, 100 << 20, 3 << 29, 2 << 40, u64::MAX].map(size);
        assert_eq!(sizes, ["0B", "1023B", "100M", "1.5G", "2T", "16777216T"]);
    }
}
