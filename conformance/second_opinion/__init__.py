"""Drover against fakepve, a fake of Proxmox VE that shares nothing with our simulator."""
