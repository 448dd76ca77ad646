//! A user's TOTP secret and recovery keys.

use std::collections::BTreeMap;

use aws_lc_rs::hmac;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

const PERIOD: u64 = 30;
/// This many wrong codes in a row lock TOTP, until a recovery key or an administrator unlocks it.
const MOST_FAILURES: u32 = 8;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct SecondFactor {
    pub(crate) totp: Option<Totp>,
    /// The unused ones, by their number.
    pub(crate) recovery_keys: BTreeMap<usize, String>,
    failures: u32,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Totp {
    secret: Vec<u8>,
    /// The period of the last code accepted. No code counts twice.
    last_period: u64,
}

impl Totp {
    pub(crate) fn from_base32(text: &str) -> Option<Self> {
        let text = text.trim_end_matches('=').to_ascii_uppercase();
        let secret = data_encoding::BASE32_NOPAD.decode(text.as_bytes()).ok().filter(|secret| !secret.is_empty())?;
        Some(Self { secret, last_period: 0 })
    }

    /// RFC 6238, with six digits.
    fn code(&self, period: u64) -> Option<String> {
        let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, &self.secret), &period.to_be_bytes());
        let offset = usize::from(tag.as_ref().last()? & 0xf);
        let number = u32::from_be_bytes(*tag.as_ref().get(offset..)?.first_chunk()?) & 0x7fff_ffff;
        Some(format!("{:06}", number % 1_000_000))
    }

    /// The period that a code belongs to. A clock may be one period off.
    pub(crate) fn period_of(&self, code: &str, now: u64) -> Option<u64> {
        let present = now / PERIOD;
        (present.saturating_sub(1)..=present + 1).find(|period| self.code(*period).as_deref() == Some(code))
    }
}

impl SecondFactor {
    pub(crate) fn is_unset(&self) -> bool {
        self.totp.is_none() && self.recovery_keys.is_empty()
    }

    pub(crate) fn is_locked(&self) -> bool {
        self.failures >= MOST_FAILURES
    }

    pub(crate) fn unlock(&mut self) {
        self.failures = 0;
    }

    /// What a login may answer with.
    pub(crate) fn challenge(&self) -> Value {
        let totp = self.totp.as_ref().map(|_| ("totp", json!(true)));
        let keys = Vec::from_iter(self.recovery_keys.keys());
        totp.into_iter().chain((!keys.is_empty()).then(|| ("recovery", json!(keys)))).collect()
    }

    /// Checks `totp:123456` or `recovery:...`, and uses it up.
    pub(crate) fn accepts(&mut self, response: &str, now: u64) -> bool {
        let is_locked = self.is_locked();
        let is_right = match (response.split_once(':'), &mut self.totp) {
            (Some(("totp", code)), Some(totp)) if !is_locked => {
                self.failures += 1;
                let fresh = totp.period_of(code, now).filter(|period| *period > totp.last_period);
                fresh.map(|period| totp.last_period = period).is_some()
            }
            (Some(("recovery", key)), _) => self.recovery_keys.extract_if(.., |_, it| it == key).count() > 0,
            _ => false,
        };
        if is_right {
            self.unlock();
        }
        is_right
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_code_from_the_rfc_counts_once_and_only_near_its_time() {
        let totp = Totp::from_base32("GEZDGNBVGY3TQOJQGEZDGNBVGY3TQOJQ");
        let mut factor = SecondFactor { totp, ..SecondFactor::default() };
        let tries = [1_111_111_109 + 60, 1_111_111_109 + 30, 1_111_111_109];
        assert_eq!(tries.map(|now| factor.accepts("totp:081804", now)), [false, true, false]);
    }
}
