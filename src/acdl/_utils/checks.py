"""Checks of settings, with messages that name the setting and its value."""

import difflib
import inspect
import math
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

from acdl._utils.errors import UsageError


def check_counts(minimum: int = 1, /, **values: Any) -> None:
    for name, value in values.items():
        if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < minimum:
            raise UsageError(f"{name} must be an integer of at least {minimum}, not {value!r}.")


def check_optional_counts(**values: Any) -> None:
    check_counts(**{name: value for name, value in values.items() if value is not None})


def check_nonnegative(**values: Any) -> None:
    for name, value in values.items():
        if not isinstance(value, Real) or not 0 <= float(value) < math.inf:
            raise UsageError(f"{name} must be a finite number of at least 0, not {value!r}.")


def check_positive(**values: Any) -> None:
    for name, value in values.items():
        if not isinstance(value, Real) or not 0 < float(value) < math.inf:
            raise UsageError(f"{name} must be a finite number above 0, not {value!r}.")


def check_fractions(**values: Any) -> None:
    check_positive(**values)
    for name, value in values.items():
        if value > 1:
            raise UsageError(f"{name} must be at most 1, not {value!r}.")


def check_choice(name: str, value: Any, *choices: Any) -> None:
    if value not in choices:
        raise UsageError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")


def check_switches(estimator: Any) -> None:
    """Settings that default to True or False must be one of them: the text "no" would be true."""
    for name, parameter in inspect.signature(type(estimator)).parameters.items():
        if isinstance(parameter.default, bool) and name != "verbose":
            check_choice(name, getattr(estimator, name), True, False)


def check_name(kind: str, name: str, valid: Sequence[str]) -> None:
    if name not in valid:
        nearest = "".join(
            f" Did you mean {one!r}?"
            for one in difflib.get_close_matches(str(name), list(map(str, valid)), 1)
        )
        choices = f" Choose from: {', '.join(valid)}." if valid else ""
        raise UsageError(f"There is no {kind} {name!r}.{nearest}{choices}")
