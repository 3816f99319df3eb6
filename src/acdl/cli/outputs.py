"""Deciding, before any work, whether a command may write where `-o` says."""

import contextlib
import os
import sys
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

from acdl._utils.errors import UsageError
from acdl._utils.files import check_writable, is_standard_output, is_stream, remove_leftovers


def claim_output(arguments: Namespace, is_own: Callable[[bytes], bool]) -> None:
    """`is_own` tells from a file's first bytes whether this command wrote it."""
    output: Path = arguments.output
    inputs = [getattr(arguments, key, None) for key in ("data", "test", "model", "check")]
    if output.is_dir():
        raise UsageError(f"{output} is a folder; -o takes the name of a file.")
    if output.exists() and any(path and path.exists() and output.samefile(path) for path in inputs):
        raise UsageError(f"{output} is also an input. Give -o another name.")
    if is_stream(output):
        return
    check_writable(output.resolve().parent, "Give -o another place.")
    remove_leftovers(output.resolve().parent)
    if output.exists() and not arguments.force:
        with output.open("rb") as stream:
            start = stream.read(2**16)
        if start and not is_own(start):
            raise UsageError(
                f"{output} exists, and is another kind of file than `acdl {arguments.command}` "
                "writes. Give -o another name, or replace it with --force."
            )
        if not os.access(output, os.W_OK):
            raise UsageError(f"{output} is read-only. Give -o another name, or use --force.")


def beside(output: Path) -> contextlib.AbstractContextManager[Any]:
    """Keeps what a command prints out of its result, where `-o` is the standard output."""
    return contextlib.redirect_stdout(sys.stderr if is_standard_output(output) else sys.stdout)
