"""An exported header on a simulated ATmega328P, the Uno's chip. It needs avr-gcc and simavr."""

import re
import subprocess
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import acdl
from acdl._utils.types import Array

HERTZ = 16_000_000
_FIRMWARE = Path(__file__).with_suffix(".c")
_COMPILER = ["avr-gcc", "-mmcu=atmega328p", "-Os", "-Wall", "-Wextra", "-Werror", "-I."]
_ROW_BYTES = 12_000  # of the flash, in one run


class Run(NamedTuple):
    labels: Array
    cycles: Array
    stack: int
    flash: int  # of the weights and the code, with the firmware's few hundred bytes


def run(model: Any, rows: Array) -> Run:
    rows, numbers, stack = rows.astype(np.float32), [], 0
    with tempfile.TemporaryDirectory() as folder:
        acdl.export(model, Path(folder, "model.h"))
        for part in np.array_split(rows, -(-rows.nbytes // _ROW_BYTES)):
            text = "".join("{" + ",".join(map(str, row)) + "},\n" for row in part)
            Path(folder, "rows.inc").write_text(text.replace("nan", "NAN"))
            subprocess.run([*_COMPILER, _FIRMWARE, "-lm"], cwd=folder, check=True)
            board = ["simavr", "-m", "atmega328p", "-f", str(HERTZ), "a.out"]
            printed = subprocess.check_output(
                board, cwd=folder, stderr=subprocess.STDOUT, timeout=120
            )
            *pairs, deepest = map(int, re.findall(rb"=(\d+)", printed))
            numbers, stack = numbers + pairs, max(stack, deepest)
        sizes = subprocess.check_output(["avr-size", "a.out"], cwd=folder, text=True)
    flash = sum(map(int, sizes.splitlines()[1].split()[:2])) - part.nbytes
    return Run(model.classes_[numbers[::2]], np.array(numbers[1::2]), stack, flash)
