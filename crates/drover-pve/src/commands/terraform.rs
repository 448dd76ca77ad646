//! `drover terraform`.

use drover_plan::Diagnostic;
use drover_terraform::{Plugin, Surroundings, install};

use super::ansible::program;
use crate::arguments::Terraform;
use crate::context::Context;
use crate::failure::Failure;
use crate::{connection, view};

pub(super) async fn run(command: Terraform, context: &Context) -> Result<(), Failure> {
    let Terraform::Install { folder, beside, .. } = command else { return serve(context).await };
    let file = install::install(&folder, &program()?, beside);
    let file = file.map_err(|error| Failure::bad_input("provider", format!("cannot set the folder up: {error}")))?;
    let effect = match beside {
        true => format!("the provider is `{}`; require it, run `init`, and name it on each guest", install::ADDRESS),
        false => "`bpg/proxmox` means drover, and each run will warn of that override".to_owned(),
    };
    context.remark(Diagnostic::note("provider", format!("with TF_CLI_CONFIG_FILE set to this, {effect}")));
    let own = [".terraformrc", ".tofurc"].into_iter().filter_map(|name| Some(std::env::home_dir()?.join(name)));
    for own in own.filter(|file| file.exists()) {
        let warning = Diagnostic::warning("provider", format!("{} is then no longer read", own.display()));
        context.remark(warning.help("to keep it, copy the `provider_installation` block there, and set no variable"));
    }
    context.print(&file.to_string_lossy().into_owned(), |value| view::plain(value))
}

/// Ctrl-C reaches this process too, and is left to Terraform, which says when to stop.
async fn serve(context: &Context) -> Result<(), Failure> {
    if !drover_terraform::is_started_as_plugin() {
        let failure = Failure::bad_input("provider", "this is a provider, which Terraform, OpenTofu or Pulumi starts");
        return Err(failure.help("`drover terraform install DIR` sets that up"));
    }
    let trust =
        connection::trusts(1).map(|mut it| it.pop().unwrap_or_default()).map_err(|it| it.problem.diagnostic.summary);
    let plugin = Plugin::listen(Surroundings { environment: crate::environment::all(), trust }).await;
    let plugin = plugin.map_err(|error| Failure::system("cannot start the provider", &error))?;
    context.console.data(&plugin.handshake);
    plugin.serve().await;
    Ok(())
}
