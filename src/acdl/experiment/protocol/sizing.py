"""The dictionary sizes at which a comparison trains a method."""

from acdl._checks import check_counts
from acdl._types import Settings

_ATOMS_PER_CLASS = (1, 2, 4, 8)


def is_sized(method: Settings) -> bool:
    """Whether the method is trained once per size."""
    return method.get("n_components", "auto") != "auto"


def sizes_of(plan: Settings, n_classes: int, acdl_size: int | None) -> list[int]:
    """The method's own, if set; else the data set's, its published ones and ACDL's."""
    own = plan["method"]["n_components"]
    if own is not None:
        sizes = own if isinstance(own, list) else [own]
    else:
        common = plan["sizes"] or [n_classes * count for count in _ATOMS_PER_CLASS]
        sizes = [*common, *plan["published_sizes"], *([acdl_size] if acdl_size else [])]
    for size in sizes:
        check_counts(n_components=size)
    return sorted(set(sizes))
