"""acdl ui"""

import os
import socket
import sys
from argparse import Namespace

from acdl._errors import UsageError
from acdl.experiment.tracking.runs import open_store, store_uri
from acdl.experiment.tracking.view import view_link


def main(arguments: Namespace) -> None:
    uri = store_uri()
    is_served = uri.startswith(("http://", "https://"))
    if not is_served:
        try:
            socket.create_server(("127.0.0.1", arguments.port)).close()
        except (OSError, OverflowError) as error:
            raise UsageError(f"Cannot use port {arguments.port}: {error}. Try --port.") from error
    address = uri.rstrip("/") if is_served else f"http://127.0.0.1:{arguments.port}"
    experiments = [one for one in open_store().search_experiments() if one.name != "Default"]
    print("Accuracy against dictionary size, one curve per method:")
    for experiment in sorted(experiments, key=lambda one: one.name):
        print(f"  {experiment.name}: {view_link(address, experiment.experiment_id)}")
    if not experiments:
        print("  There are no runs yet. `dvc repro`, `acdl run` and `acdl compare` log them.")
    sys.stdout.flush()
    if not is_served:
        # The job runner is unused here, and takes 3 GB.
        os.environ.setdefault("MLFLOW_SERVER_ENABLE_JOB_EXECUTION", "false")
        options = ["--host", "127.0.0.1", "--port", str(arguments.port), "--workers", "1"]
        options += ["--backend-store-uri", uri, "--uvicorn-opts", "--log-level warning"]
        os.execv(sys.executable, [sys.executable, "-m", "mlflow", "server", *options])
