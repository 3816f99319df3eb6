"""From a divided data set to its results. `compare`, `run` and the pipeline all call this."""

import functools
import tempfile
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from sklearn.pipeline import make_pipeline

from acdl._numerics.folds import related_rows
from acdl._utils.types import Json
from acdl.experiment.protocol.evaluation import evaluate
from acdl.experiment.protocol.extraction import Prepared, uses_labels
from acdl.experiment.protocol.parts import Split
from acdl.experiment.records import DatasetRecord, MethodRecord, as_json
from acdl.experiment.results import Results
from acdl.experiment.runners.features import Problem, hash_features
from acdl.experiment.runners.scheduling import Execution, Schedule, train_all
from acdl.experiment.store.keys import training_code, versions
from acdl.models.base import steps_of
from acdl.storage.contents import can_save
from acdl.storage.files import load, write_model

# A spatial pyramid's PCA is a hundred megabytes, which every model file would repeat.
_LARGE_EXTRACTOR = 5_000_000


def run(problems: Sequence[Problem], execution: Execution) -> list[Results]:
    """The units of all data sets share one pool of workers."""
    features = [problem.splits(execution.verbose, execution.keeps_features) for problem in problems]
    datasets = list(map(describe, problems, features))
    schedules = []
    for problem, pairs, dataset in zip(problems, features, datasets, strict=True):
        splits, draws_atoms = [split for split, _ in pairs], bool(dataset.settings["image_shape"])
        schedules.append(Schedule(problem.experiment, splits, execution.fits, draws_atoms))
    train_all(schedules, execution)
    return list(map(_results, problems, features, datasets, schedules))


def _results(
    problem: Problem,
    pairs: list[tuple[Split, Prepared]],
    dataset: DatasetRecord,
    schedule: Schedule,
) -> Results:
    experiment, cache = problem.experiment, schedule.fits
    keys = {name: list(dict(schedule.units(name))) for name in experiment.methods}
    trained = {
        name: [fit for key in own for fit in cache.get(key) or ()] for name, own in keys.items()
    }
    fits = evaluate(trained, problem.records, dataset.classes)
    features, libraries = hash_features(pairs), versions(("acdl",)) | versions()
    methods = {
        name: MethodRecord(
            one.title, one.role, as_json(one.recipe.as_config()), experiment.seed,
            training_code(one.recipe), libraries, features, one.note,
        )
        for name, one in experiment.methods.items()
    }  # fmt: skip
    results = Results(dataset, methods, fits, problem.records, {name: {} for name in methods})
    for name, asked in results.selected.asked.items():
        for key in keys[name]:
            [(fit, _), *_] = cache.get(key) or []
            steps = _steps(problem, pairs[fit.split][1], name, fit.split)
            if (fit.asked or 0) == asked and steps is not None and (classifier := cache.model(key)):
                model = functools.partial(_write_model, steps, classifier, problem.data.notes())
                results.models[name][fit.split] = model
    return results


def _write_model(steps: list[Any], classifier: bytes, notes: Json, path: Path) -> None:
    """The classifier with the steps before it, so that it takes raw input."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "classifier").write_bytes(classifier)
        model = load(Path(folder, "classifier"))
    write_model(make_pipeline(*steps, *steps_of(model)) if steps else model, path, notes)


def _steps(problem: Problem, prepared: Prepared, name: str, split: int) -> list[Any] | None:
    """What comes before the method, or None if its model is not to be kept."""
    steps = list(prepared.extractor or ())
    if prepared.scaler and not problem.experiment.methods[name].recipe.scales_columns:
        steps.append(prepared.scaler)
    if not all(map(can_save, steps)):
        return None
    is_small = sum(step.count_numbers() for step in steps) < _LARGE_EXTRACTOR
    return steps if is_small or (split == 0 and name in problem.experiment.highlight) else None


def describe(problem: Problem, pairs: list[tuple[Split, Prepared]]) -> DatasetRecord:
    experiment, data, records = problem.experiment, problem.data, problem.records
    extractor, n_splits = pairs[0][1].extractor, len(pairs)
    n_train = fmean(len(one.train) for one in records)
    n_test = fmean(len(one.test) for one in records)
    spread = "One split"
    if n_splits > 1:
        spread = f"Mean ± standard deviation over {n_splits} {problem.partitions[0].kind}"
    notes = list(experiment.notes)
    if uses_labels(extractor):
        notes.append(
            "The extractor saw the labels of all training rows, so validation scores on its "
            "features are optimistic. Test scores are not."
        )
    if n_standardised := sum(split.scaler is not None for split, _ in pairs):
        notes.append(
            f"On {n_standardised} of {n_splits} splits the columns were standardised, since that "
            "raised the nearest neighbour's validation accuracy. Methods that scale columns "
            "themselves got them as they were."
        )
    if share := fmean(one.duplicates.mean() for one in records):
        notes.append(
            f"{share:.1%} of the test samples have a duplicate in training, which favours methods "
            "that memorise."
        )
    side = getattr(extractor[-1], "side", None) if extractor else None
    settings = {
        "config": experiment.config,
        "source": experiment.source or None,
        "features": experiment.features,
        "split": experiment.split,
        "sizes": experiment.sizes,
        "tuning": experiment.tuning,
        "seed": experiment.seed,
        "splits_related_rows": data.is_test is None
        and data.groups is None
        and experiment.split.random_rows
        and related_rows(data.inputs, data.labels) is not None,
        "image_shape": (side and [side, side]) if extractor else data.image_shape,
    }
    return DatasetRecord(
        experiment.name,
        experiment.title or experiment.name,
        experiment.tuning.metric,
        f"{n_train:,.0f} training and {n_test:,.0f} test samples of "
        f"{pairs[0][0].test_rows.shape[1]:,} features. {spread}.",
        notes + ([f"Data: {experiment.credit}"] if experiment.credit else []),
        experiment.published,
        experiment.highlight,
        np.unique(data.labels.astype(str)).tolist(),
        problem.fingerprint,
        as_json(settings),
    )
