"""ACDL+'s time and memory to fit many rows, beside those of another commit."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from common import ROOT, clone_of, first_split, publish
from sklearn.datasets import make_classification

from acdl.experiment.features.parts import Part

PATIENCE = 6  # the other commit is stopped at so many times our seconds

_FIT = """
import json, signal, sys, time, numpy as np
from acdl import ACDLPlusClassifier

def fit(rows, labels):
    return ACDLPlusClassifier(random_state=0).fit(rows, labels)

for kind in ("float32", "float64"):  # compiles
    fit(np.random.rand(200, 5).astype(kind), np.arange(200) % 2).predict(np.ones((9, 5), kind))
signal.alarm(int(sys.argv[1]))
rows, labels, test_rows, test_labels = np.load(sys.argv[2]).values()
start = time.perf_counter()
model = fit(rows, labels)
seconds = time.perf_counter() - start
accuracy = model.score(test_rows, test_labels)
[peak] = (int(line.split()[1]) for line in open("/proc/self/status") if "VmHWM" in line)
print(json.dumps([seconds, accuracy, peak / 1e6]))
"""


def measure(clone: Path, file: Path, patience: int = 0) -> list[float] | None:
    own = {"PYTHONPATH": str(clone / "src")}
    command = [sys.executable, "-c", _FIT, str(patience), file]
    done = subprocess.run(command, env=os.environ | own, stdout=subprocess.PIPE)
    if patience and done.returncode < 0:
        return None
    done.check_returncode()
    return json.loads(done.stdout)


def clusters(n_rows: int) -> tuple[Part, Part]:
    shape = {"n_informative": 10, "n_classes": 4, "n_clusters_per_class": 3, "random_state": 0}
    rows, labels = make_classification(n_rows + 10_000, 20, **shape)
    return Part(rows[:n_rows], labels[:n_rows]), Part(rows[n_rows:], labels[n_rows:])


def cells(found: list[float]) -> list[str]:
    return [f"{found[0]:.0f}", f"{100 * found[1]:.1f}", f"{found[2]:.2f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commit")
    commit = parser.parse_args().commit
    works = {
        "MNIST pixels, 60,000 rows": (True, first_split("mnist_pixels")),
        "Clusters, 200,000 × 20": (True, clusters(200_000)),
        "Clusters, 1,000,000 × 20": (False, clusters(1_000_000)),
    }
    table = [["Work", "Commit", "Seconds", "Accuracy %", "Peak GB", "Time ratio"]]
    with tempfile.TemporaryDirectory() as folder:
        other = clone_of(commit, Path(folder, "other"))
        file = Path(folder, "rows.npz")
        for work, (is_compared, (train, test)) in works.items():
            np.savez(file, train.rows, train.labels, test.rows, test.labels)
            ours = measure(ROOT, file)
            table.append([work, "this one", *cells(ours), ""])
            if is_compared and (theirs := measure(other, file, round(PATIENCE * ours[0]))):
                table.append([work, commit, *cells(theirs), f"{theirs[0] / ours[0]:.1f}"])
            elif is_compared:
                table.append([work, commit, "stopped", "", "", f"over {PATIENCE}"])
            print(*table[-1], flush=True)
    method = (
        "Each in a fresh process, after compilation. The peak is the process's "
        "resident memory, with the data and the libraries."
    )
    command = f"acdl_plus_speed.py {commit}"
    publish("acdl_plus_speed", "ACDL+'s time and memory", command, method, table)


if __name__ == "__main__":
    main()
