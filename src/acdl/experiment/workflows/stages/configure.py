"""The first stage: from conf/ to a plan for each later stage, and to their lists in dvc.yaml."""

import uuid
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from acdl._utils.code import code_of
from acdl._utils.errors import UsageError
from acdl._utils.files import remove
from acdl._utils.messages import listed
from acdl.experiment.config.composition import Catalogue
from acdl.experiment.config.mistakes import naming
from acdl.experiment.config.project import lasting_root
from acdl.experiment.keys import paths_in
from acdl.experiment.records import write_record
from acdl.experiment.schema import Experiment, Method, Study, extractors
from acdl.experiment.store import Store
from acdl.experiment.workflows.stages.dvc_file import Needs, check_version, write_needs
from acdl.experiment.workflows.stages.plans import TOY_METHODS, TRAINING, Place, StagePlan

if TYPE_CHECKING:
    from acdl.experiment.metrics.results import Results

_FOR_FEATURES = ("name", "source", "download", "expect", "split", "features", "seed")
_FOR_TRAINING = ("name", "sizes", "added_sizes", "highlight", "published", "tuning", "seed")


def main(place: Place, file: Path) -> None:
    check_version(file)
    catalogue = Catalogue()
    study = catalogue.study(place.study)
    needs: dict[str, Needs] = defaultdict(Needs)
    experiments = [catalogue.experiment_in(study, name) for name in study.datasets]
    every = [
        *study.methods,
        *study.variants,
        *(name for own in experiments for name in own.methods),
    ]
    order = list(dict.fromkeys([*filter(every.__contains__, study.highlight), *every]))
    plans = {
        replace(place, dataset=own.name): _plans(
            catalogue, study, replace(own, study_methods=order)
        )
        for own in experiments
    }
    if study.against and not any(own[0].against for own in plans.values()):
        names = [results.name for results in _stored(study.against)]
        raise UsageError(
            f"In {place.study}.yaml: `against: {study.against}` has results on {listed(names)}. "
            "List those that you want under `datasets`."
        )
    plans[place] = [
        StagePlan("report"),
        StagePlan("summary", datasets=study.datasets, preface=study.preface),
    ]
    for own_place, own in plans.items():
        for plan in own:
            inputs = plan.hash_inputs()
            if plan.stage in TRAINING and not _is_complete(own_place.fits(plan.stage)):
                inputs += f"-{uuid.uuid4().hex}"  # a fit was killed or lacked memory: try it again
            write_record(own_place.plan(plan.stage), replace(plan, inputs=inputs))
            needs[plan.stage].add_code(plan.code())
            needs[plan.stage].add(*plan.files())
            needs[plan.stage].add_configs(*_configs(catalogue, study, plan))
        if own_place.dataset:
            needs["features"].add(*paths_in(extractors(own[0].experiment.features)))
            needs["summary"].add(own_place.report / "results", is_output=True)
    for stage in TRAINING if study.methods else ():
        needs[stage].add_configs(catalogue.file(place.study), key="methods")
    needs["toy"] = _toy_needs(catalogue)
    for kind in ("settings", "metrics", "curves"):
        for path in Path("data", kind, place.study).glob("*"):
            if path.stem not in (
                *study.datasets,
                "report",
                "summary",
            ):  # of a data set that is gone
                remove(path)
    if lasting_root().samefile("."):  # the copy for an experiment lacks an editable acdl's source
        write_needs(file, needs)


def _plans(catalogue: Catalogue, study: Study, whole: Experiment) -> list[StagePlan]:
    dataset, against = whole.name, None
    for stored in _stored(study.against) if study.against else ():
        if stored.name == dataset:
            from acdl.experiment.workflows.against import as_stored, without_stored

            named = {name: whole.methods[name] for name in study.methods_on(dataset)}
            tuning = {"candidates": study.trials, "preprocessing": study.preprocessing}
            given = {key: value for key, value in tuning.items() if value is not None}
            with naming("the study"):
                joining = as_stored(stored, replace(whole, methods=named), catalogue, given)
            whole = replace(without_stored(stored, joining), source=joining.source or whole.source)
            against = study.against

    def only(keys: tuple[str, ...], methods: dict[str, Method]) -> Experiment:
        return Experiment(**{key: getattr(whole, key) for key in keys}, methods=methods)

    automatic = {name: method for name, method in whole.methods.items() if method.chooses_size}
    others = {name: method for name, method in whole.methods.items() if name not in automatic}
    return [
        StagePlan("features", only((*_FOR_FEATURES, "config"), {}), against),
        StagePlan("acdl", only(_FOR_TRAINING, automatic)),
        StagePlan("baselines", only(_FOR_TRAINING, others)),
        StagePlan("evaluate", whole, against),
    ]


def _stored(against: str) -> "list[Results]":
    from acdl.experiment.metrics.result_files import find_results, read_results

    if (folder := find_results(against)).resolve().is_relative_to(Path("reports").resolve()):
        raise UsageError(
            f"`against: {against}` names results that this project writes itself. Copy them out "
            "of reports/, and name the copy."
        )
    return read_results(folder)[0]


def _is_complete(fits: Path) -> bool:
    index = Store(fits).get("methods")
    return index is None or index.header["is_complete"]


def _configs(catalogue: Catalogue, study: Study, plan: StagePlan) -> Iterator[Path]:
    if plan.stage == "features":
        yield from catalogue.files_behind("dataset", plan.experiment.config)
    for name in plan.experiment.methods if plan.stage in TRAINING else ():
        variant = study.variants.get(name)
        yield from catalogue.files_behind("method", variant.of if variant else name)


def _toy_needs(catalogue: Catalogue) -> Needs:
    needs = Needs()
    targets = (catalogue.option("method", name)["_target_"] for name in TOY_METHODS)
    needs.add_code(code_of("acdl.experiment.workflows.stages.toy", *targets))
    needs.add_configs(*catalogue.files_behind("dataset", "toy"))
    for name in TOY_METHODS:
        needs.add_configs(*catalogue.files_behind("method", name))
    return needs
