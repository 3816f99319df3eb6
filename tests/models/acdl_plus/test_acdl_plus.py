import tracemalloc
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import blobs, finite_differences
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from scipy.special import log_softmax
from sklearn.datasets import make_moons
from sklearn.metrics import balanced_accuracy_score

from acdl import ACDLPlusClassifier
from acdl.experiment.scores import calibration_error
from acdl.models.acdl_plus.dictionary import LOCALITY, RIDGE, LocalCoder
from acdl.models.acdl_plus.gradients import gradients
from acdl.models.acdl_plus.scoring import Scorer

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def moons():
    return ACDLPlusClassifier(random_state=0).fit(*make_moons(600, noise=0.3, random_state=0))


def test_codes_minimise_the_stated_objective():
    X, atoms = np.split(np.random.default_rng(0).normal(size=(11, 4)), [5])
    for row, code in zip(X, LocalCoder(atoms @ atoms.T)(X @ atoms.T), strict=True):

        def cost(x, row=row):
            locality = x @ np.square(row - atoms).sum(axis=1)
            return np.square(row - x @ atoms).sum() + LOCALITY * locality + RIDGE * x @ x

        on_simplex = {"type": "eq", "fun": lambda x: x.sum() - 1}
        best = minimize(
            cost, np.ones(6) / 6, bounds=[(0, 1)] * 6, constraints=on_simplex, tol=1e-13
        )
        assert_allclose(code, best.x, atol=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_gradients_match_finite_differences(seed):
    rng = np.random.default_rng(seed)
    points, atoms, coefs = (
        rng.normal(size=(20, 4)),
        rng.normal(size=(6, 4)),
        rng.normal(size=(6, 3)),
    )
    targets = rng.uniform(0, 1, (20, 3))

    def loss(points, atoms, coefs):
        codes = LocalCoder(atoms @ atoms.T)(points @ atoms.T)
        return -np.sum(targets * log_softmax(codes @ coefs, axis=1))

    expected = (
        finite_differences(lambda one: loss(one, atoms, coefs), points),
        finite_differences(lambda one: loss(points, one, coefs), atoms),
        finite_differences(lambda one: loss(points, atoms, one), coefs),
    )
    found = gradients(*(part.astype(np.float32) for part in (points, atoms, coefs, targets)))
    for slope, y_test in zip(found, expected, strict=True):
        assert np.abs(y_test).max() > 0.1
        assert_allclose(slope, y_test, atol=1e-4)


def test_a_curved_boundary_needs_few_atoms(moons):
    X, y = make_moons(3000, noise=0.3, random_state=1)
    assert moons.score(X, y) > 0.89  # a line reaches 0.85
    assert 2 < moons.n_components_ <= 25
    codes = moons.transform(X)
    assert codes.min() >= 0
    assert_allclose(codes.sum(axis=1), 1)


def test_the_path_holds_the_chosen_size(moons):
    path = moons.path_
    assert (np.diff(path["size"]) < 0).all()
    assert path["bytes"][path["size"] == moons.n_components_] == moons.n_bytes_
    assert path["size"][-1] == 2
    [uncorrected] = path["accuracy"][path["size"] == moons.n_components_]
    assert moons.validation_accuracy_ == pytest.approx(uncorrected, abs=0.02)
    assert_allclose(path["error"], np.sqrt(path["accuracy"] * (1 - path["accuracy"]) / 600), 1e-3)


def test_probabilities_are_calibrated(moons):
    X, y = make_moons(5000, noise=0.3, random_state=1)
    confidence = moons.predict_proba(X).max(axis=1)
    assert calibration_error(confidence, moons.predict(X) == y) < 0.03


def test_shifting_and_scaling_moves_the_atoms_and_no_prediction(digits):
    X, y, X_test, _ = digits
    model = ACDLPlusClassifier(random_state=0).fit(X, y)
    moved = ACDLPlusClassifier(random_state=0).fit(0.001 * X + 500, y)
    assert_array_equal(moved.predict(0.001 * X_test + 500), model.predict(X_test))
    assert_allclose((moved.components_ - 500) / 0.001, model.components_, atol=0.05)


def test_untuned_atoms_lie_near_the_classes_in_the_inputs_units():
    X, y = blobs(100)
    X = X * [1, 10, 100, 1, 1, 1] + 50
    atoms = ACDLPlusClassifier(3, tune=False, random_state=0).fit(X, y).components_
    means = [X[y == label].mean(axis=0) for label in range(3)]
    assert np.abs((atoms - means) / X.std(axis=0)).max() < 0.3


def test_typical_rows_lie_within_the_data_and_belong_to_their_class(digits):
    X, y, *_ = digits
    model = ACDLPlusClassifier(10, random_state=0).fit(X, y)
    assert (X.min(axis=0) <= model.components_).all()
    assert (model.components_ <= X.max(axis=0)).all()
    assert np.mean(model.predict(model.components_) == model.atom_classes_) >= 0.9
    assert_allclose(model.atom_shares_, model.transform(X).mean(axis=0), atol=0.01)


def test_the_folded_attributes_give_the_codes(moons):
    X = make_moons(50, noise=0.3, random_state=1)[0]
    u = (X - moons.centre_) * moons.gain_
    products = (u / np.sqrt(1 + u**2 / 9) - moons.mean_) @ moons.projection_.T
    assert_allclose(LocalCoder(moons.gram_)(products), moons.transform(X), atol=1e-8)


def test_the_path_gives_a_model_at_every_size():
    X, y = blobs()
    model = ACDLPlusClassifier(random_state=0)
    (_, first), *others = model.fit_path(X, y)
    assert first is model
    assert len(others) == len(model.path_["size"]) - 1 > 2
    for size, other in others:
        assert 3 <= other.n_components_ <= size
        assert other.score(X, y) > 0.95


def test_the_metric_rescues_mixed_units():
    X, y = blobs(100)
    X[:, 3:] *= 1e4
    whitened, plain = (
        ACDLPlusClassifier(6, whiten=whiten, random_state=0).fit(X[:150], y[:150])
        for whiten in (True, False)
    )
    assert whitened.score(X[150:], y[150:]) > 0.97
    assert plain.score(X[150:], y[150:]) < 0.6


def test_balanced_weights_serve_a_rare_class():
    rng = np.random.default_rng(0)
    y = (rng.random(4000) < 0.05).astype(int)
    X = rng.normal(size=(4000, 3)) + 0.9 * y[:, None]
    scores = []
    for weight in (None, "balanced"):
        model = ACDLPlusClassifier(4, class_weight=weight, random_state=0).fit(X[:1000], y[:1000])
        scores.append(balanced_accuracy_score(y[1000:], model.predict(X[1000:])))
    assert scores[1] > max(scores[0] + 0.1, 0.72)


def test_a_class_of_one_sample_is_kept():
    X, y = blobs()
    X, y = np.vstack([X, np.full(6, -9)]), np.append(y, 3)
    assert ACDLPlusClassifier(random_state=0).fit(X, y).predict(X[-1:]) == [3]


def test_groups_keep_near_copies_out_of_validation():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(40), 5)
    X, y = rng.normal(size=(40, 50))[groups] + rng.normal(0, 0.01, (200, 50)), groups % 2
    model = ACDLPlusClassifier(20, random_state=0)
    assert model.fit(X, y, groups=np.arange(len(X))).validation_accuracy_ > 0.9
    assert model.fit(X, y, groups=groups).validation_accuracy_ < 0.75


@pytest.mark.parametrize(("n_corrected_hits", "expected"), [(70, 0.95), (62, 0.87), (80, 0.95)])
def test_only_the_net_luck_of_the_start_is_taken_off(n_corrected_hits, expected):
    rows = np.arange(100)
    data = SimpleNamespace(y=np.zeros(100, int), weights=np.ones(100))
    scorer = Scorer(SimpleNamespace(distinct=data, held=rows))
    hits = rows < 95, rows < 70, rows >= 100 - n_corrected_hits
    probabilities = scorer.without_luck(*(np.column_stack([hit, ~hit]) * 1.0 for hit in hits))
    assert probabilities[:, 0].mean() == pytest.approx(expected)


def test_no_matrix_of_rows_by_rows_is_formed():
    X, y = blobs(10_000)
    tracemalloc.start()
    ACDLPlusClassifier(6, tune=False, random_state=0).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(X) ** 2 / 10
