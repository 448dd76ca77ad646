//! The order in which a key tries VMIDs. Reruns and other releases must aim at the same ones, so it never changes.

use std::ops::RangeInclusive;

use sha2::{Digest, Sha256};

/// How many taken ids a key passes before its range counts as full.
pub(crate) const LONGEST_WALK: usize = 1024;
const LAST_VMID: u64 = *drover_schema::VMIDS.end() as u64;

/// Every id of a range once, from a start and by a stride that the fleet and key decide.
#[derive(Clone, Debug)]
pub(crate) struct Candidates {
    first: u64,
    count: u64,
    offset: u64,
    stride: u64,
    left: u64,
}

impl Candidates {
    pub(crate) fn new(fleet: &str, key: &str, range: &RangeInclusive<u32>) -> Self {
        let first = u64::from(*range.start());
        let left = (u64::from(*range.end()) + 1).saturating_sub(first);
        let count = left.max(1);
        let hash = Sha256::digest(format!("drover-vmid-1\0{fleet}\0{key}"));
        let word =
            |index: usize| hash.iter().skip(index * 8).take(8).fold(0, |word, &byte| word << 8 | u64::from(byte));
        let stride = (word(1) % count..).find(|&stride| gcd(stride, count) == 1).unwrap_or(1);
        Self { first, count, offset: word(0) % count, stride, left }
    }

    /// Every id from `first` up, as Proxmox hands them out.
    pub(crate) fn ascending(first: u32) -> Self {
        let left = (LAST_VMID + 1).saturating_sub(first.into());
        Self { first: first.into(), count: left.max(1), offset: 0, stride: 1, left }
    }
}

impl Iterator for Candidates {
    type Item = u32;

    fn next(&mut self) -> Option<u32> {
        self.left = self.left.checked_sub(1)?;
        let vmid = self.first + self.offset;
        self.offset = (self.offset + self.stride) % self.count;
        vmid.try_into().ok()
    }
}

fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Frozen, and worked out apart from this code, from the description in `docs/formats.md`.
    #[test]
    fn the_order_is_the_released_one() {
        let first = |fleet, key, range| Candidates::new(fleet, key, &range).take(3).collect::<Vec<_>>();
        assert_eq!(first("shop", "web-1", 10_000..=99_999), [29207, 10600, 81993]);
        assert_eq!(first("shop", "db", 10_000..=99_999), [23431, 35718, 48005]);
        assert_eq!(first("läb", "db", 100..=199), [118, 157, 196]);
    }

    #[test]
    fn every_id_comes_once() {
        for last in 99..160 {
            let mut ids: Vec<u32> = Candidates::new("shop", "db", &(100..=last)).collect();
            ids.sort_unstable();
            assert_eq!(ids, (100..=last).collect::<Vec<_>>());
        }
    }
}
