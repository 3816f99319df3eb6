"""The end of a sweep: its table, its rows, its map, and its report across data sets."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from acdl._utils.files import write_text
from acdl.experiment.metrics.result_files import read_results
from acdl.experiment.metrics.results import Results, fits_table
from acdl.experiment.records import JobRecord, SplitRecord
from acdl.experiment.reporting import tables
from acdl.experiment.reporting.canvas import Canvas, house_style, save_figure
from acdl.experiment.workflows.comparison import Comparison

_SCORES = ["accuracy", "class_accuracy"]
_PANELS = [
    ("validation", "Validation (%)", 100, ".1f"),
    ("accuracy", "Test accuracy (%)", 100, ".1f"),
    ("size", "Atoms", 1, ".0f"),
]


class SweepReport:
    def __init__(self, jobs: list[JobRecord]) -> None:
        self._given = pd.DataFrame([job.given for job in jobs]).fillna("")
        self._varying = [key for key in self._given if self._given[key].nunique() > 1]
        self._data_keys = [
            k for k in self._varying if k == "dataset" or k.startswith("dataset.source.")
        ]
        self._results = {
            i: read_results(job.report)[0][0] for i, job in enumerate(jobs) if job.report
        }
        sizes, fits = [], []
        for number, job in enumerate(jobs):
            results = self._results.get(number) or _failed(job)
            sizes.append(results.by_size[~results.by_size.on_path].assign(job=number))
            fits.append(
                results.fits[~results.fits.on_path & (results.fits.step == "")].assign(job=number)
            )
        self._sizes = pd.concat(sizes, ignore_index=True)
        self._fits = own = pd.concat(fits, ignore_index=True)
        # One split's training rows are another's test rows, so each split chooses by itself.
        drawn = own.job.map(lambda job: job in self._results and _splits_of(self._results[job]))
        scores = own.validation[own.headline].dropna()
        own["best"] = own.index.isin(scores.groupby([drawn.astype(str), own.split]).idxmax())

    @property
    def datasets(self) -> set[str]:
        return {results.name for results in self._results.values()}

    def table(self) -> tables.Table:
        """Means over the splits. Each data set ends with the mean of its splits' own choices."""
        measures = ["atoms", "validation %", "accuracy %", "per class %", "note"]
        table = [[*self._start(0, ""), *measures]]
        for row in self._sizes.itertuples():
            table.append([*self._start(row.job, row.method).values(), *_cells(row), row.note])
        best = self._fits[self._fits.best].astype({"size": float})
        for _, own in best.groupby(best.job.map(self._data_of), sort=False) if table[2:] else ():
            means = own[["size", "validation", *_SCORES]].mean()
            row = pd.concat([means, own[_SCORES].std().add_suffix("_sd")])
            start = self._start(own.job.iloc[0], "")
            names = [value if key in self._data_keys else "*" for key, value in start.items()]
            table.append([*names, *_cells(SimpleNamespace(**row)), "the best"])
        return table

    def write(self, folder: Path, is_grid: bool = True) -> list[Path]:
        """Return the files that MLflow should show."""
        rows = [
            self._start(fit.job, fit.method)
            | {"atoms": fit.size, "accuracy %": 100 * fit.accuracy}
            | {"per class %": 100 * fit.class_accuracy}
            | {"note": fit.note, "split": fit.split, "asked": fit.asked}
            | {"validation %": 100 * fit.validation, "numbers": fit.numbers}
            | {"fit s": fit.fit_seconds, "predict s": fit.predict_seconds}
            | {"best": fit.best}
            for fit in self._fits.itertuples()
        ]
        written = [folder / "runs.csv"]
        write_text(written[0], tables.frame_csv(pd.DataFrame(rows)))
        (folder / "map.png").unlink(missing_ok=True)
        if is_grid and len(self._varying) == 2:
            written.append(folder / "map.png")
            save_figure(self._map(), written[-1])
        if len(parts := self._by_dataset()) > 1:
            Comparison(parts).save(folder / "summary")
            written += [folder / "summary" / name for name in ("table.csv", "ranks.png")]
        return written

    def _start(self, job: int, method: str) -> dict[str, str]:
        values = self._given.loc[job, self._varying].to_dict()
        return values | {"method": values.get("method", method)}

    def _data_of(self, job: int) -> str:
        return " ".join(self._given.loc[job, self._data_keys])

    @house_style()
    def _map(self) -> Figure:
        across, down = (list(self._given[key].unique()) for key in self._varying)
        figure = Canvas(3.5 + 1.3 * len(across), 1.1 + 0.4 * len(down))
        panels = zip(figure.subplots(1, 3), _PANELS, strict=True)
        for axes, (measure, title, scale, style) in panels:
            values = pd.DataFrame(index=down, columns=across, dtype=float)
            for job, results in self._results.items():
                first, second = self._given.loc[job, self._varying]
                values.loc[second, first] = value = scale * results.selected[measure].max()
                place = across.index(first), down.index(second)
                axes.text(*place, tables.number(value, style), ha="center", va="center")
            axes.imshow(values, cmap="YlGn", alpha=0.6, aspect="auto")
            axes.set(title=title, xlabel=self._varying[0], ylabel=self._varying[1])
            axes.set_xticks(range(len(across)), across)
            axes.set_yticks(range(len(down)), down)
        return figure

    def _by_dataset(self) -> list[Results]:
        """Each combination of values is a method, but seeds count as further splits."""
        keys = [key for key in self._varying if key not in ("seed", "method", *self._data_keys)]
        jobs = defaultdict(list)
        for job, results in self._results.items():
            values = "".join(f" {key}={self._given.loc[job, key]}" for key in keys)
            jobs[self._data_of(job)].append((values, results))
        return [_pooled(name, own) for name, own in jobs.items()]


def _cells(row: Any) -> list[str]:
    accuracy = tables.percent(row, "accuracy") or row.status
    validation = tables.number(100 * row.validation, ".1f")
    return [tables.number(row.size), validation, accuracy, tables.percent(row, "class_accuracy")]


def _splits_of(results: Results) -> str:
    """Equal for jobs that have the same splits of the same data."""
    settings = results.dataset.settings
    return repr([results.dataset.fingerprint, settings.get("seed"), settings.get("split")])


def _failed(job: JobRecord) -> Results:
    name = job.given.get("method", "")
    row = {"method": name, "split": 0, "on_path": False, "headline": False, "status": "failed"}
    return Results(None, {name: None}, fits_table([row | {"note": job.failure}]))  # type: ignore[arg-type, dict-item]


def _pooled(name: str, jobs: list[tuple[str, Results]]) -> Results:
    methods, fits = {}, []
    splits: list[SplitRecord] = []
    starts: dict[object, int] = {}  # where the splits of each seed and setting of the data begin
    for values, results in jobs:
        [(key, method)] = results.methods.items()
        methods[key + values] = replace(
            method,
            title=method.title + values,
            variant_of=method.variant_of and method.variant_of + values,
        )
        drawn = _splits_of(results)
        if drawn not in starts:
            starts[drawn] = len(splits)
            splits += results.splits
        numbers = results.fits.split + starts[drawn]
        fits.append(results.fits.assign(method=key + values, split=numbers))
    description = f"Of {len(splits)} splits."
    dataset = replace(results.dataset, name=name, description=description, fingerprint=None)
    return Results(dataset, methods, fits_table(pd.concat(fits)), splits)
