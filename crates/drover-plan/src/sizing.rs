//! How much memory and how many CPUs a guest has.

use drover_schema::{GuestKind, lookup};

use crate::config::properties_of;

/// What a `memory` option of either type stands for, or the lack of one. `None` if it cannot be read.
pub(crate) fn mebibytes(memory: Option<&str>) -> Option<u64> {
    let text = memory.or(lookup(GuestKind::Qemu, "memory")?.value().default())?;
    properties_of(GuestKind::Qemu, "memory", text)?.get("current")?.parse().ok()
}

/// The same for adding up, where what cannot be read counts as the default.
pub(crate) fn memory_bytes(memory: Option<&str>) -> u64 {
    mebibytes(memory).or_else(|| mebibytes(None)).unwrap_or_default().saturating_mul(1 << 20)
}

/// Those of a VM whose options `get` gives.
pub(crate) fn cpus<'a>(get: impl Fn(&str) -> Option<&'a str>) -> Option<u64> {
    let count = |key| get(key).map_or(Some(1), |text| text.parse::<u64>().ok());
    count("sockets")?.checked_mul(count("cores")?)
}
