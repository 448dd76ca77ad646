//! A password as `/etc/shadow` holds it.

use sha_crypt::{PasswordHasher, ShaCrypt};

/// These make the 16 characters that crypt reads of a salt.
const SALT_BYTES: usize = 12;

/// The schemes that both Proxmox and cloud-init take for a hash. To either, any other text is the password itself.
const SCHEMES: [&str; 5] = ["1", "2a", "2y", "5", "6"];

/// Its SHA-512 crypt hash, unless it is a hash already.
pub(super) fn hashed(password: &str, salt: &[u8]) -> String {
    if is_hash(password) {
        return password.to_owned();
    }
    let hash = ShaCrypt::SHA512.hash_password_with_salt(password.as_bytes(), salt.get(..SALT_BYTES).unwrap_or(salt));
    // Only an empty salt can fail. No password matches this stand-in.
    hash.map_or_else(|_| "$6$!$!".to_owned(), |hash| hash.to_string())
}

fn is_hash(text: &str) -> bool {
    let is_field = |field: &&str| !field.is_empty() && field.chars().all(|c| c.is_ascii_graphic() && c != ':');
    match text.split('$').collect::<Vec<_>>().as_slice() {
        ["", scheme, fields @ ..] => SCHEMES.contains(scheme) && fields.len() >= 2 && fields.iter().all(is_field),
        _ => false,
    }
}
