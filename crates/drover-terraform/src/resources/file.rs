//! `proxmox_virtual_environment_file`: a file of this machine, a URL's or a text, put on a storage.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use async_trait::async_trait;
use drover_api::Upload;
use drover_bootstrap::node::Chore;
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;
use tokio::io::AsyncReadExt;

use super::stored::{self, is_url};
use crate::call::{Call, Resource};
use crate::problem::{Outcome, Problem};
use crate::schema::{Block, Proposal, integer, root, single, switch, text};
use crate::value::Value;

const THROUGH_THE_API: [&str; 3] = ["iso", "vztmpl", "import"];
const ENDINGS: [(&str, &[&str]); 4] = [
    ("vztmpl", &[".tar.gz", ".tar.xz", ".tar.zst"]),
    ("import", &[".qcow2", ".raw", ".vmdk"]),
    ("iso", &[".img", ".iso"]),
    ("snippets", &[".yaml", ".yml"]),
];
const LARGEST_RESIZE: i32 = 1 << 30;

pub(crate) struct File;

#[async_trait(?Send)]
impl Resource for File {
    fn schema(&self) -> Block {
        let local = [
            text("path").required(),
            switch("changed").or(false),
            text("checksum").or(""),
            text("file_name").or(""),
            switch("insecure").or(false),
            text("min_tls").or(""),
        ];
        let raw =
            [text("data").required(), text("file_name").required(), integer("resize").or(0).within(0, LARGEST_RESIZE)];
        root([
            text("id").computed(),
            text("node_name").required().replacing(),
            text("datastore_id").required().replacing(),
            text("content_type").computed().among("backup iso snippets vztmpl import").replacing(),
            text("file_mode").replacing(),
            text("file_name").result(),
            text("file_modification_date").result(),
            integer("file_size").result(),
            text("file_tag").result(),
            switch("overwrite").or(true),
            integer("timeout_upload").or(1800),
            text("upload_mode").or("stream").among("sftp stream"),
        ])
        .holding([single("source_file", local), single("source_raw", raw)])
    }

    fn is_legacy(&self) -> bool {
        true
    }

    fn import(&self, id: &str) -> Outcome<Value> {
        Ok(stored::import(id)?.fields().fold(self.schema().defaults(), |file, (name, it)| file.with(name, it.clone())))
    }

    /// Only a source's size counts as a change, since each checkout gives it another date.
    async fn read(&self, call: &Call, state: &Value) -> Outcome<Option<Value>> {
        let mut file = state.clone();
        if let (Ok(source), Some(size)) = (std::fs::metadata(state.text("source_file.path")), state.count("file_size"))
        {
            file.items_mut("source_file").iter_mut().for_each(|it| it.set("changed", source.len() != size));
        }
        Ok(stored::size(call, state).await?.map(|_| file))
    }

    async fn review(&self, call: &Call, prior: &Value, config: &Value, proposal: &mut Proposal) -> Outcome {
        let (planned, sources) = (&mut proposal.planned, ["source_file", "source_raw"]);
        if config.is_null() {
            return Ok(());
        }
        if !prior.is_null() {
            let is_first_told = sources.iter().all(|it| prior.get(it).is_zero());
            proposal
                .replaces
                .extend(sources.into_iter().filter(|it| !is_first_told && prior.get(it) != planned.get(it)));
            return Ok(());
        }
        if sources.iter().filter(|it| !planned.get(it).is_zero()).count() != 1
            && sources.iter().all(|it| *planned.get(it) != Value::Unknown)
        {
            return Err(Problem::error(
                "A file has one source",
                "Write either a `source_file` or a `source_raw` block.",
            ));
        }
        identify(call, config.get("content_type").is_null(), planned)?;
        let path = planned.text("source_file.path");
        if !path.is_empty() && !is_url(path) && !Path::new(path).is_file() {
            let detail = "The apply will fail, unless an earlier step of it makes one. A file that this replaces is gone by then.";
            call.say(Problem::warning("The source is no file", detail).at("source_file.0.path"));
        }
        if !planned.get("content_type").is_unknown()
            && !THROUGH_THE_API.contains(&planned.text("content_type"))
            && call.provider.engine().is_ok()
        {
            call.provider.ssh_user("upload snippets or backups")?;
        }
        Ok(())
    }

    async fn write(&self, call: &Call, prior: &Value, planned: &Value) -> Outcome<Value> {
        call.memory.borrow_mut().is_imported = false;
        if !prior.is_null() {
            return Ok(prior.clone());
        }
        if stored::size(call, planned).await?.is_some() {
            let summary = format!("{} exists already", planned.text("id"));
            planned
                .is_on("overwrite")
                .then_some(())
                .ok_or_else(|| Problem::error(&summary, "Import it, or set `overwrite`.").at("overwrite"))?;
            call.say(Problem::warning(summary, "It is overwritten."));
        }
        call.within(planned, "timeout_upload", upload(call, planned)).await
    }

    async fn remove(&self, call: &Call, state: &Value) -> Outcome {
        stored::remove(call, state).await
    }
}

fn identify(call: &Call, infers_content: bool, file: &mut Value) -> Outcome {
    let path = file.text("source_file.path");
    let path = if is_url(path) { path.split(['?', '#']).next().unwrap_or_default() } else { path };
    let names = [
        file.text("source_raw.file_name"),
        file.text("source_file.file_name"),
        path.rsplit(['/', '\\']).next().unwrap_or_default(),
    ];
    let Some(name) = names
        .into_iter()
        .find(|it| !it.is_empty() && !file.get("source_file.file_name").is_unknown())
        .map(str::to_owned)
    else {
        return Ok(());
    };
    if infers_content {
        let content = [path, &name].into_iter().find_map(|it| {
            ENDINGS.iter().find(|(_, endings)| endings.iter().any(|ending| it.to_lowercase().ends_with(ending)))
        });
        file.set(
            "content_type",
            content.ok_or_else(|| Problem::error("The file's name does not tell what it is", "Set `content_type`."))?.0,
        );
    }
    file.set("file_name", name);
    stored::name(call, file)
}

async fn upload(call: &Call<'_>, file: &Value) -> Outcome<Value> {
    let block = if file.get("source_raw").is_zero() { "source_file" } else { "source_raw" };
    let unreadable = |error: io::Error| Problem::error("The source cannot be read", error.to_string()).at(block);
    let (path, _temporary) = local_copy(file, call.provider.settings()?.text("tmp_dir")).await.map_err(unreadable)?;
    let (checksum, metadata) = (file.text("source_file.checksum"), std::fs::metadata(&path).map_err(unreadable)?);
    metadata.is_file().then_some(()).ok_or_else(|| unreadable(io::Error::other("it is no file")))?;
    if !checksum.is_empty() {
        let digest = sha256(&path).await.map_err(unreadable)?;
        let mismatch = || {
            Problem::error("The source has another checksum", format!("Its SHA-256 is {digest}."))
                .at("source_file.0.checksum")
        };
        digest.eq_ignore_ascii_case(checksum.trim()).then_some(()).ok_or_else(mismatch)?;
    }
    let [node, storage, content, name] =
        ["node_name", "datastore_id", "content_type", "file_name"].map(|it| file.text(it));
    if THROUGH_THE_API.contains(&content) {
        call.client()?.upload(&Upload::of_file(node, storage, content, name, &path), &|_, _| ()).await?;
    } else {
        let mode =
            Some(file.text("file_mode")).filter(|it| !it.is_empty()).map(|it| u32::from_str_radix(it, 8)).transpose();
        let mode = mode.map_err(|_| {
            Problem::error("Invalid value for `file_mode`", "Write it in octal, such as 0700.").at("file_mode")
        })?;
        call.provider.on_node(node, Chore::Store { volume: file.text("id"), source: &path, mode }).await?;
    }
    let modified = metadata.modified().ok().filter(|_| block == "source_file");
    let seconds = modified.and_then(|it| it.duration_since(UNIX_EPOCH).ok()).map(|it| it.as_secs());
    Ok(Value::object([
        ("file_size", modified.map(|_| metadata.len()).into()),
        (
            "file_modification_date",
            seconds.and(modified).map(|it| humantime::format_rfc3339_seconds(it).to_string()).into(),
        ),
        ("file_tag", seconds.map(|seconds| format!("{seconds:x}-{:x}", metadata.len())).into()),
    ]))
}

async fn local_copy(file: &Value, folder: &str) -> io::Result<(PathBuf, Option<NamedTempFile>)> {
    let (path, data) = (file.text("source_file.path"), file.text("source_raw.data"));
    if !path.is_empty() && !is_url(path) {
        return Ok((path.into(), None));
    }
    let mut copy = if folder.is_empty() { NamedTempFile::new() } else { NamedTempFile::new_in(folder) }?;
    if is_url(path) {
        let failed = |error: reqwest::Error| io::Error::other(error.without_url());
        let client = reqwest::Client::builder()
            .tls_danger_accept_invalid_certs(file.is_on("source_file.insecure"))
            .build()
            .map_err(failed)?;
        let mut response = client.get(path).send().await.and_then(|it| it.error_for_status()).map_err(failed)?;
        while let Some(chunk) = response.chunk().await.map_err(failed)? {
            copy.write_all(&chunk)?;
        }
    } else {
        let padding = file.count("source_raw.resize").map_or(Some(0), |size| size.checked_sub(data.len() as u64));
        let padding = padding
            .ok_or_else(|| io::Error::other(format!("`data` has {} bytes, which is more than `resize`", data.len())))?;
        io::copy(&mut io::Read::chain(data.as_bytes(), io::Read::take(io::repeat(b' '), padding)), &mut copy)?;
    }
    Ok((copy.path().to_owned(), Some(copy)))
}

async fn sha256(path: &Path) -> io::Result<String> {
    let (mut file, mut digest, mut chunk) =
        (tokio::fs::File::open(path).await?, Sha256::new(), Vec::with_capacity(1 << 20));
    while file.read_buf(&mut chunk).await? > 0 {
        digest.update(&chunk);
        chunk.clear();
    }
    Ok(hex::encode(digest.finalize()))
}
