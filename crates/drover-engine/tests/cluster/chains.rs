//! Random guests and chains of edits, drawn from the whole option table, with the promises checked after each.
//!
//! `DROVER_TEST_SEEDS=8..200` runs other seeds than the first round, and `DROVER_TEST_SEEDS=7` replays one.

mod author;
mod file;
mod promises;
mod site;
mod values;
mod view;

use drover_plan::Goal;
use drover_schema::{GuestKind, Release};
use fastrand::Rng;

use self::author::Author;
use self::file::{File, WHOLE};
use self::promises::{Applied, Verdict};
use self::site::Site;
use crate::lab::seeds;

/// Any this many seeds in a row share out every option and property among them.
const ROUND: u64 = 8;
const FEWEST_EDITS: usize = 14;
const MOST_EDITS: usize = 200;

#[tokio::test]
async fn vms_on_release_8_keep_the_promises() {
    sweep(GuestKind::Qemu, Release::V8).await;
}

#[tokio::test]
async fn vms_on_release_9_keep_the_promises() {
    sweep(GuestKind::Qemu, Release::V9).await;
}

#[tokio::test]
async fn containers_on_release_8_keep_the_promises() {
    sweep(GuestKind::Lxc, Release::V8).await;
}

#[tokio::test]
async fn containers_on_release_9_keep_the_promises() {
    sweep(GuestKind::Lxc, Release::V9).await;
}

async fn sweep(kind: GuestKind, release: Release) {
    let (mut failures, mut first_story) = (Vec::new(), None);
    for seed in seeds(0..ROUND) {
        let mut story = Vec::new();
        if let Err(broken) = chain(kind, release, seed, &mut story).await {
            failures.push(format!("DROVER_TEST_SEEDS={seed}: {broken}"));
            first_story.get_or_insert(story.join("\n"));
        }
    }
    assert!(failures.is_empty(), "{}\n\n{}", first_story.unwrap_or_default(), failures.join("\n"));
}

/// Goes on until each option and property that is this seed's share has been applied.
async fn chain(kind: GuestKind, release: Release, seed: u64, story: &mut Vec<String>) -> Verdict {
    let site = Site::new(kind, release, seed).await;
    let mut random = Rng::with_seed(seed * 16 + u64::from(release.major()));
    let mut share: Vec<_> =
        values::paths(kind, release).into_iter().skip((seed % ROUND) as usize).step_by(ROUND as usize).collect();
    let (mut accepted, mut refusals) = (File::default(), 0);
    for count in 0..MOST_EDITS {
        if count >= FEWEST_EDITS && share.is_empty() {
            return site.export_and_adopt().await;
        }
        story.extend(site.act_by_hand(&mut random).await?);
        let before = site.view().await;
        let mut file = Author { kind, release, random: &mut random, guest: &before, file: accepted.clone() }
            .edit(&share, refusals);
        let mut goal = Goal::apply();
        [goal.restart, goal.migrate, goal.delete_disks] = [4, 2, 3].map(|odds| random.u8(..odds) == 0);
        let has = |key: &str, value: &str| before.active.get(key).is_some_and(|parts| parts[WHOLE] == value);
        // Such a VM cannot be shut down.
        if before.is_running && (has("acpi", "0") || has("freeze", "1")) {
            (goal.restart, file.state) = (false, None);
        }
        let wanted = file.wanted(kind);
        let plan = site.lab.plan_for(&wanted, &goal).await;
        site.lab.sim.record_requests();
        let report = site.lab.run(&plan).await;
        let (writes, after) = (site.lab.verbs(), site.view().await);
        let replan = if plan.has_errors() { plan.clone() } else { site.lab.plan_for(&wanted, &goal).await };
        let applied = Applied { kind, file: &file, goal, plan, report, writes, before, after, replan };
        story.push(applied.to_string());
        applied.check()?;
        refusals = if applied.plan.has_errors() { refusals + 1 } else { 0 };
        if refusals == 0 {
            share.retain(|path| !file.names(kind, path));
            accepted = file;
        }
    }
    Err(format!("no edit with these was accepted: {share:?}"))
}
