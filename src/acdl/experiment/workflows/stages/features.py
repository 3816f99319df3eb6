"""Split the data, and extract features. The test labels go where only `evaluate` looks."""

from acdl._utils.files import writable_cache
from acdl.experiment.features.feature_store import write_labels
from acdl.experiment.features.splitting import divide
from acdl.experiment.keys import extraction_code
from acdl.experiment.layout import Place
from acdl.experiment.store import Store
from acdl.experiment.workflows.stages.plans import is_forced, planned


def main(place: Place) -> None:
    with planned(place, "features") as plan:
        if plan.against:  # imported only then, since it brings in pandas
            from acdl.experiment.workflows.against import problem_of

            problem = problem_of(plan.experiment, plan.against)
        else:
            problem = divide(plan.experiment)
        store = Store(place.output("features"), writable_cache("features"), afresh=is_forced())
        features = problem.features(store, verbose=True)
        features.write(store)
        code = extraction_code(plan.experiment.features)
        plan.write_inputs(place.store("features"), [code], [features.reads])
        write_labels(Store(place.output("labels")), problem.describe(features), problem.records)
