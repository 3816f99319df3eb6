"""Following a sweep until every job has a result or a reason, whichever launcher runs it."""

import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future

from acdl.experiment.records import JobRecord
from acdl.experiment.runners.jobs import Launch, values_of

_POLL_SECONDS = 0.5
_QUEUE_SECONDS = 10  # a shared scheduler must not be asked more often


def follow(launch: Launch, start: Callable[[], None], planned: list[list[str]]) -> list[JobRecord]:
    """`start` runs Hydra, which gives up at the first dead job, or else waits for it for ever."""
    hydra, queue, shown = _in_background(start), _Queue(launch.name), ""
    while True:
        has_ended, is_queued = hydra.done(), queue.holds_jobs()
        records = launch.records()
        over = [record for record in records.values() if record.is_over]
        n_failed, n_running = sum(bool(one.failure) for one in over), len(records) - len(over)
        n_waiting = max(len(planned) - len(records), 0)
        is_idle = not n_running and not (n_waiting and is_queued)
        if is_idle and (has_ended or (queue.has_emptied if n_waiting else n_failed)):
            break
        state = f"{len(over) - n_failed} done, {n_failed} failed, {n_running} running"
        if (line := f"Jobs: {state}, {n_waiting} waiting") != shown and (records or is_queued):
            print(shown := line, file=sys.stderr)
        time.sleep(_POLL_SECONDS)
    error = hydra.exception() if has_ended else None
    if error and not records and not queue.has_emptied:
        raise error
    if not records and has_ended and not error:  # it only printed, as with --cfg
        return []
    unstarted = {
        number: JobRecord(values_of(overrides), None, failure="It never started.")
        for number, overrides in enumerate(planned)
    }
    return list((unstarted | records).values())


def _in_background(work: Callable[[], None]) -> Future[None]:
    """An executor's thread would keep the process alive."""
    future: Future[None] = Future()

    def run() -> None:
        try:
            work()
            future.set_result(None)
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


class _Queue:
    """Slurm's jobs of one name, where there is a Slurm."""

    def __init__(self, name: str) -> None:
        self._command = ["squeue", "--noheader", "--name", name]
        self._has_slurm, self._asked = shutil.which("squeue") is not None, time.monotonic()
        self._holds_jobs = self.has_emptied = False

    def holds_jobs(self) -> bool:
        if self._has_slurm and time.monotonic() - self._asked > _QUEUE_SECONDS:
            try:
                jobs = subprocess.run(self._command, capture_output=True, check=True, timeout=5)
            except subprocess.SubprocessError:
                self._has_slurm = self._holds_jobs  # a queue that held our jobs will answer again
            else:
                self.has_emptied |= self._holds_jobs and not jobs.stdout
                self._holds_jobs = bool(jobs.stdout)
            self._asked = time.monotonic()
        return self._holds_jobs
