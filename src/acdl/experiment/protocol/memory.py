"""Rough upper estimates of what a fit holds in memory."""

from acdl._memory import require_memory
from acdl._types import Array, Settings
from acdl.models.sizes import DEFAULT_PER_CLASS


def check_memory(method: Settings, rows: Array, n_classes: int) -> None:
    n_rows, n_features = rows.shape
    name = method["_target_"].rpartition(".")[2]
    asked = method.get("n_components")
    n_atoms = min(asked if isinstance(asked, int) else DEFAULT_PER_CLASS * n_classes, n_rows)
    if name == "ACDLClassifier" and isinstance(method["max_atoms"], int):
        n_values = 3 * n_rows * min(n_rows, method["max_atoms"])
    elif name == "SRCClassifier":
        n_values = 4 * n_rows**2
    elif name == "ShrinkageLDA":
        n_values = 4 * n_features**2
    elif name in ("ACDLPlusClassifier", "LCCClassifier"):
        n_values = 4 * min(n_rows, n_features) ** 2 + 8 * n_atoms**2
    else:
        n_values = 8 * n_rows * (n_atoms if "n_components" in method else n_classes)
    require_memory(
        8 * (n_values + 3 * n_rows * n_features),
        f"{name} on {n_rows:,} samples of {n_features:,} features",
        "Use fewer samples, features or atoms; acdl_plus and lcc need the least.",
    )
