//! Properties that hold for every option, tried on generated text. The seed is fixed.
#![cfg(test)]

use drover_schema::{
    DiskSize, Format, GuestKind, OptionSpec, Properties, Release, ValueType, check_format, lookup, options, split_list,
};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed, TestRunner};

/// Enough to give every property of every option a valid value.
#[rustfmt::skip]
const VALUES: &[&str] = &[
    "0", "1", "2", "40", "512", "1500", "0660", "0.5", "4G", "1024M", "1.5T", "0.1K", "c", "eth0", "scsi0;net0", "1;2",
    "local:8", "local:iso/a=b.iso", "/dev/sdb", "/srv/a b", "dhcp", "192.0.2.1", "192.0.2.9/24", "2001:db8::1",
    "02:00:00:00:00:01", "0000:0b:00.0", "0x1234", "0x0123456789abcdef", "spice", "host", "q35", "+aes", "YQ==", "9.2",
    "noatime", "passthrough", "01234567-89ab-cdef-0123-456789abcdef",
];
#[rustfmt::skip]
const ODDITIES: &[&str] = &[
    "", " ", "\n", "\0", "=", ",", ";", ":", "/", "..", "%", "-", "é", "٣", "\u{2028}", "yes", "Off", "1e999", "NaN",
    "-0", "iB", "99999999999999999999999999T", "18446744073709551616",
];

fn for_all<S: Strategy>(cases: u32, inputs: S, holds: impl Fn(S::Value) -> Result<(), TestCaseError>) {
    let config = Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    TestRunner::new(config).run(&inputs, holds).unwrap();
}

fn every_option() -> impl Iterator<Item = &'static OptionSpec> {
    options(GuestKind::Qemu).chain(options(GuestKind::Lxc))
}

/// Printing may choose another unit for a size.
fn in_bytes(format: &Format, properties: &Properties) -> Properties {
    let convert = |(name, value): (&str, &str)| {
        let is_size = format.property(name).is_some_and(|spec| spec.value().value_type() == ValueType::DiskSize);
        let size = DiskSize::parse(value).filter(|_| is_size);
        (name.to_owned(), size.map_or_else(|| value.to_owned(), |size| size.bytes().to_string()))
    };
    properties.iter().map(convert).collect()
}

fn valid_properties(format: &'static Format) -> impl Strategy<Value = Properties> {
    let one = |property: &'static drover_schema::PropertySpec| {
        let candidates = if let ValueType::Choice(choices) = property.value().value_type() { choices } else { VALUES };
        let valid: Vec<_> = candidates.iter().filter(|v| property.value().validate(v, Release::V9).is_ok()).collect();
        assert!(!valid.is_empty(), "no sample suits {}", property.name());
        proptest::option::of(select(valid).prop_map(|value| (property.name().to_owned(), (*value).to_owned())))
    };
    format.properties().map(one).collect::<Vec<_>>().prop_map(|pairs| pairs.into_iter().flatten().collect())
}

/// Items made of the option's own words, so that many texts get past the first check.
fn plausible_text(option: &'static OptionSpec) -> impl Strategy<Value = String> {
    let (mut keys, mut values) = (vec![""], [VALUES, ODDITIES].concat());
    for property in option.format().into_iter().flat_map(Format::properties) {
        keys.extend(property.aliases().chain([property.name()]));
        if let ValueType::Choice(choices) = property.value().value_type() {
            values.extend(choices.iter().take(4));
            keys.extend(choices.first());
        }
    }
    let item = (select(keys), any::<bool>(), select(values), select(ODDITIES), any::<Index>()).prop_map(
        |(key, is_bare, value, oddity, dice)| {
            let tail = if dice.index(4) == 0 { oddity } else { "" };
            if is_bare { format!("{value}{tail}") } else { format!("{key}={value}{tail}") }
        },
    );
    vec(item, 0..4).prop_map(|items| items.join(","))
}

#[test]
fn printed_properties_read_back_the_same() {
    for (option, format) in every_option().filter_map(|option| Some((option, option.format()?))) {
        for_all(64, valid_properties(format), |properties| {
            let text = option.print(&properties);
            prop_assert_eq!(in_bytes(format, &format.split(&text)?), in_bytes(format, &properties), "{}", text);
            Ok(())
        });
    }
}

#[test]
fn accepted_text_keeps_its_meaning_when_printed() {
    for (option, format) in every_option().filter_map(|option| Some((option, option.format()?))) {
        for_all(500, plausible_text(option), |text| {
            let Some(properties) = option.parse(&text).ok().filter(|found| !found.is_empty()) else { return Ok(()) };
            let printed = option.print(&properties);
            let again = option.parse(&printed).map(|again| in_bytes(format, &again));
            prop_assert_eq!(again, Ok(in_bytes(format, &properties)), "{} printed as {:?}", option.name(), printed);
            Ok(())
        });
    }
}

#[test]
fn any_text_gets_a_verdict_and_never_a_panic() {
    for option in every_option() {
        for_all(100, prop_oneof![plausible_text(option), any::<String>()], |text| {
            let is_valid = [Release::V8, Release::V9].map(|release| option.validate(&text, &text, release).is_ok());
            prop_assert!(option.parse(&text).is_ok() || !is_valid[1], "{} is valid but unreadable", option.name());
            if let Ok(properties) = option.interpret(&text, &text) {
                option.reprint(&properties);
            }
            if let Some(Ok(properties)) = option.format().map(|format| format.split(&text)) {
                option.print(&properties);
            }
            prop_assert!(split_list(&text).all(|item| text.contains(item)));
            prop_assert!(check_format("pve-vmid", &text).is_err() || text.trim_end().parse::<u32>().is_ok());
            let key = format!("net{text}");
            prop_assert!(lookup(GuestKind::Qemu, &key).is_none_or(|found| found.name() == "net"));
            Ok(())
        });
    }
}

#[test]
fn a_size_reads_back_from_its_display() {
    for_all(1000, (any::<u64>(), 0..64u32), |(bits, shift)| {
        let size = DiskSize::from_bytes(bits << shift);
        prop_assert_eq!(DiskSize::parse(&size.to_string()), Some(size));
        Ok(())
    });
}
