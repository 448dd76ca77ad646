//! The arguments of the provider block, and the variables that stand in for them.

use std::collections::BTreeMap;

use drover_api::{Connection, Credentials, SetupError, Trust};

use crate::problem::{Outcome, Problem};
use crate::schema::{Block, integer, root, several, single, switch, text};
use crate::value::Value;

const LOGIN: [&str; 7] = ["endpoint", "insecure", "api_token", "auth_ticket", "username", "password", "otp"];

pub(crate) fn schema() -> Block {
    let node =
        several("node", 0, [text("address").required(), text("name").required(), integer("port").within(1, 65535)]);
    let ssh = [
        switch("agent"),
        switch("agent_forwarding"),
        text("agent_socket"),
        text("node_address_source").among("api dns"),
        text("password").sensitive(),
        text("private_key").sensitive(),
        text("socks5_password").sensitive(),
        text("socks5_server"),
        text("socks5_username"),
        text("username"),
    ];
    root([
        text("api_token").sensitive(),
        text("auth_ticket").sensitive(),
        text("csrf_prevention_token").sensitive(),
        text("endpoint"),
        switch("insecure"),
        text("min_tls"),
        text("otp").deprecated("A code works once, and Terraform logs in twice. Use `api_token` or `auth_ticket`."),
        text("password").sensitive(),
        integer("random_vm_id_end").within(100, 999_999_999),
        integer("random_vm_id_start").within(100, 999_999_999),
        switch("random_vm_ids"),
        text("tmp_dir"),
        text("username"),
    ])
    .holding([single("ssh", ssh).holding([node])])
}

/// The block, with the environment filled in.
pub(super) struct Settings(pub(super) Value);

impl Settings {
    pub(super) fn new(config: Value, environment: &BTreeMap<String, String>) -> Self {
        let filled = |block: &Block, prefix: &str, written: &Value| {
            let mut value = if let Value::Map(_) = written { written.clone() } else { Value::object([]) };
            for it in block
                .attributes
                .iter()
                .filter(|it| written.get(it.name).is_null() || *written.get(it.name) == "".into())
            {
                let name = match it.name {
                    "tmp_dir" => "TMPDIR".to_owned(),
                    "agent_socket" => "SSH_AUTH_SOCK".to_owned(),
                    name => format!("{prefix}{}", name.to_uppercase()),
                };
                let own = (it.name == "agent_socket").then(|| name.clone());
                let mut names = own.into_iter().chain([format!("PROXMOX_VE_{name}"), format!("PM_VE_{name}")]);
                let found = names.find_map(|name| environment.get(&name).filter(|text| !text.is_empty()));
                value.set(it.name, it.kind.conformed(&found.cloned().into()));
            }
            value
        };
        let (block, first) = (schema(), config.get("ssh").items().first().cloned().unwrap_or_default());
        let ssh: Value = block.blocks.iter().map(|ssh| filled(ssh, "SSH_", &first)).collect();
        Self(filled(&block, "", &config).with("ssh", ssh))
    }

    /// `None` while a part of it is not known.
    pub(super) fn connection(&self, usual_trust: &Result<Trust, String>) -> Outcome<Option<Connection>> {
        if LOGIN.iter().any(|name| self.0.get(name).is_unknown()) {
            return Ok(None);
        }
        let endpoint = match self.0.text("endpoint") {
            "" => {
                return Err(Problem::error(
                    "No `endpoint`",
                    "Set it, or PROXMOX_VE_ENDPOINT, as in https://pve.example.org:8006/.",
                ));
            }
            text => text.parse().map_err(about("endpoint"))?,
        };
        let trust = if self.0.is_on("insecure") { Ok(Trust::Insecure) } else { usual_trust.clone() };
        let trust = trust.map_err(|why| Problem::error("Cannot tell which certificate to trust", why))?;
        Ok(Some(Connection::new(endpoint, self.credentials()?, trust)))
    }

    fn credentials(&self) -> Outcome<Credentials> {
        match ["api_token", "auth_ticket", "username", "password"].map(|name| self.0.text(name)) {
            ["", "", "", _] | ["", "", _, ""] => {
                Err(Problem::error("No login", "Set `api_token`, or `auth_ticket`, or `username` and `password`."))
            }
            ["", "", user, password] => {
                let code = Some(self.0.text("otp")).filter(|code| !code.is_empty());
                Ok(code.into_iter().fold(
                    Credentials::password(user, password).map_err(about("username"))?,
                    Credentials::with_second_factor,
                ))
            }
            // A ticket names its user, and stands in for the password and the second factor.
            ["", ticket, ..] => {
                Credentials::password(ticket.split(':').nth(1).unwrap_or_default(), ticket).map_err(|_| {
                    Problem::error("`auth_ticket` cannot be used", "A ticket begins like PVE:ops@pve:")
                        .at("auth_ticket")
                })
            }
            [token, ..] => Credentials::token(token).map_err(about("api_token")),
        }
    }
}

fn about(name: &'static str) -> impl Fn(SetupError) -> Problem {
    move |error| Problem::error(format!("`{name}` cannot be used"), error.to_string()).at(name)
}
