"""Class priors, for methods whose scores ignore how rare a class is."""

from collections.abc import Collection

import numpy as np
from numpy.typing import ArrayLike

from acdl._utils.stored import Stored
from acdl._utils.types import Array, Settings
from acdl.models.base import ScoreClassifier
from acdl.models.metrics import first_unless_beaten
from acdl.models.weights import WeightedRows

_JUDGED_ROWS = 1000
_CLEAR_MARGIN = 2.5  # standard errors
_NEAR_PERFECT = 0.1  # times the errors of predicting the largest class
_UNEVEN = 1.2  # times as much weight in the largest class as in the smallest


class PriorClassifier(ScoreClassifier):
    """A classifier that adds w·log(a class's share) to its score, if its `priors` is true."""

    _stored = {
        "prior_weight_": Stored("", predicts=False, since=4),
        "log_priors_": Stored("classes", predicts=False, scores=True, since=4),
    }

    priors = False

    def _protocol_params(
        self, metric: str, preprocessing: str | list[str] | None, tuned: Collection[str]
    ) -> Settings:
        params = super()._protocol_params(metric, preprocessing, tuned)
        if self.priors and metric != "accuracy" and "priors" not in tuned:
            params["priors"] = False  # the other metrics weigh all classes alike
        return params

    def _after_fit(self, data: WeightedRows) -> None:
        self._fit_priors(data)
        super()._after_fit(data)

    def _fit_priors(self, data: WeightedRows) -> None:
        """Choose the w that scores best on the training rows, or 0 unless that clearly gains."""
        totals = np.bincount(data.y, data.weights)
        self.prior_weight_ = 0.0
        self.log_priors_ = np.log(totals / totals.sum())
        if not self.priors or totals.max() < _UNEVEN * totals.min():
            return
        data = data.subsample(_JUDGED_ROWS)
        scores = self._scores_for_priors(data)
        unit = float(np.ptp(scores, axis=1).max() / np.ptp(self.log_priors_))
        options = [0.0, *unit * np.geomspace(1e-4, 1.01, 60)]
        guesses = np.array([(scores + w * self.log_priors_).argmax(axis=1) for w in options])
        hits = data.weights.astype(np.float64) * (guesses == data.y)
        errors = data.weights.sum() - hits.sum(axis=1)  # the last option predicts the largest class
        # Rows that are fitted this well have margins that new rows lack, and so bear too large a w.
        is_near_perfect = errors[0] < _NEAR_PERFECT * errors[-1]
        best = 0 if is_near_perfect else first_unless_beaten(hits, margin=1)
        # A model that hardly beats the largest class on its own rows would lose to it on new ones.
        is_weak = errors[best] > errors[-1] / 2
        if is_weak and not first_unless_beaten(hits[[-1, best]], _CLEAR_MARGIN):
            best = -1
        self.prior_weight_ = float(options[best])

    def _scores_for_priors(self, data: WeightedRows) -> Array:
        return self._score_classes(self._as_floats(data.X))

    def _scores(self, X: ArrayLike) -> Array:
        scores = super()._scores(X)
        return scores + self.prior_weight_ * self.log_priors_ if self.prior_weight_ else scores

    def count_numbers(self) -> int:
        return super().count_numbers() + (len(self.classes_) - 1) * bool(self.prior_weight_)
