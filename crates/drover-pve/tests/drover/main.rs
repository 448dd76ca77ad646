//! The `drover` binary, run as its users run it, against a simulated cluster.
#![cfg(test)]
#![cfg(unix)]

mod ansible;
mod api;
mod architecture;
mod bad_input;
mod bootstrap;
mod canaries;
mod clusters;
mod connection;
mod daily;
mod examples;
mod explain;
mod export;
mod failover;
mod failures;
mod frozen;
mod gallery;
mod hand_over;
mod init;
mod inventory;
mod json;
mod kills;
mod limits;
mod login;
mod login_mistakes;
mod manual;
mod output;
mod pasted;
mod plans;
mod privileges;
mod requests;
mod salt;
mod scalars;
mod shop;
mod simulator;
mod sshd;
mod support;
mod terminal;
mod terraform;
