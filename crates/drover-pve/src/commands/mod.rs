//! What each command does.

mod api;
mod export;
mod fleet;
mod inventory;
mod sim;

use drover_plan::Goal;

use self::fleet::Intent;
use crate::arguments::{Command, SimCommand};
use crate::context::Context;
use crate::failure::{Exit, Failure};
use crate::simulated;

pub(crate) async fn run(command: Command, context: &Context) -> Result<Exit, Failure> {
    let done = |()| Exit::Done;
    match command {
        Command::Plan { scope, exit_code } => {
            fleet::run(scope, Goal::apply(), Intent::Show { exit_code }, context).await
        }
        Command::Apply { scope, consent } => fleet::run(scope, Goal::apply(), Intent::CarryOut(consent), context).await,
        Command::Destroy { scope, consent, hard } => {
            let mut goal = Goal::destroy();
            goal.hard = hard;
            fleet::run(scope, goal, Intent::CarryOut(consent), context).await
        }
        Command::Validate(file) => fleet::validate(file, context).await,
        Command::Export { guests, fleet } => export::run(&guests, fleet.as_deref(), context).await,
        Command::List => inventory::list(context).await.map(done),
        Command::Show { guest } => inventory::show(&guest, context).await.map(done),
        Command::Nodes => inventory::nodes(context).await.map(done),
        Command::Images => inventory::images(context).await.map(done),
        Command::Api(call) => api::run(call, context).await.map(done),
        Command::Sim(SimCommand::Serve(options)) => sim::serve(options, context).await.map(done),
        Command::Sim(SimCommand::Reset { .. }) => simulated::reset(context).await.map(done),
    }
}
