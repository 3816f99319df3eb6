"""Training on a real Dask scheduler with two worker processes."""

import importlib
import os
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest
from helpers import blobs, free_port, write_table

from acdl import compare

pytestmark = pytest.mark.slow

METHOD = """
import os, pathlib, signal
from sklearn.neighbors import KNeighborsClassifier

class Logged(KNeighborsClassifier):
    def fit(self, X, y):
        here = pathlib.Path(__file__).parent
        with (here / "fits.log").open("a") as log:
            print(os.getpid(), file=log)
        order = here / f"kill-{self.n_neighbors}"
        if order.exists():
            order.unlink()
            os.kill(os.getpid(), signal.SIGKILL)
        return super().fit(X, y)
"""


@pytest.fixture(scope="module")
def scheduler(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("cluster"), free_port()
    (folder / "logged.py").write_text(METHOD)
    dask, address = [sys.executable, "-m", "dask"], f"tcp://127.0.0.1:{port}"
    local = ["--host", "127.0.0.1", "--no-dashboard"]
    web = ["--dashboard-address", "127.0.0.1:0"]
    commands = [
        ["scheduler", "--port", str(port)],
        *[["worker", address, "--no-nanny", "--nthreads", "1"]] * 2,
    ]
    processes = [
        subprocess.Popen([*dask, *one, *local, *web], stderr=subprocess.DEVNULL) for one in commands
    ]
    try:
        from distributed import Client

        with Client(address, timeout=120, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
        yield address, folder, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def n_fits(folder):
    return len((folder / "fits.log").read_text().split())


def test_a_killed_client_loses_no_finished_unit(scheduler, monkeypatch):
    address, folder, _ = scheduler
    monkeypatch.chdir(folder)
    write_table("data.csv")
    line = (
        "compare data.csv --label kind --methods logged.Logged,sdl --sizes 3,6,9 --repeats 4 -o out"
    )
    command = [sys.executable, "-m", "acdl", *line.split(), "--scheduler", address]
    client = subprocess.Popen(command)
    while len(list(folder.glob("out/work/fits/[!.]*"))) < 3:
        assert client.poll() is None
        time.sleep(0.005)
    client.kill()
    client.wait()
    done = {file: file.stat().st_mtime_ns for file in folder.glob("out/work/fits/[!.]*")}
    assert not Path("out/results").exists()
    subprocess.run(command, check=True)
    assert done == {file: file.stat().st_mtime_ns for file in done}
    assert list(pd.read_csv("out/results.csv").status) == ["ok"] * 16
    assert str(client.pid) not in (folder / "fits.log").read_text().split()


def test_results_equal_the_local_ones_though_a_worker_dies(scheduler, monkeypatch):
    address, folder, workers = scheduler
    monkeypatch.chdir(folder)
    monkeypatch.syspath_prepend(folder)
    methods = {"mine": importlib.import_module("logged").Logged(3), "fddl": "fddl", "acdl": "acdl"}
    (folder / "kill-3").touch()
    remote = compare(methods, blobs(), sizes=[6], scheduler=address)
    assert sorted(worker.poll() or 0 for worker in workers) == [-9, 0]
    assert str(os.getpid()) not in (folder / "fits.log").read_text().split()
    before = n_fits(folder)
    compare(methods, blobs(), sizes=[6], scheduler=address)
    assert n_fits(folder) == before
    local = compare(methods, blobs(), sizes=[6])
    untimed = (one.results.filter(regex="^(?!.*seconds)") for one in (remote, local))
    pd.testing.assert_frame_equal(*untimed)
