//! What Proxmox can tell of the inside of a guest, and do there through a VM's agent.

use std::net::IpAddr;

use drover_schema::GuestKind;
use serde_json::Value;

use crate::{Client, Error, ErrorKind, GuestRef, Method, Pace, lenient};

/// A network interface, as its guest reports it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Interface {
    /// Its MAC address, in any case.
    pub mac: String,
    /// What the guest calls it.
    pub name: String,
    /// All its addresses.
    pub addresses: Vec<IpAddr>,
}

/// How a command ended that a VM's agent ran.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct AgentOutput {
    /// `None` if a signal ended it.
    pub status: Option<u32>,
    /// What it printed.
    pub stdout: String,
    /// What it complained of.
    pub stderr: String,
}

impl Client {
    /// A running guest's interfaces. A VM whose agent is silent keeps one of its node's workers busy for 3 s.
    pub async fn interfaces(&self, guest: &GuestRef) -> Result<Vec<Interface>, Error> {
        let below: &[_] = match guest.kind {
            GuestKind::Qemu => &["agent", "network-get-interfaces"],
            GuestKind::Lxc => &["interfaces"],
        };
        let answer = self.call(&guest.request(Method::Get, below)).await?;
        Ok(answer.get("result").unwrap_or(&answer).as_array().into_iter().flatten().filter_map(interface).collect())
    }

    /// Has a VM's agent begin a command, and gives its process id. Proxmox takes only ASCII as `input`, 64 KiB at most.
    pub async fn agent_begin(&self, guest: &GuestRef, command: &[String], input: &str) -> Result<u64, Error> {
        let request =
            guest.request(Method::Post, &["agent", "exec"]).with_all(command.iter().map(|it| ("command", it)));
        let request = request.with_all((!input.is_empty()).then_some(("input-data", input)));
        let answer = self.call(&request).await?;
        number(&answer, "pid").ok_or_else(|| Error::new(ErrorKind::BadAnswer, &request, "the answer has no `pid`"))
    }

    /// Waits for the end of such a command, for as long as it runs. The agent tells its output only then.
    pub async fn agent_wait(&self, guest: &GuestRef, pid: u64) -> Result<AgentOutput, Error> {
        let (request, pace) = (guest.request(Method::Get, &["agent", "exec-status"]).with("pid", pid), Pace::begin());
        loop {
            match self.call(&request).await {
                Ok(answer)
                    if answer.get("exited") == Some(&Value::Bool(true)) || number(&answer, "exited") == Some(1) =>
                {
                    let status = number(&answer, "exitcode").and_then(|status| status.try_into().ok());
                    let [stdout, stderr] = ["out-data", "err-data"].map(|name| output(&answer, name));
                    return Ok(AgentOutput { status, stdout, stderr });
                }
                Err(error) if !error.kind().is_transient() && !error.is_of_silent_agent() => return Err(error),
                _ => pace.pause().await,
            }
        }
    }
}

fn number(answer: &Value, name: &str) -> Option<u64> {
    lenient::as_text(answer.get(name)?.clone())?.parse().ok()
}

/// Perl takes each byte of it for a character.
fn output(answer: &Value, name: &str) -> String {
    let text = answer.get(name).and_then(Value::as_str).unwrap_or_default();
    let bytes: Option<Vec<u8>> = text.chars().map(|character| character.try_into().ok()).collect();
    bytes.and_then(|bytes| String::from_utf8(bytes).ok()).unwrap_or_else(|| text.to_owned())
}

/// Older nodes give only a container's last address of each family.
fn interface(row: &Value) -> Option<Interface> {
    let mac = row.get("hardware-address").or(row.get("hwaddr"))?.as_str()?.to_owned();
    let texts: Vec<&Value> = match row.get("ip-addresses").and_then(Value::as_array) {
        Some(all) => all.iter().filter_map(|entry| entry.get("ip-address")).collect(),
        None => ["inet", "inet6"].iter().filter_map(|family| row.get(family)).collect(),
    };
    let address = |text: &Value| text.as_str()?.split(['/', '%']).next()?.parse().ok();
    let name = row.get("name").and_then(Value::as_str).unwrap_or_default().to_owned();
    Some(Interface { mac, name, addresses: texts.into_iter().filter_map(address).collect() })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn reads_an_older_nodes_rows_and_a_windows_guests_zones() {
        let old = json!({"hwaddr": "a", "inet": "192.0.2.5/24", "inet6": "fe80::1/64"});
        let windows = json!({"hardware-address": "a", "ip-addresses": [{"ip-address": "192.0.2.5"}, {"ip-address": "fe80::1%7"}]});
        for row in [old, windows] {
            assert_eq!(format!("{:?}", interface(&row).unwrap().addresses), "[192.0.2.5, fe80::1]");
        }
    }

    #[test]
    fn output_is_text_again() {
        assert_eq!(output(&json!({"out-data": "B\u{c3}\u{bc}ro"}), "out-data"), "Büro");
    }
}
