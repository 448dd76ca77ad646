//! How each guest is reached, by what the cluster, the fleet file and the command line say.

use std::collections::HashMap;
use std::path::PathBuf;

use drover_api::Client;
use drover_engine::inventory::{self, Door, Guest, Listing};
use drover_plan::{AddressChoice, Diagnostic, WantedGuest, is_plain_word};

use super::inventory::items;
use crate::arguments::{FleetFile, Reach};
use crate::cluster::{Demands, with_cluster_meeting};
use crate::context::Context;
use crate::entrance::Entrance;
use crate::failure::Failure;
use crate::view;

pub(super) async fn with_entrances<T>(
    reach: &Reach,
    guests: impl AsyncFnOnce(&Client) -> Result<Listing<Guest>, Failure>,
    context: &Context,
    work: impl AsyncFnOnce(&Client, Vec<Entrance>) -> Result<T, Failure>,
) -> Result<T, Failure> {
    let choice = choice(reach)?;
    let file = reach.file.clone().or_else(|| Some(PathBuf::from("fleet.yaml")).filter(|file| file.is_file()));
    let mut loaded = None;
    if let Some(file) = file {
        let read =
            loaded.insert(super::fleet::load(FleetFile { file, vars: reach.vars.clone() }, true, context).await?);
        if let Some(error) = read.diagnostics.iter().find(|problem| problem.is_error()) {
            context.console.say(&view::problem(&error.clone().into(), Some(&read.sources)));
            return Err(Failure::bad_input(
                "fleet-file",
                "the fleet file, which says how its guests are reached, cannot be read",
            ));
        }
    }
    let wanted = loaded.as_ref().and_then(|loaded| loaded.wanted.as_ref());
    let keyed = wanted.iter().flat_map(|fleet| fleet.guests.iter().map(|it| ((&fleet.fleet.value, &it.key.value), it)));
    let written: HashMap<_, _> = keyed.collect();
    let demands = Demands { cluster: loaded.as_ref().and_then(|loaded| loaded.cluster.as_ref()), ..Demands::default() };
    with_cluster_meeting(demands, context, async |engine, _| {
        let client = engine.client();
        let doors =
            context.interruptible(async { Ok::<_, Failure>(inventory::doors(client, guests(client).await?).await) });
        let doors = items(doors.await??, context);
        let mut holders: HashMap<Option<String>, usize> = HashMap::new();
        doors.iter().for_each(|door| *holders.entry(door.guest.name.clone()).or_default() += 1);
        let entrances = doors.into_iter().map(|door| {
            let guest = door.mark.as_ref().and_then(|mark| written.get(&(&mark.fleet, &mark.guest)).copied());
            let is_alone = holders.get(&door.guest.name) == Some(&1);
            entrance(door, is_alone, guest, reach, &choice, context)
        });
        work(client, entrances.collect()).await
    })
    .await
}

fn choice(reach: &Reach) -> Result<AddressChoice, Failure> {
    let mut choice = AddressChoice::default();
    choice.protocol = reach.protocol;
    let odd = reach.cidr.iter().find(|cidr| !choice.allow(cidr));
    match odd.or_else(|| reach.ignore_cidr.iter().find(|cidr| !choice.ignore(cidr))) {
        Some(odd) => {
            Err(Failure::bad_input("usage", format!("`{odd}` is not a network")).help("write one such as 192.0.2.0/24"))
        }
        None => Ok(choice),
    }
}

fn entrance(
    door: Door,
    is_alone: bool,
    guest: Option<&WantedGuest>,
    reach: &Reach,
    typed: &AddressChoice,
    context: &Context,
) -> Entrance {
    let readiness = guest.map(|guest| guest.readiness.clone()).unwrap_or_default();
    let (access, is_typed) = (&readiness.access, *typed != AddressChoice::default());
    let choice = readiness.wait.as_ref().map(|wait| &wait.value.choice).filter(|_| !is_typed).unwrap_or(typed);
    let address = door.addresses.iter().find(|address| choice.accepts(address)).map(ToString::to_string);
    let alias = match door.guest.name.as_ref().filter(|name| is_plain_word(name)) {
        Some(name) if is_alone => name.clone(),
        name => format!("{}-{}", name.map_or("guest", String::as_str), door.guest.vmid),
    };
    let own_user = door.user.clone().filter(|user| is_plain_word(user));
    if own_user != door.user {
        context.remark(Diagnostic::warning(
            "odd-user",
            format!("the `ciuser` of `{alias}` is no plain name, and is left out"),
        ));
    }
    Entrance {
        host: access.host.clone().filter(|_| !is_typed).or(address),
        user: reach.user.clone().or(access.user.clone()).or(own_user).unwrap_or_else(|| "root".to_owned()),
        port: reach.port.or(access.port),
        key: reach.key.clone().or(access.key.clone()).and_then(|key| std::path::absolute(key).ok()),
        jump: reach.jump.clone().or(access.jump.clone()),
        prefers_agent: if access.is_stated { access.is_by_agent } else { door.has_agent },
        profiles: guest.map(|guest| guest.profiles.clone()).unwrap_or_default(),
        alias,
        door,
    }
}
