"""What each stage depends on: its own settings, and a hash of the code that it runs."""

from pathlib import Path

from acdl._code import hash_code
from acdl._files import hash_path
from acdl._types import Settings
from acdl.experiment.protocol.sizing import is_sized


def fetch_plan(experiment: Settings) -> Settings:
    dataset = experiment["dataset"]
    given = filter(None, (dataset["source"].get(key) for key in ("path", "test")))
    paths = [Path(path).expanduser() for path in given]
    return {
        **{key: dataset[key] for key in ("source", "download", "expect")},
        "files": [hash_path(path) for path in paths if path.exists()],
        "code": hash_code("acdl.datasets.sources"),
    }


def features_plan(experiment: Settings) -> Settings:
    return {
        "features": experiment["features"],
        "split": experiment["dataset"]["split"],
        "seed": experiment["seed"],
        "code": hash_code("acdl.experiment.protocol.extraction", *_modules(experiment["features"])),
    }


def training_plan(experiment: Settings, name: str) -> Settings:
    method = {key: value for key, value in experiment["methods"][name].items() if key != "about"}
    published = [one for one in experiment["dataset"]["published"] if one["method"] == name]
    return {
        "method": method,
        "sizes": experiment["dataset"]["sizes"] if is_sized(method) else None,
        "published_sizes": [one["size"] for one in published if is_sized(method) and one["size"]],
        "tuning": experiment["dataset"]["tuning"],
        "seed": experiment["seed"],
        "code": hash_code("acdl.experiment.protocol.training", *_modules(method)),
    }


def evaluation_plan(experiment: Settings, name: str) -> Settings:
    target = experiment["methods"][name]["_target_"]
    return {"_target_": target, "code": hash_code("acdl.experiment.protocol.evaluation")}


def report_plan(experiment: Settings) -> Settings:
    dataset = experiment["dataset"]
    return {
        "title": dataset["title"] or experiment["name"],
        **{key: dataset[key] for key in ("credit", "notes", "published")},
        "methods": {name: method["about"] for name, method in experiment["methods"].items()},
        "code": hash_code("acdl.experiment.reporting.report"),
    }


def _modules(settings: Settings) -> list[str]:
    if not settings.get("_target_"):
        return []
    return [settings["_target_"].rpartition(".")[0], *_modules(settings.get("then", {}))]
