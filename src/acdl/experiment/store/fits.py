"""Finished fits, each in a file named by all that it depends on, so that none is done twice."""

import json
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from acdl._utils.files import atomic
from acdl.experiment.protocol.parts import Predictions, Trained
from acdl.experiment.records import Fit, as_json, as_record


class FitCache:
    """Without a folder, it keeps them in memory. `refit` passes over those of earlier runs."""

    def __init__(self, folder: Path | None = None, refit: bool = False) -> None:
        self._folder, self._refit = folder, refit
        self._kept: dict[str, Trained] = {}
        self._models: dict[str, bytes | None] = {}
        self.is_whole = True

    def get(self, key: str) -> Trained | None:
        if key not in self._kept and self._folder and not self._refit:
            # A file that is missing or damaged is only work to be done.
            with suppress(OSError, EOFError, KeyError, ValueError, zipfile.BadZipFile):
                self._kept[key] = self._read(self._folder / f"{key}.npz")
        return self._kept.get(key)

    def model(self, key: str) -> bytes | None:
        """The classifier's file, which lacks the steps before it."""
        if key in self._models or self._folder is None:
            return self._models.get(key)
        with np.load(self._folder / f"{key}.npz") as stored:
            return stored["model"].tobytes() or None

    def put(self, key: str, trained: Trained, model: bytes | None, lasts: bool) -> None:
        """A fit that raised an error or lacked memory does not last: the next run may do better."""
        self._kept[key] = trained
        self.is_whole &= lasts
        if self._folder is None or not lasts:
            self._models[key] = model
            return
        arrays: dict[str, Any] = {
            f"{name}-{number}": array
            for number, (_, predictions) in enumerate(trained)
            for name, array in (predictions._asdict() if predictions else {}).items()
            if array is not None
        }
        arrays["fits"] = json.dumps(as_json([fit for fit, _ in trained]))
        with atomic(self._folder / f"{key}.npz") as scratch:
            np.savez(scratch, model=np.frombuffer(model or b"", np.uint8), **arrays)

    @staticmethod
    def _read(file: Path) -> Trained:
        with np.load(file) as stored:
            return [
                (fit, Predictions(*(stored.get(f"{name}-{i}") for name in Predictions._fields)))
                if fit.status == "ok"
                else (fit, None)
                for i, fit in enumerate(as_record(list[Fit], json.loads(stored["fits"].item())))
            ]
