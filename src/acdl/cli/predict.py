"""acdl predict"""

import warnings
from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from acdl._errors import UsageError
from acdl._files import write_text
from acdl._messages import note
from acdl._types import Array, Settings
from acdl.cli.options import check_output, layout_options
from acdl.datasets.dataset import Dataset
from acdl.datasets.files import read_path
from acdl.datasets.layout import Layout
from acdl.experiment.reporting.formats import as_csv
from acdl.storage.files import read_model


def main(arguments: Namespace) -> None:
    check_output(arguments.output, arguments.data, arguments.model, spare=(".acdl",))
    model, header = read_model(arguments.model)
    if not is_classifier(model):
        raise UsageError(f"{arguments.model} holds no classifier, so it cannot predict.")
    steps = [step for _, step in model.steps] if isinstance(model, Pipeline) else [model]
    data = _read(arguments, steps[0], header["notes"])
    rows, classifier = data.inputs, steps[-1]
    for step in steps[:-1]:
        step.verbose = True
        rows = step.transform(rows)

    # The reader has matched the columns by name already.
    warnings.filterwarnings("ignore", "X does not have valid feature names")
    predicted, classes = classifier.predict(rows).astype(str), classifier.classes_.astype(str)
    columns = {"file": _file_names(data.inputs, arguments.data)} if data.inputs.ndim == 1 else {}
    columns["prediction"] = predicted.tolist()
    if hasattr(classifier, "predict_proba"):
        probabilities = classifier.predict_proba(rows).round(6).T.tolist()
        columns |= {f"probability_{c}": p for c, p in zip(classes, probabilities, strict=True)}
    write_text(arguments.output, as_csv([list(columns), *zip(*columns.values(), strict=True)]))
    print(f"Wrote {len(predicted)} predictions to {arguments.output}")
    _print_accuracy(data.labels, predicted, classes)


def _read(arguments: Namespace, first_step: Any, notes: Settings) -> Dataset:
    names = getattr(first_step, "feature_names_in_", None)
    options = layout_options(arguments)
    remembered = {key: notes.get(key) for key in ("label", "variable") if options[key] is None}
    options |= remembered
    layout = Layout(
        **options,
        optional=list(remembered.values()),
        columns=notes.get("columns") or (None if names is None else names.tolist()),
        n_features=getattr(first_step, "n_features_in_", None),
        needs_labels=arguments.label is not None,
    )
    data = read_path(arguments.data, layout)
    if data.holds_images == get_tags(first_step).input_tags.two_d_array:
        kinds = ["rows of numbers", "images"][:: 1 if data.holds_images else -1]
        raise UsageError(f"The model takes {kinds[0]}, but {arguments.data} holds {kinds[1]}.")
    return data


def _file_names(paths: Array, given: Path) -> list[Any]:
    base = (given if given.is_dir() else given.parent).absolute()
    return [Path(path).relative_to(base).as_posix() for path in paths]


def _print_accuracy(labels: Array, predicted: Array, classes: Array) -> None:
    labelled = labels != ""
    known = np.isin(labels, classes)
    if strangers := sorted(set(labels[labelled & ~known].tolist())):
        outcome = "Their samples count as errors" if known.any() else "No accuracy is given"
        note(f"the model has no class {', '.join(map(repr, strangers[:5]))}. {outcome}.")
    if known.any():
        accuracy = (predicted == labels)[labelled].mean()
        print(f"Accuracy: {accuracy:.1%} of {labelled.sum()} labelled samples")
