"""How long the default `dvc repro` takes in a scratch clone, and how busy it keeps the cores.

Given git revisions, it then prints the same for each of them.
"""

import os
import re
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import ROOT, publish

RUNS = ("From nothing, with compilation", "Again, with nothing to train")


def reproduce(clone: Path) -> list[str]:
    environment = os.environ | {
        "PYTHONPATH": str(clone / "src"),
        "NUMBA_CACHE_DIR": f"{clone}-kernels",
        "ACDL_CACHE": f"{clone}-cache",
    }
    start, used = time.perf_counter(), cpu_seconds()
    output = subprocess.check_output(["dvc", "repro"], cwd=clone, env=environment, text=True)
    seconds, used = time.perf_counter() - start, cpu_seconds() - used
    n_stages = len(re.findall("^Running stage", output, re.M))
    return [str(n_stages), f"{seconds:.1f}", f"{used:.1f}", f"{used / seconds:.2f}"]


def cpu_seconds() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def measure(revision: str) -> list[list[str]]:
    with tempfile.TemporaryDirectory() as folder:
        clone = Path(folder, "clone")
        subprocess.run(["git", "clone", "--quiet", ROOT, clone], check=True)
        subprocess.run(["git", "checkout", "--quiet", revision], cwd=clone, check=True)
        return [[run, *reproduce(clone)] for run in RUNS]


def main() -> None:
    header = ["Run", "Stages", "Seconds", "CPU seconds", "Cores busy"]
    method = "Cores busy is CPU time over wall time."
    table = [header, *measure("HEAD")]
    publish("pipeline_overhead", "The default pipeline", "pipeline_overhead.py", method, table)
    for revision in sys.argv[1:]:
        print(revision, header, *measure(revision), sep="\n")


if __name__ == "__main__":
    main()
