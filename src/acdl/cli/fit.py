"""acdl fit"""

from argparse import Namespace

import numpy as np
from sklearn.pipeline import Pipeline

from acdl.cli.options import assignments, check_output, features_name, layout_options
from acdl.datasets.files import DATA_SUFFIXES, read_files
from acdl.datasets.review import listed
from acdl.experiment.config import composition as config
from acdl.experiment.protocol.building import build_extractor
from acdl.experiment.protocol.extraction import fit_features, uses_labels
from acdl.experiment.protocol.memory import check_memory
from acdl.experiment.protocol.parts import Part
from acdl.experiment.protocol.tuning import candidates, choose, fit
from acdl.storage.files import write_model


def main(arguments: Namespace) -> None:
    check_output(arguments.output, arguments.data, spare=DATA_SUFFIXES)
    method = config.load_option("method", arguments.method)
    data = read_files(arguments.data, **layout_options(arguments))
    features = config.load_option("features", features_name(arguments, data.holds_images, "none"))
    for key, value in assignments(arguments):
        if key.startswith("features."):
            config.assign(features, key.removeprefix("features."), value, "features")
        else:
            config.assign(method, key.removeprefix("method."), value, arguments.method)

    extractor = build_extractor(features, arguments.seed)
    part = Part(fit_features(extractor, data, slice(None)), data.labels, data.groups)
    grid = candidates(method)
    check_memory(method | grid[0], part.rows, len(set(data.labels)))
    point, accuracy = grid[0], None
    if len(grid) > 1 or method["about"]["family"] != "acdl_plus":
        point, accuracy = choose(method, grid, part, arguments.seed)
    model = fit(method | point, part, arguments.seed)
    if np.isfinite(getattr(model, "validation_accuracy_", np.nan)):
        accuracy = model.validation_accuracy_

    whole = model if extractor is None else Pipeline([*extractor.steps, ("classifier", model)])
    whole.set_params(**{key: False for key in whole.get_params() if key.endswith("verbose")})
    if data.columns is not None and extractor is None:
        model.feature_names_in_ = data.columns.astype(object)
    columns = None if data.columns is None else data.columns.tolist()
    notes = {"label": arguments.label, "columns": columns, "validation_accuracy": accuracy}
    write_model(whole, arguments.output, notes | {"variable": arguments.variable})

    n_rows, n_features = part.rows.shape
    title, n_classes = method["about"]["title"], len(model.classes_)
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
