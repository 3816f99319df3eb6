"""The pipeline's stages in one process, for `acdl run` and `acdl compare`.

Each step leaves a stamp of its settings, and is passed over while that stamp is current.
"""

from pathlib import Path

from filelock import FileLock

from acdl._files import hash_json, read_json, write_json
from acdl._types import Settings
from acdl.datasets.dataset import Dataset
from acdl.experiment.config.project import Folders
from acdl.experiment.protocol.evaluation import evaluate
from acdl.experiment.protocol.extraction import extract
from acdl.experiment.protocol.sizing import is_sized
from acdl.experiment.protocol.training import train
from acdl.experiment.reporting.summary import Entry, entries
from acdl.experiment.runners import plan


class Study:
    """One data set's features, shared through `store`, and its models and results in `work`."""

    def __init__(
        self, experiment: Settings, data: Dataset, store: Path, work: Path, report: Path
    ) -> None:
        self._experiment = experiment
        extraction = plan.features_plan(experiment)
        self._key = hash_json(data.content_hash(), extraction)
        features = store / f"features-{self._key}"
        self.folders = Folders(features, work / "models", work / "results", report)
        with FileLock(features.with_suffix(".lock")):
            if not features.exists():
                extract(data, extraction, features)

    def run(self, method: str, acdl_size: int | None = None) -> list[Entry]:
        folders, training = self.folders, plan.training_plan(self._experiment, method)
        models, result = folders.models / method, folders.results / f"{method}.json"
        size = acdl_size if is_sized(training["method"]) else None
        stamp, key = models / "stamp.json", hash_json(self._key, training, size)
        if not (stamp.exists() and read_json(stamp) == key):
            train(training, folders.features, models, size)
            write_json(stamp, key)
        evaluate(folders.features, models, result, plan.evaluation_plan(self._experiment, method))
        return entries(method, read_json(result))
