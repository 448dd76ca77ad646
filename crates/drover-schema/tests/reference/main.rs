//! Holds the tables to Proxmox's own schema and test vectors, which are kept beside the repository.
#![cfg(test)]

mod departures;
mod facts;
mod patterns;
mod prose;
mod published;
mod tables;
mod vectors;
