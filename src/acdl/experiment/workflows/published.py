"""A published result stands while the code reproduces it: `acdl verify` and `acdl regenerate`."""

import uuid
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from acdl._utils.checks import check_name
from acdl._utils.errors import UsageError
from acdl._utils.progress import progress
from acdl._utils.types import Array
from acdl.experiment.config.composition import Catalogue
from acdl.experiment.features.splitting import Problem, divide
from acdl.experiment.fitting.cluster import Cluster
from acdl.experiment.fitting.scheduling import Execution
from acdl.experiment.fitting.unit import Unit
from acdl.experiment.fitting.workers import Cores, Work
from acdl.experiment.layout import Place
from acdl.experiment.metrics.result_files import read_results, write_results
from acdl.experiment.metrics.results import PLAIN, Results, data_difference, split_difference
from acdl.experiment.schema import Experiment
from acdl.experiment.workflows import changes
from acdl.experiment.workflows.runner import run
from acdl.experiment.workflows.stages.planning import experiments_of
from acdl.experiment.workflows.stages.reports import draw_report, draw_summary

# Another processor rounds differently, which moves a few rows that lie near a boundary.
_ROUNDING_SHARE = 0.01
_ROUNDING_ROWS = 2
# Where more differ, they may be up to twice as many as an error in single precision moves.
_ROUNDING_ERROR = 1e-6
_ROUNDING_FACTOR = 2
_ROUNDING_TRIES = 3


@dataclass(frozen=True)
class Verification:
    dataset: str
    method: str
    stands: bool
    finding: str = ""  # empty if every prediction is the same


def is_rounding(n_changed: int, n_rows: int) -> bool:
    """Return whether so few predictions differ that rounding can be the cause."""
    return n_changed <= max(_ROUNDING_ROWS, _ROUNDING_SHARE * n_rows)


def selected_experiments(
    study: str, datasets: Collection[str], methods: Collection[str]
) -> list[Experiment]:
    """Return the study's experiments on these data sets, with these methods. Empty means all."""
    catalogue = Catalogue()
    config = catalogue.study(study)
    for name in datasets:
        check_name(f"data set of {study} named", name, config.datasets)
    experiments = [experiment for experiment, _ in experiments_of(config, study, catalogue)]
    for name in methods:
        check_name(f"method of {study} named", name, experiments[0].study_methods)
    selected = []
    for experiment in experiments:
        wanted = methods or experiment.methods
        kept = {name: method for name, method in experiment.methods.items() if name in wanted}
        if kept and (experiment.name in datasets or not datasets):
            selected.append(replace(experiment, methods=kept))
    return selected


def verify(
    experiment: Experiment, stored: Results | None, execution: Execution, workers: Cluster | Cores
) -> Iterator[Verification]:
    """Refit each method on one split, at its selected settings, and compare the predictions."""
    problem = divide(experiment)
    obstacle = _obstacle(problem, stored) if stored else "it has no published results"
    if stored is None or obstacle:
        for name in experiment.methods:
            yield Verification(experiment.name, name, False, obstacle)
        return
    selected = {}
    for name, method in experiment.methods.items():
        if name not in stored.methods:
            yield Verification(experiment.name, name, False, "it has no published result")
        elif keys := changes.setting_changes(stored.methods[name], method, new_keys=False):
            yield Verification(experiment.name, name, False, f"its config has another {keys[0]}")
        elif name in stored.selected.index:
            fits = stored.fits[(stored.fits.method == name) & stored.fits.headline]
            selected[name] = fits.dropna(subset="predicted").sort_values("split").iloc[0]
    if not selected:
        return
    if not any(fit.split for fit in selected.values()):  # the others' features are not needed
        problem = replace(problem, partitions=problem.partitions[:1])
    splits = problem.features(execution.features, execution.verbose).splits
    due = {
        name: Work(_refit(experiment, name, fit), splits[fit.split], {})
        for name, fit in selected.items()
    }
    classes = np.array(stored.dataset.classes)
    # All are finished first, since a check of rounding needs the workers again.
    refits = list(progress(workers.run(due, keep_going=True), "fits", execution.verbose, len(due)))
    for name, finished in refits:
        labels = finished.predicted
        if labels is None:
            yield Verification(experiment.name, name, False, f"it fails: {finished.fit.note}")
            continue
        n_changed = int(np.sum(labels.astype(str) != classes[selected[name].predicted]))
        finding = f"{n_changed:,} of {len(labels):,} predictions differ" if n_changed else ""
        stands = is_rounding(n_changed, len(labels)) or any(
            n_changed <= _ROUNDING_FACTOR * n_moved
            for n_moved in _moved_by_rounding(problem, due[name], labels, execution, workers)
        )
        yield Verification(experiment.name, name, stands, finding)


def _moved_by_rounding(
    problem: Problem, work: Work, labels: Array, execution: Execution, workers: Cluster | Cores
) -> Iterator[int]:
    """Yield how many predictions change when the fit's inputs change in their last digits.

    Some fits amplify rounding: K-SVD picks other atoms, and ACDL another size. So does the training
    of an extractor such as LeNet, whose real-valued settings are therefore changed too.
    """
    for seed in range(_ROUNDING_TRIES):
        rng = np.random.default_rng(seed)
        split = work.split
        features = _jittered_settings(problem.experiment.features, rng)
        if features != problem.experiment.features:
            other = replace(problem, experiment=replace(problem.experiment, features=features))
            split = other.features(execution.features, execution.verbose).splits[work.unit.split]
        if issparse(split.X) or split.X.dtype.kind != "f":
            return
        jittered = work._replace(split=replace(split, X=_jittered(split.X, rng)))
        [(_, finished)] = workers.run({f"rounded-{uuid.uuid4().hex}": jittered}, keep_going=True)
        if finished.predicted is not None:
            yield int(np.sum(finished.predicted != labels))


def _jittered(X: Array, rng: np.random.Generator) -> Array:
    return (X * (1 + _ROUNDING_ERROR * rng.standard_normal(X.shape))).astype(X.dtype)


def _jittered_settings(settings: Any, rng: np.random.Generator) -> Any:
    """Return the settings with each fraction changed. A whole number may be a count or a limit."""
    if isinstance(settings, dict):
        return {key: _jittered_settings(value, rng) for key, value in settings.items()}
    if isinstance(settings, float) and not settings.is_integer():
        return float(_jittered(np.array(settings), rng))
    return settings


def _obstacle(problem: Problem, stored: Results) -> str:
    """Return why no result on this data set can stand, if that is so."""
    if keys := changes.protocol_changes(stored, problem.experiment):
        return f"the data set's config has another {keys[0]}"
    in_data = data_difference(stored.dataset.fingerprint or {}, problem.fingerprint)
    return in_data or split_difference(stored.splits, problem.records)


def _refit(experiment: Experiment, name: str, fit: Any) -> Unit:
    return Unit(
        experiment.methods[name].recipe,
        None if pd.isna(fit.asked) else int(fit.asked),
        experiment.tuning,
        int(fit.split),
        experiment.seed + int(fit.split),
        keeps_model=False,
        selected=(fit.preprocessing, fit.settings),
    )


def regenerate(study: str, experiments: list[Experiment], execution: Execution) -> Iterator[str]:
    """Train the experiments' methods, and merge them into the study's tables. Yield remarks."""
    place = Place(study)
    parts, preface = read_results(place.summary)
    published = {results.name: results for results in parts}
    for experiment in experiments:
        stored = published.get(experiment.name)
        kept = None  # the stored results of the other methods
        if stored and stored.methods.keys() - experiment.methods.keys():
            kept = stored.keeping([key for key in stored.methods if key not in experiment.methods])
        if stored and kept:
            sizes = kept.chosen_sizes()
            plain_size = sizes.get(_first_automatic(stored))
            experiment = replace(experiment, added_sizes=[*sizes.values()], plain_size=plain_size)
        problem = divide(experiment)
        if kept and (obstacle := _obstacle(problem, kept)):
            raise UsageError(f"On {kept.name}, {obstacle}. Regenerate all of its methods.")
        [results] = run([problem], execution)
        yield from results.failures()
        if stored and kept:
            yield from _lacking_sizes(results, kept, _first_automatic(stored))
            results = replace(stored.joined(results), dataset=results.dataset)
        # Each data set is written as it ends, so that an interruption loses no other.
        published[results.name] = results
        write_results(list(published.values()), place.summary, preface)
        folder = Place(study, results.name).report
        if (folder / "results").is_dir():
            write_results([results], folder)
            draw_report(folder)
    draw_summary(place.summary)


def _first_automatic(results: Results) -> str:
    """Return the method whose size the fits without preprocessing have, if there is one."""
    sizes = results.chosen_sizes()
    return next((name for name in results.methods if name in sizes), "")


def _lacking_sizes(new: Results, kept: Results, first_automatic: str) -> Iterator[str]:
    """Yield a remark where a chosen size has moved, so that other methods have no fit at it."""
    fits = kept.fits[~kept.fits.on_path & ~kept.fits.method.isin(kept.chosen_sizes())]
    sized = fits.dropna(subset="asked").groupby(["method", "step"]).asked
    for name, size in new.chosen_sizes().items():
        lacking = {
            str(other): None
            for (other, step), asked in sized
            if size not in set(asked) and (step != PLAIN or name == first_automatic)
        }
        if lacking:
            yield (
                f"On {new.name}, {name} now has {size} atoms. Regenerate {','.join(lacking)} to "
                "compare them at that size."
            )
