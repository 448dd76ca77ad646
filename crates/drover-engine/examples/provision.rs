//! Provisions one VM from Rust: `cargo run -p drover-engine --example provision`.
//!
//! It works on a simulated cluster. For a real one, give `provision` a connection to that.
#![allow(clippy::print_stdout, reason = "the engine never prints, so its caller does")]

use std::error::Error;

use drover_api::{Client, Connection, Credentials, Trust};
use drover_engine::{CancellationToken, Engine};
use drover_plan::{Goal, Origin, Source, Sourced, Wanted, WantedGuest, WrittenOption};

/// An `Origin` is your own id for where a value came from. Diagnostics hand it back.
fn plain<T>(value: T) -> Sourced<T> {
    Sourced::new(value, Origin::NONE)
}

/// Says whether there was anything to do.
async fn provision(connection: Connection) -> Result<bool, Box<dyn Error>> {
    let mut web = WantedGuest::new(plain("web".to_owned()));
    web.source = Some(plain(Source::Clone("debian-13".to_owned())));
    web.options = vec![WrittenOption::text("cores", "2"), WrittenOption::text("memory", "2G")];
    let mut fleet = Wanted::new(plain("example".to_owned()));
    fleet.guests.push(web);

    let engine = Engine::new(Client::new(connection)?);
    let plan = engine.plan(&fleet, &Goal::apply()).await?;
    if let Some(problem) = plan.diagnostics.iter().find(|problem| problem.is_error()) {
        return Err(problem.summary.clone().into());
    }
    let report =
        engine.apply(&plan, &CancellationToken::new(), &|event| println!("{}: {}", event.guest, event.text)).await;
    if report.is_success() { Ok(plan.has_work()) } else { Err(format!("{report:#?}").into()) }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let cluster = drover_sim::Simulator::new(drover_sim::Settings::default());
    let server = cluster.serve(([127, 0, 0, 1], 0).into()).await?;
    let trust = Trust::Fingerprint(server.fingerprint().parse()?);
    let connection = Connection::new(server.url().parse()?, Credentials::token(server.token())?, trust);
    assert!(provision(connection.clone()).await?, "the first run makes the VM");
    assert!(!provision(connection).await?, "and the second has nothing to do");
    Ok(())
}

#[test]
fn it_runs() -> Result<(), Box<dyn Error>> {
    main()
}
