//! A cluster to test, and clients for it. A request is one line: `PUT /path name=value name=value`.

use drover_sim::{Refusal, Release, Server, Settings, Simulator};
use reqwest::{Method, RequestBuilder};
use serde_json::Value;

pub(crate) const QEMU: &str = "/nodes/pve1/qemu";
pub(crate) const LXC: &str = "/nodes/pve1/lxc";
pub(crate) const VM: &str = "/nodes/pve1/qemu/100";
pub(crate) const CT: &str = "/nodes/pve1/lxc/200";
pub(crate) const OSTEMPLATE: &str = "ostemplate=local:vztmpl/debian-12-standard_12.7-1_amd64.tar.zst";
pub(crate) const IMAGE: &str = "local:import/debian-13-genericcloud-amd64.qcow2";

/// Sends a formatted request that must succeed.
macro_rules! ok {
    ($client:expr, $($line:tt)*) => {{
        let line = format!($($line)*);
        $client.send(&line).await.unwrap_or_else(|refusal| panic!("{line}: {refusal}"))
    }};
}
pub(crate) use ok;

/// Sends a formatted request that must fail, and gives the reason on one line.
macro_rules! refused {
    ($client:expr, $($line:tt)*) => {{
        let line = format!($($line)*);
        $client.send(&line).await.expect_err(&line).to_string()
    }};
}
pub(crate) use refused;

fn split(line: &str) -> (&str, &str, Vec<(&str, &str)>) {
    let mut words = line.split_whitespace();
    (words.next().unwrap(), words.next().unwrap(), words.map(|word| word.split_once('=').unwrap()).collect())
}

pub(crate) fn settings(release: Release, time_scale: f64) -> Settings {
    let mut settings = Settings::default();
    (settings.release, settings.time_scale) = (release, time_scale);
    settings
}

/// One field of each row.
pub(crate) fn column(rows: &Value, field: &str) -> Vec<String> {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    rows.as_array().unwrap().iter().map(|row| text(&row[field])).collect()
}

/// Acts as root, and waits for every task.
#[derive(Clone)]
pub(crate) struct Cluster(pub(crate) Simulator);

impl Cluster {
    pub(crate) fn new() -> Self {
        Self::of(Release::V9)
    }

    pub(crate) fn of(release: Release) -> Self {
        Self(Simulator::new(settings(release, 0.0)))
    }

    pub(crate) async fn with_vm(options: &str) -> Self {
        let cluster = Self::new();
        ok!(cluster, "POST {QEMU} vmid=100 {options}");
        cluster
    }

    pub(crate) async fn with_container(options: &str) -> Self {
        let cluster = Self::new();
        ok!(cluster, "POST {LXC} vmid=200 {OSTEMPLATE} rootfs=local-lvm:8 {options}");
        cluster
    }

    pub(crate) async fn send(&self, line: &str) -> Result<Value, Refusal> {
        let (method, path, params) = split(line);
        self.0.call(method, path, &params).await
    }

    pub(crate) fn spawn(&self, line: String) -> tokio::task::JoinHandle<Result<Value, Refusal>> {
        let cluster = self.clone();
        tokio::spawn(async move { cluster.send(&line).await })
    }

    pub(crate) async fn config(&self, guest: &str) -> Value {
        ok!(self, "GET {guest}/config current=1")
    }

    pub(crate) async fn status(&self, guest: &str) -> Value {
        ok!(self, "GET {guest}/status/current")["status"].clone()
    }

    /// The keys whose change or removal waits.
    pub(crate) async fn pending(&self, guest: &str) -> Vec<String> {
        let mut rows = ok!(self, "GET {guest}/pending");
        rows.as_array_mut().unwrap().retain(|row| row.get("pending").or(row.get("delete")).is_some());
        let mut keys = column(&rows, "key");
        keys.sort();
        keys
    }

    pub(crate) async fn volumes(&self, storage: &str) -> Vec<String> {
        column(&ok!(self, "GET /nodes/pve1/storage/{storage}/content"), "volid")
    }

    pub(crate) async fn vmids(&self) -> Vec<String> {
        column(&ok!(self, "GET /cluster/resources type=vm"), "vmid")
    }

    pub(crate) async fn exit_status(&self, upid: &Value) -> Value {
        ok!(self, "GET /nodes/pve1/tasks/{}/status", upid.as_str().unwrap())["exitstatus"].clone()
    }

    /// A client with the administrator's token.
    pub(crate) async fn connect(&self) -> Client {
        let server = self.0.serve("127.0.0.1:0".parse().unwrap()).await.unwrap();
        let authority = reqwest::Certificate::from_pem(server.ca_pem().as_bytes()).unwrap();
        let http = reqwest::Client::builder().no_proxy().tls_certs_only([authority]).tls_info(true).build().unwrap();
        Client { headers: vec![("Authorization", format!("PVEAPIToken={}", server.token()))], server, http }
    }

    /// A client for the new user `ops@pve`, who has each role at the path beside it.
    pub(crate) async fn connect_with(&self, grants: &[(&str, &str)]) -> Client {
        ok!(self, "POST /access/users userid=ops@pve");
        for (path, roles) in grants {
            ok!(self, "PUT /access/acl path={path} roles={roles} users=ops@pve");
        }
        self.connect_as_token("privsep=0").await
    }

    pub(crate) async fn connect_as_token(&self, options: &str) -> Client {
        let token = ok!(self, "POST /access/users/ops@pve/token/ci {options}");
        let header = format!("PVEAPIToken=ops@pve!ci={}", token["value"].as_str().unwrap());
        Client { headers: vec![("Authorization", header)], ..self.connect().await }
    }
}

/// Talks HTTPS, and waits for no task unless told to.
pub(crate) struct Client {
    pub(crate) server: Server,
    pub(crate) headers: Vec<(&'static str, String)>,
    http: reqwest::Client,
}

impl Client {
    pub(crate) fn request(&self, method: &str, path: &str) -> RequestBuilder {
        let url = format!("{}/api2/json{path}", self.server.url());
        let request = self.http.request(Method::from_bytes(method.as_bytes()).unwrap(), url);
        self.headers.iter().fold(request, |request, (name, value)| request.header(*name, value))
    }

    /// A failure is its status and reason phrase.
    pub(crate) async fn send(&self, line: &str) -> Result<Value, String> {
        let (method, path, params) = split(line);
        let form = form_urlencoded::Serializer::new(String::new()).extend_pairs(params).finish();
        let request = match method {
            "GET" | "DELETE" => self.request(method, &format!("{path}?{form}")),
            _ => self.request(method, path).body(form),
        };
        let response = request.send().await.unwrap();
        if !response.status().is_success() {
            return Err(status_line(&response));
        }
        Ok(body(response).await["data"].take())
    }

    pub(crate) async fn wait_for(&self, upid: &Value) -> Value {
        loop {
            let status = ok!(self, "GET /nodes/pve1/tasks/{}/status", upid.as_str().unwrap());
            if status["status"] == "stopped" {
                return status["exitstatus"].clone();
            }
        }
    }
}

pub(crate) fn status_line(response: &reqwest::Response) -> String {
    let phrase = response.extensions().get::<hyper::ext::ReasonPhrase>().map(|phrase| phrase.as_bytes());
    format!("{} {}", response.status().as_u16(), String::from_utf8_lossy(phrase.unwrap_or_default()))
}

pub(crate) async fn body(response: reqwest::Response) -> Value {
    serde_json::from_slice(&response.bytes().await.unwrap()).unwrap()
}
