"""Joining stored results: on their data, splits and sizes, training only what is new."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from acdl._utils.errors import UsageError
from acdl._utils.reads import changed_files
from acdl._utils.types import Settings
from acdl.datasets.dataset import Dataset
from acdl.datasets.splits import Partition
from acdl.experiment.config.composition import Catalogue
from acdl.experiment.config.mistakes import checked
from acdl.experiment.config.requests import Request
from acdl.experiment.features.splitting import Problem, divide, load_data
from acdl.experiment.keys import hash_user_modules, training_code
from acdl.experiment.metrics.result_files import stored_on
from acdl.experiment.metrics.results import Results, data_difference
from acdl.experiment.records import MethodRecord, SplitRecord
from acdl.experiment.schema import Corruption, Experiment, Method, Splitting, Tuning, extractors
from acdl.experiment.workflows.changes import code_changes, setting_changes


def as_stored(
    stored: Results, experiment: Experiment, catalogue: Catalogue, given_tuning: Settings
) -> Experiment:
    """With the stored data, features, splits and sizes. Any download stays that of the config.

    What the user has said of the tuning must be as stored, or the table would be unfair.
    """
    if stored.dataset.fingerprint is None:
        raise UsageError(
            f"The results on {stored.name} do not record one set of data, features and splits: "
            "they are of format 1, or pool a sweep over those. Run that comparison once more, "
            "with your method in it."
        )
    settings = stored.dataset.settings
    _check_extractors(settings["features"], catalogue)
    sizes = replace(experiment, sizes=settings["sizes"]).common_sizes(len(stored.dataset.classes))
    # Where results do not say, their baselines could at most standardise, and so may a newcomer.
    offered = ["none", "standardize"] if settings["features"].get("standardise") else ["none"]
    tuning = checked(Tuning, {"preprocessing": offered} | settings["tuning"])
    for key, value in given_tuning.items():
        if value != (before := getattr(tuning, key)):
            name = "number of trials" if key == "candidates" else key
            refuse(stored, f"the {name} is {value}, not {before}")
    return replace(
        experiment,
        source=settings["source"] or {},
        features=settings["features"],
        split=checked(Splitting, settings["split"]),
        corruption=checked(Corruption, settings.get("corruption") or {}),
        tuning=tuning,
        sizes=None if settings.get("sizes_double") else sizes,
        added_sizes=list(stored.chosen_sizes().values()),
        seed=settings["seed"],
    )


def problem_of(experiment: Experiment, against: str | None) -> Problem:
    """Return the experiment on its own splits, or on those of the stored results that it joins."""
    if against is None:
        return divide(experiment)
    return on_stored_splits(stored_on(against, experiment.name), experiment, None)


def on_stored_splits(stored: Results, experiment: Experiment, data: Dataset | None) -> Problem:
    if data is None and not experiment.source:
        raise UsageError(
            f"The results on {stored.name} do not say where their data are. Give the data too."
        )
    try:
        data = data or load_data(experiment)
    except FileNotFoundError as error:  # a path is stored as it was typed
        raise UsageError(f"{error} Give the data of {stored.name} too.") from error
    problem = Problem(experiment, data, _partitions(stored.splits))
    refuse(stored, data_difference(stored.dataset.fingerprint or {}, problem.fingerprint))
    return problem


def refuse(stored: Results, difference: str) -> None:
    if difference:
        raise UsageError(f"This differs from the stored results on {stored.name}: {difference}.")


def without_stored(
    stored: Results, experiment: Experiment, sizes: Sequence[int] = ()
) -> Experiment:
    """Without the methods whose stored rows stand."""
    methods = experiment.methods.items()
    new = {name: method for name, method in methods if _is_new(stored, name, method, sizes)}
    return replace(experiment, methods=new)


def with_more_repeats(stored: Results, problem: Problem, request: Request) -> Problem:
    """Return the problem that trains every stored method on the splits that the results lack.

    A method that was not asked for is taken from the config of its name.
    """
    if stored.dataset.swept_keys:
        raise UsageError(
            "To give a sweep more repeats, run it again with a larger dataset.split.repeats. "
            "The fits of the earlier splits are in the cache."
        )
    methods, catalogue = dict(problem.experiment.methods), request.catalogue
    unasked = [name for name in stored.methods if name not in methods]
    if configs := [name for name in unasked if name in catalogue.options("method")]:
        others = replace(request, methods={name: (name, None) for name in configs})
        others = replace(others, assignments=[], highlight=[])
        methods |= others.experiment_on(stored.name, problem.experiment.config).methods
    done = {}
    for name, record in stored.methods.items():
        if name in methods and _is_as_stored(record, methods[name]):
            done[name] = len(stored.splits)
        elif name in unasked:
            raise UsageError(
                f"More repeats need every stored method, and no config gives {name} as it was "
                "trained. Name it among the methods, or first leave it out of the results."
            )
        else:
            _warn_of_replacement(stored, name)
    experiment = replace(
        problem.experiment,
        methods=methods,
        done_splits=done,
        highlight=request.highlight or stored.dataset.highlight,
        study_methods=stored.dataset.study_methods,
    )
    return replace(problem, experiment=experiment)


def _is_as_stored(record: MethodRecord, method: Method) -> bool:
    """A newer acdl may add splits to a result, but the user's own code must be the same."""
    modules = hash_user_modules(training_code(method.recipe))
    is_edited = record.sources not in ({}, modules) or changed_files(record.files)
    return not (setting_changes(record, method) or is_edited)


def _warn_of_replacement(stored: Results, name: str) -> None:
    warnings.warn(f"The new {name} takes the stored one's place on {stored.name}.", stacklevel=3)


def _is_new(stored: Results, name: str, method: Method, sizes: Sequence[int]) -> bool:
    if (old := stored.methods.get(name)) is None:
        return True
    code = training_code(method.recipe)
    is_same = not (setting_changes(old, method) or code_changes(old, code))
    fits = stored.fits[stored.fits.method == name]
    takes_sizes = method.recipe.size_key and not method.recipe.sizes
    lacks_fits = (fits.status == "failed").any() or (takes_sizes and set(sizes) - set(fits.asked))
    if is_same and not lacks_fits and isinstance(method.recipe.estimator.target, str):
        return False
    _warn_of_replacement(stored, name)
    return True


def _check_extractors(features: Settings, catalogue: Catalogue) -> None:
    """A stranger's results must not choose what is imported and called."""
    configs = (catalogue.option("features", name) for name in catalogue.options("features"))
    known = {step.target for config in configs for step in extractors(config)}
    for step in extractors(features):
        if step.target not in known or "_target_" in repr(step.settings):
            raise UsageError(
                f"The stored results use {step.target}, which no config of features names."
            )


def _partitions(splits: Any) -> list[Partition]:
    def partition(rows: np.ndarray, own: list[SplitRecord]) -> Partition:
        order = np.argsort(rows)
        samples = [order[np.searchsorted(rows, part.train, sorter=order)] for part in own]
        return Partition(rows, own[0].test, samples)

    if splits[0].extractor is not None:
        return [partition(splits[0].extractor, splits)]
    return [partition(split.train, [split]) for split in splits]
