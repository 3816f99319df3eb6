"""MLflow's `pyfunc` loads a logged model through this module, so its name must never change."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer

from acdl._utils.files import read_json
from acdl._utils.types import Array, Json
from acdl.features._table import TableEncoder, with_vectors_split
from acdl.models.base import steps_of
from acdl.storage.files import load
from acdl.tables.cells import Schema, parse_frame

INTERFACE = "interface.json"


def _load_pyfunc(data_path: str) -> "LoggedModel":
    folder = Path(data_path)
    if (file := folder / "model.acdl").exists():
        return LoggedModel(load(file), read_json(folder / INTERFACE))
    import skops.io

    # It holds classes of the user's own, whose code MLflow has put on the path.
    file = folder / "model.skops"
    model = skops.io.load(file, trusted=skops.io.get_untrusted_types(file=file))
    return LoggedModel(model, read_json(folder / INTERFACE))


class LoggedModel:
    """A classifier that takes samples as the data set had them, and gives labels of their type."""

    def __init__(self, model: Any, interface: Json) -> None:
        self._model, self._interface = model, interface

    def get_raw_model(self) -> Any:
        return self._model

    def predict(self, model_input: Any, params: Json | None = None) -> Array:
        if self._interface["columns"]:
            labels = self._model.predict(self._rows_of(model_input))
        elif self._interface["shape"]:
            labels = self._model.predict(model_input)
        else:
            with tempfile.TemporaryDirectory() as folder:
                files = [Path(folder, str(number)) for number in range(len(model_input))]
                for file, content in zip(files, model_input["image"], strict=True):
                    file.write_bytes(content)
                labels = self._model.predict(files)
        texts = np.ravel(labels).astype(str)
        if self._interface["label_type"] == "boolean":
            return np.char.lower(texts) == "true"
        return texts.astype(np.int64 if self._interface["label_type"] == "long" else object)

    def _rows_of(self, table: pd.DataFrame) -> Any:
        names, first = self._interface["features"], steps_of(self._model)[0]
        table = with_vectors_split(table.infer_objects(), names)[names]
        if isinstance(first, TableEncoder | ColumnTransformer):
            return table
        schema = Schema(dict.fromkeys(names, "number"), **self._interface["spelling"])
        rows = parse_frame(table, schema).values
        return pd.DataFrame(rows, columns=names) if hasattr(first, "feature_names_in_") else rows
