"""Results with predictions, made without training anything."""

import numpy as np

from acdl.experiment.metrics.results import Results, fits_table, with_selection
from acdl.experiment.records import DatasetRecord, Fit, MethodRecord, SplitRecord


def made_up(name, methods, seed=0, sizes=(3, 9), n_splits=3, **dataset):
    """`methods` are names, or records by name. The earlier ones tend to be better."""
    if not isinstance(methods, dict):
        methods = {key: MethodRecord(key) for key in methods}
    rng, rows = np.random.default_rng(seed), np.arange(200)
    labels = rows % 2
    splits = [
        SplitRecord(rows[:0], rows + 200 * i, None, labels, rows + 200 * i, rows < 0)
        for i in range(n_splits)
    ]
    fits = []
    for place, key in enumerate(methods):
        for split in range(n_splits):
            for size in sizes:
                predicted = labels ^ (rng.random(200) < 0.05 + 0.3 * place / len(methods))
                score = np.mean(predicted == labels)
                fit = Fit(split, size, size=size, numbers=size * 400, validation=size / 1000)
                scores = dict.fromkeys(["accuracy", "class_accuracy", "macro_f1"], score)
                fits.append({**vars(fit), **scores, "method": key, "predicted": predicted})
    description = "200 test samples. Mean ± standard deviation over 3 random splits."
    dataset = {"title": name, "description": description, "classes": ["a", "b"], **dataset}
    return Results(
        DatasetRecord(name, **dataset), methods, with_selection(fits_table(fits)), splits
    )
