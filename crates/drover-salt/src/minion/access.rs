//! Where a guest is found once it runs, and who logs in.

use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use drover_plan::{Condition, Diagnostic, Jump, Protocol, Readiness, Sourced, Wait};

use crate::config::Machine;
use crate::reader::Reader;
use crate::recipe::is_flat;
use crate::tree::{Fields, Tree};

const USUAL_WAIT_SECONDS: u32 = 900;

/// With `use_dns`, the address that the guest's name has stands for a missing `ip_address`.
pub(crate) async fn resolve_name(machine: &mut Machine<'_>) -> Vec<Diagnostic> {
    let mut reader = Reader::default();
    let asked = reader
        .switch(&machine.settings, "use_dns")
        .filter(|it| it.value && machine.settings.get("ip_address").is_none());
    if let Some(asked) = asked {
        let found = tokio::net::lookup_host((machine.name.value.as_str(), 0)).await.into_iter().flatten();
        match found.map(|socket| socket.ip()).find(IpAddr::is_ipv4) {
            Some(address) => machine
                .settings
                .set("ip_address", Tree { origin: asked.origin, ..Tree::unwritten(&address.to_string()) }),
            None => reader.ignore("use_dns", asked.origin, &format!("`{}` has no IPv4 address", machine.name.value)),
        }
    }
    reader.problems
}

pub(crate) fn read_access(machine: &Machine, logs_in: bool, reader: &mut Reader) -> Readiness {
    let (settings, mut readiness) = (&machine.settings, Readiness::default());
    let asks_agent = reader.switch(settings, "agent_get_ip").filter(|it| it.value && is_flat(machine));
    if !logs_in && asks_agent.is_none() {
        return readiness;
    }
    let origin = asks_agent.as_ref().map_or(machine.name.origin, |it| it.origin);
    readiness.wait =
        Some(Sourced::new(wait(settings, if logs_in { Condition::Ssh } else { Condition::Address }, reader), origin));
    if !logs_in {
        return readiness;
    }
    let (hosts, passwords): (&[_], &[_]) = match is_flat(machine) {
        true => (&["ip_address", "ssh_host"], &["password", "ssh_password"]),
        false => (&["ssh_host"], &["ssh_password"]),
    };
    let access = &mut readiness.access;
    let host = hosts.iter().filter(|_| asks_agent.is_none()).find_map(|key| reader.string(settings, key));
    access.host = host.and_then(|host| host.split('/').next().map(str::to_owned));
    access.password = passwords.iter().find_map(|key| reader.string(settings, key));
    access.port = reader.number(settings, "ssh_port");
    let user = reader.list(settings, "ssh_username").into_iter().next().map_or("root".to_owned(), |user| user.value);
    access.sudo = reader.is_on(settings, "sudo", user != "root");
    (access.user, access.sudo_password) = (Some(user), reader.string(settings, "sudo_password"));
    let key_names = ["key_filename", "ssh_keyfile"];
    access.key = key_names.iter().find_map(|key| key_file(settings, key, reader));
    let gateway = reader.map(settings, "gateway");
    (access.jump, access.jump_key) = (jump(&gateway, reader), key_file(&gateway, "ssh_gateway_key", reader));
    let has_login = passwords.iter().chain(&key_names).any(|key| settings.get(key).is_some());
    if !has_login && !reader.is_on(settings, "ssh_agent", false) {
        let problem =
            Diagnostic::error("no-login", format!("the profile `{}` has no way to log in to a guest", machine.profile));
        let help = format!(
            "give it `key_filename`, `{}` or `ssh_agent`; or `deploy: false`",
            passwords.first().unwrap_or(&"")
        );
        reader.problems.push(problem.at(machine.name.origin, "the API's password is never used for that").help(help));
    }
    readiness
}

fn wait(settings: &Fields, condition: Condition, reader: &mut Reader) -> Wait {
    let mut wait = Wait::new(condition);
    let seconds = ["ssh_connect_timeout", "wait_for_ip_timeout"].map(|key| reader.number::<u32>(settings, key));
    wait.timeout = Duration::from_secs(seconds.into_iter().flatten().max().unwrap_or(USUAL_WAIT_SECONDS).into());
    let protocol = reader.parsed((settings, "protocol"), "ipv4 or ipv6", Protocol::parse);
    wait.choice.protocol = Some(protocol.map_or(Protocol::V4, |it| it.value));
    for network in reader.list(settings, "ignore_cidr") {
        if !wait.choice.ignore(network.value.trim()) {
            reader.invalid::<()>("ignore_cidr", network.origin, "a network, such as 10.0.0.0/8");
        }
    }
    wait
}

fn key_file(settings: &Fields, key: &str, reader: &mut Reader) -> Option<PathBuf> {
    let existing = |text: &str| Some(PathBuf::from(text)).filter(|path| path.is_file());
    reader.parsed((settings, key), "the path of a file that exists", existing).map(|path| path.value)
}

fn jump(gateway: &Fields, reader: &mut Reader) -> Option<Jump> {
    let mut jump = reader.parsed((gateway, "ssh_gateway"), "a host, or host:port", Jump::parse)?.value;
    jump.user = reader.string(gateway, "ssh_gateway_user").or(jump.user).or(Some("root".to_owned()));
    jump.port = reader.number(gateway, "ssh_gateway_port").unwrap_or(jump.port);
    if let Some(password) = gateway.0.get("ssh_gateway_password").filter(|it| !it.value.is_null()) {
        reader.ignore("ssh_gateway_password", password.key, "a gateway must take a key");
    }
    Some(jump)
}
