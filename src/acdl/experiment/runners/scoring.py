"""From finished fits and the test labels to a data set's results and its selected models."""

import functools
from collections.abc import Sequence
from dataclasses import replace

from acdl._utils.types import Json
from acdl.experiment.protocol.evaluation import evaluate
from acdl.experiment.protocol.parts import Trained
from acdl.experiment.records import DatasetRecord, MethodRecord, SplitRecord, as_json
from acdl.experiment.results import PLAIN, KeptModel, Results, with_selection
from acdl.experiment.schema import Experiment
from acdl.experiment.store.entries import Store
from acdl.experiment.store.features import Features
from acdl.experiment.store.fits import TrainedMethod, finished_in
from acdl.storage.joining import joined


def results_of(
    experiment: Experiment,
    dataset: DatasetRecord,
    splits: Sequence[SplitRecord],
    features: Features,
    trained: dict[str, TrainedMethod],
    stores: dict[str, Store],
) -> Results:
    methods, kept = {}, {}
    fits: dict[str, Trained] = {}
    n_classes, selectable = len(set(features.splits[0].train.labels)), {}
    for name, method in experiment.methods.items():
        own, config = trained[name], as_json(method.recipe.as_config())
        made_by = experiment.seed, own.code, own.versions, own.features
        methods[name] = MethodRecord(
            method.title, method.role, config, *made_by, method.note, method.variant_of
        )
        selectable[name], fits[name] = experiment.sizes_of(name, n_classes, []), []
        for key in own.entries:
            unit = finished_in(stores[name].require(key))
            fits[name] += unit.trained
            if unit.model:
                kept[name, unit.trained[0][0].split, unit.trained[0][0].asked or 0] = (
                    key,
                    unit.suffix,
                )
        for key in own.plain:
            [(fit, predictions)] = finished_in(stores[name].require(key)).trained
            fits[name].append((replace(fit, step=PLAIN), predictions))
    table = with_selection(evaluate(fits, splits, dataset.classes), selectable, n_classes)
    models: dict[str, dict[int, KeptModel]] = {name: {} for name in methods}
    selected = table[table.headline].fillna({"asked": 0})
    for name, split, asked in zip(selected.method, selected.split, selected.asked, strict=True):
        key, suffix = kept.get((name, split, asked), ("", ""))
        extractor = features.extracted[features.samples[split].key].extractor
        if suffix == ".skops":  # it has its extractor already
            models[name][split] = KeptModel(suffix, functools.partial(_model, stores[name], key))
        elif suffix and extractor is not None:
            read = functools.partial(_whole, extractor, stores[name], key, features.notes)
            models[name][split] = KeptModel(suffix, read)
    return Results(_configured(dataset, experiment), methods, table, splits, models)


def _model(store: Store, key: str) -> bytes:
    return store.require(key).arrays["model"]


def _whole(extractor: bytes, store: Store, key: str, notes: Json) -> bytes:
    """The classifier with the steps before it, so that it takes raw input."""
    return joined([extractor, _model(store, key)], notes)


def _configured(dataset: DatasetRecord, experiment: Experiment) -> DatasetRecord:
    keys = ("config", "source", "features", "split", "sizes", "tuning", "seed")
    settings = {key: getattr(experiment, key) for key in keys} | {
        "source": experiment.source or None
    }
    credit = [f"Data: {experiment.credit}"] if experiment.credit else []
    return replace(
        dataset,
        title=experiment.title or experiment.name,
        metric=experiment.tuning.metric,
        notes=[*experiment.notes, *dataset.notes, *credit],
        published=experiment.published,
        highlight=experiment.highlight,
        study_methods=experiment.study_methods,
        settings=as_json(settings) | dataset.settings,
    )
