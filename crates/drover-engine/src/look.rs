//! Finds out what is on a VMID now, and whether Proxmox is at work on it.

use drover_api::{Client, Error, ErrorKind, Upid};
use drover_plan::internal::{Place, Sight};
use futures_util::future::join_all;

use crate::observe::config;

/// A guest that is gone from each place where the list had it, this often in a row, is not to be found.
const MOST_MOVES: usize = 4;

/// Looks at the guest with `place`'s VMID, wherever it is.
pub(crate) async fn look(client: &Client, place: &Place) -> Result<Sight, Error> {
    match locate(client, place).await? {
        Sight::Hidden => {
            // A guest joins its pool last, so one of this login's own is hidden from it until it is made.
            let makers = makers(client).await?;
            join_all(makers.iter().map(|upid| client.wait(upid))).await;
            locate(client, place).await
        }
        sight => Ok(sight),
    }
}

async fn locate(client: &Client, place: &Place) -> Result<Sight, Error> {
    let mut place = place.clone();
    let mut moves = 0;
    loop {
        let error = match config(client, &place).await {
            Ok(config) => return Ok(Sight::Guest(place, config)),
            Err(error) if matches!(error.kind(), ErrorKind::Missing | ErrorKind::Forbidden) => error,
            Err(error) => return Err(error),
        };
        if !client.is_vmid_taken(place.vmid).await? {
            return Ok(Sight::Nothing);
        }
        let guests = client.resources().await?.guests;
        let Some(row) = guests.into_iter().find(|row| row.vmid == place.vmid) else {
            return Ok(if client.is_vmid_taken(place.vmid).await? { Sight::Hidden } else { Sight::Nothing });
        };
        place = Place { node: row.node, kind: row.kind, vmid: row.vmid };
        moves += 1;
        if moves > MOST_MOVES {
            return Err(error);
        }
    }
}

/// The running creates and clones that this login can see. A node that does not answer is passed over.
async fn makers(client: &Client) -> Result<Vec<Upid>, Error> {
    let nodes = client.resources().await?.nodes;
    let lists = join_all(nodes.iter().filter(|it| it.may_answer()).map(|it| client.running_tasks(&it.node))).await;
    let upids = lists.into_iter().flatten().flatten().map(|task| task.upid);
    Ok(upids.filter(|upid| is_clone(upid) || matches!(upid.task_type(), "qmcreate" | "vzcreate")).collect())
}

/// Whether a task can be seen that may hold the guest's lock. A clone's task names its source, so for a
/// guest that `is_new` any clone may.
pub(crate) async fn is_worked_on(client: &Client, place: &Place, is_new: bool) -> bool {
    let tasks = client.running_tasks(&place.node).await.unwrap_or_default();
    tasks.iter().any(|task| is_new && is_clone(&task.upid) || works_on(&task.upid, place))
}

/// Waits for the end of the tasks that can be seen at work on the guest now.
pub(crate) async fn await_tasks(client: &Client, place: &Place) {
    let tasks = client.running_tasks(&place.node).await.unwrap_or_default();
    join_all(tasks.iter().filter(|task| works_on(&task.upid, place)).map(|task| client.wait(&task.upid))).await;
}

fn works_on(upid: &Upid, place: &Place) -> bool {
    // The subject of handing a disk over is like `100-scsi0>101-unused0`.
    let mut subjects = upid.subject().split('>').filter_map(|subject| subject.split('-').next());
    // A console is a task too, and stays open for as long as its user likes.
    !upid.task_type().ends_with("proxy") && subjects.any(|subject| subject.parse() == Ok(place.vmid))
}

/// Waits for the task that made a container, if this login can see it, and says whether its worker died.
pub(crate) async fn has_dead_maker(client: &Client, place: &Place) -> Result<bool, Error> {
    let Some(upid) = client.last_task(&place.node, "vzcreate", place.vmid).await? else { return Ok(false) };
    match client.wait(&upid).await {
        Err(error) if error.is_of_dead_worker() => Ok(true),
        Err(error) if error.kind() == ErrorKind::OutcomeUnknown => Err(error),
        _ => Ok(false),
    }
}

fn is_clone(upid: &Upid) -> bool {
    matches!(upid.task_type(), "qmclone" | "vzclone")
}
