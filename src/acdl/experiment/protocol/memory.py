"""Rough upper estimates of what a fit holds in memory."""

from acdl._memory import require_memory
from acdl._types import Array, Settings
from acdl.experiment.protocol.building import build


def check_memory(method: Settings, rows: Array, n_classes: int) -> None:
    model, (n_rows, n_features) = build(method, 0), rows.shape
    own = model.memory_needed(*rows.shape, n_classes) if hasattr(model, "memory_needed") else 0
    require_memory(
        own + 24 * rows.size,
        f"{type(model).__name__} on {n_rows:,} samples of {n_features:,} features",
        "Use fewer samples, features or atoms; acdl_plus and lcc need the least.",
    )
