//! What each command does.

mod ansible;
mod api;
mod clusters;
mod daily;
mod doors;
mod exec;
mod export;
mod fleet;
mod history;
mod init;
mod inventory;
mod login;
mod reference;
mod salt;
mod sim;
mod terraform;

use drover_plan::Goal;

use self::fleet::Intent;
use crate::arguments::{Command, Leave, SimCommand};
use crate::context::Context;
use crate::failure::{Exit, Failure};
use crate::simulated;

pub(crate) async fn run(command: Command, context: &Context) -> Result<Exit, Failure> {
    let done = |()| Exit::Done;
    match command {
        Command::Login(options) => login::run(&options, context).await.map(done),
        Command::Init(options) => init::run(&options, context).await.map(done),
        Command::Clusters { action } => clusters::run(action, context).await.map(done),
        Command::Plan { scope, leave, exit_code, markdown } => {
            fleet::run(scope, applying(leave), Intent::Show { exit_code, markdown }, context).await
        }
        Command::Apply { scope, leave, consent } => {
            fleet::run(scope, applying(leave), Intent::CarryOut(consent), context).await
        }
        Command::Destroy { scope, consent, hard, fleets, older_than } => {
            let mut goal = Goal::destroy();
            goal.hard = hard;
            match fleets {
                Some(fleets) => fleet::disband(&fleets, older_than, &scope.guests, goal, consent, context).await,
                None => fleet::run(scope, goal, Intent::CarryOut(consent), context).await,
            }
        }
        Command::Rebuild { scope, consent, outdated, hard, batch } => {
            let mut goal = Goal::rebuild();
            (goal.outdated_only, goal.hard, goal.batch) = (outdated, hard, batch);
            fleet::run(scope, goal, Intent::CarryOut(consent), context).await
        }
        Command::Adopt { scope, consent } => fleet::run(scope, Goal::adopt(), Intent::CarryOut(consent), context).await,
        Command::Validate(file) => fleet::validate(file, context).await,
        Command::Export { guests, fleet } => export::run(&guests, fleet.as_deref(), context).await,
        Command::List { live, addresses, filters } => {
            inventory::list(live, addresses, &filters, context).await.map(done)
        }
        Command::Daily(command) => daily::run(command, context).await,
        Command::Snapshots { guests } => history::snapshots(&guests, context).await.map(done),
        Command::Tasks(options) => history::tasks(&options, context).await.map(done),
        Command::Ssh { guest, command, reach } => exec::ssh(guest, &command, &reach, context).await,
        Command::Exec(options) => exec::exec(&options, context).await,
        Command::Inventory(options) => inventory::hand_over(&options, context).await.map(done),
        Command::Show { guest } => inventory::show(&guest, context).await.map(done),
        Command::Nodes => inventory::nodes(context).await.map(done),
        Command::Images => inventory::images(context).await.map(done),
        Command::Api(call) => api::run(call, context).await.map(done),
        Command::SaltCloud(flags) => salt::run(&flags, context).await,
        Command::Ansible(command) => ansible::run(command, context).await,
        Command::Terraform(command) => terraform::run(command, context).await.map(done),
        Command::Explain { option } => reference::explain(&option, context).map(done),
        Command::Schema => reference::schema(context).map(done),
        Command::Completions { shell } => reference::completions(shell, context).map(done),
        Command::Manual { folder } => reference::manual(&folder).map(done),
        Command::Convert(what) => salt::convert(what, context).await,
        Command::Sim(SimCommand::Serve(options)) => sim::serve(options, context).await.map(done),
        Command::Sim(SimCommand::Reset { .. }) => simulated::reset(context).await.map(done),
    }
}

/// `stem`, or that with the lowest number from 2 that makes it free.
fn unused_name(stem: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let numbered = (2..).map(|number: u32| format!("{stem}-{number}"));
    [stem.to_owned()].into_iter().chain(numbered).find(|name| !is_taken(name)).unwrap_or_default()
}

fn applying(leave: Leave) -> Goal {
    let mut goal = Goal::apply();
    (goal.restart, goal.migrate, goal.batch) = (leave.restart, leave.migrate, leave.batch);
    (goal.delete_disks, goal.rotate_secrets) = (leave.delete_disks, leave.rotate_secrets);
    (goal.bootstrap, goal.new_host_key) = (leave.bootstrap, leave.new_host_key);
    goal
}
