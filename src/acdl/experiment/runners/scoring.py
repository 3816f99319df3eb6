"""From finished fits and the test labels to a data set's results and its selected models."""

import functools
from collections.abc import Sequence
from dataclasses import replace

from acdl._utils.types import Json
from acdl.experiment.protocol.evaluation import evaluate
from acdl.experiment.protocol.parts import LARGE_EXTRACTOR
from acdl.experiment.records import DatasetRecord, MethodRecord, SplitRecord, as_json
from acdl.experiment.results import KeptModel, Results
from acdl.experiment.schema import Experiment
from acdl.experiment.store.entries import Store
from acdl.experiment.store.features import Features
from acdl.experiment.store.fits import TrainedMethod, finished_in


def results_of(
    experiment: Experiment,
    dataset: DatasetRecord,
    splits: Sequence[SplitRecord],
    features: Features,
    trained: dict[str, TrainedMethod],
    stores: dict[str, Store],
) -> Results:
    methods, units = {}, {}
    for name, method in experiment.methods.items():
        own, config = trained[name], as_json(method.recipe.as_config())
        made_by = experiment.seed, own.code, own.versions, own.features
        methods[name] = MethodRecord(
            method.title, method.role, config, *made_by, method.note, method.variant_of
        )
        finished = ((key, finished_in(stores[name].require(key))) for key in own.entries)
        units[name] = {key: unit._replace(model=unit.model and b"1") for key, unit in finished}
    fits = {name: [f for unit in own.values() for f in unit.trained] for name, own in units.items()}
    table = evaluate(fits, splits, dataset.classes)
    models: dict[str, dict[int, KeptModel]] = {name: {} for name in methods}
    results = Results(_configured(dataset, experiment), methods, table, splits, models)
    for name, asked in results.selected.asked.items():
        store = stores[name]
        for key, unit in units[name].items():
            [(fit, _), *_] = unit.trained
            if (fit.asked or 0) != asked or not unit.model:
                continue
            extracted = features.extracted[features.samples[fit.split].key]
            is_first = fit.split == 0 and name in experiment.highlight
            scaler = None if experiment.methods[name].recipe.scales_columns else extracted.scaler
            if unit.suffix != ".acdl":  # it has its extractor already
                models[name][fit.split] = KeptModel(
                    unit.suffix, functools.partial(_model, store, key)
                )
            elif (extractor := extracted.extractor) is None:
                continue
            elif is_first or len(extractor) <= LARGE_EXTRACTOR:
                read = functools.partial(_whole, [extractor, scaler], store, key, features.notes)
                models[name][fit.split] = KeptModel(unit.suffix, read)
    return results


def _model(store: Store, key: str) -> bytes:
    return store.require(key).arrays["model"]


def _whole(before: list[bytes | None], store: Store, key: str, notes: Json) -> bytes:
    """The classifier with the steps before it, so that it takes raw input."""
    from acdl.storage.files import chained, model_file

    return model_file(chained(*before, _model(store, key)), notes)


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
