"""Reading a CSV file by the commands' rules, beside pandas."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from common import publish

import acdl

CASES = [
    ("numbers", 100_000, 20),
    ("numbers", 1_000_000, 20),
    ("mixed", 100_000, 20),
    ("mixed", 1_000_000, 20),
    ("log", 100_000, 20),
    ("log", 1_000_000, 20),
    ("decimal commas", 100_000, 20),
    ("decimal commas", 1_000_000, 20),
    ("numbers", 100, 10_000),
]
ROUNDS = 3
# A process of its own for each reading, so that its peak of memory is that reading's.
TIMED = """
import re, sys, time, pandas, pyarrow.csv, acdl.tables.delimited, acdl.tables.formats
import acdl.datasets.columns, acdl.tables.workbooks
def kilobytes(key):
    return int(re.search(key + r":\\s*(\\d+)", open("/proc/self/status").read())[1])
path, before, start = sys.argv[1], kilobytes("VmRSS"), time.process_time()
{}
print(time.process_time() - start, (kilobytes("VmHWM") - before) / 1000)
"""


def write(path: Path, kind: str, n_rows: int, n_columns: int) -> dict[str, str]:
    """Returns what pandas must be told of the file."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(n_rows, n_columns)).round(4)).add_prefix("x")
    if kind == "mixed":
        for name in table.columns[:5]:
            table[name] = rng.choice(["clay", "loam", "sand", "dry peat"], n_rows)
        for name in table.columns[5:10]:
            table[name] = table[name].mask(rng.random(n_rows) < 0.1)
    if kind == "log":
        table["x0"] = pd.date_range("2024", periods=n_rows, freq="250ms")
        table["x1"] = [f"take-{number}" for number in rng.permutation(n_rows)]
    options = {"sep": ";", "decimal": ","} if kind == "decimal commas" else {}
    labels = pd.Series(rng.choice(["oak", "elm"], n_rows), name="y")
    pd.concat([table, labels], axis=1).to_csv(path, index=False, **options)
    numbers = table.select_dtypes("number")
    assert acdl.read_data(path, "y").frame()[numbers.columns].equals(numbers)
    return options


def run(statement: str, path: Path) -> np.ndarray:
    printed = subprocess.check_output(
        [sys.executable, "-Wignore", "-c", TIMED.format(statement), path]
    )
    return np.array(printed.split(), float)


def measure(path: Path, kind: str, n_rows: int, n_columns: int) -> list[str]:
    options = write(path, kind, n_rows, n_columns)
    statements = ["acdl.read_data(path, 'y')", f"pandas.read_csv(path, **{options})"]
    ours, theirs = np.min([[run(item, path) for item in statements] for _ in range(ROUNDS)], axis=0)
    seconds = [f"{ours[0]:.2f}", f"{theirs[0]:.2f}", f"{ours[0] / theirs[0]:.1f}"]
    memory = [f"{ours[1]:.0f}", f"{theirs[1]:.0f}", f"{ours[1] / theirs[1]:.1f}"]
    print(kind, n_rows, *seconds, *memory, flush=True)
    return [kind, f"{n_rows:,} × {n_columns:,}", *seconds, *memory]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        rows = [measure(Path(folder, "table.csv"), *case) for case in CASES]
    titles = ["acdl, s", "pandas, s", "Ratio", "acdl, MB", "pandas, MB", "Ratio"]
    publish(
        "reading_tables",
        "Reading a table",
        "reading_tables.py",
        "`acdl.read_data` beside `pandas.read_csv`, on numbers with four decimals and a column of "
        "labels. A mixed table has five columns of text, and five with a tenth of their values "
        "missing. A log has a column of times and one of ids. Processor time and the peak of added "
        "memory, on Linux, each the least of three.",
        [["Table", "Rows × columns", *titles], *rows],
    )
