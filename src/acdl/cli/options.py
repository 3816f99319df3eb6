"""From the flags that several commands share to settings."""

from argparse import Namespace
from collections.abc import Iterator
from dataclasses import fields

from acdl._utils.errors import UsageError
from acdl._utils.types import Settings
from acdl.tables.layout import Layout


def comma_separated(text: str | None) -> list[str]:
    return [word.strip() for word in text.split(",")] if text else []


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
