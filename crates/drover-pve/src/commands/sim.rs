//! `drover sim serve`.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::time::Duration;

use drover_plan::Diagnostic;
use drover_sim::{Schedule, Settings, Simulator};
use serde_json::json;

use crate::arguments::Serve;
use crate::context::Context;
use crate::failure::Failure;

pub(super) async fn serve(options: Serve, context: &Context) -> Result<(), Failure> {
    let mut settings = Settings::default();
    settings.release = options.pve_version;
    settings.time_scale = options.time_scale;
    settings.seed = options.seed;
    settings.log = options.log;
    settings.latency = Duration::from_millis(options.latency);
    settings.error_style = options.errors;
    let simulator = match &options.cluster {
        Some(path) => described_in(Path::new(path), settings)?,
        None => Simulator::new(settings),
    };
    simulator.schedule_faults(options.fault_rate.map(|rate| Schedule::new(options.seed, rate)));
    let server = simulator.serve(options.listen).await?;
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
    context.remark(Diagnostic::note("simulated", remark));

    context.interruption.cancelled().await;
    Ok(())
}

fn described_in(path: &Path, settings: Settings) -> Result<Simulator, Failure> {
    let refuse = |reason: String| Failure::bad_input("cluster-file", format!("{}:{reason}", path.display()));
    let (mut bytes, largest) = (Vec::new(), Simulator::LARGEST_SCENE);
    let read = File::open(path).and_then(|file| file.take(largest as u64 + 1).read_to_end(&mut bytes));
    if read.map_err(|error| refuse(format!(" cannot read it: {error}")))? > largest {
        return Err(refuse(format!(" it is larger than {} MiB", largest >> 20)));
    }
    let text = String::from_utf8(bytes).map_err(|_| refuse(" it is not UTF-8 text".to_owned()))?;
    Simulator::from_scene(&text, settings).map_err(|error| refuse(error.to_string()))
}
