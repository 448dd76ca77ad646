//! `proxmox_download_file`: a file that a node fetches.

use async_trait::async_trait;
use drover_api::{ErrorKind, Method, Request};

use super::stored;
use crate::call::{Call, Resource};
use crate::problem::{Outcome, Problem};
use crate::schema::{Block, Proposal, integer, root, switch, text};
use crate::value::Value;

pub(crate) struct Download;

/// The name and the size that the file's server gives.
async fn metadata(call: &Call<'_>, file: &Value) -> Outcome<Value> {
    let request = Request::new(Method::Get, ["nodes", file.text("node_name"), "query-url-metadata"])
        .with("url", file.text("url"));
    let answer = call.client()?.call(&request.with("verify-certificates", u8::from(file.is_on("verify")))).await;
    Ok(Value::from_json(&answer.map_err(|error| Problem::from(error).at("url"))?))
}

#[async_trait(?Send)]
impl Resource for Download {
    fn schema(&self) -> Block {
        root([
            text("id").result(),
            integer("size").result(),
            text("node_name").required().replacing(),
            text("datastore_id").required().replacing(),
            text("content_type").required().among("iso vztmpl import").replacing(),
            text("url").required().replacing(),
            text("file_name").computed().replacing(),
            text("checksum").needing("checksum_algorithm").replacing(),
            text("checksum_algorithm").needing("checksum").among("md5 sha1 sha224 sha256 sha384 sha512").replacing(),
            text("decompression_algorithm").among("gz lzo zst bz2").replacing(),
            switch("overwrite").computed().or(true),
            switch("overwrite_unmanaged").computed().or(false),
            integer("upload_timeout").computed().or(600),
            switch("verify").computed().or(true),
        ])
    }

    fn is_legacy(&self) -> bool {
        false
    }

    fn import(&self, id: &str) -> Outcome<Value> {
        Ok(stored::import(id)?.fields().fold(self.schema().defaults(), |file, (name, it)| file.with(name, it.clone())))
    }

    async fn read(&self, call: &Call, state: &Value) -> Outcome<Option<Value>> {
        let Some(size) = stored::size(call, state).await? else { return Ok(None) };
        let recorded = call.memory.borrow().download.as_ref().and_then(|(.., size)| *size);
        let fetched = recorded.or(state.get("decompression_algorithm").is_null().then_some(size));
        // With a checksum, another file could only fail it, after this one had gone.
        let may_change = state.is_on("overwrite") && state.get("checksum").is_null() && !state.get("url").is_null();
        let offered = if may_change { metadata(call, state).await.ok().and_then(|it| it.count("size")) } else { None };
        let staleness = match (state.count("size"), offered.zip(fetched)) {
            (Some(was), _) if was != size => Some(format!("The file on the storage had {was} bytes, and has {size}.")),
            (_, Some((offered, fetched))) if offered != fetched => {
                Some(format!("The file at its URL had {fetched} bytes, and has {offered}."))
            }
            _ => None,
        };
        let mut memory = call.memory.borrow_mut();
        memory.staleness = staleness.or(memory.staleness.take());
        Ok(Some(state.clone().with("size", size)))
    }

    async fn review(&self, call: &Call, prior: &Value, config: &Value, proposal: &mut Proposal) -> Outcome {
        let (planned, memory) = (&mut proposal.planned, call.memory.borrow().clone());
        let url = planned.text("url");
        if !url.is_empty() && !stored::is_url(url) {
            return Err(Problem::error("Invalid value for `url`", "It must start with http:// or https://.").at("url"));
        }
        if prior.is_null() {
            let earlier =
                memory.download.filter(|(url, ..)| url == planned.text("url") && config.get("file_name").is_null());
            earlier.into_iter().for_each(|(_, name, _)| planned.set("file_name", name));
            return stored::name(call, planned);
        }
        if let Some(why) = memory.staleness.filter(|_| planned.is_on("overwrite")) {
            call.say(Problem::warning("The file is downloaded again", format!("{why} `overwrite = false` keeps it.")));
            call.memory.borrow_mut().download =
                Some((prior.text("url").to_owned(), prior.text("file_name").to_owned(), None));
            planned.set("size", Value::Unknown);
            proposal.replaces.push("size");
        }
        Ok(())
    }

    async fn write(&self, call: &Call, prior: &Value, planned: &Value) -> Outcome<Value> {
        call.memory.borrow_mut().is_imported = false;
        if !prior.is_null() {
            return Ok(prior.clone());
        }
        // Some servers answer no HEAD, and their files can be had all the same.
        let (told, is_named) = (metadata(call, planned).await, !planned.get("file_name").is_unknown());
        let doubt = told.as_ref().err().cloned();
        let told = if is_named { told.unwrap_or_default() } else { told? };
        let mut file = planned.clone();
        if !is_named {
            file.set("file_name", told.text("filename"));
        }
        stored::name(call, &mut file)?;
        let parameters = [
            ("url", "url"),
            ("content", "content_type"),
            ("filename", "file_name"),
            ("checksum", "checksum"),
            ("checksum-algorithm", "checksum_algorithm"),
            ("compression", "decompression_algorithm"),
            ("verify-certificates", "verify"),
        ];
        let given = parameters
            .into_iter()
            .filter(|(_, name)| !file.get(name).is_null())
            .map(|(key, name)| (key, file.get(name).spelled()));
        let path = ["nodes", file.text("node_name"), "storage", file.text("datastore_id"), "download-url"];
        let (request, client) = (Request::new(Method::Post, path).with_all(given), call.client()?);
        if file.is_on("overwrite_unmanaged") && stored::size(call, &file).await?.is_some() {
            // It cannot be had back, so it goes only for one that is known to be there.
            doubt.map_or(Ok(()), Err)?;
            stored::remove(call, &file).await?;
        }
        let download = async {
            client.run(&request).await.map_err(|error| match error.kind() {
                ErrorKind::AlreadyExists => Problem::error(
                    format!("{} exists already", file.text("id")),
                    "Import it, or set `overwrite_unmanaged`.",
                ),
                _ => error.into(),
            })
        };
        call.within(planned, "upload_timeout", download).await?;
        let mut memory = call.memory.take();
        (memory.download, memory.staleness) =
            (Some((file.text("url").to_owned(), file.text("file_name").to_owned(), told.count("size"))), None);
        call.memory.replace(memory);
        call.partial.replace(Some(file.clone()));
        Ok(file.clone().with("size", stored::size(call, &file).await?))
    }

    async fn remove(&self, call: &Call, state: &Value) -> Outcome {
        stored::remove(call, state).await
    }
}
