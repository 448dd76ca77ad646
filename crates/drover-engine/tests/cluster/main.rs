//! The planner and the engine against a simulated cluster, over HTTPS on loopback.
//!
//! A test whose name starts with `c` and a number retells a failure that users of other tools have had.

#![cfg(test)]

mod adoption;
mod chains;
mod changes;
mod clones;
mod creation;
mod crowds;
mod detaching;
mod disks;
mod faults;
mod foresight;
mod ha;
mod lab;
mod leniency;
mod media;
mod migration;
mod order;
mod ownership;
mod pending;
mod privileges;
mod readiness;
mod rebuilds;
mod refusals;
mod restarts;
mod setbacks;
mod starting;
mod survival;
mod templates;
mod unmarked;
mod variety;
