"""Running a comparison, by itself or against stored results: on their data, splits and sizes."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from acdl._utils.errors import UsageError
from acdl._utils.types import Settings
from acdl.datasets.dataset import Dataset
from acdl.datasets.splits import Partition
from acdl.experiment.comparison import Comparison, load_results
from acdl.experiment.config.composition import Catalogue
from acdl.experiment.config.mistakes import checked
from acdl.experiment.config.requests import Request
from acdl.experiment.records import SplitRecord, as_json
from acdl.experiment.results import Results, data_difference, split_difference
from acdl.experiment.runners.features import Problem, divide, load_data
from acdl.experiment.runners.runner import run
from acdl.experiment.runners.scheduling import Execution
from acdl.experiment.schema import Experiment, Method, Splitting, Tuning, extractors
from acdl.experiment.store.keys import training_code


def run_request(
    request: Request, given: Mapping[str, Dataset | str], against: Any, execution: Execution
) -> Comparison:
    """Data are in hand, or the names of configs. All are read and checked before any training."""
    if against is None:
        experiments = [request.experiment_on(name, data) for name, data in given.items()]
        in_hand = (None if isinstance(data, str) else data for data in given.values())
        problems = [divide(*pair, request.cv) for pair in zip(experiments, in_hand, strict=True)]
        return Comparison(run(problems, execution))
    stored = against if isinstance(against, Comparison) else load_results(against)
    pairs = [
        (one, _problem_against(one, request, data))
        for one, data in _paired(stored.parts, dict(given))
    ]
    return Comparison(_run_against(pairs, request.sizes or [], execution), stored.preface)


def _paired(stored: list[Results], given: dict[str, Any]) -> list[tuple[Results, Any]]:
    """Each stored data set with its data. Where none is given, the results name it."""
    by_name = {one.name: one for one in stored}
    if not given:
        return [(one, None) for one in stored]
    if len(stored) == len(given) == 1:
        return list(zip(stored, given.values(), strict=True))
    if strangers := [name for name in given if name not in by_name]:
        raise UsageError(
            f"The stored results have no data set {strangers[0]!r}. Give the data under these "
            f"names: {', '.join(by_name)}."
        )
    return [(by_name[name], data) for name, data in given.items()]


def _problem_against(stored: Results, request: Request, data: Dataset | str | None) -> Problem:
    if stored.dataset.fingerprint is None:
        raise UsageError(
            f"The results on {stored.name} are of format 1, which did not record the data and the "
            "splits. Run that comparison once more, with your method in it."
        )
    experiment = _experiment(stored, request)
    if isinstance(data, str):
        data = load_data(request.experiment_on(data, data, stored.methods))
    elif data is None and not experiment.source:
        raise UsageError(
            f"The results on {stored.name} do not say where their data are. Give the data too."
        )
    try:
        data = data or load_data(experiment)
    except FileNotFoundError as error:  # a path is stored as it was typed
        raise UsageError(f"{error} Give the data of {stored.name} too.") from error
    problem = Problem(experiment, data, _partitions(stored.splits))
    difference = data_difference(stored.dataset.fingerprint, problem.fingerprint)
    asks_splits = request.given("split") or request.cv is not None or request.seed is not None
    if asks_splits and not difference:
        split = checked(Splitting, vars(experiment.split) | request.given("split"))
        seed = experiment.seed if request.seed is None else request.seed
        asked = divide(replace(experiment, split=split, seed=seed), problem.data, request.cv)
        difference = split_difference(stored.splits, asked.records)
    for key, value in request.given("tuning").items():
        if not difference and value != (before := getattr(experiment.tuning, key)):
            difference = f"the {key} is {value}, not {before}"
    if difference:
        raise UsageError(f"This differs from the stored results on {stored.name}: {difference}.")
    return problem


def _run_against(
    pairs: list[tuple[Results, Problem]], sizes: list[int], execution: Execution
) -> list[Results]:
    due = []
    for stored, problem in pairs:
        methods = problem.experiment.methods.items()
        if new := {name: one for name, one in methods if _is_new(stored, name, one, sizes)}:
            due.append(replace(problem, experiment=replace(problem.experiment, methods=new)))
    added, all_results = {one.name: one for one in run(due, execution)}, []
    for stored, problem in pairs:
        dataset = replace(stored.dataset, highlight=problem.experiment.highlight)
        own = replace(stored, dataset=dataset, models={})
        if own.name in added:
            own = own.joined(replace(added[own.name], dataset=dataset))
        all_results.append(own)
    return all_results


def _is_new(stored: Results, name: str, method: Method, sizes: list[int]) -> bool:
    if (old := stored.methods.get(name)) is None:
        return True
    is_same = old.settings == as_json(method.recipe.as_config())
    is_same &= old.code == training_code(method.recipe)
    fits = stored.fits[stored.fits.method == name]
    takes_sizes = method.recipe.size_key and not method.recipe.sizes
    lacks_fits = (fits.status == "failed").any() or (takes_sizes and set(sizes) - set(fits.asked))
    if is_same and not lacks_fits and isinstance(method.recipe.estimator.target, str):
        return False
    warnings.warn(f"The new {name} takes the stored one's place on {stored.name}.", stacklevel=2)
    return True


def _experiment(stored: Results, request: Request) -> Experiment:
    settings, catalogue = stored.dataset.settings, request.catalogue
    config = settings["config"] if settings["config"] in catalogue.options("dataset") else "files"
    experiment = request.experiment_on(stored.name, config, stored.methods)
    features = settings["features"]
    if (request.features or request.given("features")) and experiment.features != features:
        raise UsageError(
            f"This differs from the stored results on {stored.name}: their features are "
            f"{settings['features']}."
        )
    _check_extractors(features, catalogue)
    # Addresses to download from are those of the config here, never those that a file names.
    sizes = replace(experiment, sizes=settings["sizes"]).common_sizes(len(stored.dataset.classes))
    return replace(
        experiment,
        source=settings["source"] or {},
        features=features,
        split=checked(Splitting, settings["split"]),
        tuning=checked(Tuning, settings["tuning"]),
        sizes=request.sizes or sorted({*sizes, *stored.chosen_sizes().values()}),
        seed=settings["seed"],
        highlight=request.highlight
        or list(dict.fromkeys([*list(experiment.methods)[:2], *stored.dataset.highlight])),
    )


def _check_extractors(features: Settings, catalogue: Catalogue) -> None:
    """A stranger's results must not choose what is imported and called."""
    configs = (catalogue.option("features", name) for name in catalogue.options("features"))
    known = {one.target for config in configs for one in extractors(config)}
    for step in extractors(features):
        if step.target not in known or "_target_" in repr(step.settings):
            raise UsageError(
                f"The stored results use {step.target}, which no config of features names."
            )


def _partitions(splits: Any) -> list[Partition]:
    def partition(rows: np.ndarray, own: list[SplitRecord]) -> Partition:
        order = np.argsort(rows)
        samples = [order[np.searchsorted(rows, one.train, sorter=order)] for one in own]
        return Partition(rows, own[0].test, samples)

    if splits[0].extractor is not None:
        return [partition(splits[0].extractor, splits)]
    return [partition(one.train, [one]) for one in splits]
