import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import sqrtm
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier, NearestCentroid
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC

from acdl import load, save
from acdl.models.controls.boosting import Boosting
from acdl.models.controls.histograms import HistogramNeighbour, IntersectionSVM
from acdl.models.controls.linear import LargestOutput, Logistic, ShrinkageLDA
from acdl.models.controls.network import HiddenLayer
from acdl.models.controls.prototypes import KMeansPrototypes, NearestNeighbour
from acdl.models.controls.svm import RbfSVM


@pytest.mark.parametrize(("n_rows", "n_features", "decay"), [(60, 400, 0.0), (300, 20, 2.0)])
def test_logistic_regression_converges_under_a_weak_penalty(n_rows, n_features, decay):
    """Its gradient is tiny on wide rows, and its steps are on columns of unequal scale."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, n_features))
    y = X[:, -4:].argmax(axis=1)
    X = (X - X.mean(axis=0)) / np.arange(1, n_features + 1) ** decay
    X /= np.sqrt(X.var(axis=0).sum())
    exact = LogisticRegression(C=1e4, solver="newton-cg", tol=1e-12).fit(X, y).coef_
    assert np.linalg.norm(Logistic(C=1e4).fit(X, y).coef_ - exact) < 2e-3 * np.linalg.norm(exact)


def intersection(a, b):
    return np.minimum(a[:, None], b).sum(axis=2)


@pytest.mark.parametrize("n_classes", [2, 5])
@pytest.mark.parametrize(
    ("ours", "theirs", "on_frequencies"),
    [
        (Logistic(C=30), LogisticRegression(C=30, tol=1e-8, max_iter=999), False),
        (ShrinkageLDA(shrinkage=0.3), LinearDiscriminantAnalysis("lsqr", 0.3), False),
        (NearestNeighbour(), KNeighborsClassifier(1), False),
        (NearestNeighbour(cosine=True), KNeighborsClassifier(1, metric="cosine"), False),
        (KMeansPrototypes(), NearestCentroid(), False),
        (RbfSVM(C=3, gamma=2), SVC(C=3, gamma=2), False),
        (
            Boosting(min_samples_leaf=5, max_iter=20),
            HistGradientBoostingClassifier(min_samples_leaf=5, max_iter=20),
            False,
        ),
        (
            HiddenLayer(4, alpha=8, max_iter=9, random_state=0),
            make_pipeline(
                FunctionTransformer(lambda x: x * 8**0.5),
                MLPClassifier(4, solver="lbfgs", alpha=8, max_iter=9, random_state=0),
            ),
            False,
        ),
        (HistogramNeighbour(), KNeighborsClassifier(1, p=1), True),
        (IntersectionSVM(C=3), OneVsRestClassifier(SVC(C=3, kernel=intersection)), True),
    ],
    ids=lambda value: type(value).__name__,
)
def test_controls_agree_with_scikit_learn_after_saving(
    ours, theirs, on_frequencies, n_classes, tmp_path
):
    rng = np.random.default_rng(0)
    y = rng.integers(n_classes, size=400)
    X = rng.gamma(2 + 2 * np.eye(8)[y])
    if on_frequencies:
        scaled = X / X.sum(axis=1, keepdims=True)
    else:
        scaled = (X - X[:200].mean(axis=0)) / np.sqrt(X[:200].var(axis=0).sum())
    if isinstance(ours, KMeansPrototypes):
        ours.set_params(n_components=n_classes, priors=False)
    save(ours.fit(X[:200], y[:200]), tmp_path / "model")
    expected = theirs.fit(scaled[:200], y[:200]).predict(scaled[200:])
    assert np.mean(load(tmp_path / "model").predict(X[200:]) == expected) >= 0.995


@pytest.mark.parametrize("n_rows", [30, 200])
def test_whitening_is_that_of_the_shrunk_covariance(n_rows, digits):
    X, y, test = digits[0][:n_rows], digits[1][:n_rows], digits[2]
    scatter = X - np.array([X[y == label].mean(axis=0) for label in y])
    within = scatter.T @ scatter
    root = np.linalg.inv(sqrtm(0.7 * within + 0.3 * within.diagonal().mean() * np.eye(64)))
    gamma = 1 / (X @ root).var(axis=0).sum()
    expected = SVC(C=10, gamma=gamma).fit(X @ root, y).predict(test @ root)
    assert np.mean(RbfSVM(whiten=0.3).fit(X, y).predict(test) == expected) >= 0.995


def test_lda_on_fewer_rows_than_columns_is_that_of_the_shrunk_covariance(digits):
    X, y, test = digits[0][:40], digits[1][:40], digits[2]
    theirs = LinearDiscriminantAnalysis("lsqr", 0.3).fit(X, y)
    ours = ShrinkageLDA(shrinkage=0.3).fit(X, y)
    leads = (np.diff(model.decision_function(test), axis=1) for model in (ours, theirs))
    assert_allclose(*leads, atol=1e-6)


def test_by_the_cosine_a_short_vector_is_not_the_nearest_to_every_row():
    rng, y = np.random.default_rng(0), np.arange(400) % 4
    X = 0.3 * rng.normal(size=(4, 1000))[y] + rng.normal(size=(400, 1000))
    X[0] *= 0.1
    by_distance, by_cosine = (
        NearestNeighbour(cosine=flag).fit(X[:200], y[:200]).score(X[200:], y[200:])
        for flag in (False, True)
    )
    assert by_distance == 0.25
    assert by_cosine > 0.9


@pytest.mark.parametrize("n_atoms", [2, 10, 60])
def test_priors_lift_k_means_to_the_majority_on_uneven_classes(n_atoms):
    rng = np.random.default_rng(0)
    y = (rng.random(2600) < 0.1).astype(int)
    X = rng.normal(size=(2600, 5)) + 0.3 * y[:, None]
    without, with_priors = (
        KMeansPrototypes(n_atoms, priors=priors, random_state=0)
        .fit(X[:600], y[:600])
        .score(X[600:], y[600:])
        for priors in (False, True)
    )
    assert without + 0.1 < np.mean(y[600:] == 0) < with_priors + 0.01


def test_per_column_scaling_ignores_units(digits):
    X, y, X_test, _ = digits
    units = 10 ** np.random.default_rng(0).uniform(-3, 3, 64)
    model = ShrinkageLDA(per_column=True)
    expected = model.fit(X, y).decision_function(X_test)
    assert_allclose(model.fit(X * units, y).decision_function(X_test * units), expected, atol=1e-6)


def test_the_networks_control_takes_the_largest_output():
    model = LargestOutput().fit(np.zeros((3, 3)), ["c", "a", "b"])
    assert_array_equal(model.predict([[0, 2, 1], [5, 2, 1]]), ["b", "a"])


@pytest.mark.parametrize("n_rows", [400, 401])
def test_a_narrow_kernel_on_many_features_does_not_need_classes_of_equal_size(n_rows):
    y = np.arange(800) % 2
    X = np.random.default_rng(0).normal(size=(800, 300)) + 0.3 * y[:, None]
    model = RbfSVM(gamma=30, C=1).fit(X[:n_rows], y[:n_rows])
    assert model.score(X[401:], y[401:]) > 0.9
