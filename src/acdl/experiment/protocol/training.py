"""Training one method on every split and size. It leaves model files and `fits.json`."""

import statistics
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from acdl._files import atomic, read_json, write_json
from acdl._progress import progress
from acdl._types import Settings
from acdl.experiment.protocol.building import build
from acdl.experiment.protocol.memory import check_memory
from acdl.experiment.protocol.parts import Part, training_parts
from acdl.experiment.protocol.sizing import is_sized, sizes_of
from acdl.experiment.protocol.tuning import candidates, choose, fit
from acdl.models.sizes import SizeError, SizeWarning
from acdl.storage.files import write_model


def train(plan: Settings, features: Path, target: Path, acdl_size: int | None = None) -> None:
    """Split number i uses the seed `plan["seed"] + i`."""
    n_splits = read_json(features / "about.json")["n_splits"]
    fits: list[Settings] = []
    with atomic(target) as folder:
        folder.mkdir()
        for split, part in enumerate(
            progress(training_parts(features), target.name, True, n_splits)
        ):
            for model, record in _fits(plan, part, plan["seed"] + split, acdl_size):
                record = {"split": split, "asked": None, "on_path": False, "note": ""} | record
                if model is not None:
                    record["size"] = (
                        len(model.components_) if hasattr(model, "components_") else None
                    )
                    record["file"] = f"{len(fits):03}.acdl"
                    write_model(model, folder / record["file"], {})
                fits.append(record)
        write_json(folder / "fits.json", fits)
        # In a file of its own, so that methods trained at this size rerun only if it changes.
        own = [fit["size"] for fit in fits if fit["asked"] is None and fit.get("size")]
        write_json(folder / "size.json", statistics.median_low(own) if own else None)


def _fits(
    plan: Settings, part: Part, seed: int, acdl_size: int | None
) -> Iterator[tuple[Any, Settings]]:
    method, limits = plan["method"], plan["tuning"]
    n_classes = len(set(part.labels))
    sized = is_sized(method)
    grid = candidates(method | {"n_components": None} if sized else method, limits["candidates"])
    for size in sizes_of(plan, n_classes, acdl_size) if sized else [None]:
        settings = method | {"n_components": size} if sized else method
        point, validation = grid[0], None
        try:
            check_memory(settings | point, part.rows, n_classes)
            if len(grid) > 1:
                point, validation = choose(settings, grid, part, seed)
            best = settings | point
            record = {"asked": size, "settings": point, "validation": validation}
            for model, details in _timed_fits(best, part, seed):
                yield model, record | details
        except (SizeError, MemoryError) as error:
            yield None, {"asked": size, "note": str(error)}
            continue
        if size and limits["up_to"] and size >= limits["up_to"]:
            grid = [point]


def _timed_fits(method: Settings, part: Part, seed: int) -> Iterator[tuple[Any, Settings]]:
    """The fitted model and, from a method that chooses its size along a path, those it passed."""
    model, start = build(method, seed), time.perf_counter()
    if is_sized(method) or not hasattr(model, "fit_path"):
        with warnings.catch_warnings(record=True, action="always", category=SizeWarning) as caught:
            model = fit(method, part, seed)
        note = " ".join(dict.fromkeys(str(warning.message) for warning in caught))
        yield model, {"fit_seconds": time.perf_counter() - start, "note": note}
        return
    for size, step in model.fit_path(part.rows, part.labels, part.groups):
        accuracy = step.validation_accuracy_
        record = {"validation": accuracy if accuracy >= 0 else None}
        if step is model:
            yield step, record | {"fit_seconds": time.perf_counter() - start}
        yield step, record | {"asked": size, "on_path": True}
