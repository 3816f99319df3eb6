"""Split the data, and extract features. The test labels go where only `evaluate` looks."""

from acdl._utils.files import writable_cache
from acdl.experiment.runners.features import divide
from acdl.experiment.stages.plans import Place, is_forced, planned
from acdl.experiment.store.entries import Store
from acdl.experiment.store.labels import write_labels


def main(place: Place) -> None:
    with planned(place, "features") as plan:
        if plan.against:
            from acdl.experiment.runners.against import on_stored_splits
            from acdl.experiment.store.results import stored_on

            problem = on_stored_splits(
                stored_on(plan.against, place.dataset), plan.experiment, None
            )
        else:
            problem = divide(plan.experiment)
        store = Store(place.output("features"), writable_cache("features"), afresh=is_forced())
        features = problem.features(store, verbose=True)
        features.write(store)
        write_labels(Store(place.output("labels")), problem.describe(features), problem.records)
