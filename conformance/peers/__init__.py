"""Real, unmodified clients of Proxmox VE, run against the simulator."""
