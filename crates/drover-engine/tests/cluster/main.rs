//! The planner and the engine against a simulated cluster, over HTTPS on loopback.
//!
//! A test whose name starts with `c` and a number retells a failure that users of other tools have had.

#![cfg(test)]

mod changes;
mod clones;
mod creation;
mod disks;
mod faults;
mod lab;
mod order;
mod ownership;
mod refusals;
mod setbacks;
mod variety;
