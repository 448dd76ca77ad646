//! A file on a storage, however it got there.

use drover_api::{Method, Request};

use crate::call::Call;
use crate::problem::{Outcome, Problem};
use crate::value::Value;

pub(super) fn import(id: &str) -> Outcome<Value> {
    let parts = id.split_once('/').and_then(|(node, volume)| {
        let (storage, (content, name)) =
            volume.split_once(':').and_then(|(storage, rest)| Some((storage, rest.split_once('/')?)))?;
        Some([
            ("node_name", node),
            ("id", volume),
            ("datastore_id", storage),
            ("content_type", content),
            ("file_name", name),
        ])
    });
    let parts = parts.ok_or_else(|| {
        Problem::error("Invalid id", "Write NODE/DATASTORE:CONTENT/FILE, as in pve1/local:iso/a.iso.")
    })?;
    Ok(Value::object(parts.map(|(name, text)| (name, text.into()))))
}

/// The rows of a resource's storage, for its type of content.
pub(crate) async fn files(call: &Call<'_>, file: &Value) -> Outcome<Value> {
    let request =
        Request::new(Method::Get, ["nodes", file.text("node_name"), "storage", file.text("datastore_id"), "content"]);
    Ok(Value::from_json(&call.client()?.call(&request.with("content", file.text("content_type"))).await?))
}

/// The size of a resource's file, if it is there.
pub(super) async fn size(call: &Call<'_>, file: &Value) -> Outcome<Option<u64>> {
    let rows = files(call, file).await?;
    Ok(rows
        .items()
        .iter()
        .find(|row| row.text("volid") == file.text("id"))
        .map(|row| row.count("size").unwrap_or_default()))
}

/// Gives a new file its id if that can be told, so that no guest is replaced for an id that turns out the same.
pub(super) fn name(call: &Call, file: &mut Value) -> Outcome {
    let parts = ["datastore_id", "content_type", "file_name"].map(|name| file.text(name));
    let [storage, content, name] = parts;
    let is_kept = |character: char| character.is_ascii_alphanumeric() || "_.-".contains(character);
    if name.contains('/') || name.starts_with('.') || content != "snippets" && !name.chars().all(is_kept) {
        return Err(Problem::error(
            "Proxmox would store the file under another name",
            "Give a `file_name` of letters, digits, `_`, `.` and `-`.",
        ));
    }
    let id = (!parts.contains(&"")).then(|| format!("{storage}:{content}/{name}"));
    call.provider.foreseen.borrow_mut().extend(id.clone());
    file.set("id", id.map_or(Value::Unknown, Into::into));
    Ok(())
}

pub(super) async fn remove(call: &Call<'_>, file: &Value) -> Outcome {
    Ok(call.client()?.delete_volume(file.text("node_name"), file.text("id")).await?)
}

pub(super) fn is_url(text: &str) -> bool {
    text.starts_with("http://") || text.starts_with("https://")
}
