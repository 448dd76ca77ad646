//! Passwords, token secrets and tickets. None of them comes from the seed, which anyone can know.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use sha2::{Digest, Sha256};

const TICKET_LIFETIME: u64 = 7200;

fn random_bytes() -> [u8; 16] {
    let mut bytes = fastrand::u128(..).to_le_bytes();
    // Should the system have no randomness to give, the weaker bytes above remain.
    let _ = rustls::crypto::aws_lc_rs::default_provider().secure_random.fill(&mut bytes);
    bytes
}

pub(crate) fn new_password() -> String {
    hex::encode(random_bytes())
}

pub(crate) fn new_recovery_key() -> String {
    random_bytes().chunks(2).take(4).map(hex::encode).collect::<Vec<_>>().join("-")
}

pub(crate) fn new_token_secret() -> String {
    uuid(u128::from_le_bytes(random_bytes()))
}

/// A version 4 UUID made of these random bits.
pub(crate) fn uuid(bits: u128) -> String {
    let field = |shift: u32, width: u32| (bits >> shift) & ((1 << width) - 1);
    let variant = 0x8000 | field(48, 14);
    format!("{:08x}-{:04x}-4{:03x}-{variant:04x}-{:012x}", field(96, 32), field(80, 16), field(64, 12), field(0, 48))
}

/// Signs tickets and CSRF tokens, so that none has to be remembered. A new one ends all that went before.
pub(crate) struct Signer([u8; 16]);

impl Signer {
    pub(crate) fn new() -> Self {
        Self(random_bytes())
    }

    fn sign(&self, text: &str) -> impl AsRef<[u8]> + use<> {
        Sha256::new().chain_update(text).chain_update(self.0).finalize()
    }

    pub(crate) fn ticket(&self, user: &str, issued: u64) -> String {
        let text = format!("PVE:{user}:{issued:08X}");
        format!("{text}::{}", STANDARD.encode(self.sign(&text)))
    }

    /// The user whom a ticket names, if it is ours and still valid.
    pub(crate) fn ticket_holder<'a>(&self, ticket: &'a str, now: u64) -> Option<&'a str> {
        let (user, rest) = ticket.strip_prefix("PVE:")?.split_once(':')?;
        (self.ticket(user, fresh_timestamp(rest, now)?) == ticket).then_some(user)
    }

    /// Proves the password alone. The user is signed but not named, so it never passes for a ticket.
    pub(crate) fn half_ticket(&self, user: &str, challenge: &str, issued: u64) -> String {
        let text = format!("PVE:!tfa!{}:{issued:08X}", challenge.replace(':', "%3A"));
        format!("{text}::{}", STANDARD.encode(self.sign(&format!("{text}\n{user}"))))
    }

    pub(crate) fn accepts_half_ticket(&self, ticket: &str, user: &str, now: u64) -> bool {
        let parts = ticket.strip_prefix("PVE:!tfa!").and_then(|rest| rest.split_once(':'));
        let expected =
            parts.and_then(|(challenge, rest)| Some(self.half_ticket(user, challenge, fresh_timestamp(rest, now)?)));
        expected.as_deref() == Some(ticket)
    }

    pub(crate) fn csrf_token(&self, user: &str, issued: u64) -> String {
        format!("{issued:08X}:{}", STANDARD_NO_PAD.encode(self.sign(&format!("{issued:08X}:{user}"))))
    }

    pub(crate) fn accepts_csrf_token(&self, token: &str, user: &str, now: u64) -> bool {
        fresh_timestamp(token, now).is_some_and(|issued| self.csrf_token(user, issued) == token)
    }
}

fn fresh_timestamp(text: &str, now: u64) -> Option<u64> {
    let issued = u64::from_str_radix(text.split_once(':')?.0, 16).ok()?;
    (now.saturating_sub(issued) < TICKET_LIFETIME).then_some(issued)
}
