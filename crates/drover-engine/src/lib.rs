//! Observes a Proxmox VE cluster and carries out plans on it.
