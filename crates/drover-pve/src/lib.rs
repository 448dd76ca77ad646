//! Provisions and manages QEMU VMs and LXC containers on Proxmox VE.
