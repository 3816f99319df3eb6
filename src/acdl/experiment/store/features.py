"""A folder of features. Test labels have files of their own, which training never opens."""

from pathlib import Path
from typing import Any

import numpy as np

from acdl._files import atomic, writable_cache
from acdl.datasets.dataset import Dataset
from acdl.experiment.protocol.extraction import extract
from acdl.experiment.records import write_record
from acdl.experiment.spec import Experiment
from acdl.storage.contents import can_save
from acdl.storage.files import save


def write_features(data: Dataset, experiment: Experiment, target: Path) -> None:
    found = extract(
        data,
        experiment,
        verbose=True,
        cache=writable_cache("images") if data.holds_images else None,
    )
    with atomic(target) as folder:
        folder.mkdir()
        for number, division in enumerate(found.divisions):
            arrays: dict[str, Any] = {
                k: v for k, v in vars(division.train).items() if v is not None
            }
            np.savez(folder / f"train-{number:03}.npz", samples=division.samples, **arrays)
            np.savez(folder / f"test-{number:03}.npz", rows=division.test_rows)
            np.savez(folder / f"answers-{number:03}.npz", **vars(found.answers[number]))
            for name, step in (
                ("extractor", found.extractors[number]),
                ("scaler", division.scaler),
            ):
                if step is not None and can_save(step):
                    save(step, folder / f"{name}-{number:03}.acdl")
        write_record(folder / "layout.json", found.layout)
