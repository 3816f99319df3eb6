"""The public surface as plain data, for comparison with what was released."""

import argparse
import inspect

import yaml
from helpers import ROOT

import acdl
import acdl.features
from acdl.cli.parser import make_parser


def signature(function):
    return [
        [one.name, one.kind.name, "required" if one.default is one.empty else repr(one.default)]
        for one in inspect.signature(function).parameters.values()
    ]


def calls():
    """The arguments of every public function, class and method."""
    found = {}
    for module in (acdl, acdl.features):
        for name in module.__all__:
            value = getattr(module, name)
            found[f"{module.__name__}.{name}"] = signature(value)
            for key, member in inspect.getmembers(value, inspect.isfunction):
                if key[0] != "_" and member.__module__.startswith("acdl") and "_request" not in key:
                    found[f"{module.__name__}.{name}.{key}"] = signature(member)
    return found


def flags():
    [commands] = (a for a in make_parser()._actions if isinstance(a, argparse._SubParsersAction))
    return {
        name: [flag for action in parser._actions for flag in action.option_strings]
        for name, parser in commands.choices.items()
    }


def config_keys():
    """Each config file's dotted keys. A data set's own values are not keys of the interface."""

    def dotted(settings, prefix=""):
        for key, value in settings.items():
            yield f"{prefix}{key}"
            if isinstance(value, dict):
                yield from dotted(value, f"{prefix}{key}.")

    found = {}
    for file in sorted((ROOT / "conf").rglob("*.yaml")):
        name = file.relative_to(ROOT / "conf").as_posix()
        has_keys = file.parent.name != "dataset" or file.stem in ("base", "files")
        found[name] = list(dotted(yaml.safe_load(file.read_bytes()))) if has_keys else []
    return found
