"""Which units of work an experiment needs, and running those that are not done yet."""

import hashlib
import math
import os
import statistics
import uuid
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from acdl import __version__
from acdl._numerics.threads import n_workers
from acdl._utils.files import hash_json, writable_cache
from acdl._utils.messages import listed, warn
from acdl._utils.progress import progress
from acdl._utils.reads import changed_files, merge_reads
from acdl._utils.types import Settings
from acdl.experiment import protocol
from acdl.experiment.features.feature_store import Features
from acdl.experiment.features.split import Split
from acdl.experiment.fitting.cluster import Cluster
from acdl.experiment.fitting.fit_store import Fits, TrainedMethod
from acdl.experiment.fitting.fitter import is_third_party, offered_preprocessings
from acdl.experiment.fitting.unit import Unit
from acdl.experiment.fitting.workers import Cores, Work
from acdl.experiment.keys import hash_method, hash_user_modules, hash_values, training_code
from acdl.experiment.records import Fit, as_json
from acdl.experiment.schema import Experiment
from acdl.experiment.store import Store


@dataclass(frozen=True)
class Execution:
    """How the work is carried out. None of this changes a result."""

    workers: int = 1
    verbose: bool = False
    keep_going: bool = False  # a method that raises an error gets a row that says so
    fits: Fits = field(default_factory=lambda: Fits(Store()))
    features: Store = field(default_factory=Store)
    scheduler: Any = None  # Dask's, in place of this machine's workers
    may_fork: bool = False  # only where this process has computed nothing, so has no busy threads


def for_command(
    *folders: Path, keep_going: bool = False, scheduler: Any = None, afresh: bool = False
) -> Execution:
    """Return an execution with all cores, progress and the user's cache, after `folders`."""
    fits = Fits(Store(*folders, writable_cache("fits"), afresh=afresh))
    scheduler = scheduler or os.environ.get("ACDL_SCHEDULER")
    features = Store(writable_cache("features"), afresh=afresh)
    return Execution(n_workers(), True, keep_going, fits, features, scheduler)


def train_all(schedules: Sequence["Schedule"], execution: Execution) -> None:
    """Train what `execution.fits` lacks. Some units depend on others, so they go in rounds."""
    reads = []
    with open_workers(execution) as workers:
        while groups := _due_by_training(schedules):
            due = {key: _joined(list(group.values())) for key, group in groups.items()}
            outcomes = workers.run(due, execution.keep_going)
            for key, finished in progress(outcomes, "fits", execution.verbose, len(due)):
                execution.fits.put(list(groups[key]), finished)
                reads.append(finished.reads)
    if changed := changed_files(merge_reads(reads)):
        warn(
            f"{listed(changed, 3)} changed after a fit had read it. Run this again for the result "
            "of the new content, and restart any Dask workers first."
        )


def _due_by_training(schedules: Sequence["Schedule"]) -> dict[str, dict[str, Work]]:
    """Return the work that is due by its key, in groups that differ only in their test rows."""
    groups: dict[str, dict[str, Work]] = defaultdict(dict)
    for schedule in schedules:
        for key, work in schedule.due():
            groups[schedule.training_keys[key]][key] = work
    return {next(iter(group)): group for group in groups.values()}


def _joined(group: list[Work]) -> Work:
    """Return one piece of work that trains once, and predicts the test rows of the whole group."""
    more_tests = (work.split.for_method(work.unit.recipe).X_test for work in group[1:])
    return group[0]._replace(more_tests=tuple(more_tests))


@contextmanager
def open_workers(execution: Execution) -> Iterator[Cluster | Cores]:
    """Yield workers that start when they are first given work, and end with the block."""
    with ExitStack() as stack:
        if execution.scheduler:
            yield Cluster(execution.scheduler, stack)
        else:
            yield Cores(execution.workers, execution.verbose, execution.may_fork, stack)


class Schedule:
    """One data set's units of work, each under the key of all that its result depends on.

    `chosen` has the sizes of any methods that chose theirs in an earlier stage.
    """

    def __init__(
        self, experiment: Experiment, features: Features, fits: Fits, chosen: Sequence[int] = ()
    ) -> None:
        self.experiment = experiment
        self.features = features
        self.fits = fits
        self.codes = {
            name: training_code(method.recipe) for name, method in experiment.methods.items()
        }
        self.training_keys: dict[str, str] = {}  # by a unit's key, that key without its test rows
        self._chosen = chosen
        self._n_splits = len(features.splits)
        self._n_classes = len(set(features.splits[0].y))

        self._train_hashes = list(map(_hash_training_rows, features.splits))
        self._test_hashes = [hash_values(split.X_test) for split in features.splits]
        self._method_hashes = {}
        self._is_third_party = {}
        for name, method in experiment.methods.items():
            # A method that cannot be told from its source is known to this run only.
            method_hash = hash_method(method.recipe, self.codes[name])
            self._method_hashes[name] = method_hash or uuid.uuid4().hex
            self._is_third_party[name] = is_third_party(method.recipe)

    def due(self) -> list[tuple[str, Work]]:
        """Return the work that can be done now. It is sorted by split, which a worker keeps."""
        due = []
        for name, code in self.codes.items():
            expected = code.ast_hashes | code.versions
            expected.pop("__main__", None)  # a script's classes travel with their code
            due += [
                (key, Work(unit, self.features.splits[unit.split], expected))
                for key, unit in (*self.units(name), *self.plain_units(name))
                if not self.fits.get(key)
            ]
        return sorted(due, key=lambda pair: pair[1].unit.split)

    def trained(self) -> dict[str, TrainedMethod]:
        """Return each method's fits and provenance, once all its work is done."""
        # Stored results hold this hash, where True marks rows that were standardised for all.
        features_hash = hash_json(
            [(hash_values(split.X, split.X_test), False) for split in self.features.splits]
        )
        trained = {}
        for name, code in self.codes.items():
            units = dict(self.units(name))
            plain_units = dict(self.plain_units(name))
            finished = list(filter(None, map(self.fits.get, units | plain_units)))
            trained[name] = TrainedMethod(
                entries=list(map(self.fits.entry, units)),
                plain=list(map(self.fits.entry, plain_units)),
                selectable=[self.selectable(name, split) for split in range(self._n_splits)],
                code=code.source_hash,
                versions={"acdl": __version__} | code.libraries,
                features=features_hash,
                sources=hash_user_modules(code),
                files=merge_reads(unit.reads for unit in finished),
                commit=finished[0].commit,
            )
        return trained

    def units(self, name: str) -> Iterator[tuple[str, Unit]]:
        """Yield the method's units with their keys, as far as the finished fits determine them."""
        experiment = self.experiment
        splits = range(experiment.done_splits.get(name, 0), self._n_splits)
        # What one split may select is trained on all, so that a curve's points are alike.
        added = [size for split in splits for size in self.selectable(name, split)]
        if added:
            added += [*self.chosen_sizes(), *experiment.added_sizes]
        all_sizes = experiment.sizes_of(name, self._n_classes, added)
        for split in splits:
            sizes = [size for size in all_sizes if self._trains_at(size, split)] or all_sizes
            units = self._at_sizes(name, split, sizes)
            yield from units.values()
            if not sizes or (len(units) == len(sizes) and self._refuses_sizes(name, units)):
                yield self._unit(name, split, None)

    def plain_units(self, name: str) -> Iterator[tuple[str, Unit]]:
        """Yield the units that show a method without preprocessing, at the first chosen size."""
        method = self.experiment.methods[name]
        stored_size = self.experiment.plain_size
        sizes = [stored_size] if stored_size else self.chosen_sizes()
        sets_size = not stored_size and name in self._choosers[:1]
        is_rival = method.role == "baseline" and method.recipe.size_key and not method.recipe.sizes
        if self.experiment.tuning.also_plain and sizes and (is_rival or sets_size):
            for split in range(self.experiment.done_splits.get(name, 0), self._n_splits):
                if self._trains_at(sizes[0], split):
                    yield self._unit(name, split, sizes[0], "none")

    def selectable(self, name: str, split: int) -> list[int]:
        """Return the sizes among which this split's validation chooses.

        The default ones double through our methods' range, since a curve may be flat before it
        rises, and then for as long as the largest validates best.
        """
        experiment = self.experiment
        sizes = experiment.sizes_of(name, self._n_classes, [])
        if not sizes or experiment.sizes or experiment.methods[name].recipe.sizes:
            return sizes
        n_samples = len(self.features.splits[split].y)
        usual = min(protocol.USUAL_MAX_ATOMS, protocol.ATOMS_PER_ROOT_ROW * n_samples**0.5)
        limit = min(protocol.MAX_ATOMS, n_samples // 2, experiment.tuning.once_above or math.inf)
        doubled = experiment.common_sizes(self._n_classes)  # without the published sizes
        while (size := 2 * doubled[-1]) <= limit:
            if size > usual and not self._is_best_at_largest(name, split, doubled):
                break
            doubled.append(size)
        return sorted({*sizes, *doubled})

    def chosen_sizes(self) -> list[int]:
        """Return the median size of each method that chooses its own, as far as those are done."""
        chosen = list(self._chosen)
        for name in self._choosers:
            if name in self.experiment.done_splits:  # the size that it chose on those stands
                chosen += self.experiment.added_sizes[:1]
                continue
            fits = [self._fit_of(self._unit(name, split, None)) for split in range(self._n_splits)]
            if not all(fits):
                break
            if sizes := [fit.size for fit in fits if fit and fit.size]:
                chosen.append(statistics.median_low(sizes))
        return chosen

    @property
    def _choosers(self) -> list[str]:
        return [name for name, method in self.experiment.methods.items() if method.sets_others_size]

    def _trains_at(self, size: int, split: int) -> bool:
        return split == 0 or size <= (self.experiment.tuning.once_above or math.inf)

    def _refuses_sizes(self, name: str, units: dict[int, tuple[str, Unit]]) -> bool:
        """Return whether another library's `n_components` seems to be no size, as with LDA."""
        if not self._is_third_party[name] or self.experiment.methods[name].recipe.sizes:
            return False
        return all(fit and fit.status == "skipped" for fit in map(self._fit_of, units.values()))

    def _is_best_at_largest(self, name: str, split: int, sizes: list[int]) -> bool:
        fits = filter(None, map(self._fit_of, self._at_sizes(name, split, sizes).values()))
        scores = [round(fit.validation or 0, 12) for fit in fits]
        return len(scores) == len(sizes) and scores[-1] > max(scores[:-1])

    def _at_sizes(self, name: str, split: int, sizes: list[int]) -> dict[int, tuple[str, Unit]]:
        """Return the units by size. Those above `up_to` wait for the settings chosen there."""
        method = self.experiment.methods[name]
        tuning = self.experiment.tuning
        last_tuned = 0
        if tuning.up_to and method.role != "control":  # a control is quick, so it is always tuned
            fixed_sizes = self.experiment.sizes_of(name, self._n_classes, [])
            if fixed_sizes and not (self.experiment.sizes or method.recipe.sizes):
                fixed_sizes = self.experiment.common_sizes(self._n_classes)
                while fixed_sizes[-1] < tuning.up_to:  # the default sizes go on doubling
                    fixed_sizes = [*fixed_sizes, 2 * fixed_sizes[-1]]
            last_tuned = min((size for size in fixed_sizes if size >= tuning.up_to), default=0)
        units: dict[int, tuple[str, Unit]] = {}
        for size in sizes:
            if size <= last_tuned or last_tuned not in sizes:
                units[size] = self._unit(name, split, size)
            elif tuned := self._fit_of(units[last_tuned]):
                has_choice = len(offered_preprocessings(method.recipe, tuning)) > 1
                chosen = tuned.preprocessing if has_choice and tuned.status == "ok" else None
                units[size] = self._unit(name, split, size, chosen, tuned.settings)
        return units

    def _fit_of(self, keyed_unit: tuple[str, Unit]) -> Fit | None:
        finished = self.fits.get(keyed_unit[0])
        return finished.fit if finished else None

    def _unit(
        self,
        name: str,
        split: int,
        size: int | None,
        preprocessing: str | None = None,
        params: Settings | None = None,
    ) -> tuple[str, Unit]:
        """Return a unit with its key. A given `preprocessing` or `params` is not searched for."""
        experiment = self.experiment
        # The other sizes and the rules for them stay out of the unit, and so out of its key.
        tuning = replace(experiment.tuning, up_to=None, once_above=None, also_plain=False)
        recipe = replace(experiment.methods[name].recipe, sizes=None)
        if size and not recipe.size_key:
            recipe = replace(recipe, size_key="n_components")
        if preprocessing is not None:
            recipe = replace(recipe, preprocessing=preprocessing)
        if params is not None:
            in_grid = [candidate for candidate in recipe.grid if as_json(candidate) == params]
            if in_grid or recipe.ranges:
                recipe = replace(recipe, grid=in_grid[:1] or [params], ranges={})
        draws_atoms = bool(self.features.image_shape) and split == 0
        extractor = self.features.splits[split].extractor
        keeps_model = extractor is not None or (split == 0 and name in experiment.highlight)
        unit = Unit(recipe, size, tuning, split, experiment.seed + split, draws_atoms, keeps_model)

        inputs = [self._train_hashes[split], self._method_hashes[name]]
        if self._is_third_party[name]:  # its model is stored with its extractor
            inputs.append(hashlib.sha256(extractor or b"").hexdigest())
        training_key = hash_json(as_json(unit), inputs)
        key = hash_json(training_key, self._test_hashes[split])
        self.training_keys[key] = training_key
        return key, unit


def _hash_training_rows(split: Split) -> str:
    held_out = [rows for _, rows in split.folds]
    return hash_json(hash_values(split.X, split.y, split.groups, *held_out), str(split.X.dtype))
