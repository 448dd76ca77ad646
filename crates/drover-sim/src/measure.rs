//! What is kept of a file that arrives: its size and checksums, and none of its bytes.

use sha2::digest::DynDigest;

use crate::cluster::Volume;

pub(crate) const ALGORITHMS: [&str; 6] = ["md5", "sha1", "sha224", "sha256", "sha384", "sha512"];
const QCOW2_HEADER: usize = 32;

pub(crate) struct Measure {
    /// In the order of [`ALGORITHMS`].
    hashers: [Box<dyn DynDigest + Send>; 6],
    header: Vec<u8>,
    pub(crate) length: u64,
}

impl Measure {
    pub(crate) fn new() -> Self {
        let hashers: [Box<dyn DynDigest + Send>; 6] = [
            Box::new(md5::Md5::default()),
            Box::new(sha1::Sha1::default()),
            Box::new(sha2::Sha224::default()),
            Box::new(sha2::Sha256::default()),
            Box::new(sha2::Sha384::default()),
            Box::new(sha2::Sha512::default()),
        ];
        Self { hashers, header: Vec::new(), length: 0 }
    }

    pub(crate) fn add(&mut self, bytes: &[u8]) {
        self.length += bytes.len() as u64;
        self.header.extend(bytes.iter().take(QCOW2_HEADER - self.header.len()));
        self.hashers.iter_mut().for_each(|hasher| hasher.update(bytes));
    }

    pub(crate) fn finish(self) -> Volume {
        let sums = self.hashers.map(|hasher| hex::encode(hasher.finalize()));
        Volume {
            size: qcow2_disk_size(&self.header).unwrap_or(self.length),
            used: self.length,
            checksums: ALGORITHMS.map(str::to_owned).into_iter().zip(sums).collect(),
            ..Volume::default()
        }
    }
}

fn qcow2_disk_size(header: &[u8]) -> Option<u64> {
    let size = header.get(24..QCOW2_HEADER).filter(|_| header.starts_with(b"QFI\xfb"))?;
    Some(u64::from_be_bytes(size.try_into().ok()?))
}
