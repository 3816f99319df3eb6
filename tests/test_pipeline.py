"""DVC, sweeps and MLflow, each in real processes."""

import os
import re
import shutil
import signal
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

import pytest
from helpers import ROOT, free_port, write_table
from mlflow import MlflowClient

ACDL = [sys.executable, "-m", "acdl"]
QUICK = ["method=lda", "dataset.split.repeats=1"]


def run(*command, **environment):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path} | environment
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def logged(uri, experiment="digits"):
    client = MlflowClient(uri)
    return client.search_runs([client.get_experiment_by_name(experiment).experiment_id])


def edit(path, old, new):
    text = Path(path).read_text()
    assert old in text
    Path(path).write_text(text.replace(old, new))


def test_dvc_reruns_only_what_an_edit_reaches(here):
    for name in ("conf", "paper", "src"):
        shutil.copytree(ROOT / name, name)
    for name in ("dvc.yaml", ".gitignore", ".dvcignore", ".dvc/config", ".dvc/.gitignore"):
        Path(name).parent.mkdir(exist_ok=True)
        shutil.copy(ROOT / name, name)
    write_table("mine.csv")
    Path("conf/dataset/mine.yaml").write_text(
        "defaults: [files]\nsource: {path: mine.csv, label: kind}\n"
        "split: {repeats: 1}\nsizes: [3]\ncontrols: [lda]\n"
    )
    Path("conf/pipeline.yaml").write_text(
        "{datasets: [mine], leading: [acdl], compared: [mine], sized: [sdl], unsized: [src]}"
    )
    run("git", "init")

    def stages(*command):
        output = run(*command or ("dvc", "repro"), PYTHONPATH=str(here / "src"))
        return set(re.findall(r"Running stage '(.*)'", output)) - {"configure", "track"}

    after = {"evaluate@mine", "report@mine"}
    assert "paper/" not in run("dvc", "repro", "--dry", "--allow-missing")
    everything = stages()
    assert {"toy", "fetch@mine", "train@mine-acdl", "controls@mine"} <= everything
    assert stages() == set()
    assert len(logged(f"sqlite:///{here}/mlflow.db", "mine")) == 4
    assert "acdl.accuracy" in run("dvc", "metrics", "show")
    assert "index.html" in run("dvc", "plots", "show")
    assert "evaluate@mine" in run("dvc", "dag", "--dot")

    edit("conf/method/sdl.yaml", "purity: 0.5", "purity: 0.7")
    edit("src/acdl/models/acdl.py", "import itertools", "import itertools  # a comment")
    assert stages() == {"train_sized@mine-sdl", *after}
    edit("src/acdl/models/src.py", "gamma: float = 0.01", "gamma: float = 0.02")
    assert stages() == {"train_unsized@mine-src", *after}
    write_table("mine.csv", seed=1)
    assert stages() == everything - {"toy"}

    for key, value in (("user.name", "Test"), ("user.email", "test@example.org")):
        run("git", "config", key, value)
    run("git", "add", ".")
    run("git", "commit", "-m", "Baseline")
    changed = stages("dvc", "exp", "run", "-S", "conf/method/src.yaml:gamma=0.2")
    assert changed == {"train_unsized@mine-src", *after}


def test_a_parallel_sweep_logs_to_one_store_and_ends_with_a_table(here):
    output = run(*ACDL, "run", "-m", *QUICK, "method.shrinkage=0.1,0.9", "seed=1,2")
    assert len(re.findall(r"^0\.[19] +[12] +lda +9\d\.\d", output, re.MULTILINE)) == 4
    assert len(list(here.glob("multirun/*/*/map.png"))) == 1
    runs = logged(f"sqlite:///{here}/mlflow.db")
    pairs = {(one.data.params["method.shrinkage"], one.data.params["seed"]) for one in runs}
    assert pairs == {(shrinkage, seed) for shrinkage in ("0.1", "0.9") for seed in "12"}
    assert all(one.data.params["data_hash"] and one.data.metrics["fit_seconds"] for one in runs)


def test_eight_first_writers_lose_no_run(here):
    writers = [
        subprocess.Popen([*ACDL, "run", *QUICK, f"seed={seed}"], stdout=subprocess.DEVNULL)
        for seed in range(8)
    ]
    assert [writer.wait() for writer in writers] == [0] * 8
    seeds = [one.data.params["seed"] for one in logged(f"sqlite:///{here}/mlflow.db")]
    assert sorted(seeds) == list("01234567")


@pytest.fixture
def mlflow_server(here):
    """The address of a real server, started by `acdl ui` on a store of its own."""
    (here / "server").mkdir()
    port = free_port()
    server = subprocess.Popen(
        [*ACDL, "ui", "--port", str(port)], cwd="server", start_new_session=True
    )
    try:
        for _ in range(600):
            try:
                urllib.request.urlopen(f"http://127.0.0.1:{port}/health", timeout=5).close()
                break
            except OSError:
                assert server.poll() is None
                time.sleep(0.2)
        yield f"http://127.0.0.1:{port}"
    finally:
        os.killpg(server.pid, signal.SIGKILL)
        server.wait()


def test_a_submitit_sweep_of_a_users_config_logs_to_a_server(here, mlflow_server):
    write_table("mine.csv")
    (here / "mine/dataset").mkdir(parents=True)
    (here / "mine/dataset/mine.yaml").write_text(
        "defaults: [files]\nsource: {path: mine.csv, label: kind}"
    )
    sweep = [
        "-m",
        "--config-dir",
        "mine",
        "dataset=mine",
        "hydra/launcher=submitit_local",
        "seed=0,1",
    ]
    run(*ACDL, "run", *sweep, *QUICK, MLFLOW_TRACKING_URI=mlflow_server)
    assert [one.data.metrics["accuracy"] for one in logged(mlflow_server, "mine")] == [1, 1]
    assert not (here / "mlflow.db").exists()
    assert f"{mlflow_server}/#/experiments/" in run(*ACDL, "ui", MLFLOW_TRACKING_URI=mlflow_server)


def test_the_slurm_config_composes(here):
    printed = run(*ACDL, "run", "hydra/launcher=slurm", "--cfg", "hydra", "-p", "hydra.launcher")
    assert "SlurmLauncher" in printed
    assert "cpus_per_task: 4" in printed
