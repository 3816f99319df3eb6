"""How long the default `dvc repro` takes, and how busy it keeps the cores.

It runs in scratch clones of HEAD, and of any further commits that are named as arguments.
"""

import os
import re
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import clone_of, publish


def reproduce(clone: Path) -> list[str]:
    own = {"PYTHONPATH": str(clone / "src"), "NUMBA_CACHE_DIR": f"{clone}-kernels"}
    own["ACDL_CACHE"] = f"{clone}-cache"
    start, used = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    output = subprocess.check_output(["dvc", "repro"], cwd=clone, env=os.environ | own, text=True)
    seconds = time.perf_counter() - start
    busy = (sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - used) / seconds
    return [str(len(re.findall("^Running stage", output, re.M))), f"{seconds:.0f}", f"{busy:.2f}"]


def main() -> None:
    table = [["Commit", "Run", "Stages", "Seconds", "Cores busy"]]
    with tempfile.TemporaryDirectory() as folder:
        for number, commit in enumerate(["HEAD", *sys.argv[1:]]):
            clone = clone_of(commit, Path(folder, str(number)))
            for run in ("From nothing, with compilation", "Again, with nothing to train"):
                table.append([commit, run, *reproduce(clone)])
    command = " ".join(["pipeline_overhead.py", *sys.argv[1:]])
    method = "Cores busy is CPU time over wall time."
    publish("pipeline_overhead", "The default pipeline", command, method, table)


if __name__ == "__main__":
    main()
