//! Drives the simulator as a client would. What is expected comes from Proxmox's source and schema.
#![cfg(test)]

mod containers;
mod direct;
mod faults;
mod guests;
mod http;
mod kills;
mod logins;
mod losses;
mod odd_input;
mod pools;
mod privileges;
mod request_log;
mod scenes;
mod state_file;
mod storage;
mod storage_types;
mod support;
mod timing;
mod upload;
mod vm_config;
mod vms;
mod wire;
mod workers;
