//! Gives a command its cluster: the real one that the environment names, or the simulated one.

use drover_api::{Client, Connection, Trust};
use drover_engine::Engine;
use drover_plan::Diagnostic;

use crate::context::Context;
use crate::failure::Failure;
use crate::{connection, simulated, view};

pub(crate) async fn with_cluster<T>(
    context: &Context,
    work: impl AsyncFnOnce(&Engine) -> Result<T, Failure>,
) -> Result<T, Failure> {
    let connect_and_work = async |connection| work(&engine(connection, context)?).await;
    if context.options.sim {
        simulated::with_connection(context, connect_and_work).await
    } else {
        connect_and_work(connection::from_environment()?).await
    }
}

fn engine(mut connection: Connection, context: &Context) -> Result<Engine, Failure> {
    if matches!(connection.trust, Trust::Insecure) {
        let warning = Diagnostic::warning("insecure", "DROVER_INSECURE is set, so the certificate is not checked");
        context.console.say(&view::problem(&warning.into(), None));
    }
    if context.options.verbose {
        let console = context.console.clone();
        connection = connection.observed(move |exchange| console.say(&view::exchange(exchange)));
    }
    Client::new(connection).map(Engine::new).map_err(connection::unusable)
}
