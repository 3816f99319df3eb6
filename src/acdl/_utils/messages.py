"""How commands speak: warnings as one-line notes, and mistakes of use without a traceback."""

import os
import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from acdl._utils.errors import UsageError

_MISTAKES = (UsageError, OSError, MemoryError, ImportError)
# Told by their package, so that neither has to be imported to be caught.
_SPEAKERS = ("hydra.", "omegaconf.", "mlflow.", "yaml.")


def listed(names: Iterable[object], most: int = 12) -> str:
    texts = [repr(str(name)) for name in names]
    return ", ".join(texts[:most]) + (", …" if len(texts) > most else "")


def note(message: object, *_: object) -> None:
    print(f"note: {message}", file=sys.stderr)


def is_mistake(error: Exception) -> bool:
    return isinstance(error, _MISTAKES) or type(error).__module__.startswith(_SPEAKERS)


@contextmanager
def plain_messages() -> Iterator[None]:
    """Set ACDL_TRACEBACK=1 to see where an error came from."""
    try:
        with warnings.catch_warnings():
            warnings.showwarning = note  # type: ignore[assignment]
            yield
    except KeyboardInterrupt:
        sys.exit(130)
    except Exception as error:
        if not is_mistake(error) or os.environ.get("ACDL_TRACEBACK"):
            raise
        sys.exit(f"error: {error}")


def warn(message: str) -> None:
    warnings.warn(message, stacklevel=3)
