"""The pipeline's first stage: from conf/ to one small plan for each later stage."""

import uuid
from dataclasses import replace
from pathlib import Path

from acdl._checks import check_name
from acdl._code import hash_code
from acdl._files import hash_file, hash_path
from acdl.experiment.config.composition import Catalogue, adapted, load_lists
from acdl.experiment.records import write_record
from acdl.experiment.runners.plan import Plan, plan_file
from acdl.experiment.spec import Experiment
from acdl.experiment.store.folders import Folders, file_name, study_folder
from acdl.experiment.store.keys import features_key, training_key

_TOY_METHODS = ["lcksvd2", "acdl_no_s2o", "acdl_no_nn", "acdl"]
_STAGES = hash_file(Path(__file__).with_name("stages.py"))[:16]


def configure(suite: str) -> None:
    lists, catalogue = load_lists(suite), Catalogue()
    for name in lists.compared:
        check_name("data set under `datasets` named", name, lists.all_datasets())

    def experiment_on(dataset: str, methods: list[str], overrides: list[str]) -> Experiment:
        check_name("dataset", dataset, catalogue.options("dataset"))
        configs = catalogue.compose([f"dataset={dataset}", *overrides])
        names = methods + configs.dataset["controls"]
        configs.methods = {
            n: adapted(catalogue.option("method", n), configs.dataset) for n in names
        }
        return configs.as_experiment()

    names, hashes = lists.all_datasets(), _code("runners.study")
    experiments = [experiment_on(name, lists.methods_on(name), lists.overrides) for name in names]
    for experiment in experiments:
        for stage, plan in _plans(experiment, suite).items():
            write_record(plan_file(suite, stage, experiment.name), plan)
            hashes += plan.hashes * (stage in ("features", "train"))
    write_record(plan_file(suite, "study"), Plan(experiments, sorted(set(hashes))))
    across = Plan(experiments, _code("reporting.across"), lists.preface)
    write_record(plan_file(suite, "summary"), across)
    write_record(plan_file(suite, "track"), Plan(experiments))
    toy = experiment_on("toy", _TOY_METHODS, ["dataset.controls=[]"])
    hashes = _code("runners.toy") + [training_key(toy, name) for name in toy.methods]
    write_record(plan_file(suite, "toy"), Plan([toy], hashes))


def _plans(whole: Experiment, suite: str) -> dict[str, Plan]:
    bare = Experiment(whole.name, "", {}, seed=whole.seed)
    extraction = replace(bare, source=whole.source, features=whole.features, split=whole.split)
    training = replace(
        bare,
        methods={name: replace(method, title="") for name, method in whole.methods.items()},
        tuning=whole.tuning,
        sizes=whole.sizes,
        published=[replace(figure, accuracy=0) for figure in whole.published],
    )
    given = (whole.source.options.get(key) for key in ("path", "test") if whole.source)
    paths = [Path(path).expanduser() for path in given if path]
    inputs = [hash_path(path) for path in paths if path.exists()]
    keys = [training_key(whole, name) for name in whole.methods]
    return {
        "features": Plan([extraction], [_STAGES, features_key(whole), *inputs]),
        "train": Plan([training], [_STAGES, *keys, *_retries(whole, suite)]),
        "evaluate": Plan([training], _code("store.results")),
        "report": Plan([whole], _code("reporting.report")),
    }


def _code(module: str) -> list[str]:
    return [_STAGES, hash_code(f"acdl.experiment.{module}")]


def _retries(experiment: Experiment, suite: str) -> list[str]:
    """A new value each time, while a method lacks a fit that the next run may manage."""
    name = experiment.name
    stores = Folders.in_pipeline(suite, name).models, study_folder(suite, name) / "models"
    folders = (store / file_name(method) for store in stores for method in experiment.methods)
    lacking = any((f / "fits.json").exists() and not (f / "key.json").exists() for f in folders)
    return [uuid.uuid4().hex] * lacking
