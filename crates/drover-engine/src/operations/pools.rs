//! A guest's pool.

use drover_api::{Client, Error, ErrorKind, Method, Request};

async fn pool_of(client: &Client, vmid: u32) -> Result<Option<String>, Error> {
    Ok(client.resources().await?.guests.into_iter().find(|row| row.vmid == vmid).and_then(|row| row.pool))
}

pub(super) async fn join(client: &Client, vmid: u32, pool: &str) -> Result<(), Error> {
    let present = pool_of(client, vmid).await?;
    if present.as_deref() == Some(pool) {
        return Ok(());
    }
    let request = Request::for_pool(Method::Put, pool).with("vms", vmid).with_all(present.map(|_| ("allow-move", 1)));
    match client.call(&request).await {
        Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(error),
        _ => Ok(()),
    }
}

pub(super) async fn leave(client: &Client, vmid: u32, pool: &str) -> Result<(), Error> {
    if pool_of(client, vmid).await?.as_deref() == Some(pool) {
        client.call(&Request::for_pool(Method::Put, pool).with("vms", vmid).with("delete", 1)).await?;
    }
    Ok(())
}
