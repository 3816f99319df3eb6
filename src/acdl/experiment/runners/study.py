"""The pipeline's stages in one process. Whatever is stored and current is not done again."""

from pathlib import Path

from filelock import FileLock

from acdl._files import hash_json
from acdl.datasets.dataset import Dataset
from acdl.experiment.protocol.training import Effort
from acdl.experiment.records import Outcome
from acdl.experiment.spec import Experiment
from acdl.experiment.store.comparisons import remove
from acdl.experiment.store.features import write_features
from acdl.experiment.store.folders import Folders
from acdl.experiment.store.keys import features_key
from acdl.experiment.store.models import train_models
from acdl.experiment.store.results import read_outcome, write_results


def stored_features(data: Dataset, experiment: Experiment, store: Path) -> Path:
    """Runs that share a `store` extract once."""
    folder = store / f"features-{hash_json(data.content_hash(), features_key(experiment))}"
    with FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            write_features(data, experiment, folder)
    return folder


def own_features(data: Dataset, experiment: Experiment, work: Path) -> Path:
    """In a folder that no other run shares, so older ones can go."""
    features = stored_features(data, experiment, work)
    for old in (path for path in work.glob("features-*") if path != features):
        remove(old)
    return features


def study(experiment: Experiment, features: Path, work: Path, effort: Effort) -> Outcome:
    folders = Folders(features, work / "models", work / "results")
    train_models(experiment, folders, effort)
    write_results(experiment, folders)
    return read_outcome(experiment, folders.results)
