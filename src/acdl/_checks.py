"""Checks of settings, with messages that name the setting and its value."""

import math
from numbers import Integral, Real
from typing import Any


def check_counts(minimum: int = 1, /, **values: Any) -> None:
    for name, value in values.items():
        if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < minimum:
            raise ValueError(f"{name} must be an integer of at least {minimum}, not {value!r}.")


def check_optional_counts(**values: Any) -> None:
    check_counts(**{name: value for name, value in values.items() if value is not None})


def check_nonnegative(**values: Any) -> None:
    for name, value in values.items():
        if not isinstance(value, Real) or not 0 <= float(value) < math.inf:
            raise ValueError(f"{name} must be a finite number of at least 0, not {value!r}.")


def check_positive(**values: Any) -> None:
    for name, value in values.items():
        if not isinstance(value, Real) or not 0 < float(value) < math.inf:
            raise ValueError(f"{name} must be a finite number above 0, not {value!r}.")


def check_choice(name: str, value: Any, *choices: Any) -> None:
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")
