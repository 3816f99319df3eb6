"""The jobs of a sweep as ordinary results, and the table in which each swept key is a column.

A key that changes the data is a condition, and each combination of conditions is a data set. Any
other key is a setting, and each combination of settings is a method. But a sweep over
`method.n_components` gives a method its sizes, and one over `seed` gives further splits.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from acdl._utils.types import Settings
from acdl.experiment.metrics.results import PLAIN, Results, fits_table, with_selection
from acdl.experiment.records import DatasetRecord, MethodRecord, SplitRecord, swept_label

SIZE = "method.n_components"

_SETTINGS = ("method", "features", "dataset.sizes", "dataset.settings", "dataset.tuning")
_DATA_SETTINGS = ("config", "source", "split", "corruption")


@dataclass(frozen=True)
class JobResult:
    """One job of a sweep. If it failed before any fit, it has a reason in place of results."""

    values: Settings  # of the swept keys
    dataset: str
    method: str
    results: Results | None = None
    failure: str = ""


@dataclass(frozen=True)
class SweptJob:
    """One job, as it is found again in a sweep's results."""

    name: str  # of its method in `results`
    config: str  # of its method
    values: Settings  # of the swept keys, but for the data set and the method
    results: Results  # with only this job's fits


def gather(jobs: Sequence[JobResult]) -> list[Results]:
    """Return the results under each combination of conditions."""
    keys = list(dict.fromkeys(key for job in jobs for key in job.values))
    conditions = [key for key in keys if _is_condition(key, jobs)]
    grouped: dict[str, list[JobResult]] = defaultdict(list)
    for job in jobs:
        grouped[_name(job.dataset, _only(job.values, conditions))].append(job)
    titles = _titles(jobs)
    parts = [_pooled(group, keys, conditions, titles) for group in grouped.values()]
    # Results are ranked by one metric, and each job has been scored by all of them.
    metric = next((part.dataset.metric for part in parts if part.splits), "accuracy")
    return [replace(part, dataset=_ranked_by(metric, part.dataset)) for part in parts]


def _is_condition(key: str, jobs: Sequence[JobResult]) -> bool:
    if key == "dataset.tuning.metric":  # its validation scores cannot be set beside another's
        return True
    if key in ("seed", "dataset") or f"{key}.".startswith(tuple(f"{name}." for name in _SETTINGS)):
        return False
    if key.startswith("dataset."):
        return True
    # A user's config group, such as `experiment`, is a condition if it alone changes the data.
    data = defaultdict(set)
    for job in jobs:
        if job.results:
            others = repr([value for name, value in job.values.items() if name != key])
            stored = job.results.dataset.settings
            data[others].add(repr([stored.get(name) for name in _DATA_SETTINGS]))
    return any(len(kinds) > 1 for kinds in data.values())


def _titles(jobs: Sequence[JobResult]) -> dict[str, str]:
    """Return the titles of data sets and methods by name, for the jobs that have no results."""
    titles = {name: name for job in jobs for name in (job.dataset, job.method)}
    for job in jobs:
        if job.results:
            titles[job.dataset] = job.results.dataset.title
            titles[job.method] = job.results.methods[job.method].title
    return titles


def _only(values: Settings, keys: Sequence[str]) -> Settings:
    return {key: values[key] for key in keys if key in values}


def _name(base: str, values: Settings) -> str:
    return " ".join(filter(None, [base, swept_label(values)]))


def _ranked_by(metric: str, dataset: DatasetRecord) -> DatasetRecord:
    if dataset.metric == metric or not dataset.classes:
        return replace(dataset, metric=metric)
    note = f"On {dataset.name}, settings were chosen by {dataset.metric}."
    return replace(dataset, metric=metric, notes=[*dataset.notes, note])


def _pooled(
    jobs: list[JobResult], keys: list[str], conditions: list[str], titles: dict[str, str]
) -> Results:
    """Join the jobs that share their conditions."""
    has_sizes = all(isinstance(job.values.get(SIZE), int) for job in jobs)  # and none is "auto"
    settings = [key for key in keys if key not in (*conditions, "seed", "method", "dataset")]
    if has_sizes:
        settings.remove(SIZE)
    splits, seeds, first_splits = _pooled_splits(jobs)
    methods = _pooled_methods(jobs, settings, titles)
    tables = []
    models = {}
    for job in sorted(jobs, key=lambda job: job.results is None):
        name = _name(job.method, _only(job.values, settings))
        size = job.values[SIZE] if has_sizes else None
        seed = job.values.get("seed")
        if job.results:
            fits = job.results.fits
            models[job_name(name, size, seed)] = job.results.models.get(job.method, {})
        else:
            failed = {"asked": size, "on_path": False, "headline": False, "status": "failed"}
            note = job.failure
            if first_splits and seed not in first_splits:  # its row stands at another seed's split
                note = f"With seed={seed}: {note}"
            fits = fits_table([failed | {"split": 0, "note": note}])
        tables.append(fits.assign(method=name, split=fits.split + first_splits.get(seed, 0)))
    fits = fits_table(pd.concat(tables))
    dataset = replace(_pooled_dataset(jobs, conditions, titles), swept_keys=keys, seeds=seeds)
    pooled = Results(
        dataset, methods, with_selection(fits) if SIZE in keys else fits, splits, models
    )
    if len(first_splits) < 2:
        return pooled
    samples = dataset.description.partition("features.")[0]
    spread = f"Mean ± standard deviation over the {pooled.n_splits} different splits of all seeds."
    dataset = replace(dataset, description=f"{samples}features. {spread}", fingerprint=None)
    return replace(pooled, dataset=dataset)


def _pooled_splits(jobs: list[JobResult]) -> tuple[list[SplitRecord], list[int], dict[object, int]]:
    """Return the splits of all seeds, the seed of each, and the number of each seed's first."""
    splits: list[SplitRecord] = []
    seeds: list[int] = []
    first_splits: dict[object, int] = {}
    for job in jobs:
        seed = job.values.get("seed")
        if job.results and seed not in first_splits:
            first_splits[seed] = len(splits)
            splits += job.results.splits
            seeds += [] if seed is None else [seed] * len(job.results.splits)
    return splits, seeds, first_splits


def _pooled_methods(
    jobs: list[JobResult], settings: list[str], titles: dict[str, str]
) -> dict[str, MethodRecord]:
    """Return a method for each combination of settings, those that never ran last."""
    methods = {}
    failed = {}
    has_same_features = _has_same_features(jobs)
    for job in jobs:
        values = _only(job.values, settings)
        name = _name(job.method, values)
        swept = {"method": job.method} | values
        if job.results is None:
            failed[name] = MethodRecord(titles[job.method], swept=swept)
            continue
        [method] = job.results.methods.values()
        if not has_same_features or job.values.get("seed") is not None:
            method = replace(method, features=None)  # they differ by design, so need no caveat
        methods[name] = replace(method, swept=swept, variant_of=None)
    return methods | {name: method for name, method in failed.items() if name not in methods}


def _pooled_dataset(
    jobs: list[JobResult], conditions: list[str], titles: dict[str, str]
) -> DatasetRecord:
    config = jobs[0].dataset
    values = _only(jobs[0].values, conditions)
    records = (job.results.dataset for job in jobs if job.results)
    dataset = next(records, DatasetRecord(config, titles[config]))
    if not _has_same_features(jobs):
        dataset = replace(dataset, fingerprint=None)  # so that no further method can join these
    return replace(dataset, name=_name(config, values), swept={"dataset": config} | values)


def _has_same_features(jobs: list[JobResult]) -> bool:
    return len({repr(job.results.dataset.settings["features"]) for job in jobs if job.results}) < 2


def job_name(method: str, size: int | None, seed: int | None) -> str:
    """Return a name for one job among those that a method of a sweep's results pools."""
    values = {SIZE: size, "seed": seed}
    return _name(method, {key: value for key, value in values.items() if value is not None})


def jobs_of(results: Results) -> Iterator[SweptJob]:
    """Undo `gather` for one combination of conditions."""
    fits = swept_fits(results)
    keys = results.dataset.swept_keys
    unswept = pd.Series(pd.NA, fits.index, "Int64")
    is_sized = fits.name.map(lambda name: SIZE not in results.methods[name].swept)
    sizes = fits.asked.where(is_sized) if SIZE in keys else unswept
    seeds = fits.seed.astype("Int64") if "seed" in keys else unswept
    for (name, *numbers), rows in fits.groupby([fits.name, sizes, seeds], dropna=False, sort=False):
        size, seed = (None if pd.isna(number) else int(number) for number in numbers)
        method = results.methods[name]
        job_fits = results.fits.loc[rows.index]
        if size is not None:
            job_fits = job_fits.assign(headline=~job_fits.on_path & (job_fits.step != PLAIN))
            method = replace(method, settings=method.settings | {"n_components": size})
        values = {key: rows[key].iloc[0] for key in keys if key not in ("dataset", "method")}
        job = replace(
            results,
            dataset=replace(results.dataset, seeds=[]),
            methods={name: method if seed is None else replace(method, seed=seed)},
            fits=job_fits,
            models={name: results.models.get(job_name(name, size, seed), {})},
        )
        yield SweptJob(name, rows.method.iloc[0], values, job)


def swept_keys(parts: Sequence[Results]) -> list[str]:
    return list(dict.fromkeys(key for part in parts for key in part.dataset.swept_keys))


def job_keys(parts: Sequence[Results]) -> list[str]:
    """Return the columns that tell a sweep's jobs apart."""
    return list(dict.fromkeys([*swept_keys(parts), "method"]))


def swept_fits(results: Results) -> pd.DataFrame:
    """Return the fits with a column for the data set, and one for each swept key.

    `dataset` and `method` hold the configs' names, and `part` and `name` those of the results.
    `best` marks the fit that validated best on each split: no other conditions compete with it.
    """
    fits = results.fits
    dataset = results.dataset
    columns = []
    for fit in fits.itertuples():
        values = {"dataset": dataset.name, "method": fit.method}
        if SIZE in dataset.swept_keys and pd.notna(fit.asked):
            values[SIZE] = fit.asked
        if dataset.seeds:
            values["seed"] = dataset.seeds[fit.split]
        columns.append(values | dataset.swept | results.methods[fit.method].swept)
    names = list(dict.fromkeys(["dataset", "method", *dataset.swept_keys]))
    swept = pd.DataFrame(columns, fits.index).reindex(columns=names)
    candidates = fits[fits.headline & (fits.status == "ok")].fillna({"validation": 0})
    best = fits.index.isin(candidates.groupby("split").validation.idxmax())
    fits = fits.rename(columns={"method": "name"}).assign(part=dataset.name, best=best)
    fits["is_repeat"] = fits.split.isin(results.repeated_splits)
    return pd.concat([swept, fits], axis=1)


def final_fits(parts: Sequence[Results]) -> pd.DataFrame:
    """Return `swept_fits` of all parts, without points of a path or fits without preprocessing."""
    fits = pd.concat(map(swept_fits, parts), ignore_index=True)
    return fits[~fits.on_path & (fits.step != PLAIN)]
