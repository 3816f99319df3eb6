"""How much of the default `dvc repro` is computation. It runs in scratch clones of HEAD."""

import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import machine, publish, race

# The least that a training stage does: its imports, and loading one compiled kernel.
_EMPTY_STAGE = (
    "from acdl.experiment.runners import stages; stages.collect_garbage_rarely();"
    "import acdl.experiment.protocol.training; acdl.omp_encode([[1.0]], [[1.0]], 1)"
)


def run(folder: Path, *command: str) -> str:
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout


def reproduce(clone: Path) -> tuple[float, int]:
    """The seconds and the number of stages that `dvc repro` takes in a new clone."""
    run(clone.parent, "git", "clone", str(Path(__file__).resolve().parents[1]), clone.name)
    start = time.perf_counter()
    n_stages = len(re.findall("^Running stage", run(clone, "dvc", "repro"), re.MULTILINE))
    seconds = time.perf_counter() - start
    print(f"{clone.name}: {n_stages} stages in {seconds:.0f} s", flush=True)
    return seconds, n_stages


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["NUMBA_CACHE_DIR"] = str(Path(folder, "kernels"))
        cold, _ = reproduce(Path(folder, "compiling"))
        clone = Path(folder, "compiled")
        whole, n_stages = reproduce(clone)
        [again] = race(lambda: run(clone, "dvc", "repro"), rounds=1)
        [each] = race(lambda: run(clone, sys.executable, "-c", _EMPTY_STAGE))
    overhead = again + n_stages * each
    table = [
        ["Part", "Seconds"],
        [f"All {n_stages} stages after installing, with compilation", f"{cold:.0f}"],
        ["All stages, with the kernels compiled", f"{whole:.0f}"],
        ["A run with nothing to train: DVC, configure and track", f"{again:.0f}"],
        ["Starting one stage", f"{each:.1f}"],
        ["Overhead: that idle run, and every start", f"{overhead:.0f} ({overhead / whole:.0%})"],
    ]
    method = f"The overhead's share is of the run with compiled kernels. {machine()}"
    publish("pipeline_overhead", "The default pipeline", "pipeline_overhead.py", method, table)


if __name__ == "__main__":
    main()
