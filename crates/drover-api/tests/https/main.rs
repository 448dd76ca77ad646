//! The client against scripted servers on loopback.
#![cfg(test)]

mod answers;
mod certificates;
mod connections;
mod failover;
mod login;
mod membership;
mod refusals;
mod secrets;
mod server;
mod tasks;
mod trust;
mod uploads;

use std::time::Duration;

use drover_api::{Client, Connection, Credentials, Error, Method, Request, Trust};
use serde_json::Value;

const TOKEN: &str = "ci@pve!deploy=0a1b2c3d-4e5f";
const PASSWORD: &str = "open sesame;&=";

fn token() -> Credentials {
    Credentials::token(TOKEN).unwrap()
}

fn password() -> Credentials {
    Credentials::password("ops@pve", PASSWORD).unwrap()
}

fn client_at(address: impl ToString, credentials: Credentials, trust: Trust) -> Client {
    Client::new(Connection::new(address.to_string().parse().unwrap(), credentials, trust)).unwrap()
}

async fn read(client: &Client) -> Result<Value, Error> {
    client.call(&Request::new(Method::Get, ["version"])).await
}

async fn write(client: &Client) -> Result<Value, Error> {
    client.call(&Request::new(Method::Post, ["pools"]).with("poolid", "shop")).await
}

/// Moves the clock on. Left paused, it would also run ahead to the next timeout whenever a socket is awaited.
async fn skip(time: Duration) {
    tokio::time::pause();
    tokio::time::advance(time).await;
    tokio::time::resume();
}
