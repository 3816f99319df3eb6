"""What a model of a data set takes and gives, without any of the data's rows."""

import re

import numpy as np

from acdl._utils.types import Array
from acdl.datasets.dataset import Dataset
from acdl.experiment.records import Interface


def interface_of(data: Dataset) -> Interface:
    label_type = _type_of(np.unique(data.labels).astype(str).tolist())
    if data.inputs.ndim == 1:
        return Interface(label_type)
    if data.columns is None or (data.origin and not data.origin.has_header):
        return Interface(
            label_type, shape=list(data.inputs.shape[1:]), dtype=str(data.inputs.dtype)
        )
    features, header = data.columns.tolist(), data.origin.header if data.origin else []
    columns = {}
    for place, name in enumerate(features):
        if name not in header and (whole := re.sub(r"\[\d+\]$", "", name)) in header:
            columns[whole] = "any"
        else:
            columns[name] = _column_type(data, name, data.inputs[:, place])
    return Interface(label_type, columns, features, data.schema.spelling)


def _type_of(texts: list[str]) -> str:
    """Return the type as which these values come back exactly as they were written."""
    if all(re.fullmatch(r"0|-?[1-9]\d{0,17}", text) for text in texts):
        return "long"
    return "boolean" if {text.lower() for text in texts} <= {"true", "false"} else "string"


def _column_type(data: Dataset, name: str, values: Array) -> str:
    """MLflow refuses integers for a double and the reverse, so a column in doubt takes any type."""
    if name in data.categories:
        is_text = any(re.search(r"[^\d\s.,+-]", category) for category in data.categories[name])
        is_complete = not np.isnan(values).any()
        is_plain = is_text and is_complete and _type_of(data.categories[name]) == "string"
        return "string" if is_plain else "any"
    is_written_otherwise = name in data.schema.named("date") or (
        data.origin is not None and name in data.origin.formatted
    )
    has_fractions = np.any(values % 1 > 0)
    return "double" if has_fractions and not is_written_otherwise else "any"
