"""The exported C on a simulated Uno and Cortex-M4, and as an Arduino library."""

import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, blobs, write_table
from numpy.testing import assert_array_equal
from sklearn.pipeline import make_pipeline

from acdl import ACDLPlusClassifier, export, load
from acdl.exporting.c_source import c_values
from acdl.exporting.portable import portable
from acdl.exporting.running import c_features
from acdl.features import TableEncoder

pytestmark = pytest.mark.slow

ARDUINO = Path("/usr/share/arduino/hardware/arduino/avr")
UNO = ["-mmcu=atmega328p", "-Os"]
TOOLS = {"avr": ["avr-gcc", "simavr"], "cortex_m": ["arm-none-eabi-gcc", "qemu-system-arm"]}


def require(*tools):
    if absent := [tool for tool in tools if not shutil.which(tool)]:
        pytest.skip(f"{absent} are not installed")


@pytest.fixture(params=TOOLS)
def chip(request, monkeypatch):
    require(*TOOLS[request.param])
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    return __import__(request.param)


@pytest.fixture(scope="module", params=[{"max_bytes": 1500}, {"max_ram": 640}, {}], ids=str)
def small(request, digits):
    rows, labels, test, truth = digits
    model = ACDLPlusClassifier(30, tune=False, random_state=0, **request.param).fit(rows, labels)
    assert model.score(test, truth) > 0.8
    return model, np.vstack([test[:24], 30 * test[:2]])


def test_a_chip_gives_the_librarys_answers_within_the_stated_stack(chip, small):
    model, rows = small
    run, stated = chip.run(model, rows), c_values(portable(model))["stack"]
    assert_array_equal(run.labels, model.predict(rows))
    assert 0.6 * stated < run.stack <= stated <= (model.max_ram or np.inf)


def test_an_avr_reads_an_encoder_and_old_weights_from_its_flash(monkeypatch):
    require(*TOOLS["avr"])
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    run = __import__("avr").run
    rows, labels = blobs()
    table = pd.DataFrame({"a": np.where(rows[:, 1] > 4, np.nan, rows[:, 0]), "b": rows[:, 2]})
    table["c"] = np.array(["x", "y", "z"])[rows[:, :3].argmax(axis=1)]
    model = make_pipeline(TableEncoder(), ACDLPlusClassifier(6, tune=False, random_state=0))
    model.fit(table, labels)
    assert_array_equal(run(model, c_features(model[0], table)).labels, model.predict(table))
    with np.load(ROOT / "tests/models_v1/answers.npz") as answers:
        for name in ("ACDLPlusClassifier", "ACDLClassifier"):
            old = load(ROOT / f"tests/models_v1/{name}.acdl")
            assert_array_equal(run(old, answers["rows"]).labels, old.predict(answers["rows"]))


def test_a_board_with_too_little_ram_is_refused_when_compiling(digits, tmp_path):
    require("avr-gcc")
    export(ACDLPlusClassifier(30, tune=False).fit(*digits[:2]), tmp_path / "model.h")
    command = ["avr-gcc", "-mmcu=attiny85", "-fsyntax-only", "-xc", tmp_path / "model.h"]
    assert "max_ram" in subprocess.run(command, capture_output=True, text=True).stderr


def test_the_sketch_links_against_the_arduino_core_with_no_weight_in_ram(digits, tmp_path):
    require("avr-g++")
    if not ARDUINO.exists():
        pytest.skip("Debian's arduino-core-avr is not installed")
    model = ACDLPlusClassifier(30, max_bytes=3000, tune=False, random_state=0).fit(*digits[:2])
    export(model, tmp_path / "my digits", arduino=True)
    core, library = ARDUINO / "cores/arduino", tmp_path / "my digits"
    flags = [*UNO, "-DF_CPU=16000000L", "-DARDUINO=10819", "-ffunction-sections", "-fdata-sections"]
    flags += [f"-I{folder}" for folder in (core, ARDUINO / "variants/standard", library / "src")]
    # Debian's compiler lacks this constant of C++11, which the core's String needs.
    flags += ["-DDECIMAL_DIG=9", "-std=gnu++11", "-fno-exceptions", "-Wl,--gc-sections"]
    parts = ["main.cpp", "abi.cpp", "Print.cpp", "HardwareSerial.cpp", "HardwareSerial0.cpp"]
    sources = [core / part for part in (*parts, "wiring.c", "hooks.c")]
    sketch = library / "examples/Predict/Predict.ino"
    (tmp_path / "sketch.cpp").write_text(f'#include <Arduino.h>\n#include "{sketch}"\n')
    subprocess.run(["avr-gcc", *flags, "sketch.cpp", *sources, "-lm"], cwd=tmp_path, check=True)
    sizes = subprocess.check_output(["avr-size", "a.out"], cwd=tmp_path, text=True)
    flash, data, _ = map(int, sizes.splitlines()[1].split()[:3])
    assert data < 100 < model.n_bytes_ < flash


def test_the_command_writes_a_library_and_spares_other_files(acdl, here):
    write_table("data.csv")
    acdl("fit data.csv --label kind --set max_ram=512 --set tune=false -o model.acdl")
    printed = acdl("export model.acdl --arduino -o wines")
    assert int(re.search(r"RAM: about (\d+)", printed)[1]) <= 512
    assert re.search(r"(?s)Flash: \d+ bytes.*Time per row: roughly [\d.]+ ms", printed)
    assert "includes=wines.h" in (here / "wines/library.properties").read_text()
    (here / "wines/notes.txt").write_text("mine")
    acdl("export model.acdl --arduino -o wines")
    assert (here / "wines/notes.txt").read_text() == "mine"
    (here / "wines/library.properties").write_text("name=mine")
    for output, message in (("wines", "--force"), (".", "other files"), ("a.h", "is a folder")):
        with pytest.raises(SystemExit, match=message):
            acdl(f"export model.acdl --arduino -o {output}")
