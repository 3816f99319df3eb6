"""Mistakes in a data set's config. Hydra lets a file add any key, so a typo would pass unseen."""

from omegaconf import OmegaConf

from acdl._checks import check_name
from acdl._errors import UsageError
from acdl._types import Settings
from acdl.experiment.config.project import config_folder


def check_dataset(name: str, dataset: Settings) -> None:
    base, files = (
        OmegaConf.load(config_folder() / "dataset" / f"{stem}.yaml") for stem in ("base", "files")
    )
    if any(key not in dataset for key in base):
        raise UsageError(f"{name}.yaml must start with the line `defaults: [files]`.")
    for key in dataset:
        check_name(f"key of {name}.yaml named", key, list(base))
    for section in ("source", "split", "tuning", "settings"):
        if not isinstance(dataset[section], dict):
            raise UsageError(f"In {name}.yaml, `{section}` takes keys and values: {{key: value}}.")
    for key in ("notes", "sizes", "controls", "published"):
        if not isinstance(dataset[key], list) and (key, dataset[key]) != ("sizes", None):
            raise UsageError(f"In {name}.yaml, `{key}` takes a list: [a, b].")
    valid = {"split": base.split, "tuning": base.tuning}
    if dataset["source"].get("reader") == "files":
        valid["source"] = files.source
    for section, keys in valid.items():
        for key in dataset[section]:
            check_name(f"key of `{section}` in {name}.yaml named", key, list(keys))
