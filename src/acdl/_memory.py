"""Refusing a job at once, where it would run out of memory later."""

import psutil


def require_memory(n_bytes: float, job: str, way_round: str) -> None:
    available = psutil.virtual_memory().available
    if n_bytes > available:
        raise MemoryError(
            f"{job} needs about {n_bytes / 1e9:,.1f} GB of memory, "
            f"and {available / 1e9:,.1f} GB is free. {way_round}"
        )
