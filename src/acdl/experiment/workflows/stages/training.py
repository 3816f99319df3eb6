"""The stages `acdl` and `baselines`. Each leaves a store of its finished fits."""

from dataclasses import replace

from acdl.experiment.features.feature_store import Features
from acdl.experiment.fitting.scheduling import Schedule, for_command, train_all
from acdl.experiment.layout import Place
from acdl.experiment.records import as_json
from acdl.experiment.store import Entry, Store
from acdl.experiment.workflows.stages.plans import is_forced, planned


def main(place: Place, stage: str) -> None:
    with planned(place, stage) as plan:
        execution = for_command(place.store(stage), afresh=is_forced())
        earlier = Store(place.store("acdl")).require("methods") if stage == "baselines" else None
        features, fits = Features.read(Store(place.output("features"))), execution.fits
        schedule = Schedule(
            plan.experiment, features, fits, earlier.header["sizes"] if earlier else ()
        )
        train_all([schedule], replace(execution, may_fork=True))
        trained = schedule.trained()
        index = {"methods": trained, "sizes": schedule.chosen_sizes()}
        fits.store.put("methods", Entry(as_json(index), {}), is_cacheable=False)
        fits.store.keep_only(
            {"methods", *(key for own in trained.values() for key in own.entries + own.plain)}
        )
        reads = (method.files for method in trained.values())
        plan.write_inputs(place.store(stage), schedule.codes.values(), reads, fits.is_complete)
        print(f"Trained {fits.n_new} new fits.")
