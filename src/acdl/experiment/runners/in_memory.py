"""`acdl.compare`: the protocol on estimators and data in hand, with nothing written."""

import os
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from joblib import effective_n_jobs

from acdl._errors import UsageError
from acdl.datasets.dataset import Dataset, join
from acdl.experiment.protocol.evaluation import evaluate
from acdl.experiment.protocol.extraction import extract, load_data
from acdl.experiment.protocol.training import Effort, Trainer
from acdl.experiment.records import Outcome
from acdl.experiment.spec import Experiment, Metric

if TYPE_CHECKING:
    from acdl.experiment.comparison import Comparison


def compare(
    methods: Mapping[str, Any] | Iterable[Any],
    data: Any,
    *,
    repeats: int | None = None,
    sizes: Iterable[int] | None = None,
    train: int | float | None = None,
    metric: Metric = "accuracy",
    features: str | None = None,
    highlight: str | Iterable[str] | None = None,
    seed: int = 0,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> "Comparison":
    """Tune, train and test classifiers on the same splits, as the pipeline does.

    Parameters
    ----------
    methods : dict or list
        Each is a scikit-learn classifier, the name of a method's config such as "sdl", or a pair
        of either and a grid such as {"C": [1, 10]}. One that takes `n_components` is trained at
        each size. A dictionary's keys name them.
    data : a data set, or a dict or list of them
        Each is what `read_data` returns, (X, y), (X, y, groups),
        (X_train, y_train, X_test, y_test), or the name of a data set's config such as "digits".
    repeats : int, optional
        The number of splits: 3, or a named data set's own.
    sizes : list of int, optional
        Atoms, by default 1, 2, 4 and 8 per class. The sizes that ACDL and ACDL+ choose are added.
    train : float or int, optional
        The share of rows that train (0.7), or their number per class.
    metric : "accuracy", "balanced_accuracy" or "macro_f1"
        What settings are chosen by and methods are ranked by.
    features : str, optional
        The name of an extractor's config: by default "spm" for images, and "auto" for rows.
    highlight : str or list of str, optional
        Whose curves stand out: by default, those of the estimators that you gave.
    seed : int
        Split i, and every `random_state` that was left at None, use `seed + i`.
    n_jobs : int, optional
        Processes that train side by side; −1 is one per core. Results do not depend on it.
    verbose : bool
        Whether to show progress.

    Returns
    -------
    Comparison
        With `results`, `table()`, `ranks()`, `pairs()`, `plot()`, `plot_ranks()`, `save(folder)`
        and `track()`. A method that raises an error gets a warning, and rows that say so.

    Examples
    --------
    >>> import acdl
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.svm import SVC
    >>> svm = SVC(), {"C": [1, 10]}
    >>> found = acdl.compare({"svm": svm, "sdl": "sdl"}, load_iris(return_X_y=True), sizes=[6])
    >>> found.table().shape
    (1, 2)
    """
    from acdl.experiment.comparison import Comparison, failures
    from acdl.experiment.config.requests import Request, named_methods

    request = Request(
        named_methods(methods),
        repeats=repeats,
        sizes=None if sizes is None else list(sizes),
        train=train,
        metric=metric,
        features=features,
        highlight=[highlight] if isinstance(highlight, str) else list(highlight or ()),
        seed=seed,
    )
    planned = []
    for name, given in _named_data(data).items():
        found = given if isinstance(given, str) else _as_dataset(name, given)
        planned.append((request.experiment_on(name, found), found))
    effort = Effort(effective_n_jobs(n_jobs), verbose, keep_going=True)
    outcomes = [
        _run(experiment, load_data(experiment) if isinstance(found, str) else found, effort)
        for experiment, found in planned
    ]
    problems = failures(outcomes)
    if not any(outcome.has_results for outcome in outcomes):
        raise UsageError("\n".join(["Every method failed.", *problems]))
    for problem in problems:
        warnings.warn(problem, stacklevel=2)
    return Comparison(outcomes)


def _run(experiment: Experiment, data: Dataset, effort: Effort) -> Outcome:
    found = extract(data, experiment, effort.verbose)
    splits = [split for division in found.divisions for split in division.splits()]
    if any(method.recipe.takes_table for method in experiment.methods.values()):
        parts = (
            (one.train[sample], one.test) for one in found.partitions for sample in one.samples
        )
        splits = [
            replace(split, table=(data.frame(train), data.frame(test)))
            for split, (train, test) in zip(splits, parts, strict=True)
        ]
    trained = Trainer(experiment, found.layout, effort).train(splits)
    metric = experiment.tuning.metric
    results = {n: evaluate(one, found.answers, found.layout, metric) for n, one in trained.items()}
    return Outcome(experiment, found.layout, results)


def _named_data(data: Any) -> dict[str, Any]:
    is_one = not isinstance(data, Mapping | list) or hasattr(data, "target")
    if isinstance(data, Mapping) and not is_one:
        named = {str(name): given for name, given in data.items()}
    elif is_one:
        named = {data if isinstance(data, str) else "data": data}
    else:
        named = {one if isinstance(one, str) else f"data {i}": one for i, one in enumerate(data, 1)}
    if not named:
        raise UsageError("There is no data set to compare on.")
    return named


def _as_dataset(name: str, given: Any) -> Dataset:
    if isinstance(given, Dataset):
        return given
    if isinstance(given, Mapping) and hasattr(given, "target"):  # from sklearn.datasets
        given = given["data"], given["target"]
    if not isinstance(given, tuple) or len(given) not in (2, 3, 4):
        hint = " Read a file with acdl.read_data." * isinstance(given, os.PathLike)
        raise UsageError(f"Give {name!r} as a tuple (X, y), not as {type(given).__name__}.{hint}")
    if len(given) < 4:
        data, labels = Dataset.from_arrays(*given), np.ravel(given[1])
    else:
        data = join(Dataset.from_arrays(*given[:2]), Dataset.from_arrays(*given[2:]))
        labels = np.concatenate([np.ravel(given[1]), np.ravel(given[3])])
    # Numbers stay numbers, since an estimator's `class_weight` or a library may rely on them.
    return replace(data, labels=labels) if labels.dtype.kind in "biu" else data
