"""How long the default `dvc repro` takes in a scratch clone, and how busy it keeps the cores."""

import os
import re
import resource
import subprocess
import tempfile
import time
from pathlib import Path

from common import ROOT, publish


def reproduce(clone: Path) -> list[str]:
    own = {"PYTHONPATH": str(clone / "src"), "NUMBA_CACHE_DIR": f"{clone}-kernels"}
    own["ACDL_CACHE"] = f"{clone}-cache"
    start, used = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    output = subprocess.check_output(["dvc", "repro"], cwd=clone, env=os.environ | own, text=True)
    seconds = time.perf_counter() - start
    busy = (sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - used) / seconds
    return [str(len(re.findall("^Running stage", output, re.M))), f"{seconds:.0f}", f"{busy:.2f}"]


def main() -> None:
    table = [["Run", "Stages", "Seconds", "Cores busy"]]
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(
            ["git", "clone", "--quiet", ROOT, clone := Path(folder, "clone")], check=True
        )
        for run in ("From nothing, with compilation", "Again, with nothing to train"):
            table.append([run, *reproduce(clone)])
    method = "Cores busy is CPU time over wall time."
    publish("pipeline_overhead", "The default pipeline", "pipeline_overhead.py", method, table)


if __name__ == "__main__":
    main()
