"""acdl fit"""

from argparse import Namespace
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from acdl._numerics.folds import related_rows
from acdl._utils.errors import UsageError
from acdl._utils.files import writable_cache
from acdl._utils.messages import listed, note
from acdl._utils.types import Array, Settings
from acdl.cli.options import assignments, layout_options
from acdl.cli.outputs import beside, claim_output
from acdl.cli.summaries import column_lines, note_uneven_classes
from acdl.cli.validation import predict_stretches, report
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
from acdl.features import TableEncoder
from acdl.models.base import steps_of
from acdl.storage.contents import can_save
from acdl.storage.files import is_model, write_model

_NAMES_SHOWN = 8


def main(arguments: Namespace) -> None:
    import_from_working_folder()
    claim_output(arguments, is_model)
    data = read_files(arguments.data, arguments.test, verbose=True, **layout_options(arguments))
    review_values(data, arguments.data)
    experiment = _request(arguments).experiment_on("data", data)
    [method], seed = experiment.methods.values(), experiment.seed
    if not can_save(build(method.recipe.estimator, seed)):
        raise UsageError(f"A model file cannot hold {method.title}. `acdl compare` can run it.")

    cache = writable_cache() / "images" if data.holds_images else None
    is_test = np.zeros(len(data.labels), bool) if data.is_test is None else data.is_test
    prepared = prepare(data, np.flatnonzero(~is_test), experiment.features, seed, True, cache)
    extractor = prepared.extractor
    scaler = None if method.recipe.scales_columns else prepared.scaler
    part = Split(prepared.part, prepared.part.rows[:1], scaler).for_method(method.recipe).train
    groups, stretches = part.groups, None
    if groups is None and not arguments.random_rows:
        groups = stretches = related_rows(part.rows, part.labels, data.is_timed)
    part = replace(part, groups=np.arange(len(part.labels)) if groups is None else groups)
    fitter = Fitter(method.recipe, part, experiment.tuning, seed, verbose=True)
    trial = fitter.best()
    model = trial.model
    if trial.fit.note:
        note(trial.fit.note)

    steps = list(extractor.steps) if extractor else []
    if scaler:
        steps.append(("standardcolumns", scaler))
    whole = Pipeline([*steps, ("classifier", model)]) if steps else model
    whole.set_params(**{key: False for key in whole.get_params() if key.endswith("verbose")})
    held = (
        fitter.held_out(trial) if stretches is None else predict_stretches(model, part, stretches)
    )
    tested = _test_report(whole, data, np.flatnonzero(is_test)) if is_test.any() else ""
    if data.columns is not None and extractor is None:
        (scaler or model).feature_names_in_ = data.columns.astype(object)
    if steps and isinstance(encoder := steps[0][1], TableEncoder):
        encoder.spelling_ = data.schema.spelling  # it saw only what the reader made of the text
    accuracy = None if held is None else float(np.mean(held.predicted == part.labels[held.indices]))
    notes = {"label": arguments.label, "variable": arguments.variable} | data.notes()
    write_model(whole, arguments.output, notes | {"validation_accuracy": accuracy})

    with beside(arguments.output):
        _describe(method.title, part.rows, whole, trial.fit.settings or {})
        if held is None:
            print("Validation accuracy: unknown, since no sample can be held out")
        else:
            print(f"Held out: {len(held.indices)} rows, {_manner(arguments, data, stretches)}")
            if uses_labels(extractor):
                print("The extractor saw all labels, so validation is optimistic.")
            print(report("Validation accuracy", held, part.labels, groups, model.classes_))
        if tested:
            print(
                f"Tested on: {is_test.sum()} rows of {arguments.test or arguments.data}\n{tested}"
            )
        print(f"Saved to {arguments.output}")
    note_uneven_classes(part.labels, model)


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


def _describe(title: str, rows: Array, whole: Any, chosen: Settings) -> None:
    first, model = steps_of(whole)[0], steps_of(whole)[-1]
    (n_rows, n_features), n_classes = rows.shape, len(model.classes_)
    print(f"{title} on {n_rows} samples, {n_features} features, {n_classes} classes")
    print(f"Classes: {listed(model.classes_)}")
    for line in column_lines(first, _NAMES_SHOWN):
        print(*line)
    if hasattr(model, "components_"):
        n_bytes = f", {model.n_bytes_:,} bytes" if hasattr(model, "n_bytes_") else ""
        print(f"Size: {len(model.components_)} atoms{n_bytes}")
    if chosen:
        print("Settings chosen:", ", ".join(f"{key}={value}" for key, value in chosen.items()))


def _manner(arguments: Namespace, data: Dataset, stretches: Array | None) -> str:
    if arguments.groups:
        return f"in whole groups of {arguments.groups!r}"
    if data.found_groups:
        return f"in whole groups of {data.found_groups}"
    if stretches is None:
        return "at random"
    if arguments.time:
        return f"in stretches of {arguments.time!r}"
    return "in stretches, since neighbouring rows are alike (--random-rows draws them at random)"


def _test_report(whole: Any, data: Dataset, indices: Array) -> str:
    *preparation, model = steps_of(whole)
    rows = data.take(indices)
    for step in preparation:
        rows = step.transform(rows)
    # The interval counts the test rows' own stretches.
    stretches = related_rows(data.inputs[indices], data.labels[indices], data.is_timed)
    held = HeldOut.of(model, rows, np.arange(len(indices)))
    return report("Test accuracy", held, data.labels[indices], stretches, model.classes_)
