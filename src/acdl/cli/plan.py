"""acdl plan"""

from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from acdl._utils.errors import UsageError
from acdl._utils.files import writable_cache
from acdl._utils.progress import progress
from acdl.experiment.config.composition import Catalogue, parse
from acdl.experiment.config.project import import_from_working_folder
from acdl.experiment.features.splitting import Problem, divide
from acdl.experiment.fitting.fit_store import Fits
from acdl.experiment.layout import TRAINING, Place
from acdl.experiment.metrics.result_files import published_results, read_results
from acdl.experiment.metrics.results import Results
from acdl.experiment.reporting.formats import as_text
from acdl.experiment.store import Store
from acdl.experiment.workflows.against import problem_of
from acdl.experiment.workflows.forecast import Forecast, forecasts
from acdl.experiment.workflows.stages.planning import experiments_of


def main(arguments: Namespace) -> None:
    import_from_working_folder()
    catalogue = Catalogue(arguments.config_dir)
    overrides = [word for word in arguments.what if "=" in word or word.startswith("~")]
    studies = [word for word in arguments.what if word not in overrides]
    if len(studies) + bool(overrides) > 1:
        raise UsageError("Give the name of one study, or the overrides of a sweep.")
    study = next(iter(studies), "pipeline")
    problems = _of_sweep(catalogue, overrides) if overrides else _of_study(catalogue, study)
    rows: list[tuple[str, Forecast]] = []
    for title, problem in progress(problems, "planning", True):
        place = Place(study, problem.experiment.name)
        features = Store(writable_cache("features"), place.store("features"))
        fits = Fits(Store(writable_cache("fits"), *map(place.store, TRAINING)))
        rows += [(title, row) for row in forecasts(problem, features, fits, _earlier(place))]
    header = ["data set", "method", "size", "stored", "time", "why"]
    print(as_text([header, *([title, *_cells(row)] for title, row in rows)]))
    print(_total([row for _, row in rows]))


def _of_study(catalogue: Catalogue, name: str) -> Iterator[tuple[str, Problem]]:
    for experiment, against in experiments_of(catalogue.study(name), name, catalogue):
        yield experiment.name, problem_of(experiment, against)


def _of_sweep(catalogue: Catalogue, words: list[str]) -> Iterator[tuple[str, Problem]]:
    overrides = [override for override in parse(words) if not override.is_hydra_override()]
    if any(override.is_interval_sweep() for override in overrides):
        raise UsageError("A search draws its trials as it goes, so they cannot be listed.")
    varying = {override.key_or_group for override in overrides if override.is_sweep_override()}
    varying -= {"dataset", "method", "method.n_components"}  # these have columns of their own
    for job in catalogue.jobs([str(override.input_line) for override in overrides]):
        experiment = catalogue.experiment(job)
        values = [word for word in job if word.partition("=")[0].lstrip("+~") in varying]
        yield " ".join([experiment.name, *values]), divide(experiment)


def _earlier(place: Place) -> Results | None:
    """Return the data set's last results in this project, or else its published ones."""
    published = published_results()
    folders = [place.output("results"), place.report, place.summary]
    folders += [published[name] for name in (place.dataset, place.study) if name in published]
    for folder in folders:
        if Path(folder, "results/provenance.json").is_file():
            for results in read_results(folder)[0]:
                if results.name == place.dataset:
                    return results
    return None


def _cells(row: Forecast) -> list[str]:
    stored = f"{row.n_stored} of {row.n_stored + len(row.due)}"
    time = _duration(row.seconds_each * len(row.due)) if row.due and row.seconds_each else ""
    return [row.method, str(row.size or ""), stored, time, row.reason]


def _total(rows: list[Forecast]) -> str:
    seconds = {fit: row.seconds_each for row in rows for fit in row.due}
    if not seconds:
        return "Every fit is stored, so nothing would be trained."
    timed = [time for time in seconds.values() if time is not None]
    sentences = [f"{len(seconds)} fits would be trained."]
    if timed:
        which = "they" if len(timed) == len(seconds) else f"{len(timed)} of them"
        sentences.append(f"By earlier timings, {which} take {_duration(sum(timed))} on one core.")
    if any(row.due and row.decides_sizes for row in rows):
        sentences.append("Their results may call for further sizes.")
    return " ".join(sentences)


def _duration(seconds: float) -> str:
    if seconds >= 2 * 3600:
        return f"{seconds / 3600:.1f} h"
    if seconds >= 2 * 60:
        return f"{seconds / 60:.0f} min"
    return f"{seconds:.0f} s" if seconds >= 1 else "< 1 s"
