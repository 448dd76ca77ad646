//! A simulated Proxmox VE cluster for tests and trials.
