"""Reading a CSV file by the commands' rules, beside pandas."""

import functools
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from common import publish, race

import acdl

SHAPES = [(300_000, 20), (100, 1000), (100, 2000), (100, 4000), (100, 9999)]


def measure(path: Path, n_rows: int, n_columns: int) -> list[str]:
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=(n_rows, n_columns)).round(4)
    table = pd.DataFrame(numbers).add_prefix("x").assign(y=rng.choice(["oak", "elm"], n_rows))
    table.to_csv(path, index=False)
    read = functools.partial(acdl.read_data, path, "y")
    assert np.array_equal(read().X, numbers)
    ours, theirs = race(read, functools.partial(pd.read_csv, path))
    return [f"{n_rows:,} × {n_columns:,}", f"{ours:.2f}", f"{theirs:.2f}", f"{ours / theirs:.1f}"]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        rows = [measure(Path(folder, "table.csv"), *shape) for shape in SHAPES]
    publish(
        "reading_tables",
        "Reading a table",
        "reading_tables.py",
        "Numbers with four decimals and a column of labels. The best of five runs in turns, each "
        "on one thread.",
        [["Rows × columns", "acdl.read_data, s", "pandas.read_csv, s", "Ratio"], *rows],
    )
