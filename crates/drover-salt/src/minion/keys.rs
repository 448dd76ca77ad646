//! A minion's keys, and the master's folder of those that it accepts.

use std::collections::BTreeSet;
use std::path::Path;
use std::{fs, io};

use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::rsa::{KeyPair, KeySize};
use aws_lc_rs::signature::KeyPair as _;
use pem::{EncodeConfig, LineEnding, Pem};

/// Both are in PEM.
#[derive(Clone, Default)]
pub(crate) struct Keys {
    pub(crate) private: String,
    pub(crate) public: String,
}

/// It blocks for up to some seconds.
pub(super) fn generate(least_bits: u32) -> Option<Keys> {
    let size = match least_bits {
        ..=2048 => KeySize::Rsa2048,
        2049..=3072 => KeySize::Rsa3072,
        3073..=4096 => KeySize::Rsa4096,
        _ => KeySize::Rsa8192,
    };
    let pair = KeyPair::generate(size).ok()?;
    let text =
        |tag, der: &[u8]| pem::encode_config(&Pem::new(tag, der), EncodeConfig::new().set_line_ending(LineEnding::LF));
    let public = text("PUBLIC KEY", pair.public_key().as_der().ok()?.as_ref());
    Some(Keys { private: text("PRIVATE KEY", pair.as_der().ok()?.as_ref()), public })
}

/// Whether it names a file in the master's folder, and nothing else.
pub(super) fn is_id(id: &str) -> bool {
    !id.is_empty() && !id.starts_with('.') && !id.contains(['/', '\\', '\0'])
}

pub(super) fn accept(pki: &Path, id: &str, public: &str) -> io::Result<()> {
    fs::create_dir_all(pki.join("minions"))?;
    fs::write(pki.join("minions").join(id), public)?;
    let waiting = pki.join("minions_pre").join(id);
    if fs::read_to_string(&waiting).is_ok_and(|key| key.trim() == public.trim()) {
        fs::remove_file(waiting)
    } else {
        Ok(())
    }
}

/// Removes the one key that has one of these ids. If no domain is known, one that has any after it will do, as in Salt.
pub(crate) fn remove(pki: &Path, ids: &BTreeSet<String>, is_anothers: impl Fn(&str) -> bool) -> io::Result<()> {
    let folder = pki.join("minions");
    if !folder.try_exists()? {
        return Ok(());
    }
    let stem = ids.first().filter(|id| ids.len() == 1 && !id.contains('.')).map(|id| format!("{id}."));
    let fits = |name: &String| ids.contains(name) || stem.as_ref().is_some_and(|stem| name.starts_with(stem));
    let names = fs::read_dir(&folder)?.flatten().filter_map(|entry| entry.file_name().into_string().ok());
    match names.filter(|name| fits(name) && !is_anothers(name)).collect::<Vec<_>>().as_slice() {
        [] => Ok(()),
        [only] => fs::remove_file(folder.join(only)),
        several => Err(io::Error::other(format!("it may be {}", several.join(" or ")))),
    }
}
