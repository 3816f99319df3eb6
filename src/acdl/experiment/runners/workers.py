"""Where units of work run: on this machine's cores, or on a Dask cluster."""

import re
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import cloudpickle
from sklearn.utils.parallel import Parallel, delayed

from acdl._utils.errors import UsageError
from acdl._utils.memory import available_memory
from acdl.experiment.protocol.fitting import memory_needed
from acdl.experiment.protocol.parts import Split
from acdl.experiment.protocol.training import Finished, Unit, failure, train
from acdl.experiment.store.keys import training_code

Due = dict[str, tuple[Unit, Split]]  # by key

# With fewer rows than this over all units, starting workers takes longer than they save.
_WORTH_WORKERS = 1000
_SLURM = {"jobs": "16", "cores": "1", "memory": "8GB", "walltime": "04:00:00"}
_one_at_a_time = threading.Lock()


def on_this_machine(
    due: Due, workers: int, verbose: bool, keep_going: bool
) -> Iterator[tuple[str, Finished]]:
    if len(due) < 2 or sum(len(split.train.rows) for _, split in due.values()) < _WORTH_WORKERS:
        workers = 1
    if workers > 1:
        largest = max(_memory_of(*work) for work in due.values())
        workers = max(min(workers, available_memory() // largest), 1)
    verbose &= workers == 1
    calls = (delayed(_keyed)(key, *work, verbose, keep_going) for key, work in due.items())
    return Parallel(workers, return_as="generator_unordered", batch_size=1)(calls)


def _memory_of(unit: Unit, split: Split) -> int:
    step, train = unit.recipe.step(unit.size, unit.recipe.grid[0]), split.train
    return memory_needed(step, train.rows.shape, len(set(train.labels)))


def _keyed(key: str, *arguments: Any) -> tuple[str, Finished]:
    return key, train(*arguments)


class Cluster:
    """It connects when there is first work to do, and disconnects with `stack`."""

    def __init__(self, scheduler: Any, stack: ExitStack) -> None:
        self._scheduler, self._stack = scheduler, stack
        self._client: Any = None
        self._sent: dict[int, Any] = {}

    def run(self, due: Due, keep_going: bool) -> Iterator[tuple[str, Finished]]:
        self._client = self._client or self._connect()
        from distributed import KilledWorker, as_completed

        keys, submit = {}, self._client.submit
        for key, (unit, split) in due.items():
            if id(split) not in self._sent:
                # As a task, and not scattered, it outlives the worker that held it.
                with warnings.catch_warnings(action="ignore"):  # that the graph is large
                    self._sent[id(split)] = submit(_unwrap, _Wrapped(split), pure=False)
            work = cloudpickle.dumps(unit), training_code(unit.recipe), str(Path.cwd()), keep_going
            keys[submit(_train_remotely, self._sent[id(split)], *work, key=f"fit-{key}")] = key
        for future in as_completed(keys, loop=self._client.loop):
            key = keys.pop(future)
            try:
                yield key, future.result()
            except KilledWorker as error:  # it has ended every worker that tried it
                if not keep_going:
                    raise
                yield key, failure(due[key][0], error)

    def _connect(self) -> Any:
        try:
            from dask_jobqueue import SLURMCluster
            from distributed import Client
        except ImportError as error:
            raise ImportError(
                "A scheduler needs acdl's extra `cluster`: pip install '.[cluster]'."
            ) from error
        target = self._scheduler
        if isinstance(target, Client):
            return target
        if isinstance(target, str) and re.fullmatch(r"slurm(:(?!\d+$).*)?", target):  # no host:port
            pairs = (pair.partition("=") for pair in target[6:].split(",") if pair)
            options: Any = _SLURM | {key: value for key, _, value in pairs}
            try:
                n_jobs, n_cores = int(options.pop("jobs")), int(options.pop("cores"))
                cluster = SLURMCluster(cores=n_cores, processes=n_cores, **options)
                target = self._stack.enter_context(cluster)
            except (TypeError, ValueError) as error:
                raise UsageError(f"Cannot use {self._scheduler}: {error}") from error
            target.scale(jobs=n_jobs)
        return self._stack.enter_context(Client(target, set_as_default=False))


class _Wrapped:
    """Dask would take a dataclass apart, to look for tasks in it."""

    def __init__(self, value: Split) -> None:
        self.value = value


def _unwrap(wrapped: _Wrapped) -> Split:
    return wrapped.value


def _train_remotely(
    split: Split, pickled: bytes, code: str, folder: str, keep_going: bool
) -> Finished:
    if folder not in sys.path:  # where the user's own modules are
        sys.path.append(folder)
    unit = cloudpickle.loads(pickled)
    if training_code(unit.recipe) != code:
        raise UsageError(
            "A worker has other code or libraries than this one. Update and restart it."
        )
    with _one_at_a_time:  # the limit on BLAS's threads belongs to the whole process
        return train(unit, split, keep_going=keep_going)
