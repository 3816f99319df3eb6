"""The stages `acdl` and `baselines`. Each leaves a store of its finished fits."""

from dataclasses import replace

from acdl.experiment.features.feature_store import Features
from acdl.experiment.fitting.scheduling import Schedule, for_command, train_all
from acdl.experiment.fitting.workers import held_resources
from acdl.experiment.layout import METHODS_ENTRY, Place
from acdl.experiment.records import as_json
from acdl.experiment.store import Entry, Store
from acdl.experiment.workflows.stages.plans import is_forced, planned

# Any other library needs a fresh process, whose environment limits it to one thread.
_FORKING_LIBRARIES = {"llvmlite", "numba", "numpy", "pandas", "scipy", "sklearn"}


def main(place: Place, stage: str) -> None:
    with planned(place, stage) as plan:
        execution = for_command(place.store(stage), afresh=is_forced())
        fits = execution.fits
        chosen_sizes = []
        if stage == "baselines":
            chosen_sizes = Store(place.store("acdl")).require(METHODS_ENTRY).header["sizes"]
        features = Features.read(Store(place.output("features")), for_training=True)
        resources = held_resources()
        schedule = Schedule(plan.experiment, features, fits, chosen_sizes)
        # That imported the user's methods, which may have started threads or opened files.
        may_fork = held_resources() == resources and all(
            code.packages <= _FORKING_LIBRARIES for code in schedule.codes.values()
        )
        train_all([schedule], replace(execution, may_fork=may_fork))

        trained = schedule.trained()
        index = {"methods": trained, "sizes": schedule.chosen_sizes()}
        fits.store.put(METHODS_ENTRY, Entry(as_json(index), {}), is_cacheable=False)
        entries = [key for method in trained.values() for key in method.entries + method.plain]
        fits.store.keep_only({METHODS_ENTRY, *entries})
        reads = (method.files for method in trained.values())
        plan.write_inputs(place.store(stage), schedule.codes.values(), reads, fits.is_complete)
        print(f"Trained {fits.n_new} new fits.")
