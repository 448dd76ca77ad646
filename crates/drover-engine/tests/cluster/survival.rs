//! Whatever befalls a run, a clean rerun gives exactly the fleet. Time is virtual, and no socket is used.
//!
//! `DROVER_TEST_SEEDS=0..10000` runs other schedules than the first 500, and `DROVER_TEST_SEEDS=7` replays one.

#![expect(clippy::print_stdout, reason = "counts and traces, which show with `--nocapture`")]

mod picture;
mod stories;
mod trial;
mod wire;

use std::panic::{AssertUnwindSafe, catch_unwind};

use drover_sim::Release;

use self::stories::{Story, stories};
use self::trial::{Ordeal, Survival, Trial};
use self::wire::{Mishap, Sabotage};
use crate::lab::seeds;

const SCHEDULES: u64 = 500;
const RELEASES: [Release; 2] = [Release::V9, Release::V8];

/// Each story on each release.
fn trials(stories: &[Story]) -> Vec<Trial<'_>> {
    RELEASES.iter().flat_map(|&release| stories.iter().map(move |story| Trial::new(story, release))).collect()
}

fn undergo(trials: &[Trial], seed: u64) -> Result<Survival, String> {
    let trial = &trials[seed as usize % trials.len()];
    let outcome = catch_unwind(AssertUnwindSafe(|| trial.undergo(&Ordeal::drawn(seed))));
    let outcome = outcome.unwrap_or_else(|_| Err("a panic".to_owned()));
    outcome.map_err(|why| format!("DROVER_TEST_SEEDS={seed} replays this: {trial}: {why}"))
}

/// Half of the seeds, so that two cores share the work.
fn sweep(half: u64) {
    let stories = stories();
    let trials = trials(&stories);
    let seeds = seeds(0..SCHEDULES).filter(|seed| seed / trials.len() as u64 % 2 == half);
    let outcomes: Vec<_> = seeds.map(|seed| undergo(&trials, seed)).collect();
    let count = |is: fn(&Survival) -> bool| outcomes.iter().flatten().filter(|it| is(it)).count();
    let (advised, littered) = (count(|it| it.took_advice), count(|it| it.has_debris));
    println!("of {}, {advised} took an administrator, and {littered} have Proxmox's debris", outcomes.len());
    let failures: Vec<_> = outcomes.into_iter().filter_map(Result::err).collect();
    assert!(failures.is_empty(), "{} failed:\n{}", failures.len(), failures.join("\n"));
}

#[test]
fn half_of_the_schedules_end_in_the_fleet() {
    sweep(0);
}

#[test]
fn the_other_half_of_the_schedules_end_in_the_fleet() {
    sweep(1);
}

/// Has each write of the trial in turn meet with each mishap.
fn write_by_write<'a>(
    trial: &'a Trial,
    mishaps: &'a [fn(usize) -> Mishap],
    sabotage: Sabotage,
) -> impl Iterator<Item = String> + 'a {
    assert!(trial.calm().writes > 3, "{trial}");
    let mishaps = (0..trial.calm().writes).flat_map(move |write| mishaps.iter().map(move |mishap| mishap(write)));
    mishaps.filter_map(move |mishap| {
        let outcome = trial.undergo(&Ordeal { sabotage, ..Ordeal::of_mishap(mishap) });
        outcome.err().map(|why| format!("{trial}, {mishap:?}: {why}"))
    })
}

fn assert_survived(mishaps: &[fn(usize) -> Mishap]) {
    let failures_of =
        |story| write_by_write(&Trial::new(story, Release::V9), mishaps, Sabotage::None).collect::<Vec<_>>();
    let stories = stories();
    let failures: Vec<_> = stories.iter().flat_map(failures_of).collect();
    assert!(failures.is_empty(), "{} failed:\n{}", failures.len(), failures.join("\n"));
}

#[test]
fn a_kill_before_or_after_any_write_is_survived() {
    assert_survived(&[Mishap::KillBefore, Mishap::KillAfter]);
}

#[test]
fn the_loss_of_the_answer_to_any_write_is_survived() {
    assert_survived(&[Mishap::LostAnswer]);
}

#[test]
fn the_loss_of_any_safeguard_is_caught() {
    let stories = stories();
    let [create, update] = [&stories[0], &stories[2]].map(|story| Trial::new(story, Release::V9));
    let differs = |why: String| why.contains("it differs");
    assert!(write_by_write(&update, &[Mishap::LostAnswer], Sabotage::BlindResend).any(differs));
    assert!(write_by_write(&create, &[Mishap::KillAfter], Sabotage::NoTodo).any(differs));

    let among_strangers = |sabotage| update.undergo(&Ordeal { stranger_rate: 0.5, sabotage, ..Ordeal::calm() });
    among_strangers(Sabotage::None).unwrap();
    assert!(among_strangers(Sabotage::NoDigest).unwrap_err().contains("a stranger's edit is lost"));
}

#[test]
fn a_seed_replays_its_schedule() {
    let stories = stories();
    let trial = Trial::new(&stories[1], Release::V9);
    let [first, second, other] = [3, 3, 4].map(|seed| trial.undergo(&Ordeal::drawn(seed)));
    assert!(first == second && first != other, "{first:?} {second:?} {other:?}");
}

/// Each once found a fault that the first 500 do not reach. A change to the engine may move a seed off its fault.
#[test]
fn rare_schedules_end_in_the_fleet() {
    let stories = stories();
    let trials = trials(&stories);
    for seed in [535, 1995, 2431, 2525, 2709, 2745, 3343, 3554, 4124, 6459, 6567, 6999, 8686] {
        undergo(&trials, seed).unwrap();
    }
}
