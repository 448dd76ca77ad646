//! What is kept of a file that arrives: its size and checksums, and its bytes if they are few.

use sha2::digest::DynDigest;

use crate::cluster::Volume;

pub(crate) const ALGORITHMS: [&str; 6] = ["md5", "sha1", "sha224", "sha256", "sha384", "sha512"];
const QCOW2_HEADER: usize = 32;
const LARGEST_KEPT: usize = 1 << 20;

pub(crate) struct Measure {
    /// In the order of [`ALGORITHMS`].
    hashers: [Box<dyn DynDigest + Send>; 6],
    beginning: Vec<u8>,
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
        Self { hashers, beginning: Vec::new(), length: 0 }
    }

    pub(crate) fn add(&mut self, bytes: &[u8]) {
        self.length += bytes.len() as u64;
        self.beginning.extend_from_slice(bytes.get(..LARGEST_KEPT - self.beginning.len()).unwrap_or(bytes));
        self.hashers.iter_mut().for_each(|hasher| hasher.update(bytes));
    }

    pub(crate) fn finish(self) -> Volume {
        let sums = self.hashers.map(|hasher| hex::encode(hasher.finalize()));
        Volume {
            size: qcow2_disk_size(&self.beginning).unwrap_or(self.length),
            used: self.length,
            checksums: ALGORITHMS.map(str::to_owned).into_iter().zip(sums).collect(),
            bytes: (self.length == self.beginning.len() as u64).then(|| self.beginning.into()),
            ..Volume::default()
        }
    }
}

fn qcow2_disk_size(header: &[u8]) -> Option<u64> {
    let size = header.get(24..QCOW2_HEADER).filter(|_| header.starts_with(b"QFI\xfb"))?;
    Some(u64::from_be_bytes(size.try_into().ok()?))
}
