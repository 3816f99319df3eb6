"""ACDL with no settings: its coder and its descent against independent answers, and its choices."""

import numpy as np
import pytest
from helpers import blobs
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits, load_wine

from acdl import ACDLClassifier
from acdl.models.acdl.path import Coder, ReductionPath
from acdl.models.acdl.reduction import removal_thresholds
from acdl.models.acdl.search import Candidate, FeatureSpace
from acdl.models.weights import WeightedRows

WINE = load_wine(return_X_y=True)
CODER = Coder(0.1, 0.3, 0.2, True, True)


@pytest.fixture(scope="module")
def path(digits):
    return [model for _, model in ACDLClassifier(random_state=0).fit_path(*digits[:2])]


def test_a_code_minimises_its_cost():
    rng = np.random.default_rng(0)
    X, atoms = rng.normal(size=(5, 3)), rng.normal(size=(8, 3))
    for row, code in zip(X, CODER(X, atoms), strict=True):
        best = minimize(
            lambda x, y=row: (
                np.sum((y - x @ atoms) ** 2) + 0.3 * x @ np.sum((y - atoms) ** 2, 1) + 0.2 * x @ x
            ),
            np.full(8, 1 / 8),
            bounds=[(0, 1)] * 8,
            constraints={"type": "eq", "fun": lambda x: x.sum() - 1},
            tol=1e-12,
        )
        assert_allclose(code, best.x, atol=1e-4)


@pytest.mark.parametrize("n_features", [3, 6])
def test_a_step_gives_the_best_atoms_for_the_codes(n_features):
    rng = np.random.default_rng(0)
    X, start = rng.normal(size=(30, n_features)), rng.normal(size=(4, n_features))
    codes, weights = CODER(X, start), rng.uniform(0.2, 2, (30, 1))

    def cost(flat):
        atoms = flat.reshape(start.shape)
        locality = np.sum(weights * codes * cdist(X, atoms, "sqeuclidean"))
        return (
            np.sum(weights * (X - codes @ atoms) ** 2)
            + 0.3 * locality
            + 0.1 * np.sum((atoms - start) ** 2)
        )

    atoms, _, objective = ReductionPath([4], 1, None, True, 9, 1)._descend(
        WeightedRows(X, None, weights.ravel()), start, CODER
    )
    assert_allclose(atoms.ravel(), minimize(cost, start.ravel()).x, atol=1e-4)
    assert objective == pytest.approx(
        np.sum(weights * (X - codes @ atoms) ** 2) + 0.1 * weights.sum()
    )


def test_an_atom_goes_at_the_epsilon_of_equation_5():
    atoms, weights = np.array([[0.0], [1], [4], [10]]), np.array([[9, 1], [7, 3], [8, 2], [6, 4.0]])
    thresholds = removal_thresholds(atoms, weights, np.zeros(4, int))
    assert_allclose(thresholds, [np.inf, 0.1, np.inf, 0.6])


@pytest.mark.parametrize("seed", range(4))
def test_atoms_of_one_class_alone_yield_in_order_of_index(seed):
    atoms = np.array([[0.0], [1], [4], [10]])
    weights = np.random.default_rng(seed).normal([4.5, 0], 1e-6, (4, 2))
    thresholds = removal_thresholds(atoms, weights, np.zeros(4, int))
    assert_allclose(thresholds, [np.inf, 0.1, 0.3, 0.6])


@pytest.mark.parametrize("n_rows", [60, 200])
def test_rounding_does_not_choose_the_atoms(n_rows):
    X, y = load_digits(return_X_y=True)
    errors = 1e-7 * np.random.default_rng(0).standard_normal((4, n_rows, X.shape[1]))
    first, *others = (
        ACDLClassifier(random_state=0).fit(X[:n_rows] * (1 + error), y[:n_rows]) for error in errors
    )
    for model in others:
        assert model.validation_accuracy_ == first.validation_accuracy_
        assert_allclose(model.decision_function(X), first.decision_function(X), atol=0.01)


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("whiten", [False, True])
def test_the_stored_form_codes_as_training_did(standardize, whiten):
    model = ACDLClassifier(
        5, standardize=standardize, whiten=whiten, locality=0.1, random_state=0
    ).fit(*WINE)
    scaling, points = FeatureSpace.fit(*WINE, Candidate(standardize, whiten, 0.1, False), 3)
    codes = Coder(0.1, 0.1, 0.3, True, True)(points, scaling(model.components_))
    assert_allclose(model.transform(WINE[0]), codes, atol=2e-3)
    assert model.chosen_ == {
        "standardize": standardize,
        "whiten": whiten,
        "locality": 0.1,
        "normalize": False,
    }


def test_one_pass_gives_a_curve_and_keeps_the_smallest_good_size(path, digits):
    model, sizes, accuracy = path[0], path[0].path_["size"], path[0].path_["accuracy"]
    assert len(set(sizes)) >= 6
    assert sorted(one.n_components_ for one in path) == sorted(sizes)
    assert (np.diff(sizes) < 0).all()
    assert (np.diff(model.path_["epsilon"]) >= 0).all()
    margin = max(model.path_["error"][accuracy.argmax()] / 2, 1 / 200)
    assert model.n_components_ == sizes[accuracy >= accuracy.max() - margin - 1e-9].min()
    assert model.validation_accuracy_ == pytest.approx(model.score(*digits[2:]), abs=0.04)
    assert all(one.score(*digits[2:]) > 0.9 for one in path)
    assert all(set(one.atom_classes_) == set(range(5)) for one in path)


def test_units_and_shifts_change_no_prediction():
    X, y = WINE
    other = X * 10.0 ** np.linspace(-4, 4, 13) + 7
    models = [ACDLClassifier(random_state=0).fit(x[::2], y[::2]) for x in (X, other)]
    assert_array_equal(models[0].predict(X), models[1].predict(other))


def test_a_given_epsilon_ends_the_path(digits):
    models = [ACDLClassifier(epsilon=e, random_state=0).fit(*digits[:2]) for e in (0.0, 0.55, 1.0)]
    assert [list(model.path_["epsilon"]) for model in models] == [[0], [0.55], [1]]
    assert 200 == models[0].n_components_ > models[1].n_components_ > models[2].n_components_ == 5


def test_each_ablation_drops_its_own_constraint_alone(digits):
    no_sum, signed = (
        ACDLClassifier(10, **{key: False}, random_state=0).fit(*digits[:2])
        for key in ("sum_to_one", "nonnegative")
    )
    assert no_sum.transform(digits[2]).min() >= 0
    assert np.abs(no_sum.transform(digits[2]).sum(axis=1) - 1).max() > 0.1
    assert signed.transform(digits[2]).min() < 0
    assert_allclose(signed.transform(digits[2]).sum(axis=1), 1)
    assert min(no_sum.score(*digits[2:]), signed.score(*digits[2:])) > 0.9


def test_groups_are_held_out_whole_whether_given_or_seen_in_the_order():
    rng = np.random.default_rng(0)
    groups = np.arange(300) // 10
    X = rng.normal(size=(30, 8))[groups] + rng.normal(0, 0.01, (300, 8))
    y = (np.arange(30) % 2)[groups]
    given, seen, at_random = (
        ACDLClassifier(30, random_state=0).fit(X, y, groups=related).validation_accuracy_
        for related in (groups, None, np.arange(300))
    )
    assert max(given, seen) < 0.75 < 0.9 < at_random


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"n_components": 9, "epsilon": 0.5}, "both set the size"),
        ({"locality": 0.3, "nonnegative": False}, "locality needs"),
        ({"epsilon": "big"}, "epsilon must be"),
        ({"standardize": "no"}, "standardize must be"),
    ],
)
def test_a_setting_that_cannot_be_used_is_refused(settings, message):
    model = ACDLClassifier(**settings)
    with pytest.raises(ValueError, match=message):
        model.fit(*blobs())
    assert not hasattr(model, "classes_")


def test_a_huge_constant_column_changes_no_prediction():
    X, y = blobs()
    small, huge = (np.column_stack([X, np.full(len(X), value)]) for value in (0, 1e200))
    first, second = (ACDLClassifier(random_state=0).fit(features, y) for features in (small, huge))
    np.testing.assert_allclose(first.decision_function(small), second.decision_function(huge))
