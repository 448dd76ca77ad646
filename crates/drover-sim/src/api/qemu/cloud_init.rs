//! A VM's cloud-init image: what it would hold, and which changes it does not have yet.

use std::net::Ipv4Addr;

use percent_encoding::percent_decode_str;
use serde_json::{Value, json};
use sha1::{Digest, Sha1};

use super::KIND;
use crate::api::{guest, object};
use crate::call::Call;
use crate::cluster::{Config, Vmid};
use crate::options;
use crate::params::Param;
use crate::refusal::{Outcome, Refusal};
use crate::request_log::MASK;
use crate::route::Route;

const OWN_KEYS: [&str; 8] =
    ["cicustom", "cipassword", "citype", "ciupgrade", "ciuser", "nameserver", "searchdomain", "sshkeys"];

pub(super) fn routes() -> [Route; 3] {
    let path = guest::path(KIND, "cloudinit");
    [
        Route::new("GET", &path, pending).needs("/vms/{vmid}", &["VM.Audit"]),
        Route::new("PUT", &path, regenerate).needs("/vms/{vmid}", &["VM.Config.Cloudinit"]),
        Route::new("GET", &format!("{path}/dump"), dump)
            .params([Param::choice("type", ["user", "network", "meta"]).required()])
            .needs("/vms/{vmid}", &["VM.Audit"]),
    ]
}

/// Remembers what the image was made with, before a key of a running VM changes.
pub(super) fn record_change(config: &mut Config, key: &str, old: Option<String>) {
    if !OWN_KEYS.contains(&key) && !matches!(options::family(key).as_str(), "name" | "net#" | "ipconfig#") {
        return;
    }
    let in_image = config.cloud_init.remove(key).unwrap_or(old);
    if in_image.as_deref() != config.get(key) {
        config.cloud_init.insert(key.to_owned(), in_image);
    }
}

/// Returns whether there is a drive to hold the image.
pub(super) fn generate(config: &mut Config) -> bool {
    let has_drive = config.has_cloud_init_drive();
    if has_drive {
        config.cloud_init.clear();
    }
    has_drive
}

/// A changed name, card or address is listed only if it was added or removed.
async fn pending(call: Call) -> Outcome<Value> {
    let config = call.scope().config(KIND, call.vmid())?;
    let others = config.cloud_init.keys().map(String::as_str).filter(|key| !OWN_KEYS.contains(key));
    let rows = OWN_KEYS.into_iter().chain(others).filter_map(|key| {
        let shown = |text: &str| options::shown(KIND, key, text);
        let row = match (config.cloud_init.get(key), config.get(key)) {
            (Some(None), Some(new)) => json!({ "pending": shown(new) }),
            (Some(Some(_)), None) => json!({ "delete": 1 }),
            (_, _) if !OWN_KEYS.contains(&key) || !config.flag(key) => return None,
            (Some(Some(old)), Some(new)) => json!({ "value": shown(old), "pending": shown(new) }),
            (_, value) => json!({ "value": shown(value?) }),
        };
        Some(object([json!({ "key": key }), row]))
    });
    Ok(rows.collect())
}

async fn regenerate(call: Call) -> Outcome {
    let _flock = call.lock_config(KIND, call.vmid()).await?;
    let mut scope = call.scope();
    let mut config = scope.config(KIND, call.vmid())?;
    config.require_unlocked(KIND)?;
    generate(&mut config);
    scope.write_config(KIND, call.vmid(), &config)
}

async fn dump(call: Call) -> Outcome<Value> {
    let config = call.scope().config(KIND, call.vmid())?;
    let is_windows = config.get("ostype").is_some_and(|ostype| ostype.starts_with('w'));
    let is_nocloud = config.get("citype").map_or(!is_windows, |format| format == "nocloud");
    let text = match call.params.text("type") {
        "user" => user_data(&config, call.vmid(), config.get("cipassword").map(|_| MASK)),
        _ if !is_nocloud => return Err(Refusal::not_simulated("a cloud-init format other than nocloud")),
        "network" => network_data(&config),
        _ => {
            let data = user_data(&config, call.vmid(), config.get("cipassword")) + &network_data(&config);
            format!("instance-id: {}\n", hex::encode(Sha1::digest(data)))
        }
    };
    Ok(text.into())
}

fn user_data(config: &Config, vmid: Vmid, password: Option<&str>) -> String {
    let name = config.get("name").map_or_else(|| format!("VM{vmid}"), str::to_owned);
    let (host, fqdn) = match (name.split_once('.'), config.get("searchdomain")) {
        (Some((host, _)), _) => (host, name.clone()),
        (None, Some(domain)) => (name.as_str(), format!("{name}.{domain}")),
        (None, None) => (name.as_str(), name.clone()),
    };
    let is_root = config.get("ciuser") == Some("root");
    let keys = config.get("sshkeys").map(|keys| {
        let keys = percent_decode_str(keys).decode_utf8_lossy();
        let keys = keys.lines().filter(|key| !key.trim().is_empty());
        keys.fold("ssh_authorized_keys:\n".to_owned(), |text, key| format!("{text}  - {key}\n"))
    });
    let parts = [
        Some(format!("#cloud-config\nhostname: {host}\nmanage_etc_hosts: true\nfqdn: {fqdn}\n")),
        config.get("ciuser").map(|user| format!("user: {user}\n")),
        is_root.then(|| "disable_root: False\n".to_owned()),
        password.map(|password| format!("password: {password}\n")),
        keys,
        Some("chpasswd:\n  expire: False\n".to_owned()),
        (!is_root).then(|| "users:\n  - default\n".to_owned()),
        (config.get("ciupgrade") != Some("0")).then(|| "package_upgrade: true\n".to_owned()),
    ];
    parts.into_iter().flatten().collect()
}

fn network_data(config: &Config) -> String {
    let mut lines = Vec::new();
    for (key, text) in config.values.iter().filter(|(key, _)| options::is_in(key, "net")) {
        let ip_key = key.replace("net", "ipconfig");
        let Some(settings) = config.get(&ip_key) else { continue };
        let card = options::properties(KIND, key, Some(text));
        lines.extend([
            "- type: physical".to_owned(),
            format!("  name: {}", key.replace("net", "eth")),
            format!("  mac_address: '{}'", card.get("macaddr").unwrap_or_default().to_lowercase()),
            "  subnets:".to_owned(),
        ]);
        lines.extend(subnets(&ip_key, settings));
    }
    let listed = [("address", "nameserver"), ("search", "searchdomain")].into_iter().filter_map(|(field, key)| {
        let items = options::list(config.get(key)?).into_iter().map(|item| format!("  - '{item}'"));
        Some([format!("  {field}:")].into_iter().chain(items))
    });
    let resolver: Vec<String> = listed.flatten().collect();
    lines.extend((!resolver.is_empty()).then(|| "- type: nameserver".to_owned()).into_iter().chain(resolver));
    lines.iter().fold("version: 1\nconfig:\n".to_owned(), |text, line| format!("{text}    {line}\n"))
}

fn subnets(key: &str, text: &str) -> Vec<String> {
    let settings = options::properties(KIND, key, Some(text));
    let mut lines = Vec::new();
    for (name, gateway, dynamic, fixed) in [("ip", "gw", "dhcp4", "static"), ("ip6", "gw6", "dhcp6", "static6")] {
        let Some(ip) = settings.get(name) else { continue };
        let Some((address, prefix)) = ip.split_once('/') else {
            lines.push(format!("  - type: {}", if ip == "auto" { "ipv6_slaac" } else { dynamic }));
            continue;
        };
        lines.push(format!("  - type: {fixed}"));
        if name == "ip" {
            let mask = !u32::MAX.checked_shr(prefix.parse().unwrap_or_default()).unwrap_or_default();
            lines.extend([format!("    address: '{address}'"), format!("    netmask: '{}'", Ipv4Addr::from(mask))]);
        } else {
            lines.push(format!("    address: '{ip}'"));
        }
        lines.extend(settings.get(gateway).map(|gateway| format!("    gateway: '{gateway}'")));
    }
    lines
}
