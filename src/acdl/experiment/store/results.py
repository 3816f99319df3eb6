"""From stored predictions to a file of results per method, and back to an outcome."""

from dataclasses import fields
from pathlib import Path

import numpy as np

from acdl.experiment.protocol.evaluation import evaluate
from acdl.experiment.protocol.parts import Answers, Prediction, Trained
from acdl.experiment.records import Fit, Layout, Outcome, Result, read_record, write_record
from acdl.experiment.spec import Experiment
from acdl.experiment.store.folders import Folders, file_name


def write_results(experiment: Experiment, folders: Folders) -> None:
    layout = read_record(Layout, folders.features / "layout.json")
    answers = read_answers(folders.features)
    for name in map(file_name, experiment.methods):
        trained = read_trained(folders.models / name)
        result = evaluate(trained, answers, layout, experiment.tuning.metric)
        write_record(folders.results / f"{name}.json", result)
    write_record(folders.results / "data.layout.json", layout)


def read_outcome(experiment: Experiment, results: Path) -> Outcome:
    found = {n: read_record(Result, results / f"{file_name(n)}.json") for n in experiment.methods}
    return Outcome(experiment, read_record(Layout, results / "data.layout.json"), found)


def read_answers(features: Path) -> list[Answers]:
    answers = []
    for file in sorted(features.glob("answers-*.npz")):
        with np.load(file) as stored:
            answers.append(Answers(**stored))
    return answers


def read_trained(folder: Path) -> Trained:
    with np.load(folder / "predictions.npz") as stored:
        return [
            (fit, Prediction(*(stored.get(f"{one.name}-{i}") for one in fields(Prediction))))
            if fit.status == "ok"
            else (fit, None)
            for i, fit in enumerate(read_record(list[Fit], folder / "fits.json"))
        ]
