"""An exported header on QEMU's Cortex-M4F. It needs arm-none-eabi-gcc and qemu-system-arm."""

import subprocess
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import acdl
from acdl._utils.types import Array

_FIRMWARE = Path(__file__).with_suffix(".c")
_COMPILER = [
    *["arm-none-eabi-gcc", "-mcpu=cortex-m4", "-mthumb", "-mfloat-abi=hard", "-mfpu=fpv4-sp-d16"],
    *["-Os", "-ffunction-sections", "-fdata-sections", "-Wl,--gc-sections", "-nostartfiles"],
    *["--specs=nano.specs", "-I."],
]
_ROWS_AT = "0x21000000"  # the board's 16 MB of extra memory
_INSTRUCTIONS_PER_TICK = 40  # one per nanosecond, beside a 25 MHz timer


class Run(NamedTuple):
    labels: Array
    instructions: Array
    stack: int


def _write(model: Any, folder: str) -> None:
    """A model of ours, or the text of a header that has `model_predict` and MODEL_N_FEATURES."""
    if isinstance(model, str):
        Path(folder, "model.h").write_text(model)
    else:
        acdl.export(model, Path(folder, "model.h"))


def flash_and_static_ram(model: Any) -> tuple[int, int]:
    """Of `model_predict` alone, linked with what it needs of the C library."""
    with tempfile.TemporaryDirectory() as folder:
        _write(model, folder)
        link = ["-DMODEL_API=", "-Wl,-e,model_predict", "-xc", "model.h", "-lm"]
        subprocess.run([*_COMPILER, *link], cwd=folder, check=True)
        sizes = subprocess.check_output(["arm-none-eabi-size", "a.out"], cwd=folder, text=True)
    text, data, bss = map(int, sizes.splitlines()[1].split()[:3])
    return text + data, data + bss


def run(model: Any, rows: Array) -> Run:
    with tempfile.TemporaryDirectory() as folder:
        _write(model, folder)
        rows.astype("<f4").tofile(Path(folder, "rows"))
        link = ["-Wl,--section-start=.vectors=0,-e,start,-u,vectors", _FIRMWARE, "-lm"]
        given = [f"-DN_ROWS={len(rows)}", f"-DROWS_AT={_ROWS_AT}"]
        subprocess.run([*_COMPILER, *given, *link], cwd=folder, check=True)
        board = ["-M", "mps2-an386", "-display", "none", "-semihosting", "-icount", "shift=0"]
        load = ["-kernel", "a.out", "-device", f"loader,file=rows,addr={_ROWS_AT},force-raw=on"]
        printed = subprocess.check_output(
            ["qemu-system-arm", *board, *load], cwd=folder, stderr=subprocess.STDOUT, timeout=600
        )
    *pairs, stack = map(int, printed.split())
    labels = np.array(pairs[::2]) if isinstance(model, str) else model.classes_[pairs[::2]]
    return Run(labels, _INSTRUCTIONS_PER_TICK * np.array(pairs[1::2]), stack)
