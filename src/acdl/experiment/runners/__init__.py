"""Ways to start the protocol: DVC stages, one process, and sweeps."""
