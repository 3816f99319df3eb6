"""The tables that programs read: values as CSV, where people's tables hold formatted text."""

import json
from collections.abc import Sequence

import pandas as pd

from acdl.experiment.metrics.results import Results
from acdl.experiment.metrics.sweeps import final_fits, job_keys
from acdl.experiment.records import swept_text
from acdl.experiment.reporting.formats import as_csv


def runs_csv(parts: Sequence[Results]) -> str:
    """Return the text of `runs.csv`, which has a row for each job, size and split."""
    fits = final_fits(parts)
    split = fits.split
    if "seed" in fits:  # each seed's job numbers its splits from zero
        split = split - fits.groupby(["part", "seed"], dropna=False).split.transform("min")
    runs = {
        **{key: fits[key].map(swept_text) for key in job_keys(parts)},
        "atoms": fits["size"],
        "accuracy %": 100 * fits.accuracy,
        "per class %": 100 * fits.class_accuracy,
        "note": fits.note,
        "split": split,
        "asked": fits.asked,
        "validation %": 100 * fits.validation,
        "numbers": fits.numbers,
        "fit s": fits.fit_seconds + fits.tune_seconds.fillna(0),
        "predict s": fits.predict_seconds,
        "best": fits.best,
    }
    return frame_csv(pd.DataFrame(runs))


def frame_csv(frame: pd.DataFrame, digits: int = 4) -> str:
    """Return a frame of values as CSV, with floats rounded and dictionaries as JSON."""

    def cell(value: object) -> object:
        if isinstance(value, dict):
            return json.dumps(value)
        return round(value, digits) if isinstance(value, float) else value

    rows = frame.astype(object).where(frame.notna(), None).to_numpy().tolist()
    return as_csv([list(frame.columns), *(map(cell, row) for row in rows)])
