"""Which units of work an experiment needs, and running those that are not done yet."""

import os
import statistics
import uuid
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from typing import Any

from acdl._numerics.threads import n_workers
from acdl._utils.files import hash_json, writable_cache
from acdl._utils.progress import progress
from acdl.experiment.protocol.fitting import refuses_by_error
from acdl.experiment.protocol.parts import Split
from acdl.experiment.protocol.training import Unit
from acdl.experiment.records import Fit, as_json
from acdl.experiment.runners.workers import Cluster, on_this_machine
from acdl.experiment.schema import Experiment
from acdl.experiment.store.fits import FitCache
from acdl.experiment.store.keys import hash_objects, hash_values, training_code


@dataclass(frozen=True)
class Execution:
    """How the work is carried out. None of this changes a result."""

    workers: int = 1
    verbose: bool = False
    keep_going: bool = False  # a method that raises an error gets a row that says so
    fits: FitCache = field(default_factory=FitCache)
    keeps_features: bool = False  # in the user's cache
    scheduler: Any = None  # Dask's, in place of this machine's workers


def for_command(
    fits: FitCache | None = None, keep_going: bool = False, scheduler: str | None = None
) -> Execution:
    """With all cores, progress and the user's cache."""
    fits = fits or FitCache(writable_cache("fits"))
    scheduler = scheduler or os.environ.get("ACDL_SCHEDULER")
    return Execution(n_workers(), True, keep_going, fits, True, scheduler)


def train_all(schedules: Sequence["Schedule"], execution: Execution) -> None:
    """Into `execution.fits`. Some units depend on others, so they go in rounds."""
    with ExitStack() as stack:
        cluster = execution.scheduler and Cluster(execution.scheduler, stack)
        while due := {
            key: (unit, schedule.splits[unit.split])
            for schedule in schedules
            for name in schedule.experiment.methods
            for key, unit in schedule.units(name)
            if not execution.fits.get(key)
        }:
            finished = (
                cluster.run(due, execution.keep_going)
                if cluster
                else on_this_machine(
                    due, execution.workers, execution.verbose, execution.keep_going
                )
            )
            for key, one in progress(finished, "fits", execution.verbose, len(due)):
                execution.fits.put(key, *one)


class Schedule:
    """One data set's units of work, each under the key of all that its result depends on."""

    def __init__(
        self, experiment: Experiment, splits: Sequence[Split], fits: FitCache, draws_atoms: bool
    ) -> None:
        self.experiment = experiment
        self.splits = splits
        self.fits = fits
        self._draws_atoms = draws_atoms
        self._n_classes = len(set(splits[0].train.labels))
        self._inputs = [
            hash_json(
                hash_values(*vars(one.train).values(), one.test_rows),
                hash_values(one.scaler.mean_, one.scaler.units_) if one.scaler else None,
                str(one.train.rows.dtype),
            )
            for one in splits
        ]
        # What cannot be told from its source is known to this run only.
        self._codes = {
            name: [training_code(method.recipe), hash_objects(method.recipe) or uuid.uuid4().hex]
            for name, method in experiment.methods.items()
        }

    def units(self, name: str) -> Iterator[tuple[str, Unit]]:
        """Those that can be named now, given the fits that are done."""
        experiment, tuning = self.experiment, self.experiment.tuning
        recipe = experiment.methods[name].recipe
        fixed = experiment.sizes_of(name, self._n_classes, [])
        sizes = experiment.sizes_of(name, self._n_classes, self._chosen_sizes()) if fixed else []
        last_tuned = min((size for size in fixed if size >= (tuning.up_to or 2**62)), default=2**62)
        for split in range(len(self._inputs)):
            most = tuning.once_above if split else None
            own = [size for size in sizes if most is None or size <= most] or sizes
            for size in own:
                if size <= last_tuned or last_tuned not in own:
                    yield self._unit(name, split, size)
                elif tuned := self._fit(name, split, last_tuned):
                    yield self._unit(name, split, size, tuned.settings)
            # Another library's `n_components` may mean something else, as LDA's does.
            fits = (self._fit(name, split, size) for size in own)
            is_refused = all(fit and fit.status == "skipped" for fit in fits)
            if not own or (is_refused and not recipe.sizes and refuses_by_error(recipe)):
                yield self._unit(name, split, None)

    def _chosen_sizes(self) -> list[int]:
        """The others are also trained at the median size of each method that chooses its own."""
        chosen = []
        for name, method in self.experiment.methods.items():
            if method.role == "automatic" and not method.recipe.size_key:
                fits = [self._fit(name, split, None) for split in range(len(self._inputs))]
                sizes = [fit.size for fit in fits if fit and fit.size]
                chosen += [statistics.median_low(sizes)] if all(fits) and sizes else []
        return chosen

    def _fit(self, name: str, split: int, size: int | None) -> Fit | None:
        trained = self.fits.get(self._unit(name, split, size)[0])
        return trained[0][0] if trained else None

    def _unit(
        self, name: str, split: int, size: int | None, settings: object = None
    ) -> tuple[str, Unit]:
        experiment, method = self.experiment, self.experiment.methods[name]
        grid = [point for point in method.recipe.grid if as_json(point) == settings]
        recipe = replace(method.recipe, sizes=None, grid=grid[:1] or method.recipe.grid)
        tuning = replace(experiment.tuning, up_to=None, once_above=None)
        draws_atoms = self._draws_atoms and split == 0 and method.role == "automatic"
        unit = Unit(recipe, size, tuning, split, experiment.seed + split, draws_atoms)
        return hash_json(as_json(unit), self._inputs[split], self._codes[name]), unit
