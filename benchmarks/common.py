"""What the benchmarks share: configured data, side-by-side timing, and their pages."""

import platform
import time
from collections.abc import Callable
from pathlib import Path

import psutil
from threadpoolctl import threadpool_info

from acdl._files import cache_folder, write_text
from acdl._numerics.threads import n_workers
from acdl.datasets.dataset import Dataset
from acdl.datasets.sources import fetch
from acdl.experiment.config import composition as config
from acdl.experiment.protocol.parts import Part, held_out_parts, training_parts
from acdl.experiment.protocol.tuning import candidates, choose, fit
from acdl.experiment.reporting.formats import as_markdown, as_text
from acdl.experiment.runners.study import Study

_PAGES = Path(__file__).resolve().parents[1] / "reports/benchmarks"


def load(dataset: str) -> Dataset:
    settings = config.compose([f"dataset={dataset}"])["dataset"]
    return fetch(settings["source"], settings["download"], settings["expect"])


def study_of(dataset: str, methods: list[str], *overrides: str) -> Study:
    """Features, models and results are kept in the user's cache, so a benchmark resumes."""
    experiment = config.compose([f"dataset={dataset}", *overrides])
    chosen = {name: config.load_option("method", name) for name in methods}
    data = load(dataset)
    work = cache_folder() / "benchmarks" / dataset
    return Study(
        config.with_methods(experiment, chosen), data, cache_folder() / "features", work, work
    )


def first_split(dataset: str) -> tuple[Part, Part]:
    folder = study_of(dataset, []).folders.features
    return next(training_parts(folder)), next(held_out_parts(folder))


def tuned(name: str, part: Part, seed: int) -> tuple[object, float]:
    """The method fitted at its grid's best point, and its validation accuracy."""
    method = config.load_option("method", name)
    point, validation = choose(method, candidates(method), part, seed)
    return fit(method | point, part, seed), validation


def race(*runs: Callable[[], object], rounds: int = 5) -> list[float]:
    """Each one's best time in seconds, taking turns. Callers warm them up first."""
    best = [float("inf")] * len(runs)
    for _ in range(rounds):
        for i, run in enumerate(runs):
            time.sleep(0.15)  # lets the last library's threads stop spinning
            start = time.perf_counter()
            run()
            best[i] = min(best[i], time.perf_counter() - start)
    return best


def machine() -> str:
    kernels = sorted({str(pool.get("architecture")) for pool in threadpool_info()} - {"None"})
    return (
        f"Measured with {n_workers()} of {psutil.cpu_count()} {platform.machine()} cores, "
        f"Python {platform.python_version()} and the BLAS kernels {', '.join(kernels)}."
    )


def published_rows(name: str) -> list[list[str]]:
    """The body of the one table on a benchmark's page."""
    page = _PAGES / f"{name}.md"
    lines = page.read_text(encoding="utf-8").splitlines() if page.exists() else []
    return [line.replace("\\", "")[2:-2].split(" | ") for line in lines if line[:2] == "| "][1:]


def publish(name: str, title: str, command: str, method: str, *tables: list[list[str]]) -> None:
    print(title, *map(as_text, tables), sep="\n\n", end="\n\n", flush=True)
    parts = [f"# {title}", f"`python benchmarks/{command}`", method, *map(as_markdown, tables)]
    write_text(_PAGES / f"{name}.md", "\n\n".join(part.rstrip() for part in parts) + "\n")
