//! The `api_*` arguments.

use std::time::Duration;

use drover_api::{Connection, Credentials, Endpoint, SetupError, Trust};

use crate::Generation;
use crate::arguments::Arguments;

pub(crate) fn connection(arguments: &Arguments, usual_trust: &Result<Trust, String>) -> Result<Connection, String> {
    let trust = match (arguments.is_on("validate_certs"), arguments.text("ca_path")) {
        (false, _) => Trust::Insecure,
        (true, None) => usual_trust.clone()?,
        (true, Some(path)) => {
            let pem = std::fs::read(path).map_err(|error| format!("`ca_path` cannot be read: {error}"))?;
            Trust::authority(&pem).map_err(about("ca_path"))?
        }
    };
    let mut connection = Connection::new(endpoint(arguments)?, credentials(arguments)?, trust);
    let patience = Duration::from_secs(arguments.number("api_timeout").unwrap_or_default().into());
    connection.timeout = connection.timeout.max(patience);
    Ok(connection)
}

fn about(name: &'static str) -> impl Fn(SetupError) -> String {
    move |error| format!("`{name}` cannot be used: {error}")
}

fn endpoint(arguments: &Arguments) -> Result<Endpoint, String> {
    let host = arguments.text("api_host").unwrap_or_default().trim().trim_end_matches('/');
    let host = if host.parse::<std::net::Ipv6Addr>().is_ok() { format!("[{host}]") } else { host.to_owned() };
    // One that has a port already cannot take another.
    let with_port = arguments.number("api_port").and_then(|port| format!("{host}:{port}").parse().ok());
    with_port
        .filter(|_| !host.rsplit([']', '/']).next().is_some_and(|end| end.contains(':')))
        .map_or_else(|| host.parse(), Ok)
        .map_err(about("api_host"))
}

fn credentials(arguments: &Arguments) -> Result<Credentials, String> {
    let usual = (arguments.identity.generation == Generation::Proxmox2).then_some("root@pam");
    let user = || arguments.text("api_user").or(usual).ok_or("missing required argument `api_user`");
    match ["api_password", "api_token_id", "api_token_secret"].map(|name| arguments.text(name)) {
        [Some(password), ..] => {
            let login = Credentials::password(user()?, password).map_err(about("api_user"))?;
            Ok(arguments.text("api_otp").into_iter().fold(login, Credentials::with_second_factor))
        }
        [_, Some(id), Some(secret)] => {
            let id = if id.contains('!') { id.to_owned() } else { format!("{}!{id}", user()?) };
            Credentials::token(&format!("{id}={secret}")).map_err(about("api_token_id"))
        }
        [_, None, None] => Err("one of the following is required: api_password, api_token_id".to_owned()),
        _ => Err("parameters are required together: api_token_id, api_token_secret".to_owned()),
    }
}
