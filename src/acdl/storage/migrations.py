"""What files of earlier format versions lack. docs/model-format.md lists the versions."""

from typing import Any

from acdl._stored import stored_by

FORMAT_VERSION = 3


def upgraded_settings(kind: type[Any], settings: dict[str, Any], version: int) -> dict[str, Any]:
    """With the values that new arguments had in effect, where their defaults differ."""
    if version >= 3:
        return settings
    if kind.__name__ == "SpatialPyramid":
        return settings | {"coding": "soft"}
    return settings | ({"standardize": False} if "column_origins_" in stored_by(kind) else {})


def upgraded(kind: type[Any], fitted: dict[str, Any], version: int) -> dict[str, Any]:
    """An estimator's fitted attributes as today's format has them, predicting as they did."""
    added: dict[str, Any] = {
        key: None for key, stored in stored_by(kind).items() if stored.since > version
    }
    if kind.__name__ == "TableEncoder" and version < 3:
        added |= {"dates_": [], "spelling_": {}}
    return fitted | added
