//! Drives the simulator as a client would. What is expected comes from Proxmox's source and schema.
#![cfg(test)]

mod containers;
mod faults;
mod guests;
mod http;
mod odd_input;
mod pools;
mod privileges;
mod published;
mod request_log;
mod state_file;
mod storage;
mod support;
mod timing;
mod vm_config;
mod vms;
