"""Which units of work an experiment needs, and running those that are not done yet."""

import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from sklearn.utils.parallel import Parallel, delayed

from acdl._files import hash_json
from acdl._memory import available_memory
from acdl._progress import progress
from acdl.experiment.protocol.fitting import memory_needed, refuses_by_error
from acdl.experiment.protocol.parts import Split
from acdl.experiment.protocol.training import Finished, Unit, train
from acdl.experiment.records import Fit, as_json
from acdl.experiment.schema import Experiment
from acdl.experiment.store.fits import FitCache
from acdl.experiment.store.keys import hash_values, training_code

# With fewer rows than this over all units, starting workers takes longer than they save.
_WORTH_WORKERS = 1000


@dataclass(frozen=True)
class Execution:
    """How the work is carried out. None of this changes a result."""

    workers: int = 1
    verbose: bool = False
    keep_going: bool = False  # a method that raises an error gets a row that says so
    fits: FitCache = field(default_factory=FitCache)
    keeps_features: bool = False  # in the user's cache


def train_all(
    experiment: Experiment, splits: Sequence[Split], execution: Execution, draws_atoms: bool
) -> dict[str, list[str]]:
    """Each method's keys in `execution.fits`. Some units depend on others, so they go in rounds."""
    plan = _Plan(experiment, splits, execution.fits, draws_atoms)
    while True:
        units = {name: dict(plan.units(name)) for name in experiment.methods}
        due = {
            k: unit
            for own in units.values()
            for k, unit in own.items()
            if not execution.fits.get(k)
        }
        if not due:
            return {name: list(own) for name, own in units.items()}
        finished = _run(due, splits, execution)
        for key, one in progress(finished, f"{experiment.name}: fits", execution.verbose, len(due)):
            execution.fits.put(key, *one)


class _Plan:
    def __init__(
        self, experiment: Experiment, splits: Sequence[Split], fits: FitCache, draws_atoms: bool
    ) -> None:
        self._experiment, self._fits, self._draws_atoms = experiment, fits, draws_atoms
        self._n_classes = len(set(splits[0].train.labels))
        self._inputs = [
            hash_json(
                hash_values(*vars(one.train).values(), one.test_rows),
                bool(one.scaler),
                str(one.train.rows.dtype),
            )
            for one in splits
        ]

    def units(self, name: str) -> Iterator[tuple[str, Unit]]:
        """Those that can be named now, given the fits that are done."""
        experiment, tuning = self._experiment, self._experiment.tuning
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
        for name, method in self._experiment.methods.items():
            if method.role == "automatic" and not method.recipe.size_key:
                fits = [self._fit(name, split, None) for split in range(len(self._inputs))]
                sizes = [fit.size for fit in fits if fit and fit.size]
                chosen += [statistics.median_low(sizes)] if all(fits) and sizes else []
        return chosen

    def _fit(self, name: str, split: int, size: int | None) -> Fit | None:
        trained = self._fits.get(self._unit(name, split, size)[0])
        return trained[0][0] if trained else None

    def _unit(
        self, name: str, split: int, size: int | None, settings: object = None
    ) -> tuple[str, Unit]:
        experiment, method = self._experiment, self._experiment.methods[name]
        grid = [point for point in method.recipe.grid if as_json(point) == settings]
        recipe = replace(method.recipe, sizes=None, grid=grid[:1] or method.recipe.grid)
        tuning = replace(experiment.tuning, up_to=None, once_above=None)
        draws_atoms = self._draws_atoms and split == 0 and method.role == "automatic"
        unit = Unit(recipe, size, tuning, split, experiment.seed + split, draws_atoms)
        # An estimator in hand is known only by its name, since its text may leave things out.
        identity = "" if isinstance(recipe.estimator.target, str) else name
        return hash_json(as_json(unit), self._inputs[split], training_code(recipe), identity), unit


def _run(
    units: dict[str, Unit], splits: Sequence[Split], execution: Execution
) -> Iterator[tuple[str, Finished]]:
    workers = _affordable_workers(list(units.values()), splits[0], execution.workers)
    options = execution.verbose and workers == 1, execution.keep_going
    calls = (
        delayed(_keyed)(key, unit, splits[unit.split], *options) for key, unit in units.items()
    )
    return Parallel(workers, return_as="generator_unordered", batch_size=1)(calls)


def _keyed(key: str, unit: Unit, split: Split, *options: bool) -> tuple[str, Finished]:
    return key, train(unit, split, *options)


def _affordable_workers(units: list[Unit], split: Split, workers: int) -> int:
    shape, n_classes = split.train.rows.shape, len(set(split.train.labels))
    if workers == 1 or len(units) < 2 or len(units) * shape[0] < _WORTH_WORKERS:
        return 1
    steps = (unit.recipe.step(unit.size, unit.recipe.grid[0]) for unit in units)
    largest = max(memory_needed(step, shape, n_classes) for step in steps)
    return max(min(workers, available_memory() // largest), 1)
