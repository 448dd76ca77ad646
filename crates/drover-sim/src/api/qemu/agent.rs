//! The guest agent. Nothing runs in a guest: a command ends at once with no output, and a file is only remembered.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use drover_schema::Release;
use serde_json::{Value, json};

use super::KIND;
use crate::api::guest::{self, addresses};
use crate::api::ha;
use crate::call::Call;
use crate::cluster::Guest;
use crate::params::Param;
use crate::refusal::{Outcome, Refusal, fail};
use crate::route::Route;

/// From the start of a VM until its agent answers.
const STARTUP_TIME: f64 = 15.0;
const PING_TIMEOUT: f64 = 3.0;
const FILES_PER_GUEST: usize = 256;
const UNRESTRICTED: &str = "VM.GuestAgent.Unrestricted";
const AUDIT: &[&str] = &["VM.GuestAgent.Audit", UNRESTRICTED];
const FILE_SYSTEMS: &[&str] = &["VM.GuestAgent.FileSystemMgmt", UNRESTRICTED];
/// Those without parameters, with their method and the privileges of which release 9 needs one.
const COMMANDS: [(&str, &str, &[&str]); 10] = [
    ("fsfreeze-freeze", "POST", FILE_SYSTEMS),
    ("fsfreeze-status", "POST", &["VM.GuestAgent.Audit", "VM.GuestAgent.FileSystemMgmt", UNRESTRICTED]),
    ("fsfreeze-thaw", "POST", FILE_SYSTEMS),
    ("get-host-name", "GET", AUDIT),
    ("get-time", "GET", AUDIT),
    ("get-timezone", "GET", AUDIT),
    ("get-users", "GET", AUDIT),
    ("network-get-interfaces", "GET", AUDIT),
    ("ping", "POST", AUDIT),
    ("shutdown", "POST", &["VM.PowerMgmt", UNRESTRICTED]),
];
/// Proxmox takes these too, but they are not simulated.
const OTHER_COMMANDS: &str = "fstrim get-fsinfo get-memory-block-info get-memory-blocks get-osinfo get-vcpus info \
    suspend-disk suspend-hybrid suspend-ram";

pub(super) fn routes() -> Vec<Route> {
    let path = |name: &str| guest::path(KIND, &format!("agent/{name}"));
    let file = || Param::text("file").required();
    let names = COMMANDS.iter().map(|(name, ..)| *name).chain(OTHER_COMMANDS.split(' '));
    let by_name = |call: Call| async move { command(call.clone(), call.params.text("command")).await };
    let with_parameters: [(Route, &[&str]); 6] = [
        (Route::new("POST", &path(""), by_name).params([Param::choice("command", names).required()]), &[UNRESTRICTED]),
        (
            Route::new("POST", &path("exec"), exec)
                .params([Param::list("command").required(), Param::text("input-data").length(0, 64 << 10)]),
            &[UNRESTRICTED],
        ),
        (
            Route::new("GET", &path("exec-status"), exec_status).params([Param::integer("pid").required()]),
            &[UNRESTRICTED],
        ),
        (Route::new("GET", &path("file-read"), read_file).params([file()]), &["VM.GuestAgent.FileRead", UNRESTRICTED]),
        (
            Route::new("POST", &path("file-write"), write_file).params([
                file(),
                Param::text("content").length(0, 60 << 10).required(),
                Param::boolean("encode"),
            ]),
            &["VM.GuestAgent.FileWrite", UNRESTRICTED],
        ),
        (
            Route::new("POST", &path("set-user-password"), set_password).params([
                Param::text("username").required(),
                Param::text("password").length(5, 1024).required(),
                Param::boolean("crypted"),
            ]),
            &[UNRESTRICTED],
        ),
    ];
    let plain = COMMANDS.map(|(name, method, privileges)| {
        (Route::new(method, &path(name), move |call| command(call, name)), privileges)
    });
    let guarded = |(route, privileges): (Route, &'static [&'static str])| {
        route.guard(move |scope, params| {
            let privileges = if scope.release >= Release::V9 { privileges } else { &["VM.Monitor"] };
            scope.require_any(&params.path("/vms/{vmid}"), privileges)
        })
    };
    plain.into_iter().chain(with_parameters).map(guarded).collect()
}

/// Every call begins with a ping, which blocks for its whole timeout when nobody answers.
async fn ask<T>(call: &Call, question: impl FnOnce(&mut Guest) -> Outcome<T>) -> Outcome<T> {
    let vmid = call.vmid();
    {
        let mut scope = call.scope();
        let guest = scope.guest(KIND, vmid)?;
        if !guest.config.has("agent") {
            fail!("No QEMU guest agent configured");
        }
        if guest.running_since.is_none() {
            fail!("VM {vmid} is not running");
        }
        let is_up = guest.session.booted.is_none_or(|booted| scope.clock.seconds_since(booted) >= STARTUP_TIME);
        let answers = is_up && guest.config.has_agent() && !guest.is_paused();
        if let Some(guest) = scope.guests.get_mut(&vmid).filter(|_| answers) {
            return question(guest);
        }
    }
    call.pause(PING_TIMEOUT).await;
    fail!("QEMU guest agent is not running")
}

async fn command(call: Call, name: &str) -> Outcome<Value> {
    let result = ask(&call, |guest| {
        let session = &mut guest.session;
        Ok(match name {
            "ping" | "shutdown" => json!({}),
            "get-users" => json!([]),
            "get-time" => json!(call.backend.clock.unix_time().saturating_mul(1_000_000_000)),
            "get-timezone" => json!({ "zone": "UTC", "offset": 0 }),
            "get-host-name" => {
                let name = guest.booted_with().get("name").and_then(|name| name.split('.').next());
                json!({ "host-name": name.unwrap_or("localhost") })
            }
            "fsfreeze-status" => json!(if session.is_frozen { "frozen" } else { "thawed" }),
            "fsfreeze-freeze" | "fsfreeze-thaw" => {
                let was_frozen = std::mem::replace(&mut session.is_frozen, name == "fsfreeze-freeze");
                json!(u8::from(was_frozen != session.is_frozen))
            }
            "network-get-interfaces" => network_interfaces(&call, guest),
            _ => return Err(Refusal::not_simulated(&format!("the agent command '{name}'"))),
        })
    })
    .await?;
    if name == "shutdown" {
        call.scope().set_running(call.vmid(), false);
        ha::wake(&call, KIND);
    }
    Ok(json!({ "result": result }))
}

fn network_interfaces(call: &Call, guest: &Guest) -> Value {
    let rows = addresses::interfaces(call.vmid(), guest).into_iter().map(|interface| {
        let addresses = interface.addresses.iter().map(|(address, prefix)| {
            let family = if address.is_ipv4() { "ipv4" } else { "ipv6" };
            json!({ "ip-address-type": family, "ip-address": address, "prefix": prefix })
        });
        let counters = ["bytes", "dropped", "errs", "packets"].into_iter();
        let statistics: Value =
            counters.flat_map(|name| ["rx", "tx"].map(|way| (format!("{way}-{name}"), 0))).collect();
        // The agent leaves the list out where it would be empty.
        crate::api::object([json!({
            "name": interface.name,
            "hardware-address": interface.mac,
            "ip-addresses": (!interface.addresses.is_empty()).then(|| addresses.collect::<Value>()),
            "statistics": statistics,
        })])
    });
    rows.collect()
}

async fn exec(call: Call) -> Outcome<Value> {
    ask(&call, |guest| Ok(json!({ "pid": guest.session.start_command() }))).await
}

/// The agent forgets a command once it has told how it ended.
async fn exec_status(call: Call) -> Outcome<Value> {
    ask(&call, |guest| {
        if !call.params.number("pid").is_some_and(|pid| guest.session.commands.remove(&pid)) {
            fail!("Agent error: PID {} does not exist", call.params.text("pid"));
        }
        Ok(json!({ "exited": 1, "exitcode": 0 }))
    })
    .await
}

async fn read_file(call: Call) -> Outcome<Value> {
    let path = call.params.text("file");
    ask(&call, |guest| {
        let Some(bytes) = guest.files.get(path) else {
            fail!("Agent error: failed to open file '{path}' (mode: 'r'): No such file or directory")
        };
        // Perl takes each byte for a character.
        let content: String = bytes.iter().copied().map(char::from).collect();
        Ok(json!({ "content": content, "bytes-read": bytes.len() }))
    })
    .await
}

async fn write_file(call: Call) -> Outcome {
    let (path, content) = (call.params.text("file"), call.params.text("content"));
    ask(&call, |guest| {
        let bytes = if call.params.flag_or("encode", true) {
            content.into()
        } else {
            let decoded = STANDARD.decode(content.replace('\n', ""));
            decoded.map_err(|_| Refusal::failure("Agent error: Base64 data contains invalid characters"))?
        };
        if guest.files.len() >= FILES_PER_GUEST && !guest.files.contains_key(path) {
            fail!("Agent error: failed to open file '{path}' (mode: 'wb'): No space left on device");
        }
        guest.files.insert(path.to_owned(), bytes);
        Ok(())
    })
    .await
}

async fn set_password(call: Call) -> Outcome<Value> {
    ask(&call, |_| Ok(json!({ "result": {} }))).await
}
