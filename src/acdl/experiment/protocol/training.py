"""Training an experiment's methods on every split, side by side, and asking for predictions."""

import statistics
import time
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

from acdl._memory import available_memory
from acdl._progress import progress
from acdl.experiment.protocol.fitting import Fitter, Trial, memory_needed
from acdl.experiment.protocol.measuring import count_bytes, count_numbers, last_step
from acdl.experiment.protocol.parts import Prediction, Split, Trained
from acdl.experiment.protocol.tuning import with_settings
from acdl.experiment.records import Fit, Layout, as_json
from acdl.experiment.spec import Experiment, Recipe, Tuning
from acdl.storage.contents import can_save
from acdl.storage.files import write_model

# With fewer rows than this over all jobs, starting workers takes longer than they save.
_WORTH_WORKERS = 1000
_MOST_DRAWN_ATOMS = 500


@dataclass(frozen=True)
class Effort:
    """How training is carried out. None of this changes a result."""

    workers: int = 1
    verbose: bool = False
    keep_going: bool = False  # a method that raises an error gets a row that says so


@dataclass(frozen=True)
class Job:
    """One method on one split."""

    recipe: Recipe
    sizes: list[int]
    tuning: Tuning
    split: int
    seed: int
    draws_atoms: bool
    folder: Path | None


class Trainer:
    """Keeps nothing. A subclass can store what is trained, and recall it in place of training."""

    def __init__(self, experiment: Experiment, layout: Layout, effort: Effort) -> None:
        self.experiment, self.layout, self._effort = experiment, layout, effort

    def recall(self, name: str, sizes: list[int]) -> Trained | None:
        return None

    def model_folder(self, name: str) -> Path | None:
        return None

    def keep(self, name: str, sizes: list[int], trained: Trained) -> None:
        pass

    def train(self, splits: Sequence[Split]) -> dict[str, Trained]:
        """Methods that choose their size go first, since the others are also trained at it."""
        methods = self.experiment.methods
        waiting = [n for n, m in methods.items() if m.recipe.size_key and not m.recipe.sizes]
        found = self._train([name for name in methods if name not in waiting], [], splits)
        chosen = [_size(found[name]) for name in found if methods[name].role == "automatic"]
        found |= self._train(waiting, list(filter(None, chosen)), splits)
        return {name: found[name] for name in methods}

    def _train(
        self, names: list[str], chosen: list[int], splits: Sequence[Split]
    ) -> dict[str, Trained]:
        sizes = {n: self.experiment.sizes_of(n, self.layout.n_classes, chosen) for n in names}
        found = {n: old for n in names if (old := self.recall(n, sizes[n])) is not None}
        jobs = [(n, job) for n in names if n not in found for job in self._jobs(n, sizes[n])]
        # Each method's first split leads, so that no two workers compile the same kernels.
        jobs.sort(key=lambda pair: pair[1].split > 0 and self._effort.workers > 1)
        done: dict[str, dict[int, Trained]] = defaultdict(dict)
        label = f"{self.experiment.name}: {'sized ' * bool(chosen)}methods and splits"
        results = self._run([job for _, job in jobs], splits)
        for number, trained in progress(results, label, self._effort.verbose, len(jobs)):
            name, job = jobs[number]
            done[name][job.split] = trained
            if len(done[name]) == len(splits):
                found[name] = [one for split in sorted(done[name]) for one in done[name][split]]
                self.keep(name, sizes[name], found[name])
        return found

    def _jobs(self, name: str, sizes: list[int]) -> Iterator[Job]:
        experiment, folder = self.experiment, self.model_folder(name)
        method = experiment.methods[name]
        for split in range(self.layout.n_splits):
            draws = split == 0 and method.role == "automatic" and bool(self.layout.image_shape)
            seed = experiment.seed + split
            most = experiment.tuning.once_above if split else None
            own = [size for size in sizes if most is None or size <= most] or sizes
            yield Job(method.recipe, own, experiment.tuning, split, seed, draws, folder)

    def _run(self, jobs: list[Job], splits: Sequence[Split]) -> Iterator[tuple[int, Trained]]:
        workers = self._affordable_workers(jobs)
        effort = replace(self._effort, verbose=self._effort.verbose and workers == 1)
        calls = (delayed(_train)(i, job, splits[job.split], effort) for i, job in enumerate(jobs))
        return Parallel(workers, return_as="generator_unordered", batch_size=1)(calls)

    def _affordable_workers(self, jobs: list[Job]) -> int:
        layout = self.layout
        if (
            self._effort.workers == 1
            or len(jobs) < 2
            or len(jobs) * layout.n_train < _WORTH_WORKERS
        ):
            return 1
        largest = 1
        for job in jobs:
            size = {job.recipe.size_key: job.sizes[-1]} if job.recipe.size_key else {}
            step = with_settings(job.recipe.estimator, job.recipe.grid[0] | size)
            shape = layout.n_train, layout.n_features
            largest = max(largest, memory_needed(step, shape, layout.n_classes))
        return max(min(self._effort.workers, available_memory() // largest), 1)


def _size(trained: Trained) -> int | None:
    own = [fit.size for fit, _ in trained if fit.asked is None and fit.size and not fit.on_path]
    return statistics.median_low(own) if own else None


def _train(number: int, job: Job, split: Split, effort: Effort) -> tuple[int, Trained]:
    split = split.for_method(job.recipe)
    found: Trained = []
    # One thread, so that rounding, and with it every result, is the same on any number of cores.
    # A final fit's warnings become its row's note.
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        try:
            fitter = Fitter(job.recipe, split.train, job.tuning, job.seed, effort.verbose)
            for trial in fitter.trials(job.sizes):
                found.append(_predict(trial, job, split, len(found)))
        except Exception as error:
            if not effort.keep_going:
                raise
            note = f"{type(error).__name__}: {error}"
            found = [(Fit(split=job.split, status="failed", note=note, retry=True), None)]
    return number, found


def _predict(trial: Trial, job: Job, split: Split, number: int) -> tuple[Fit, Prediction | None]:
    model, rows = trial.model, split.test_rows
    fit = replace(trial.fit, split=job.split, settings=as_json(trial.fit.settings))
    if model is None:
        return fit, None
    model.predict(rows[:2])  # loads compiled code, which is not to be timed
    start = time.perf_counter()
    labels = np.ravel(model.predict(rows)).astype(split.train.labels.dtype)
    seconds = time.perf_counter() - start
    confidence = np.max(model.predict_proba(rows), 1) if hasattr(model, "predict_proba") else None
    if job.folder is not None and can_save(model):
        file = job.folder / f"{job.split:03}-{number:02}.acdl"
        write_model(model, file, {})
        fit = replace(fit, file=file.name, bytes=file.stat().st_size)
    else:
        fit = replace(fit, bytes=count_bytes(model))
    fit = replace(fit, size=fit.size or fit.asked, numbers=count_numbers(model))
    atoms = _sorted_atoms(last_step(model), rows) if job.draws_atoms and number == 0 else None
    return replace(fit, predict_seconds=seconds), Prediction(labels, confidence, atoms)


def _sorted_atoms(model: Any, rows: Any) -> Any:
    atoms = getattr(model, "components_", np.empty((0, 0)))
    if atoms.shape[1] != rows.shape[1] or len(atoms) > _MOST_DRAWN_ATOMS:
        return None
    return atoms[np.argsort(model.predict(atoms), kind="stable")]
