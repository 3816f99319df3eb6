"""acdl fit"""

from argparse import Namespace

import numpy as np
from sklearn.pipeline import Pipeline

from acdl._errors import UsageError
from acdl._files import cache_folder
from acdl._messages import listed, note
from acdl.cli.options import assignments, check_output, layout_options
from acdl.datasets.files import DATA_SUFFIXES, read_files
from acdl.experiment.config.composition import Catalogue
from acdl.experiment.config.project import import_from_working_folder
from acdl.experiment.config.requests import Request
from acdl.experiment.protocol.building import build
from acdl.experiment.protocol.extraction import prepare, uses_labels
from acdl.experiment.protocol.fitting import Fitter
from acdl.experiment.protocol.parts import Split
from acdl.storage.contents import can_save
from acdl.storage.files import write_model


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


def main(arguments: Namespace) -> None:
    import_from_working_folder()
    check_output(arguments.output, arguments.data, spare=DATA_SUFFIXES)
    data = read_files(arguments.data, **layout_options(arguments))
    experiment = _request(arguments).experiment_on("data", data)
    [method], seed = experiment.methods.values(), experiment.seed
    if not can_save(build(method.recipe.estimator, seed)):
        raise UsageError(f"A model file cannot hold {method.title}. `acdl compare` can run it.")

    rows = np.arange(len(data.labels))
    found = prepare(data, rows, experiment.features, seed, True, cache_folder() / "images")
    extractor, scaler = found.extractor, None if method.recipe.scales_columns else found.scaler
    part = Split(found.part, found.part.rows[:1], scaler).for_method(method.recipe).train
    fitter = Fitter(method.recipe, part, experiment.tuning, seed, verbose=True)
    trial = fitter.best()  # fitter.held_out(trial) gives its predictions for validation rows
    model, point, accuracy = trial.model, trial.fit.settings, trial.fit.validation
    if trial.fit.note:
        note(trial.fit.note)

    steps = [*(extractor.steps if extractor else []), *[("standardcolumns", scaler)] * bool(scaler)]
    whole = Pipeline([*steps, ("classifier", model)]) if steps else model
    whole.set_params(**{key: False for key in whole.get_params() if key.endswith("verbose")})
    if data.columns is not None and extractor is None:
        (scaler or model).feature_names_in_ = data.columns.astype(object)
    columns = None if data.columns is None else data.columns.tolist()
    notes = {"label": arguments.label, "columns": columns, "validation_accuracy": accuracy}
    write_model(whole, arguments.output, notes | {"variable": arguments.variable})

    n_rows, n_features = part.rows.shape
    title, n_classes = method.title, len(model.classes_)
    print(f"{title} on {n_rows} samples, {n_features} features, {n_classes} classes")
    print(f"Classes: {listed(model.classes_)}")
    if hasattr(model, "components_"):
        print(f"Size: {len(model.components_)} atoms")
    if point:
        print("Settings chosen:", ", ".join(f"{key}={value}" for key, value in point.items()))
    if accuracy is None:
        print("Validation accuracy: unknown, since no sample can be held out")
    else:
        is_optimistic = extractor is not None and uses_labels(extractor)
        caveat = " (optimistic: the extractor saw all labels)" if is_optimistic else ""
        print(f"Validation accuracy: {accuracy:.1%}{caveat}")
    print(f"Saved to {arguments.output}")
