"""How much of the default `dvc repro` is computation. It runs in a scratch clone of HEAD."""

import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import machine, publish, race


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:

        def run(*command: str) -> str:
            done = subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True)
            return done.stdout

        run("git", "clone", str(Path(__file__).resolve().parents[1]), ".")
        start = time.perf_counter()
        n_stages = len(re.findall("^Running stage", run("dvc", "repro"), re.MULTILINE))
        whole = time.perf_counter() - start
        [again] = race(lambda: run("dvc", "repro"), rounds=1)
        # The least that a training stage does: its imports, and loading one compiled kernel.
        least = (
            "from acdl.experiment import stages; stages.collect_garbage_rarely();"
            "import acdl.experiment.training; acdl.omp_encode([[1.0]], [[1.0]], 1)"
        )
        [each] = race(lambda: run(sys.executable, "-c", least))
    overhead = again + n_stages * each
    table = [
        ["Part", "Seconds"],
        [f"The first run, of {n_stages} stages", f"{whole:.0f}"],
        ["A second run: DVC, configure and track", f"{again:.0f}"],
        ["Starting one stage", f"{each:.1f}"],
        ["Overhead: the second run, and every start", f"{overhead:.0f} ({overhead / whole:.0%})"],
    ]
    method = f"The compiled kernels are cached already. {machine()}"
    publish("pipeline_overhead", "The default pipeline", "pipeline_overhead.py", method, table)


if __name__ == "__main__":
    main()
