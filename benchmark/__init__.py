"""Drover beside its peers, on simulated clusters. `docs/performance.md` has the method."""
