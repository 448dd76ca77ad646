//! An upload's body. Proxmox reads its fields in one fixed order, and overlooks those that come too early.

use std::collections::BTreeMap;

use memchr::memmem;

use crate::params::Sent;
use crate::refusal::{Outcome, Refusal, fail};

/// The simulator's own limit: it holds an upload in memory while it measures it.
pub(super) const LARGEST_UPLOAD: usize = 256 << 20;
const FIELDS: [&str; 3] = ["content", "checksum-algorithm", "checksum"];

/// The fields, with the file's name among them, and the file.
pub(super) fn read<'a>(content_type: &str, body: &'a [u8]) -> Outcome<(BTreeMap<String, Sent>, &'a [u8])> {
    let boundary = content_type.strip_prefix("multipart/form-data").and_then(|rest| rest.split_once("boundary="));
    let Some((_, boundary)) = boundary else {
        return Err(Refusal::new(506, format!("upload 'Content-Type '{content_type}' not implemented")));
    };
    let delimiter = format!("--{}", boundary.split(';').next().unwrap_or_default().trim_matches('"'));
    let failed = || Refusal::failure("upload failed");
    let (_, mut rest) = split(body, &delimiter).ok_or_else(failed)?;
    let mut sent = BTreeMap::new();
    for field in FIELDS {
        let fields_end = memmem::find(rest, b"; filename=\"").unwrap_or(rest.len());
        let found = split(rest, &format!("; name=\"{field}\"")).filter(|(before, _)| before.len() < fields_end);
        if let Some((value, after)) = found.and_then(|(_, part)| split(split(part, "\r\n\r\n")?.1, &delimiter)) {
            sent.insert(field.to_owned(), Sent::Text(String::from_utf8_lossy(value).trim().to_owned()));
            rest = after;
        }
    }
    let (head, data) = split(rest, "\r\n\r\n").ok_or_else(failed)?;
    let head = String::from_utf8_lossy(head);
    let attribute = |name| Some(head.split_once(&format!("; {name}=\""))?.1.split_once('"')?.0);
    let (field, file_name) = attribute("name").zip(attribute("filename")).ok_or_else(failed)?;
    if field != "filename" {
        fail!("wrong field name '{field}' for file upload, expected 'filename'");
    }
    sent.insert("filename".to_owned(), Sent::Text(file_name.trim().to_owned()));
    let end = memmem::rfind(data, format!("\r\n{delimiter}--").as_bytes());
    Ok((sent, end.and_then(|end| data.get(..end)).ok_or_else(failed)?))
}

fn split<'a>(bytes: &'a [u8], separator: &str) -> Option<(&'a [u8], &'a [u8])> {
    let (before, rest) = bytes.split_at_checked(memmem::find(bytes, separator.as_bytes())?)?;
    Some((before, rest.get(separator.len()..)?))
}
