"""Where a fit begins: the taming and the first projection, chosen on held-out rows."""

from dataclasses import dataclass, replace

import numpy as np

from acdl._numerics.linalg import squared_norms
from acdl._progress import progress
from acdl._types import Array
from acdl.models.plus.metric import Frame
from acdl.models.plus.path import MOST_ROWS, axes_wanted
from acdl.models.plus.plan import PLENTY, Request
from acdl.models.plus.sample import Distinct, Sample
from acdl.models.plus.scaling import Taming
from acdl.models.plus.scoring import Judge
from acdl.models.plus.shrinking import clustered, with_fitted_votes
from acdl.models.plus.teacher import MOST_COLUMNS

_SHRINKAGES = (0.9, 1.0, 0.5, 0.1, 0.01)
_PROBE_ROWS = 4000
_PROBE_ATOMS = 100
_EUCLIDEAN_AXES = 128
_UNSEEN_SHARE = 0.75  # all of the way would add the left-out fits' noise
_MARGINS = (0.003, 0.01)  # of the Brier score


@dataclass(frozen=True)
class Start:
    taming: Taming
    evenly: bool  # whether the columns' spreads within classes are evened out
    shrinkage: float
    n_axes: int
    moves_rows: bool

    def tamed(self, rows: Array, distinct: Distinct) -> tuple[Sample, Array]:
        """The distinct rows, tamed and centred, and their mean."""
        cells = self.taming(rows, distinct.sources)
        mean = cells.mean(axis=0, dtype=np.float64).astype(np.float32)
        cells -= mean
        return Sample(cells, distinct.labels, distinct.weights), mean

    def on(self, data: Sample, frame: Frame) -> tuple[Sample, Array]:
        """The rows to learn from, and the first projection."""
        axes = frame.projection(self.shrinkage, self.n_axes)
        if not self.moves_rows:
            return data, axes
        data = frame.unseen(data, self.shrinkage, _UNSEEN_SHARE)
        return data, axes / (float(squared_norms(data.rows @ axes).mean()) ** 0.5 or 1.0)


def is_short_of_rows(n_rows: int, n_features: int) -> bool:
    return n_rows < PLENTY and n_features > max(n_rows / 2, MOST_COLUMNS)


def choose_start(
    rows: Array,
    distinct: Distinct,
    folds: list[tuple[Array, Array]],
    judge: Judge,
    request: Request,
) -> tuple[Start, list[Frame]]:
    """Also gives each fold's frame.

    Each candidate is judged by the better of a large and a small untuned dictionary.
    """
    kinds = _kinds(rows, distinct, request.whiten)
    if not folds:
        return kinds[0], []
    n_classes = int(distinct.labels.max()) + 1
    sizes = sorted({n_classes, max(min(request.sizes[0], _PROBE_ATOMS), n_classes)})

    def probe(part: Sample, axes: Array, held: Array, size: int) -> Array:
        part, plain = replace(part, rows=part.rows @ axes), np.eye(axes.shape[1], dtype="f")
        model = with_fitted_votes(clustered(part, plain, size, request.seed), part)
        return model.scores(held @ axes)

    options, losses = [], []
    for kind in progress(kinds, "start", request.verbose):
        data = kind.tamed(rows, distinct)[0]
        frames = [Frame.fit(data.take(train), kind.evenly) for train, _ in folds]
        parts = [data.take(train).thinned(_PROBE_ROWS) for train, _ in folds]
        held = [data.rows[out] for _, out in folds]
        del data
        for shrinkage in _SHRINKAGES if request.whiten else (1.0,):
            start = replace(kind, shrinkage=shrinkage)
            begun = list(map(start.on, parts, frames))
            verdicts = [
                judge([probe(*one, new, size) for one, new in zip(begun, held, strict=True)])
                for size in sizes
            ]
            options.append((start, frames))
            losses.append(min(verdicts, key=judge.loss).losses)
    return options[judge.first_as_good(losses, *_MARGINS)]


def _kinds(rows: Array, distinct: Distinct, whiten: bool) -> list[Start]:
    """The ways to scale the columns, from the likeliest."""
    n_rows, n_features = len(distinct.sources), rows.shape[1]
    some = rows[distinct.sources[:: -(-n_rows // MOST_ROWS)]]
    if not whiten:
        return [Start(Taming.all_columns(some), False, 1.0, _EUCLIDEAN_AXES, False)]
    n_axes = axes_wanted(n_rows, int(distinct.labels.max()) + 1)
    each = Start(Taming.each_column(some), False, 1.0, n_axes, is_short_of_rows(n_rows, n_features))
    others = [replace(each, taming=Taming.all_columns(some)), replace(each, evenly=True)]
    return others if n_features > MOST_COLUMNS else [each, *others]
