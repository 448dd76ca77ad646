//! The `drover` binary, run as its users run it, against a simulated cluster.
#![cfg(test)]
#![cfg(unix)]

mod api;
mod bad_input;
mod connection;
mod examples;
mod export;
mod failures;
mod inventory;
mod json;
mod output;
mod pasted;
mod plans;
mod shop;
mod simulator;
mod support;
mod terminal;
