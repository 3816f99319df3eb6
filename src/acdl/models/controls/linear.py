"""Linear controls. With one atom per class, a dictionary is close to one of these."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from acdl._numerics.kmeans import group_means
from acdl._numerics.linalg import solve_ridge
from acdl._numerics.scaling import centre_and_units
from acdl._utils.checks import check_fractions, check_positive, unless
from acdl._utils.errors import UsageError
from acdl._utils.stored import BIASES, Stored
from acdl._utils.types import Array
from acdl.models.base import ScoreClassifier
from acdl.models.weights import WeightedRows


def both_classes(weights: Array, biases: Array) -> tuple[Array, Array]:
    """Return weights and biases for every class. Of two, scikit-learn keeps the second's lead."""
    signs = np.array([-0.5, 0.5]) if len(weights) == 1 else np.ones(1)
    return signs[:, None] * weights, signs * biases


class _Linear(ScoreClassifier):
    _stored = {"coef_": Stored("classes features", scores=True), "intercept_": BIASES}

    def _set_fitted(self, weights: Array, biases: Array, centre: Array, units: Array) -> None:
        self.coef_ = weights.astype(np.float64) / units
        self.intercept_ = biases - self.coef_ @ centre

    def _score_classes(self, X: Array) -> Array:
        return X @ self.coef_.T + self.intercept_


class Logistic(_Linear):
    """Multinomial logistic regression. `C` is for rows of unit mean square."""

    _checks = {"C": unless(np.inf, otherwise=check_positive)}  # infinity means no penalty

    def __init__(self, *, C: float = 100.0, per_column: bool = False) -> None:
        self.C = C
        self.per_column = per_column

    def _fit(self, data: WeightedRows) -> None:
        from sklearn.linear_model import LogisticRegression

        centre, units = centre_and_units(data.X, self.per_column)
        # Under a weak penalty the gradient is tiny long before the weights have settled.
        fitted = LogisticRegression(max_iter=5000, tol=1e-8)
        has_alpha = "alpha" in fitted.get_params()  # it replaces C from scikit-learn 1.10
        fitted.set_params(**({"alpha": 1 / self.C} if has_alpha else {"C": self.C}))
        # Validation judges a fit that stopped early like any other.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            fitted.fit((data.X - centre) / units, data.y)
        self._set_fitted(*both_classes(fitted.coef_, fitted.intercept_), centre, units)


class ShrinkageLDA(_Linear):
    """Linear discriminant analysis with the within-class covariance (1−s)Σ + s·mean(diag Σ)·I."""

    _checks = {"shrinkage": check_fractions}

    def __init__(self, *, shrinkage: float = 0.1, per_column: bool = False) -> None:
        self.shrinkage = shrinkage
        self.per_column = per_column

    def memory_needed(self, n_rows: int, n_features: int, n_classes: int) -> int:
        return 32 * min(n_rows, n_features) ** 2

    def _fit(self, data: WeightedRows) -> None:
        X = data.X
        y = data.y
        centre, units = centre_and_units(X, self.per_column)
        scatter = (X - centre).astype(np.float64, copy=False) / units
        means = group_means(scatter, y, len(self.classes_))
        scatter -= means[y]
        ridge = self.shrinkage * (float(np.vdot(scatter, scatter)) / scatter.size or 1.0)
        scatter *= ((1 - self.shrinkage) / len(X)) ** 0.5
        if len(X) < X.shape[1]:  # by Woodbury's identity
            explained = solve_ridge(scatter @ scatter.T, scatter @ means.T, ridge).T @ scatter
            weights = (means - explained) / ridge
        else:
            weights = solve_ridge(scatter.T @ scatter, means.T, ridge).T
        biases = np.log(np.bincount(y) / len(X)) - (weights * means).sum(axis=1) / 2
        self._set_fitted(weights, biases, centre, units)


class LargestOutput(_Linear):
    """A network's own decision, where the features are its scores for the sorted classes."""

    def _fit(self, data: WeightedRows) -> None:
        n_classes = len(self.classes_)
        if data.X.shape[1] != n_classes:
            raise UsageError(
                f"This control needs a network's outputs, one for each of the {n_classes} "
                f"classes, but there are {data.X.shape[1]} features."
            )
        self.coef_ = np.eye(n_classes)
        self.intercept_ = np.zeros(n_classes)

    def count_numbers(self) -> int:
        return 0
