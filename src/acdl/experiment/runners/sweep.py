"""One job of `acdl run`, and the table and map that end a sweep."""

from pathlib import Path

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from acdl._files import cache_folder, read_json, write_json, write_text
from acdl._types import Settings
from acdl.experiment.config import composition as config
from acdl.experiment.reporting import tables
from acdl.experiment.reporting.formats import as_csv, as_text
from acdl.experiment.reporting.summary import Entry, entries


def run_job(composed: DictConfig) -> None:
    from acdl.datasets.sources import fetch
    from acdl.experiment.runners.study import Study
    from acdl.experiment.tracking.runs import track

    job = HydraConfig.get()
    overrides, folder = list(job.overrides.task), Path(job.runtime.output_dir)
    experiment = config.resolve(composed, dict(job.runtime.choices), overrides)
    [method] = experiment["methods"]
    write_json(folder / "job.json", {"method": method, "overrides": overrides})
    data = fetch(*(experiment["dataset"][key] for key in ("source", "download", "expect")))
    study = Study(experiment, data, cache_folder() / "features", folder, folder)
    study.run(method)
    track(experiment, study.folders, repeat=True)


def summarise(folder: Path) -> str:
    """Write `runs.csv` and, for a sweep of two keys, `map.png`. Return the table as text."""
    files = sorted(folder.glob("*/job.json"), key=lambda file: file.parent.name.zfill(9))
    runs = [_read_run(file) for file in files or folder.glob("job.json")]
    if not runs:
        return ""
    keys = list(dict.fromkeys(key for given, _ in runs for key in given))
    varying = [key for key in keys if len({given.get(key) for given, _ in runs}) > 1]
    table = [[*varying, "method", "atoms", "accuracy %", "per class %", "note"]]
    for given, found in runs:
        start = [given.get(key, "") for key in varying]
        table += [
            [
                *start,
                e.method,
                tables.atoms(e),
                tables.percent(e, "accuracy"),
                tables.percent(e, "class_accuracy"),
                e.note,
            ]
            for e in found
            if not e.on_path
        ] or [[*start, "", "", "failed", "", ""]]
    if "method" in varying:
        table = [row[: len(varying)] + row[len(varying) + 1 :] for row in table]
    write_text(folder / "runs.csv", as_csv(table))
    if len(varying) == 2:
        from acdl.experiment.reporting.sweep_map import draw_map

        draw_map(runs, varying, folder / "map.png")
    return as_text(table)


def _read_run(file: Path) -> tuple[Settings, list[Entry]]:
    job = read_json(file)
    given = dict(override.lstrip("+~").partition("=")[::2] for override in job["overrides"])
    result = file.parent / "results" / f"{job['method']}.json"
    return given, entries(job["method"], read_json(result)) if result.exists() else []
