"""acdl ui"""

import contextlib
import signal
import socket
import subprocess
import sys
from argparse import Namespace

import psutil

from acdl._utils.errors import UsageError
from acdl.experiment.tracking.connection import (
    is_served,
    masked,
    mlflow_environment,
    open_store,
    store_uri,
)
from acdl.experiment.tracking.moves import SUPERSEDED, experiments_in, is_ours
from acdl.experiment.tracking.view import view_link


def main(arguments: Namespace) -> None:
    uri = store_uri()
    if not is_served(uri):
        try:
            socket.create_server(("127.0.0.1", arguments.port)).close()
        except (OSError, OverflowError) as error:
            raise UsageError(f"Cannot use port {arguments.port}: {error}. Try --port.") from error
    address = masked(uri).rstrip("/") if is_served(uri) else f"http://127.0.0.1:{arguments.port}"
    if arguments.results:
        _log(arguments.results)
    with open_store() as store:
        ours = filter(is_ours, experiments_in(store.client))
        experiments = [experiment for experiment in ours if SUPERSEDED not in experiment.tags]
    print("Accuracy against dictionary size, one curve per method:")
    for experiment in sorted(experiments, key=lambda experiment: experiment.name):
        print(f"  {experiment.name}: {view_link(address, experiment.experiment_id)}")
    if not experiments:
        print("  There are no runs yet. `dvc repro`, `acdl run` and `acdl compare` log them.")
    sys.stdout.flush()
    if not is_served(uri):
        _serve(uri, arguments.port)


def _log(names: list[str]) -> None:
    from acdl.experiment.metrics.result_files import find_results, read_results
    from acdl.experiment.tracking.runs import log_results

    for folder in map(find_results, names):
        parts = read_results(folder)[0]
        # A summary's figures are not those of any one data set.
        places = [
            folder if len(parts) == 1 else folder / "../.." / results.name for results in parts
        ]
        if n_runs := log_results(list(zip(parts, places, strict=True))):
            print(f"Logged {n_runs} runs from {folder.name}.", flush=True)


def _serve(uri: str, port: int) -> None:
    # The job runner is unused here, and takes 3 GB.
    own = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "UVICORN_LOG_LEVEL": "warning"}
    own["MLFLOW_BACKEND_STORE_URI"] = uri  # on the command line, `ps` would show a password
    options = ["--host", "127.0.0.1", "--port", str(port), "--workers", "1"]
    command = [sys.executable, "-m", "mlflow", "server", *options]
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with subprocess.Popen(command, env=own | mlflow_environment()) as server:
        try:
            sys.exit(server.wait())
        finally:
            for process in psutil.Process().children(recursive=True):
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.terminate()
