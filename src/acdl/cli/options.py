"""From the flags that several commands share to settings."""

from argparse import Namespace
from collections.abc import Iterator
from dataclasses import fields
from pathlib import Path

from acdl._errors import UsageError
from acdl._types import Settings
from acdl.datasets.layout import Layout


def layout_options(arguments: Namespace) -> Settings:
    keys = (field.name for field in fields(Layout))
    return {key: getattr(arguments, key) for key in keys if hasattr(arguments, key)}


def assignments(arguments: Namespace) -> Iterator[tuple[str, object]]:
    """The keys and values of --set, in the grammar of Hydra's overrides."""
    from acdl.experiment.config.composition import parse

    for text in arguments.set:
        if "=" not in text:
            raise UsageError(f"--set takes KEY=VALUE, not {text!r}.")
        [override] = parse([text])
        if override.is_sweep_override():
            raise UsageError(f"In --set {text}, write a grid of values as a list: [a,b].")
        yield override.key_or_group, override.value()


def check_output(output: Path, *inputs: Path, spare: tuple[str, ...]) -> None:
    """Fail before the work, and never write over an input, or a file with a suffix to `spare`."""
    if output.is_dir():
        raise UsageError(f"{output} is a folder; -o takes the name of a file.")
    if output.exists() and any(path.exists() and output.samefile(path) for path in inputs):
        raise UsageError(f"{output} is also an input. Give -o another name.")
    if output.exists() and output.suffix.lower() in spare:
        raise UsageError(f"{output} exists, and is another kind of file. Give -o another name.")
    output.absolute().parent.mkdir(parents=True, exist_ok=True)
