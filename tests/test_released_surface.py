"""Whatever a program could rely on in a release goes on working. Additions are free."""

import csv
import json
import pkgutil

import pytest
import surface
from helpers import ROOT, write_table

RELEASED = json.loads((ROOT / "tests/released_surface.json").read_text(encoding="utf-8"))


def test_every_call_keeps_its_arguments_and_their_defaults():
    calls = surface.calls()
    for name, released in RELEASED["calls"].items():
        positional = [one for one in released if one[1] == "POSITIONAL_OR_KEYWORD"]
        assert calls[name][: len(positional)] == positional, name
        assert all(one in calls[name] for one in released), name
        assert all(one[2] != "required" for one in calls[name] if one not in released), name


@pytest.mark.parametrize("part", ["flags", "config_keys"])
def test_every_flag_and_config_key_remains(part):
    found = getattr(surface, part)()
    for name, released in RELEASED[part].items():
        assert set(released) <= set(found[name]), name


def test_every_class_that_a_config_or_pickle_names_stays_importable():
    for target in RELEASED["targets"]:
        assert isinstance(pkgutil.resolve_name(target), type)


def test_every_csv_file_keeps_its_columns_in_order(acdl, here):
    write_table("data.csv")
    acdl("compare data.csv --label kind -o out --repeats 2 --methods sdl,lda --sizes 3")
    acdl("fit data.csv --label kind -o model.acdl --set n_components=3")
    acdl("predict model.acdl data.csv -o out/predictions.csv")
    acdl("run -m hydra/launcher=basic hydra.sweep.dir=out dataset=toy method=lda seed=0,1")
    for name, released in RELEASED["columns"].items():
        with (here / "out" / name).open(newline="", encoding="utf-8") as file:
            assert next(csv.reader(file))[: len(released)] == released, name
