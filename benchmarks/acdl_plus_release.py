"""ACDL+'s accuracy, bytes, time and steadiness on the development suite, beside another commit."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from common import ROOT, clone_of, experiment_on, publish

from acdl._utils.files import cache_folder, read_json, write_json
from acdl.datasets.suite import suite_part
from acdl.experiment.features.splitting import divide
from acdl.models.acdl_plus.plan import make_plan

RUNS = [(0, 1), (1, 2), (2, 1)]  # seeds and threads
WIDE_SPLITS = 10
STEADY = 1.5

_FIT = """
import json, sys, time, warnings, numpy as np
from acdl import ACDLPlusClassifier

warnings.simplefilter("ignore")
for kind in ("float32", "float64"):  # compiles
    ACDLPlusClassifier().fit(np.random.rand(100, 5).astype(kind), np.arange(100) % 2)
for file in sys.argv[2:]:
    rows, labels, test_rows, test_labels = np.load(file).values()
    start = time.process_time()
    model = ACDLPlusClassifier(random_state=int(sys.argv[1]))
    model.fit(rows, labels, np.arange(len(labels)))
    seconds, score = time.process_time() - start, 100 * model.score(test_rows, test_labels)
    print(json.dumps([score, int(model.n_bytes_), model.n_components_, seconds]))
"""
_CODE = (
    "from acdl._utils.code import hash_code; print(hash_code('acdl.models.acdl_plus.classifier'))"
)


def python(clone: Path, threads: int, *arguments: object) -> list[str]:
    own = {"PYTHONPATH": str(clone / "src"), "OMP_NUM_THREADS": str(threads)}
    command = [sys.executable, "-c", *map(str, arguments)]
    return subprocess.check_output(command, env=os.environ | own, text=True).splitlines()


def measure(clone: Path, files: list[Path], seed: int, threads: int) -> pd.DataFrame:
    """A row per file. It is kept in the user's cache, under the code and the data."""
    key = joblib.hash(
        [python(clone, 1, _CODE), seed, threads, [item.read_bytes() for item in files]]
    )
    if not (kept := cache_folder() / "benchmarks" / f"{key}.json").exists():
        write_json(kept, list(map(json.loads, python(clone, threads, _FIT, seed, *files))))
    names = pd.Index([file.stem for file in files], name="problem")
    table = pd.DataFrame(read_json(kept), names, ["accuracy", "bytes", "atoms", "seconds"])
    print(clone.name, seed, threads, table.T.round(1).to_string(), flush=True)
    return table


def write_splits(folder: Path) -> tuple[list[Path], list[Path]]:
    """Each problem's first split, and the further splits of the wide ones."""
    first, further = [], []
    for name in suite_part("development"):
        for number in range(WIDE_SPLITS):
            problem = divide(experiment_on(name, [], "dataset.split.repeats=1", f"seed={number}"))
            [split], test = problem.features().splits, problem.partitions[0].test
            (file := folder / str(number) / f"{name}.npz").parent.mkdir(exist_ok=True)
            rows, labels = split.train.rows, split.train.labels
            np.savez(file, rows, labels, split.test_rows, problem.data.labels[test])
            (further if number else first).append(file)
            if make_plan(*rows.shape, len(set(labels))).regime != "wide":
                break
    return first, further


def column(runs: list[pd.DataFrame], further: pd.DataFrame) -> dict[str, str]:
    problems = pd.concat(runs).groupby("problem", sort=False)
    means, atoms = problems.mean(), problems.atoms.agg(["min", "max"])
    wide = pd.concat([runs[0].loc[further.index.unique()], further])
    n_steady = (atoms["max"] <= STEADY * atoms["min"]).sum()
    return {
        "Mean accuracy %": f"{means.accuracy.mean():.2f}",
        "Median bytes": f"{np.mean([item.bytes.median() for item in runs]):,.0f}",
        "Mean CPU seconds of a fit": f"{means.seconds.mean():.1f}",
        f"Problems whose atoms stay within {STEADY} times": f"{n_steady} of {len(means)}",
        f"Wide problems over {WIDE_SPLITS} splits, %": f"{wide.accuracy.mean():.2f}",
        **{
            name: f"{row.accuracy:.1f}%, {row.bytes:,.0f} bytes, "
            + "{min} to {max} atoms".format(**atoms.loc[name])
            for name, row in means.iterrows()
        },
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commit")
    commit = parser.parse_args().commit
    with tempfile.TemporaryDirectory() as folder:
        first, further = write_splits(Path(folder))
        ours, theirs = (
            column([measure(clone, first, *run) for run in RUNS], measure(clone, further, 0, 1))
            for clone in (ROOT, clone_of(commit, Path(folder, commit)))
        )
    rows = [[key, ours[key], theirs[key]] for key in ours]
    tables = (
        [[first, "This commit", commit], *own]
        for first, own in (("", rows[:5]), ("Problem", rows[5:]))
    )
    method = (
        "Test accuracy on the first split of the development problems, where ACDL+'s defaults were "
        f"chosen. Each is fitted with {len(RUNS)} seeds, one of them on two threads, and figures "
        "are means over those fits. The wide problems also get further splits, with one seed."
    )
    command = f"acdl_plus_release.py {commit}"
    publish("acdl_plus_release", "ACDL+ beside the release", command, method, *tables)


if __name__ == "__main__":
    main()
