"""The suite's development problems, each with the ACDL+ and the RBF-SVM that `make suite` fits."""

import warnings
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

from common import ROOT, experiment_on

import acdl
from acdl._numerics.threads import n_workers
from acdl._types import Array
from acdl.datasets.splits import make_partitions
from acdl.datasets.suite import suite_part
from acdl.experiment.protocol.extraction import load_data
from acdl.experiment.protocol.parts import Split
from acdl.experiment.protocol.training import Effort
from acdl.experiment.runners.study import own_features, study
from acdl.experiment.store.folders import study_folder
from acdl.experiment.store.models import read_splits

_MOST_TABLE_COLUMNS = 256


@dataclass(frozen=True)
class Problem:
    name: str
    split: Split
    test_labels: Array
    test_samples: Any  # before the encoder
    preparation: list[Any]
    plus: acdl.ACDLPlusClassifier
    svm: Any

    @property
    def is_table(self) -> bool:
        return self.split.test_rows.shape[1] <= _MOST_TABLE_COLUMNS

    def percent(self, model: Any, split: Split | None = None) -> float:
        return 100 * model.score((split or self.split).test_rows, self.test_labels)


def problems() -> Iterator[Problem]:
    warnings.simplefilter("ignore", UserWarning)
    for name in suite_part("development"):
        experiment = experiment_on(name, ["acdl_plus", "rbf_svm"], "dataset.split.repeats=1")
        data, work = load_data(experiment), ROOT / study_folder("suite_development", name)
        features = own_features(data, experiment, work)
        study(experiment, features, work, Effort(n_workers()))
        [partition] = make_partitions(data, experiment.seed, **asdict(experiment.split))
        yield Problem(
            name,
            *read_splits(features),
            data.labels[partition.test],
            data.take(partition.test),
            [step for file in features.glob("extractor-*") for step in acdl.load(file)],
            *(acdl.load(work / "models" / method / "000-00.acdl") for method in experiment.methods),
        )
