"""How large a fitted model is, whoever wrote it."""

import io
import types
from typing import Any

import cloudpickle
import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from acdl._utils.types import Array
from acdl.models.base import steps_of

_FLOAT_BYTES = 8


def count_atoms(model: Any) -> int | None:
    last = steps_of(model)[-1]
    sizes = (len(getattr(last, key)) for key in ("components_", "support_") if hasattr(last, key))
    return next(sizes, None)


def count_numbers(model: Any) -> int | None:
    """What the model says that it reads to predict; else every number that fitting added to it."""
    if isinstance(model, Pipeline):
        counts = [count_numbers(step) for _, step in model.steps if hasattr(step, "fit")]
        return None if None in counts else sum(filter(None, counts))
    if hasattr(model, "count_numbers"):
        return int(model.count_numbers())
    return _added(model)[0]


def count_bytes(model: Any) -> int | None:
    """The memory of the numbers that fitting added."""
    return _added(model)[1]


def _added(model: Any) -> tuple[int | None, int | None]:
    try:
        fitted, blank = _Counter(model), _Counter(clone(model))
    except (TypeError, cloudpickle.pickle.PicklingError):  # it holds something that cannot be seen
        return None, None
    return max(fitted.numbers - blank.numbers, 0), max(fitted.bytes - blank.bytes, 0)


def _place(array: Array) -> tuple[int, int]:
    """Two views of the same memory count once."""
    return array.ctypes.data, array.nbytes


class _Counter(cloudpickle.Pickler):
    """Pickling is the one way to walk any object's state. Its output is thrown away."""

    def __init__(self, model: Any) -> None:
        super().__init__(io.BytesIO())
        self.numbers = self.bytes = 0
        self._seen = {
            _place(labels): labels for labels in [np.asarray(getattr(model, "classes_", ()))]
        }
        self.dump(model)

    def persistent_id(self, value: Any) -> str | None:
        if isinstance(value, float | np.floating):
            self.numbers, self.bytes = self.numbers + 1, self.bytes + _FLOAT_BYTES
        elif isinstance(value, np.ndarray) and value.dtype.kind in "biufV":
            if _place(value) not in self._seen:
                self._seen[_place(value)] = value
                self.numbers += value.size * len(value.dtype.names or [None])
                self.bytes += value.nbytes
        elif not isinstance(value, types.FunctionType | np.random.RandomState):
            return None
        return "seen"
