//! The entries of `images`, and what a guest's `image` names.

use std::collections::BTreeMap;
use std::path::PathBuf;

use drover_plan::{Diagnostic, Image, ImageSource, Sourced};

use crate::declarations::by_name;
use crate::evaluate::Scope;
use crate::item::{Content, Field, Item};
use crate::reader::Reader;
use crate::report::{Outcome, all};

pub(crate) const IMAGE_KEYS: &[&str] = &["url", "file", "checksum", "storage"];

/// Each with the length of its text, which every guest that uses it copies.
#[derive(Default)]
pub(crate) struct Images(BTreeMap<String, Outcome<(Image, usize)>>);

impl Images {
    pub(crate) fn read(reader: &mut Reader<'_>, fields: &[Field]) -> Self {
        let written = by_name(reader, fields, "an image");
        Self(written.into_iter().map(|(name, body)| (name, body.and_then(|body| entry(reader, &body)))).collect())
    }

    pub(crate) fn find(&self, reader: &mut Reader<'_>, name: &Sourced<String>) -> Outcome<Image> {
        if let Some(image) = self.0.get(&name.value) {
            let (image, weight) = image.as_ref().map_err(|reported| *reported)?;
            return reader.report.spend(*weight, name.origin).map(|()| image.clone());
        }
        let help = match name.value.split_once(':') {
            Some((_, volume)) if !volume.starts_with("//") => {
                return Ok(Image::new(Sourced::new(ImageSource::Volume(name.value.clone()), name.origin)));
            }
            // A URL may hold a login, so it is not quoted.
            Some(_) => {
                let diagnostic = Diagnostic::error("unknown-image", "`image` takes a name, not a URL");
                let help = "put `NAME: {url: ...}` under `images`, and that name here";
                return Err(reader.report.add(diagnostic.at(name.origin, "this is a URL").help(help)));
            }
            None => {
                let otherwise = "define it under `images`, or write a volume id such as `local:import/debian.qcow2`";
                reader.report.suggest(&name.value, self.0.keys().map(String::as_str), otherwise)
            }
        };
        let diagnostic = Diagnostic::error("unknown-image", format!("there is no image {}", reader.quote(name)));
        Err(reader.report.add(diagnostic.at(name.origin, "not in `images`").help(help)))
    }
}

fn entry(reader: &mut Reader<'_>, body: &Item) -> Outcome<(Image, usize)> {
    let body = reader.evaluate(body, &Scope::default())?;
    if !matches!(body.content, Content::Map(_)) {
        return Err(reader.wrong_shape(&body, "an image", "a map with a `url` or a `file`"));
    }
    let (mut url, mut file, mut checksum, mut storage) = (None, None, None, None);
    all(body.fields().iter().map(|field| {
        let slot = match field.name() {
            "url" => &mut url,
            "checksum" => &mut checksum,
            "storage" => &mut storage,
            "file" => &mut file,
            _ => {
                return Err(reader.unknown_key(
                    field,
                    "an image",
                    IMAGE_KEYS,
                    "use `url` or `file`, `checksum` and `storage`",
                ));
            }
        };
        *slot = Some(reader.word(&field.value, &format!("`{}`", field.name()))?);
        Ok(())
    }))?;
    let mut image = Image::new(match (url, file) {
        (Some(url), None) => Sourced::new(ImageSource::Url(url.value), url.origin),
        (None, Some(file)) => Sourced::new(ImageSource::File(local_file(reader, &file)?), file.origin),
        (Some(url), Some(file)) => {
            let diagnostic = Diagnostic::error("two-sources", "an image has both a `url` and a `file`")
                .at(file.origin, "to be uploaded from here")
                .at(url.origin, "to be downloaded from here");
            return Err(reader.report.add(diagnostic.help("keep one of them")));
        }
        (None, None) => {
            let diagnostic = Diagnostic::error("missing-value", "an image has no `url` or `file`")
                .at(body.origin, "this one")
                .help("add the `url` that it is downloaded from, or the `file` that is uploaded");
            return Err(reader.report.add(diagnostic));
        }
    });
    image.checksum = checksum;
    image.storage = storage;
    Ok((image, body.fields().iter().filter_map(|field| field.value.text()).map(str::len).sum()))
}

/// A file that is missing is no error, since the cluster may have the image already.
fn local_file(reader: &mut Reader<'_>, written: &Sourced<String>) -> Outcome<PathBuf> {
    reader.refuse_url(written, "`file` takes a path", "write `url` in its place")?;
    let path = reader.path(written)?;
    let path = std::path::absolute(&path).unwrap_or(path);
    if !path.is_file() {
        let diagnostic =
            Diagnostic::warning("missing-image-file", format!("there is no file {}", reader.quote(written)))
                .at(written.origin, "it is needed unless the cluster has the image already")
                .help("check the path; one in a fleet file is relative to that file");
        reader.report.add(diagnostic);
    }
    Ok(path)
}
