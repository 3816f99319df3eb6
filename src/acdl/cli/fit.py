"""acdl fit"""

from argparse import Namespace
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from acdl._errors import UsageError
from acdl._files import writable_cache
from acdl._messages import listed, note
from acdl._types import Array, Json
from acdl.cli.options import assignments, layout_options
from acdl.cli.outputs import beside, claim_output
from acdl.cli.pictures import nearest_pictures
from acdl.cli.summaries import column_lines, judgement, note_uneven_classes, size_of
from acdl.datasets.dataset import Dataset
from acdl.datasets.files import read_files
from acdl.datasets.review import review_values
from acdl.experiment.config.composition import Catalogue
from acdl.experiment.config.project import import_from_working_folder
from acdl.experiment.config.requests import Request
from acdl.experiment.protocol.building import build
from acdl.experiment.protocol.extraction import prepare, uses_labels
from acdl.experiment.protocol.fitting import Fitter
from acdl.experiment.protocol.parts import Split
from acdl.experiment.protocol.tuning import HeldOut
from acdl.models.explaining import ExplainedClassifier
from acdl.storage.contents import can_save
from acdl.storage.files import is_model, write_model

_NAMES_SHOWN = 8


def main(arguments: Namespace) -> None:
    import_from_working_folder()
    claim_output(arguments, is_model)
    data = read_files(arguments.data, **layout_options(arguments))
    review_values(data, arguments.data)
    experiment = _request(arguments).experiment_on("data", data)
    [method], seed = experiment.methods.values(), experiment.seed
    if not can_save(build(method.recipe.estimator, seed)):
        raise UsageError(f"A model file cannot hold {method.title}. `acdl compare` can run it.")

    cache = writable_cache() / "images" if data.holds_images else None
    found = prepare(data, np.arange(len(data.labels)), experiment.features, seed, True, cache)
    extractor, scaler = found.extractor, None if method.recipe.scales_columns else found.scaler
    part = Split(found.part, found.part.rows[:1], scaler).for_method(method.recipe).train
    fitter = Fitter(method.recipe, part, experiment.tuning, seed, verbose=True)
    trial = fitter.best()
    model, held = trial.model, None if trial.fit.validation is None else fitter.held_out(trial)
    if trial.fit.note:
        note(trial.fit.note)

    steps = [*(extractor.steps if extractor else []), *[("standardcolumns", scaler)] * bool(scaler)]
    whole = Pipeline([*steps, ("classifier", model)]) if steps else model
    whole.set_params(**{key: False for key in whole.get_params() if key.endswith("verbose")})
    if data.columns is not None and extractor is None:
        (scaler or model).feature_names_in_ = data.columns.astype(object)
    write_model(whole, arguments.output, _notes(arguments, data, model, part.rows, held))

    with beside(arguments.output):
        (n_rows, n_features), n_classes = part.rows.shape, len(model.classes_)
        print(f"{method.title} on {n_rows} samples, {n_features} features, {n_classes} classes")
        print(f"Classes: {listed(model.classes_)}")
        for line in column_lines(steps[0][1], _NAMES_SHOWN) if steps else ():
            print(*line)
        if hasattr(model, "components_"):
            print(f"Size: {size_of(model)}")
        if point := trial.fit.settings:
            print("Settings chosen:", ", ".join(f"{key}={value}" for key, value in point.items()))
        _print_validation(held, data.labels, model.classes_, uses_labels(extractor))
        print(f"Saved to {arguments.output}")
    note_uneven_classes(data.labels, model)


def _request(arguments: Namespace) -> Request:
    name = arguments.method
    settings = [
        (key if key.startswith("features.") else f"{name}.{key.removeprefix('method.')}", value)
        for key, value in assignments(arguments)
    ]
    return Request(
        {name: (name, None)},
        metric=arguments.metric,
        features=arguments.features,
        seed=arguments.seed,
        assignments=settings,
        catalogue=Catalogue(arguments.config_dir),
    )


def _notes(
    arguments: Namespace, data: Dataset, model: Any, rows: Array, held: HeldOut | None
) -> Json:
    """What `predict` and `inspect` need beside the model."""
    notes = {
        "label": arguments.label,
        "columns": None if data.columns is None else data.columns.tolist(),
        "validation_accuracy": None if held is None else _accuracy(held, data.labels),
        "variable": arguments.variable,
    }
    if origin := data.origin:
        # A name that the file lacks or repeats could only be given by position.
        label = origin.label if origin.header.count(origin.label or "") == 1 else arguments.label
        notes |= {"label": label, "header": origin.header, "has_header": origin.has_header}
    if data.holds_images and isinstance(model, ExplainedClassifier):
        pictures = nearest_pictures(model, rows, data, arguments.data)
        notes |= {"data": arguments.data.as_posix(), "pictures": pictures}
    return notes


def _accuracy(held: HeldOut, labels: Array) -> float:
    return float(np.mean(held.predicted == labels[held.indices]))


def _print_validation(held: HeldOut | None, labels: Array, classes: Array, saw_all: bool) -> None:
    if held is None:
        print("Validation accuracy: unknown, since no sample can be held out")
        return
    caveat = " (optimistic: the extractor saw all labels)" * saw_all
    print(f"Validation accuracy: {_accuracy(held, labels):.1%}{caveat}")
    print(judgement(labels[held.indices], held.predicted, held.scores, classes))
