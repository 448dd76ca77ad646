//! `drover sim serve`.

use std::time::Duration;

use drover_plan::Diagnostic;
use drover_sim::{Settings, Simulator};
use serde_json::json;

use crate::arguments::Serve;
use crate::context::Context;
use crate::failure::Failure;
use crate::view;

pub(super) async fn serve(options: Serve, context: &Context) -> Result<(), Failure> {
    let mut settings = Settings::default();
    settings.release = options.pve_version;
    settings.time_scale = options.time_scale;
    settings.seed = options.seed;
    settings.log = options.log;
    settings.latency = Duration::from_millis(options.latency);
    let server = Simulator::new(settings).serve(options.listen).await?;
    if let Some(path) = &options.ca {
        std::fs::write(path, server.ca_pem())
            .map_err(|error| Failure::system(&format!("cannot write {}", path.display()), &error))?;
    }

    let access = json!({
        "url": server.url(),
        "fingerprint": server.fingerprint(),
        "token": server.token(),
        "user": server.user(),
        "password": server.password(),
    });
    context.console.data(&access.to_string());
    let release = options.pve_version.major();
    let remark = format!("serving a simulated Proxmox VE {release} cluster at {}; Ctrl-C discards it", server.url());
    context.console.say(&view::problem(&Diagnostic::note("simulated", remark).into(), None));

    context.interruption.cancelled().await;
    Ok(())
}
