//! How guests are reached: their addresses, and who logs in.

use std::net::IpAddr;
use std::time::Duration;

use drover_api::{Client, Error, ErrorKind, GuestRef, Interface, Pace};
use drover_plan::Mark;
use futures_util::{StreamExt, stream};
use serde::Serialize;
use tokio::time::{Instant, timeout_at};

use super::{Gaps, Guest, Listing};
use crate::lanes::Lanes;
use crate::observe;

/// Each VM without an agent takes 3 s to say so, and only a few are asked at once.
const LONGEST_ASKING: Duration = Duration::from_secs(10);
const GUESTS_AT_ONCE: usize = 256;

/// A running guest's interfaces, once they are enough. After `limit`, it is whatever the guest last said.
pub async fn interfaces(
    client: &Client,
    guest: &Guest,
    limit: Duration,
    is_enough: impl Fn(&[Interface]) -> bool,
) -> Result<Vec<Interface>, Error> {
    let pace = Pace::begin();
    loop {
        let answer = client.interfaces(&guest.reference()).await;
        let is_final = answer
            .as_ref()
            .map_or_else(|error| !error.is_of_silent_agent() && !error.kind().is_transient(), |it| is_enough(it));
        if is_final || pace.waited() >= limit {
            return answer;
        }
        pace.pause().await;
    }
}

/// A guest, with what it takes to reach it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Door {
    /// What a list says of it.
    #[serde(flatten)]
    pub guest: Guest,
    /// Its fixed addresses, and those that it reports for its cards: IPv4 first, and then in the order of its cards.
    pub addresses: Vec<IpAddr>,
    /// The mark that makes it a fleet's.
    #[serde(skip)]
    pub mark: Option<Mark>,
    /// Its `ciuser`.
    #[serde(skip)]
    pub user: Option<String>,
    /// Whether it is a VM with a channel for an agent.
    #[serde(skip)]
    pub has_agent: bool,
    /// Why it may have further addresses.
    #[serde(skip)]
    pub doubt: Option<String>,
}

/// The doors of these guests, in the same order. Guests are asked for their addresses for 10 s at most.
pub async fn doors(client: &Client, guests: Listing<Guest>) -> Listing<Door> {
    let (lanes, mut gaps) = (Lanes::default(), Gaps(guests.gaps));
    let is_unread: Vec<bool> = guests.items.iter().map(|it| gaps.0.iter().any(|gap| gap.node == it.node)).collect();
    let read = async |(guest, is_unread): (Guest, bool)| {
        (if is_unread { Ok(Default::default()) } else { observe::config(client, &guest.place()).await }, guest)
    };
    let answers: Vec<_> =
        stream::iter(guests.items.into_iter().zip(is_unread)).map(read).buffered(GUESTS_AT_ONCE).collect().await;
    let present =
        answers.into_iter().filter(|(config, _)| !matches!(config, Err(error) if error.kind() == ErrorKind::Missing));
    let configs: Vec<_> =
        present.map(|(config, guest)| (gaps.keep(&guest.node, config).unwrap_or_default(), guest)).collect();
    let (deadline, lanes) = (Instant::now() + LONGEST_ASKING, &lanes);
    let doors = configs.into_iter().map(|(config, guest)| async move {
        let (kind, reference) = (guest.kind, guest.reference());
        let is_asked = guest.status == "running" && config.has_dynamic_address(kind);
        let answer = match is_asked {
            true if !config.reports_addresses(kind) => Err("it runs with no agent".to_owned()),
            true => match timeout_at(deadline, reported(client, lanes, &reference)).await {
                Ok(answer) => answer.map_err(|error| error.message().to_owned()),
                Err(_) => Err("it did not answer in time".to_owned()),
            },
            false => Ok(Vec::new()),
        };
        Door {
            addresses: config.addresses(kind, answer.as_deref().unwrap_or_default()),
            mark: config.mark().ok().flatten().filter(|mark| mark.owns(guest.vmid)),
            user: config.login_name().map(Into::into),
            has_agent: config.has_agent(kind),
            doubt: answer.err(),
            guest,
        }
    });
    gaps.around(futures_util::future::join_all(doors).await)
}

/// The MAC and the addresses of each of a running guest's interfaces.
pub(crate) async fn reported(
    client: &Client,
    lanes: &Lanes,
    guest: &GuestRef,
) -> Result<Vec<(String, Vec<IpAddr>)>, Error> {
    let _room = lanes.enter_to_ask(guest).await;
    Ok(client.interfaces(guest).await?.into_iter().map(|interface| (interface.mac, interface.addresses)).collect())
}
