//! `upload`. The HTTP layer has spooled the file, and a task on the receiving node copies it to its place.

use serde_json::Value;

use super::download::{compare, file_name};
use crate::backend::lock;
use crate::call::Call;
use crate::cluster::Volume;
use crate::measure::ALGORITHMS;
use crate::params::Param;
use crate::refusal::{Outcome, fail};
use crate::route::Route;

const COPY_TIME: f64 = 1.0;

pub(super) fn routes() -> Vec<Route> {
    let route = Route::new("POST", "/nodes/{node}/storage/{storage}/upload", upload)
        .params([
            Param::choice("content", ["iso", "vztmpl", "import"]).required(),
            Param::text("filename").length(0, 255).required(),
            Param::text("checksum").requires("checksum-algorithm"),
            Param::choice("checksum-algorithm", ALGORITHMS).requires("checksum"),
            Param::text("tmpfilename"),
        ])
        .needs("/storage/{storage}", &["Datastore.AllocateTemplate"])
        .not_forwarded();
    vec![route]
}

async fn upload(call: Call) -> Outcome<Value> {
    let (id, content) = (call.params.text("storage"), call.params.text("content"));
    let node = Some(call.params.text("node")).filter(|node| *node != "localhost").unwrap_or(&call.node).to_owned();
    let scope = call.scope();
    let storage = scope.storage_on(&node, id)?;
    if !storage.kind.holds_files() {
        fail!("can't upload to storage type '{}'", storage.kind.as_str());
    }
    let Some(spooled) = call.params.given("tmpfilename") else { fail!("missing temporary file name") };
    let Some(file) = lock(&call.backend.spool).remove(spooled) else {
        fail!("temporary file '{spooled}' does not exist")
    };
    let name = format!("{content}/{}", file_name(call.params.text("filename"), content)?);
    if !storage.allows(content) {
        fail!("storage '{id}' does not support '{content}' content");
    }
    if !scope.require_node(&node)?.is_online() {
        fail!("can't activate storage '{id}' on node '{node}': No route to host");
    }
    Ok(call.fork("imgcopy", "", |call| copy(call, node, name, file)))
}

/// A file of the same name is replaced without a word.
async fn copy(call: Call, node: String, name: String, file: Volume) -> Outcome {
    let (params, id) = (&call.params, call.params.text("storage"));
    call.log(format!("starting file import from: {}", params.text("tmpfilename")));
    if let Some(algorithm) = params.get("checksum-algorithm") {
        compare(&file, (algorithm, params.text("checksum")), "")?;
        call.log("calculating checksum...OK, checksum verified");
    }
    let path = call.scope().volume_path(&format!("{id}:{name}"))?;
    call.log(format!("target node: {node}"));
    call.log(format!("target file: {path}"));
    call.log(format!("file size is: {}", file.used));
    call.work(COPY_TIME).await?;
    let mut scope = call.scope();
    let (created, content, storage) = (scope.clock.unix_time(), scope.new_content(), scope.storage_mut(id)?);
    storage.volumes_mut(&node).remove(&name);
    if storage.free_space(&node) < file.used {
        fail!("import failed: cp: error writing '{path}': No space left on device");
    }
    storage.volumes_mut(&node).insert(name, Volume { created, content, ..file });
    call.commit();
    call.log("finished file import successfully");
    Ok(())
}
