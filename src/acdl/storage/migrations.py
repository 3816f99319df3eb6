"""What files of earlier format versions lack. docs/model-format.md lists the versions."""

from typing import Any

from acdl._stored import stored_by

FORMAT_VERSION = 3


def upgraded(kind: type[Any], fitted: dict[str, Any], version: int) -> dict[str, Any]:
    """An estimator's fitted attributes as today's format has them, predicting as they did."""
    added: dict[str, Any] = {
        key: None for key, stored in stored_by(kind).items() if stored.since > version
    }
    if kind.__name__ == "TableEncoder" and version < 3:
        added |= {"dates_": [], "spelling_": {}}
    return fitted | added
