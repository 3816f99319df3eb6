"""The end of a sweep: its table, its rows, its map, and its report across data sets."""

from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

from acdl._files import write_text
from acdl.experiment.protocol.evaluation import headline_size
from acdl.experiment.records import JobRecord, Outcome, Result, Row
from acdl.experiment.reporting import tables
from acdl.experiment.reporting.across import write_across
from acdl.experiment.reporting.canvas import save_figure
from acdl.experiment.reporting.formats import as_csv
from acdl.experiment.reporting.standings import Standings
from acdl.experiment.reporting.summary import Entry, all_entries, headlines
from acdl.experiment.reporting.sweep_map import map_figure

_COLUMNS = ["method", "atoms", "accuracy %", "per class %", "note"]
_PER_SPLIT = ["split", "asked", "validation %", "numbers", "fit s", "predict s", "best"]


@dataclass(frozen=True)
class _Line:
    given: dict[str, str]
    entry: Entry


class SweepReport:
    def __init__(self, jobs: list[JobRecord]) -> None:
        self._jobs = jobs
        keys = dict.fromkeys(key for job in jobs for key in job.given)
        self._varying = [key for key in keys if len({job.given.get(key) for job in jobs}) > 1]
        self._keys = [key for key in self._varying if key != "method"]
        self._lines = [_Line(job.given, entry) for job in jobs for entry in _entries(job)]

    def table(self) -> tables.Table:
        """Means over the splits. A star marks each data set's best by validation."""
        table = [[*self._header()[:-3], "validation %", "accuracy %", "per class %", "note"]]
        for line in self._lines:
            entry, validation = line.entry, line.entry.mean("validation")
            star = " *" * (self._is_best(line) and len(self._lines) > 1)
            scores = [
                "" if validation is None else f"{100 * validation:.1f}{star}",
                tables.percent(entry, "accuracy") or entry.rows[0].status,
                tables.percent(entry, "class_accuracy"),
            ]
            note = next((row.note for row in entry.rows if row.note), "")
            table.append([*self._start(line), tables.count(entry), *scores, note])
        return table

    def write(self, folder: Path) -> list[Path]:
        """Return the files that MLflow should show."""
        rows: list[list[object]] = [[*self._header(), *_PER_SPLIT]]
        for line in self._lines:
            for row in line.entry.rows:
                scores = map(_percent, (row.accuracy, row.class_accuracy))
                times = (time and round(time, 4) for time in (row.fit_seconds, row.predict_seconds))
                rows.append([*self._start(line), row.size, *scores, row.note, row.split, row.asked])
                rows[-1] += [_percent(row.validation), row.numbers, *times, self._is_best(line)]
        written = [folder / "runs.csv"]
        write_text(written[0], as_csv(rows))
        (folder / "map.png").unlink(missing_ok=True)
        if len(self._varying) == 2:
            cells = {
                tuple(job.given.get(key, "") for key in self._varying): (
                    next(iter(headlines(job.outcome).values()), None) if job.outcome else None
                )
                for job in self._jobs
            }
            written.append(folder / "map.png")
            save_figure(map_figure(cells, self._varying), written[-1])
        if len(outcomes := self._by_dataset()) > 1:
            write_across(Standings(outcomes), folder / "summary")
            written += [folder / "summary" / name for name in ("table.csv", "ranks.png")]
        return written

    def _header(self) -> list[str]:
        return [*self._varying, *_COLUMNS["method" in self._varying :]]

    def _start(self, line: _Line) -> list[str]:
        values = [line.given.get(key, "") for key in self._varying]
        return values if "method" in self._varying else [*values, line.entry.method]

    def _is_best(self, line: _Line) -> bool:
        data = _data_of(line.given)
        rivals = [one for one in self._lines if _data_of(one.given) == data]
        best = max(rivals, key=lambda one: one.entry.mean("validation") or 0)
        return best is line and line.entry.mean("validation") is not None

    def _by_dataset(self) -> list[Outcome]:
        """Each combination of values is a method, but seeds count as further splits."""
        found: dict[str, list[tuple[str, Outcome]]] = defaultdict(list)
        for job in self._jobs:
            if job.outcome:
                given = {key: job.given.get(key, "") for key in self._keys if key != "seed"}
                data = _data_of(given)
                values = "".join(f" {k}={v}" for k, v in given.items() if k not in data)
                found[" ".join(data.values())].append((values, job.outcome))
        return [_merged(name, outcomes) for name, outcomes in found.items()]


def _entries(job: JobRecord) -> list[Entry]:
    if job.outcome is None:
        return [Entry(job.given.get("method", ""), [Row(status="failed", note=job.failure)])]
    return [entry for entry in all_entries(job.outcome) if not entry.on_path]


def _data_of(given: dict[str, str]) -> dict[str, str]:
    return {k: v for k, v in given.items() if k == "dataset" or k.startswith("dataset.source.")}


def _percent(share: float | None) -> float | None:
    return share and round(100 * share, 2)


def _merged(name: str, outcomes: list[tuple[str, Outcome]]) -> Outcome:
    methods = {}
    rows: dict[str, list[Row]] = defaultdict(list)
    for values, outcome in outcomes:
        for key, method in outcome.experiment.methods.items():
            methods[key + values] = replace(method, title=method.title + values)
            rows[key + values] += outcome.results[key].rows
    results = {}
    for key, found in rows.items():
        size = headline_size(found)
        results[key] = Result(
            [replace(r, headline=r.asked == size and not r.on_path) for r in found]
        )
    experiment = replace(outcome.experiment, name=name, methods=methods)
    return Outcome(experiment, outcome.layout, results)
