//! The `ssh` block: the way into a node, for what the API cannot do.

use drover_api::{Method, Request};
use drover_bootstrap::node::{Chore, Door, Socks};

use super::Provider;
use crate::problem::{Outcome, Problem};
use crate::value::Value;

impl Provider {
    /// As in bpg, the API's user stands in for it.
    pub(crate) fn ssh_user(&self, purpose: &str) -> Outcome<String> {
        let settings = self.settings()?;
        let user = [settings.text("ssh.username"), settings.text("username").rsplit_once('@').unwrap_or_default().0];
        let user = user.into_iter().find(|it| !it.is_empty()).or(settings.get("ssh").is_unknown().then_some(""));
        let advice = format!("The API cannot {purpose}. Give the provider an `ssh` block with a `username`.");
        Ok(user.ok_or_else(|| Problem::error("This needs SSH", advice))?.to_owned())
    }

    pub(crate) async fn on_node(&self, node: &str, chore: Chore<'_>) -> Outcome {
        let settings = self.settings()?;
        let given = |path: &str| Some(settings.text(path).to_owned()).filter(|text| !text.is_empty());
        let own = settings.get("ssh.node").items().iter().find(|it| it.text("name") == node);
        let user = self.ssh_user(&chore.to_string())?;
        let door = Door {
            host: match own {
                Some(own) => own.text("address").to_owned(),
                None if settings.text("ssh.node_address_source") == "dns" => node.to_owned(),
                None => self.address_of(node).await?,
            },
            port: own.and_then(|it| it.count("port")?.try_into().ok()).unwrap_or(22),
            user,
            key: given("ssh.private_key"),
            password: given("ssh.password").or(given("password")),
            agent: given("ssh.agent_socket").filter(|_| settings.is_on("ssh.agent")).map(Into::into),
            socks: given("ssh.socks5_server")
                .map(|server| Socks { server, login: given("ssh.socks5_username").zip(given("ssh.socks5_password")) }),
            home: self.surroundings.environment.get("HOME").map(Into::into),
        };
        let summary = format!("Could not {chore} over SSH on {node}");
        let outcome = self.stop.run_until_cancelled(door.carry_out(chore)).await;
        outcome
            .unwrap_or_else(|| Err("Interrupted. The node may go on with it.".to_owned()))
            .map_err(|why| Problem::error(summary, why))
    }

    /// That of the interface with the gateway, if there is one.
    async fn address_of(&self, node: &str) -> Outcome<String> {
        let rows = Value::from_json(
            &self.engine()?.client().call(&Request::new(Method::Get, ["nodes", node, "network"])).await?,
        );
        let addresses = [("address", "gateway"), ("address6", "gateway6")]
            .into_iter()
            .flat_map(|(address, gateway)| rows.items().iter().map(move |row| (row.text(address), row.text(gateway))));
        let best = addresses.filter(|(address, _)| !address.is_empty()).min_by_key(|(_, gateway)| gateway.is_empty());
        let advice = "Name it in a `node` block inside the provider's `ssh` block.";
        Ok(best.ok_or_else(|| Problem::error(format!("No address of {node} is known"), advice))?.0.to_owned())
    }
}
