//! A seed as the CD image that cloud-init looks for.

use std::io::{self, Cursor};
use std::sync::Arc;

use drover_plan::internal::Seed;
use hadris_iso::read::PathSeparator;
use hadris_iso::write::options::{CreationFeatures, IsoFormatOptions};
use hadris_iso::write::{File, InputFiles, IsoImageWriter};

const LABEL: &str = "CIDATA";
const SECTOR_BYTES: usize = 2048;

/// ISO 9660 has no room for a name like `network-config`: Linux reads it from Rock Ridge, and Windows from Joliet.
pub(crate) fn image(seed: &Seed) -> io::Result<Vec<u8>> {
    let file = |(name, text): &(&str, String)| File::File {
        name: Arc::new((*name).to_owned()),
        contents: text.clone().into_bytes(),
    };
    let files =
        InputFiles { path_separator: PathSeparator::ForwardSlash, files: seed.files.iter().map(file).collect() };
    let options = IsoFormatOptions {
        volume_name: LABEL.to_owned(),
        system_id: None,
        volume_set_id: None,
        publisher_id: None,
        preparer_id: None,
        application_id: None,
        sector_size: SECTOR_BYTES,
        features: CreationFeatures::extensions(),
        path_separator: PathSeparator::ForwardSlash,
        strict_charset: false,
    };
    let mut image = Cursor::new(Vec::new());
    IsoImageWriter::create(&mut image, files, options).map_err(io::Error::other)?;
    Ok(image.into_inner())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_image_is_labelled_and_as_long_as_it_says() {
        let text = "#cloud-config\n".repeat(400);
        let image = image(&Seed { name: String::new(), files: vec![("user-data", text.clone())] }).unwrap();
        let descriptor = &image[16 * SECTOR_BYTES..];
        assert_eq!((&descriptor[1..6], &descriptor[40..47]), (&b"CD001"[..], &b"CIDATA "[..]));
        let sectors = u32::from_le_bytes(descriptor[80..84].try_into().unwrap());
        assert_eq!(image.len(), sectors as usize * SECTOR_BYTES);
        assert!(image.windows(text.len()).any(|window| window == text.as_bytes()));
    }
}
