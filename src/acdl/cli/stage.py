"""acdl stage: what DVC runs. Each stage imports only what it uses, since many are started."""

import gc
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from acdl._utils.files import (
    hash_file,
    hash_json,
    hash_path,
    read_json,
    writable_cache,
    write_json,
    write_text,
)
from acdl.experiment.config.project import import_from_working_folder


def main(arguments: Namespace) -> None:
    gc.set_threshold(50_000)  # sweeping the imported libraries' objects is a third of a start
    import_from_working_folder()
    globals()[arguments.stage](arguments)


def configure(arguments: Namespace) -> None:
    from acdl.experiment.runners.configure import configure

    configure(arguments.study)


def features(arguments: Namespace) -> None:
    from acdl.experiment.runners.configure import planned
    from acdl.experiment.runners.features import divide, hash_features
    from acdl.storage.contents import can_save
    from acdl.storage.files import save

    problem = divide(planned(arguments.study, "features", arguments.dataset))
    pairs = problem.splits(verbose=True, is_kept=True)
    folder = Path("data/features", arguments.dataset)
    for number, (_, prepared) in enumerate(pairs[: len(problem.partitions)]):
        if prepared.extractor and can_save(prepared.extractor):
            save(prepared.extractor, folder / f"extractor-{number:03}.acdl")
    write_json(folder / "hashes.json", problem.fingerprint | {"features": hash_features(pairs)})


def train(arguments: Namespace) -> None:
    from acdl.experiment.runners.configure import plan_file, planned, stamp_file
    from acdl.experiment.runners.features import divide
    from acdl.experiment.runners.runner import run
    from acdl.experiment.runners.scheduling import for_command
    from acdl.experiment.store.fits import FitCache
    from acdl.experiment.store.folder import write_models
    from acdl.experiment.store.results import write_results

    study, dataset = arguments.study, arguments.dataset
    report = arguments.reports / dataset
    models = Path("data/models", dataset)
    stamp = stamp_file(study, dataset)

    def state() -> str:
        folders = (Path("data/features", dataset), report / "results", models)
        return hash_json(
            hash_file(plan_file(study, "train", dataset)),
            [hash_path(f) for f in folders if f.exists()],
        )

    # DVC runs a stage again with nothing changed only if it is forced.
    fits = FitCache(
        writable_cache("fits"), refit=stamp.exists() and read_json(stamp)["state"] == state()
    )
    stamp.unlink(missing_ok=True)
    [results] = run([divide(planned(study, "train", dataset))], for_command(fits))
    write_results([results], report)
    models.mkdir(parents=True, exist_ok=True)
    write_models(results, models)
    write_json(stamp, {"state": state(), "is_whole": fits.is_whole})


def report(arguments: Namespace) -> None:
    from acdl.experiment.reporting.report import write_report
    from acdl.experiment.store.results import read_results

    folder = arguments.reports / arguments.dataset
    [results], _ = read_results(folder)
    write_report(results, folder, pictures=folder / "pictures")


def collect(arguments: Namespace) -> None:
    from acdl.experiment.config.composition import Catalogue
    from acdl.experiment.store.results import read_results, write_results

    study = Catalogue().study(arguments.study)
    parts = [read_results(arguments.reports / name)[0][0] for name in study.datasets]
    write_results(parts, _summary(arguments), study.preface)


def summary(arguments: Namespace) -> None:
    from acdl.experiment.reporting.across import write_across
    from acdl.experiment.reporting.curves import leading
    from acdl.experiment.reporting.ranking import Ranking
    from acdl.experiment.store.results import read_results

    parts, preface = read_results(_summary(arguments))
    reported = (one.name for one in parts if Path("reports", one.name, "results").is_dir())
    links, ranking = {name: f"../../{name}/README.md" for name in reported}, Ranking(parts)
    write_across(ranking, leading(ranking), _summary(arguments), links, preface)


def track(arguments: Namespace) -> None:
    from acdl.experiment.store.folder import stored_models
    from acdl.experiment.store.results import read_results
    from acdl.experiment.tracking.runs import log_results
    from acdl.experiment.tracking.store import tolerating_errors

    reports = [
        (
            replace(one, models=stored_models(one, Path("data/models", one.name))),
            arguments.reports / one.name,
        )
        for one in read_results(_summary(arguments))[0]
    ]
    with tolerating_errors():
        print(f"Logged {log_results(reports)} new runs to MLflow. `acdl ui` shows them.")


def metrics(arguments: Namespace) -> None:
    """For DVC, a file per data set and method, so that its tables grow down and not across."""
    import pandas as pd

    from acdl.experiment.store.folder import file_name
    from acdl.experiment.store.results import read_results

    parts = read_results(_summary(arguments))[0]
    for one in parts:
        for name, values in one.metrics().items():
            write_json(Path("data/metrics", one.name, f"{file_name(name)}.json"), values)
    curves = pd.concat([one.curves().assign(dataset=one.name) for one in parts])
    write_text(Path("data/curves.csv"), curves.round(4).to_csv(index=False))


def toy(arguments: Namespace) -> None:
    from acdl.experiment.runners.toy import draw_toy

    draw_toy(Path("reports/toy"))


def _summary(arguments: Namespace) -> Path:
    return Path("reports/summary", arguments.study)
