"""Holds the simulator and the client to Proxmox's published API schemas, with no code of Drover's."""
