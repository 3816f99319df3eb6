"""The time and memory of the main commands.

Given the checkout of another version, with its own .venv, it prints that version's figures too.
"""

import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from common import ROOT, publish

import acdl
from acdl.experiment.reporting.formats import as_text

SWEEP = (
    "acdl run -m dataset=wines method=mine,fddl dataset.sizes=[6] dataset.split.train=5,10,20,40"
)
GENERATE = """
import acdl
from sklearn.datasets import make_classification

X, y = make_classification(
    {n_rows}, {n_columns}, n_informative=12, n_redundant={n_columns} // 2, n_classes=5,
    random_state=1,
)
"""
COMPARE = """
methods = ["ksvd", "dksvd", "lcksvd1", "lcksvd2", "sdl", "fddl", "copar", "dlsi", "lrsdl", "dpl"]
results = acdl.compare(methods, (X, y), sizes=[10, 40], repeats={repeats})
print(f"{{results.table().mean(axis=None):.1f}}")
"""
FIT_ACDL = "acdl.ACDLClassifier(random_state=0).fit(X, y)"
# A process's peak memory starts at that of its parent, so a small one starts each command.
LAUNCHER = """
import resource, subprocess, sys

subprocess.run(sys.argv[1:], check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(f"\\n{usage.ru_utime + usage.ru_stime} {usage.ru_maxrss}")
"""
HEADER = ["Work", "Seconds", "CPU seconds", "Peak MB", "Mean accuracy %"]


class Timing(NamedTuple):
    seconds: float
    cpu_seconds: float  # of the command and all its processes
    peak_megabytes: float  # of the largest of those
    output: str

    def row(self, work: str, accuracy: str = "") -> list[str]:
        times = f"{self.seconds:.1f}", f"{self.cpu_seconds:.1f}"
        return [work, *times, f"{self.peak_megabytes:,.0f}", accuracy]


class Version:
    """Runs commands with one checkout's code, and with caches that start empty."""

    def __init__(self, checkout: Path, scripts: Path, scratch: Path) -> None:
        self.scratch = scratch
        self._environment = os.environ | {
            "PATH": f"{scripts}{os.pathsep}{os.environ['PATH']}",
            "PYTHONPATH": str(checkout / "src"),
            "NUMBA_CACHE_DIR": str(scratch / "kernels"),
            "ACDL_CACHE": str(scratch / "cache"),
        }

    def run(self, command: str, folder: Path) -> Timing:
        start = time.perf_counter()
        launch = [sys.executable, "-S", "-c", LAUNCHER, *shlex.split(command)]
        printed = subprocess.check_output(launch, cwd=folder, env=self._environment, text=True)
        seconds = time.perf_counter() - start
        output, _, usage = printed.rstrip().rpartition("\n")
        cpu_seconds, peak_kilobytes = map(float, usage.split())
        return Timing(seconds, cpu_seconds, peak_kilobytes / 1024, output)

    def on_generated(self, n_rows: int, n_columns: int, code: str) -> Timing:
        script = self.scratch / "script.py"
        script.write_text(GENERATE.format(n_rows=n_rows, n_columns=n_columns) + code)
        return self.run("python script.py", self.scratch)


def pipeline_rows(checkout: Path, scripts: Path, scratch: Path) -> Iterator[list[str]]:
    clone = scratch / "clone"
    subprocess.run(["git", "clone", "--quiet", checkout, clone], check=True)
    version = Version(clone, scripts, scratch)
    yield version.run("dvc repro", clone).row("The default pipeline, with compilation")
    yield version.run("dvc repro", clone).row("The same again, with nothing to do")


def command_rows(version: Version) -> Iterator[list[str]]:
    study = version.scratch / "study"
    study.mkdir(parents=True)
    version.run("acdl init .", study)
    fit = version.run("acdl fit wines.csv --label target -o wines.acdl", study)
    yield fit.row("A first `acdl fit` of ACDL+ on 178 rows, with compilation")
    header, first_row, *_ = (study / "wines.csv").read_text().splitlines()
    (study / "row.csv").write_text(f"{header}\n{first_row}\n")
    predictions = [version.run("acdl predict wines.acdl row.csv -o out.csv", study) for _ in "ab"]
    yield predictions[-1].row("`acdl predict` on one row")

    config = study / "conf/pipeline.yaml"  # older templates have no named sweep
    config.write_text(re.sub(r"(?m)^sweeps:.*\n( .*\n)*", "", config.read_text()))
    version.run("dvc repro", study)
    with (study / "mine.py").open("a") as method:
        method.write("\nEDITED = True\n")
    yield version.run("dvc repro", study).row("A study's `dvc repro` after an edit to one method")
    version.run(SWEEP, study)
    yield version.run(SWEEP, study).row("A sweep of 8 jobs whose fits are stored")


def library_rows(version: Version) -> Iterator[list[str]]:
    version.on_generated(100, 30, COMPARE.format(repeats=1) + FIT_ACDL)  # compiles
    for n_rows, n_columns in ((2000, 30), (300, 3000)):
        timing = version.on_generated(n_rows, n_columns, COMPARE.format(repeats=2))
        work = f"`acdl.compare` of ten baselines on {n_rows:,} × {n_columns:,}"
        yield timing.row(work, timing.output.strip())
    for n_rows in (1000, 10_000):
        code = f"import time\nstart = time.process_time()\n{FIT_ACDL}\n"
        timing = version.on_generated(n_rows, 30, code + "print(time.process_time() - start)")
        yield [f"ACDL's fit alone on {n_rows:,} × 30", "", f"{float(timing.output):.1f}", "", ""]


def stored_times() -> list[list[str]]:
    table = [["The paper's study", "Methods", "Core-seconds of the first split's fits"]]
    for results in acdl.load_results(ROOT / "reports/summary/paper").parts:
        seconds = results.fits.query("split == 0").filter(like="seconds").sum(axis=None)
        table.append([results.dataset.title, str(len(results.methods)), f"{seconds:,.0f}"])
    return table


def measured(checkout: Path, scripts: Path) -> list[list[str]]:
    """The table of one checkout, whose commands are in the folder `scripts`."""
    with tempfile.TemporaryDirectory() as folder:
        pipeline = list(pipeline_rows(checkout, scripts, Path(folder)))
        version = Version(checkout, scripts, Path(folder, "study"))
        return [HEADER, *pipeline, *command_rows(version), *library_rows(version)]


def main() -> None:
    method = (
        "One run each. The study is that of `acdl init`, without its named sweep. The "
        "comparisons have two sizes and two splits of generated data in five classes. The "
        "second table is from the stored results, and leaves out features and preprocessing. "
        "[The coders](speed_coders.md) and [exported models](export_chips.md) are timed beside "
        "their peers."
    )
    ours = measured(ROOT, Path(sys.executable).parent)
    publish("timings", "Timings", "timings.py", method, ours, stored_times())
    for checkout in (Path(name).absolute() for name in sys.argv[1:]):
        print(checkout, as_text(measured(checkout, checkout / ".venv/bin")), sep="\n")


if __name__ == "__main__":
    main()
