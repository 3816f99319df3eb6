"""The pipeline's first stage: one small file of resolved settings for each later stage."""

from pathlib import Path

from acdl._checks import check_name
from acdl._code import hash_code
from acdl._files import write_json
from acdl._types import Settings
from acdl.experiment.config import composition as config
from acdl.experiment.runners import plan

_TOY_METHODS = ("lcksvd2", "acdl_no_s2o", "acdl_no_nn", "acdl")


def configure(suite_name: str, target: Path) -> None:
    suite = config.load_suite(suite_name)
    for name in suite["compared"]:
        check_name("data set under `datasets` named", name, suite["datasets"])
    check_name("leading method", "acdl", suite["leading"])
    known: dict[str, Settings] = {}

    def experiment_on(dataset: str, methods: list[str], with_controls: bool) -> Settings:
        check_name("dataset", dataset, config.options("dataset"))
        experiment = config.compose([f"dataset={dataset}"])
        names = methods + experiment["dataset"]["controls"] * with_controls
        known.update({n: config.load_option("method", n) for n in names if n not in known})
        return config.with_methods(experiment, {name: known[name] for name in names})

    experiments = []
    for dataset in suite["datasets"]:
        others = suite["sized"] + suite["unsized"] if dataset in suite["compared"] else []
        experiments.append(experiment_on(dataset, suite["leading"] + others, True))
        for stage, settings in _stage_plans(experiments[-1]).items():
            write_json(target / dataset / f"{stage}.json", settings)
    write_json(target / "track.json", experiments)

    toy = experiment_on("toy", list(_TOY_METHODS), False)
    trainings = [plan.training_plan(toy, name) for name in _TOY_METHODS]
    codes = [
        hash_code("acdl.experiment.runners.toy"),
        *(training["code"] for training in trainings),
    ]
    write_json(target / "toy.json", {"methods": toy["methods"], "seed": toy["seed"], "code": codes})


def _stage_plans(experiment: Settings) -> dict[str, Settings]:
    trainings = {name: plan.training_plan(experiment, name) for name in experiment["methods"]}
    controls = {name: trainings.pop(name) for name in experiment["dataset"]["controls"]}
    return {
        "fetch": plan.fetch_plan(experiment),
        "features": plan.features_plan(experiment),
        **{f"train-{name}": training for name, training in trainings.items()},
        "controls": controls,
        "evaluate": {
            name: plan.evaluation_plan(experiment, name) for name in experiment["methods"]
        },
        "report": plan.report_plan(experiment),
    }
