//! Sizes such as `32G`.

use std::fmt;

use crate::text::{chomp, is_digits};

/// Each unit with its power of two, largest first.
const UNITS: [(char, u32); 4] = [('T', 40), ('G', 30), ('M', 20), ('K', 10)];

/// A size in bytes. It displays in the largest unit that divides it, so zero is `0T`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct DiskSize(u64);

impl DiskSize {
    /// Reads bytes, or a number with `K`, `M`, `G` or `T` and perhaps `iB`. Part of a byte is dropped.
    ///
    /// Gives `None` for anything else, and for a size beyond 64 bits.
    pub fn parse(text: &str) -> Option<Self> {
        Self::measure(text).map(|(size, _)| size)
    }

    /// The size of so many bytes.
    pub const fn from_bytes(bytes: u64) -> Self {
        Self(bytes)
    }

    /// The size in bytes.
    pub const fn bytes(self) -> u64 {
        self.0
    }

    /// Like [`Self::parse`], unless that would drop part of a byte.
    pub(crate) fn parse_exact(text: &str) -> Option<Self> {
        Self::measure(text).and_then(|(size, is_exact)| is_exact.then_some(size))
    }

    fn measure(text: &str) -> Option<(Self, bool)> {
        let (number, unit) = number_and_unit(text)?;
        if is_digits(number) {
            return Some((Self(number.parse::<u64>().ok()?.checked_mul(unit)?), true));
        }
        // Floating point, so that fractions round as they do in Proxmox.
        let bytes = number.parse::<f64>().ok()? * unit as f64;
        (bytes < u64::MAX as f64).then_some((Self(bytes as u64), bytes.fract() == 0.0))
    }
}

/// Whether the text is written like a size, however large.
pub(crate) fn is_disk_size(text: &str) -> bool {
    number_and_unit(text).is_some()
}

fn number_and_unit(text: &str) -> Option<(&str, u64)> {
    let text = chomp(text);
    let short = text.strip_suffix("iB").unwrap_or(text);
    let with_unit = UNITS.iter().find_map(|&(letter, power)| Some((short.strip_suffix(letter)?, 1 << power)));
    let (number, unit) = with_unit.unwrap_or((text, 1));
    number.splitn(2, '.').all(is_digits).then_some((number, unit))
}

impl fmt::Display for DiskSize {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&match UNITS.iter().find(|&&(_, power)| self.0.trailing_zeros() >= power) {
            Some((letter, power)) => format!("{}{letter}", self.0 >> power),
            None => self.0.to_string(),
        })
    }
}
