"""Finished fits in the store."""

import uuid
from dataclasses import dataclass

from acdl.experiment.features.parts import Finished, Predictions, Trained
from acdl.experiment.records import Fit, as_json, as_record
from acdl.experiment.store import Entry, Store


@dataclass(frozen=True)
class TrainedMethod:
    """One method on one data set, before it is scored."""

    entries: list[str]
    plain: list[str]  # those without preprocessing, for comparison
    selectable: list[list[int]]  # by split, the sizes among which its validation chooses
    code: str
    versions: dict[str, str]
    features: str


class Fits:
    """Records and predictions are read once. Models stay in the store until they are wanted."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self._trained: dict[str, Trained] = {}
        self._passing: dict[str, str] = {}
        self.n_new = 0

    @property
    def is_complete(self) -> bool:
        return not self._passing

    def entry(self, key: str) -> str:
        """Where it is kept. No later run can name a fit that is not cacheable."""
        return self._passing.get(key, key)

    def get(self, key: str) -> Trained | None:
        if key not in self._trained and (entry := self.store.get(key)):
            self._trained[key] = finished_in(entry).trained
        return self._trained.get(key)

    def put(self, key: str, finished: Finished) -> None:
        self._trained[key], self.n_new = finished.trained, self.n_new + 1
        if not finished.is_cacheable:
            self._passing[key] = f"{key}-{uuid.uuid4().hex[:8]}"
        arrays = {
            f"{name}-{number}": array
            for number, (_, predictions) in enumerate(finished.trained)
            for name, array in (predictions._asdict() if predictions else {}).items()
        }
        header = [as_json([fit for fit, _ in finished.trained]), finished.suffix]
        entry = Entry(header, arrays | {"model": finished.model})
        self.store.put(self.entry(key), entry, finished.is_cacheable)


def finished_in(entry: Entry) -> Finished:
    (fits, suffix), arrays = entry
    trained: Trained = [
        (fit, Predictions(*(arrays[f"{name}-{number}"] for name in Predictions._fields)))
        if fit.status == "ok"
        else (fit, None)
        for number, fit in enumerate(as_record(list[Fit], fits))
    ]
    return Finished(trained, arrays["model"], suffix)
