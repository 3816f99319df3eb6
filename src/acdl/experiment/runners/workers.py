"""Running units of work on this machine's cores."""

import os
import threading
import time
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack
from typing import NamedTuple

from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor

from acdl._utils.code import code_of
from acdl._utils.errors import UsageError
from acdl._utils.memory import available_memory
from acdl.experiment.protocol.fitting import is_foreign, memory_needed
from acdl.experiment.protocol.parts import Finished, Split
from acdl.experiment.protocol.training import Unit, failure, train

# With fewer rows than this over all units, starting workers takes longer than they save.
_WORTH_WORKERS = 1000
_THREADS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
KILLED = "It ended the process that ran it: by a crash, or for lack of memory or time."


class Work(NamedTuple):
    unit: Unit
    split: Split
    code: dict[str, str]  # by module or library, what its key stands for


def train_as_keyed(work: Work, verbose: bool, keep_going: bool) -> Finished:
    """A worker may hold other code, and a module that the fit imports may have been edited."""
    finished = train(work.unit, work.split, verbose, keep_going)
    if work.code:
        code = code_of(*work.code)
        found = code.meanings | code.versions
        if other := [name for name in work.code if found.get(name) != work.code[name]]:
            raise UsageError(
                f"A fit ran another version of {other[0]} than this command began with. If you "
                "edited it, reload it or run the command again. Restart any Dask workers."
            )
    return finished


class Cores:
    """A process runs one unit at a time, so a crash is that unit's alone."""

    def __init__(self, n_workers: int, verbose: bool, stack: ExitStack) -> None:
        self._n_workers, self._verbose, self._stack = n_workers, verbose, stack
        self._idle: list[_Worker] = []

    def run(self, due: dict[str, Work], keep_going: bool) -> Iterator[tuple[str, Finished]]:
        n_rows = sum(len(work.split.train.rows) for work in due.values())
        is_brief = len(due) < 2 or (n_rows < _WORTH_WORKERS and not self._idle)
        may_crash = any(is_foreign(work.unit.recipe) for work in due.values())
        if self._n_workers == 1 or (is_brief and not may_crash):
            for key, work in due.items():
                yield key, train_as_keyed(work, self._verbose, keep_going)
            return
        most = max(available_memory() // max(map(_memory_of, due.values())), 1)
        n_workers = 1 if is_brief else min(self._n_workers, most)
        waiting = list(reversed(due))
        running: dict[Future[Finished], tuple[str, _Worker]] = {}
        while waiting or running:
            while waiting and len(running) < n_workers:
                worker, key = (
                    self._idle.pop() if self._idle else _Worker(self._stack),
                    waiting.pop(),
                )
                running[worker.start(due[key], keep_going)] = key, worker
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                key, worker = running.pop(future)
                if isinstance(future.exception(), BrokenProcessPool):
                    yield key, failure(due[key].unit, KILLED)
                else:
                    self._idle.append(worker)
                    yield key, future.result()


def _memory_of(work: Work) -> int:
    recipe, train = work.unit.recipe, work.split.train
    step = recipe.step(work.unit.size, recipe.grid[0])
    return memory_needed(step, train.rows.shape, len(set(train.labels)))


class _Worker:
    """It keeps the last split that it was sent."""

    def __init__(self, stack: ExitStack) -> None:
        self._process = ProcessPoolExecutor(
            1, initializer=_end_with, initargs=[os.getpid()], env=dict.fromkeys(_THREADS, "1")
        )
        self._split: Split | None = None
        stack.callback(self._process.shutdown, kill_workers=True)

    def start(self, work: Work, keep_going: bool) -> Future[Finished]:
        split, self._split = None if work.split is self._split else work.split, work.split
        return self._process.submit(_train_here, work.unit, split, work.code, keep_going)


_held: list[Split] = []


def _train_here(
    unit: Unit, split: Split | None, code: dict[str, str], keep_going: bool
) -> Finished:
    _held[:] = _held if split is None else [split]
    return train_as_keyed(Work(unit, _held[0], code), False, keep_going)


def _end_with(parent: int) -> None:
    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
