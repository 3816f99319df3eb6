"""Where a fit begins: the scaling and the first projection, chosen on held-out rows."""

from dataclasses import dataclass, replace

import numpy as np

from acdl._numerics.folds import Pairs
from acdl._numerics.linalg import squared_norms
from acdl._utils.progress import progress
from acdl._utils.types import Array
from acdl.models.acdl_plus import plan as constants
from acdl.models.acdl_plus.metric import Frame
from acdl.models.acdl_plus.plan import Plan
from acdl.models.acdl_plus.sample import Distinct, Sample
from acdl.models.acdl_plus.scaling import Scaling
from acdl.models.acdl_plus.scoring import Scorer
from acdl.models.acdl_plus.shrinking import clustered, with_fitted_coefs


@dataclass(frozen=True)
class Start:
    scaling: Scaling
    evenly: bool  # whether the columns' spreads within classes are evened out
    shrinkage: float = 1.0

    def scaled(self, rows: Array, distinct: Distinct) -> tuple[Sample, Array]:
        """The distinct rows, scaled and centred, and their mean."""
        cells = self.scaling(rows, distinct.sources)
        mean = cells.mean(axis=0, dtype=np.float64).astype(np.float32)
        cells -= mean
        return Sample(cells, distinct.labels, distinct.weights), mean

    def on(self, data: Sample, frame: Frame, plan: Plan) -> tuple[Sample, Array]:
        """The rows to learn from, and the first projection."""
        axes = frame.projection(self.shrinkage, plan.n_axes)
        if not plan.moves_rows:
            return data, axes
        data = frame.unseen(data, self.shrinkage, constants.UNSEEN_SHARE)
        return data, axes / (float(squared_norms(data.rows @ axes).mean()) ** 0.5 or 1.0)


def choose_start(
    rows: Array,
    distinct: Distinct,
    folds: Pairs,
    scorer: Scorer,
    plan: Plan,
    seed: int,
    verbose: bool,
) -> tuple[Start, list[Frame]]:
    """Also gives each fold's frame. A candidate scores as the better of two untuned models."""
    some = rows[distinct.sources[:: -(-len(distinct.sources) // constants.CLUSTERED_ROWS)]]
    each, common = Scaling.candidates(some)
    kinds = [
        Start(common if name == "common" else each, name == "evened") for name in plan.scalings
    ]
    if not folds:
        return kinds[0], []
    n_classes = int(distinct.labels.max()) + 1
    sizes = sorted({n_classes, max(min(plan.sizes[0], constants.PROBE_ATOMS), n_classes)})

    def probe(part: Sample, axes: Array, held: Array, size: int) -> Array:
        part, plain = replace(part, rows=part.rows @ axes), np.eye(axes.shape[1], dtype="f")
        return with_fitted_coefs(clustered(part, plain, size, seed), part).scores(held @ axes)

    options, losses = [], []
    for kind in progress(kinds, "start", verbose):
        data = kind.scaled(rows, distinct)[0]
        frames = [Frame.fit(data.take(train), kind.evenly) for train, _ in folds]
        parts = [data.take(train).thinned(constants.PROBE_ROWS) for train, _ in folds]
        held = [data.rows[out] for _, out in folds]
        del data
        for shrinkage in plan.shrinkages:
            start = replace(kind, shrinkage=shrinkage)
            begun = [start.on(*one, plan) for one in zip(parts, frames, strict=True)]
            scores = [
                scorer([probe(*one, new, size) for one, new in zip(begun, held, strict=True)])
                for size in sizes
            ]
            options.append((start, frames))
            losses.append(min(scores, key=scorer.loss).losses)
    return options[scorer.first_as_good(losses, *constants.START_MARGINS)]
