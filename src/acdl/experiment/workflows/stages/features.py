"""Split the data, and extract features. The test labels go where only `evaluate` looks."""

from acdl._utils.files import writable_cache
from acdl.experiment.features.feature_store import write_labels
from acdl.experiment.features.splitting import divide
from acdl.experiment.store import Store
from acdl.experiment.workflows.stages.plans import Place, is_forced, planned


def main(place: Place) -> None:
    with planned(place, "features") as plan:
        if plan.against:
            from acdl.experiment.metrics.result_files import stored_on
            from acdl.experiment.workflows.against import on_stored_splits

            problem = on_stored_splits(
                stored_on(plan.against, place.dataset), plan.experiment, None
            )
        else:
            problem = divide(plan.experiment)
        store = Store(place.output("features"), writable_cache("features"), afresh=is_forced())
        features = problem.features(store, verbose=True)
        features.write(store)
        write_labels(Store(place.output("labels")), problem.describe(features), problem.records)
