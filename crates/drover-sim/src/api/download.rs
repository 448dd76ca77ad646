//! `download-url` and `query-url-metadata`. A loopback address is really fetched and measured; for any other host the download is pretended.

use std::time::Duration;

use reqwest::redirect::Policy;
use serde_json::Value;
use url::{Host, Url};

use crate::call::Call;
use crate::cluster::{GIB, MIB, Volume};
use crate::measure::{ALGORITHMS, Measure};
use crate::params::Param;
use crate::refusal::{Outcome, Refusal, fail};
use crate::route::Route;

const DOWNLOAD_TIME: f64 = 8.0;
const LARGEST_DOWNLOAD: u64 = 8 * GIB;
const LONGEST_SILENCE: Duration = Duration::from_secs(30);
const MOST_REDIRECTS: usize = 20;
/// Like a small cloud image: the file, and the disk inside it.
const PRETENDED_SIZES: (u64, u64) = (320 * MIB, 3 * GIB);

pub(super) fn routes() -> Vec<Route> {
    let url = || Param::text("url").pattern(|url| url.starts_with("http://") || url.starts_with("https://")).required();
    let route = Route::new("POST", "/nodes/{node}/storage/{storage}/download-url", download)
        .params([
            url(),
            Param::choice("content", ["iso", "vztmpl", "import"]).required(),
            Param::text("filename").length(0, 255).required(),
            Param::text("checksum").requires("checksum-algorithm"),
            Param::choice("checksum-algorithm", ALGORITHMS).requires("checksum"),
            Param::text("compression"),
            Param::boolean("verify-certificates"),
        ])
        .needs("/storage/{storage}", &["Datastore.AllocateTemplate"]);
    let query = Route::new("GET", "/nodes/{node}/query-url-metadata", metadata)
        .params([url(), Param::boolean("verify-certificates")]);
    let for_those_who_may_dial = |route: Route| {
        route.guard(|scope, params| {
            let administers = scope.may("/", "Sys.Audit") && scope.may("/", "Sys.Modify");
            let may_dial = administers || scope.may(&params.path("/nodes/{node}"), "Sys.AccessNetwork");
            if may_dial { Ok(()) } else { Err(Refusal::denied_without_detail()) }
        })
    };
    [route, query].map(for_those_who_may_dial).into()
}

async fn metadata(call: Call) -> Outcome<Value> {
    let url = call.params.text("url");
    let mut name = url.split('?').next().and_then(|path| path.rsplit('/').next()).unwrap_or_default().to_owned();
    let mut size = PRETENDED_SIZES.0;
    if let Some(url) = Url::parse(url).ok().filter(is_loopback) {
        let answer = client(call.params.flag_or("verify-certificates", true))?.head(url).send().await;
        let Ok(answer) = answer else { fail!("invalid server response: '500 Can't connect'") };
        if answer.status() != 200 {
            fail!("invalid server response: '{}'", answer.status());
        }
        let header = |name| answer.headers().get(name).and_then(|it| it.to_str().ok()).unwrap_or_default();
        let offered =
            header("content-disposition").split_once("filename=").and_then(|(_, rest)| rest.split(';').next());
        name = offered.map_or(name, |it| it.trim_matches('"').to_owned());
        size = header("content-length").parse().unwrap_or_default();
    }
    let fields =
        [(!name.is_empty()).then(|| ("filename", Value::from(name))), (size > 0).then(|| ("size", size.into()))];
    Ok(fields.into_iter().flatten().collect())
}

async fn download(call: Call) -> Outcome<Value> {
    let (id, content) = (call.params.text("storage"), call.params.text("content"));
    let scope = call.scope();
    let storage = scope.storage(id)?;
    if !storage.kind.holds_files() {
        fail!("can't upload to storage type '{}', not a file based storage!", storage.kind.as_str());
    }
    if !storage.allows(content) {
        fail!("storage '{id}' is not configured for content-type '{content}'");
    }
    let file = file_name(call.params.text("filename"), content)?;
    let name = format!("{content}/{file}");
    Ok(call.fork("download", file, |call| store(call, name)))
}

pub(super) fn file_name(asked: &str, content: &str) -> Outcome<String> {
    let last = asked.trim_end_matches('\n').rsplit(['/', '\\']).next().unwrap_or_default();
    let name = last.replace(|c: char| !c.is_ascii_alphanumeric() && !"_.-".contains(c), "_");
    let (compared, extensions, reason): (_, &[&str], _) = match content {
        "iso" => (name.to_lowercase(), &[".iso", ".img"], "wrong file extension"),
        "vztmpl" => {
            (name.to_lowercase(), &[".tar", ".tar.gz", ".tar.xz", ".tar.zst", ".tar.bz2"], "wrong file extension")
        }
        _ => (name.clone(), &[".ova", ".qcow2", ".raw", ".vmdk"], "invalid filename or wrong extension"),
    };
    let fits = extensions.iter().any(|extension| compared.strip_suffix(extension).is_some_and(|stem| !stem.is_empty()));
    if fits { Ok(name) } else { Err(Refusal::parameter("filename", reason)) }
}

async fn store(call: Call, name: String) -> Outcome {
    let params = &call.params;
    let (storage, url, content) = (params.text("storage"), params.text("url"), params.text("content"));
    if params.flag("compression") && content != "iso" {
        fail!("decompression not supported for {content}");
    }
    let id = format!("{storage}:{name}");
    let path = call.scope().volume_path(&id)?;
    let expected = params.given("checksum").map(|sum| (params.text("checksum-algorithm"), sum));
    call.log(format!("downloading {url} to {path}"));

    let existing = call.scope().volume(&call.node, &id).cloned();
    if let Some(existing) = existing {
        let Some(expected) = expected else { fail!("refusing to override existing file '{path}'") };
        compare(&existing, expected, ", aborting")?;
        call.log("calculating checksum of existing file...OK, got correct file already, no need to download");
        return Ok(());
    }
    call.work(DOWNLOAD_TIME).await?;
    let volume = match Url::parse(url) {
        Ok(url) if is_loopback(&url) => fetch(url, params.flag_or("verify-certificates", true)).await?,
        Ok(_) => pretend(content, expected),
        Err(_) => return Err(wget_failure(1)),
    };
    if let Some(expected) = expected {
        compare(&volume, expected, "")?;
        call.log("calculating checksum...OK, checksum verified");
    }
    let mut scope = call.scope();
    if scope.storage(storage)?.free_space(&call.node) < volume.used {
        return Err(wget_failure(3));
    }
    let volume = Volume { created: scope.clock.unix_time(), content: scope.new_content(), ..volume };
    scope.storage_mut(storage)?.volumes_mut(&call.node).insert(name, volume);
    call.commit();
    call.log(format!("download of '{url}' to '{path}' finished"));
    Ok(())
}

pub(super) fn compare(volume: &Volume, (algorithm, expected): (&str, &str), suffix: &str) -> Outcome {
    let got = volume.checksums.get(algorithm).map_or("unknown", String::as_str);
    if !got.eq_ignore_ascii_case(expected) {
        fail!("checksum mismatch: got '{got}' != expect '{expected}'{suffix}");
    }
    Ok(())
}

fn pretend(content: &str, expected: Option<(&str, &str)>) -> Volume {
    let (used, disk) = PRETENDED_SIZES;
    let checksums = expected.map(|(algorithm, sum)| (algorithm.to_owned(), sum.to_lowercase())).into_iter().collect();
    Volume { size: if content == "import" { disk } else { used }, used, checksums, ..Volume::default() }
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        Some(Host::Domain(name)) => name == "localhost",
        None => false,
    }
}

/// Proxmox passes on only wget's exit code: 3 is the disk, 4 the network, 8 an error from the server.
fn wget_failure(code: u8) -> Refusal {
    Refusal::failure(format!("download failed: exit code {code}"))
}

fn client(verifies: bool) -> Outcome<reqwest::Client> {
    let stay_on_loopback = Policy::custom(|attempt| {
        if is_loopback(attempt.url()) && attempt.previous().len() <= MOST_REDIRECTS {
            attempt.follow()
        } else {
            attempt.stop()
        }
    });
    let client = reqwest::Client::builder().no_proxy().redirect(stay_on_loopback).read_timeout(LONGEST_SILENCE);
    client.tls_danger_accept_invalid_certs(!verifies).build().map_err(|_| wget_failure(4))
}

/// Keeps the file's size and checksums, and none of its bytes.
async fn fetch(url: Url, verifies: bool) -> Outcome<Volume> {
    let mut response = client(verifies)?.get(url).send().await.map_err(|_| wget_failure(4))?;
    if !response.status().is_success() {
        return Err(wget_failure(8));
    }
    let mut measure = Measure::new();
    while let Some(chunk) = response.chunk().await.map_err(|_| wget_failure(4))? {
        measure.add(&chunk);
        if measure.length > LARGEST_DOWNLOAD {
            return Err(wget_failure(3));
        }
    }
    Ok(measure.finish())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_counts_as_fetchable() {
        let judge = |url| is_loopback(&Url::parse(url).unwrap());
        assert_eq!(["http://127.0.0.2/a", "https://[::1]/a", "http://localhost:81/a"].map(judge), [true; 3]);
        assert_eq!(
            ["http://192.0.2.1/a", "http://localhost.example/a", "http://127.0.0.1@a.example/"].map(judge),
            [false; 3]
        );
    }

    #[test]
    fn a_pretended_image_has_the_checksum_that_was_asked_for() {
        let image = pretend("import", Some(("sha256", "AB")));
        assert_eq!(image.size, 3 * GIB);
        assert!(compare(&image, ("sha256", "ab"), "").is_ok());
        assert!(compare(&image, ("sha256", "cd"), "").is_err());
    }
}
