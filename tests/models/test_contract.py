"""One contract for every estimator on rows of numbers."""

import functools
import pickle
import re

import joblib
import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, blobs
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import datasets
from sklearn.base import clone, is_classifier
from sklearn.ensemble import BaggingClassifier
from sklearn.model_selection import ParameterGrid
from sklearn.utils.estimator_checks import parametrize_with_checks

import acdl
from acdl.features import SparsePCASelector
from acdl.models.baselines.base import Baseline
from acdl.models.controls.svm import RbfSVM

pytestmark = pytest.mark.slow

DEFAULTS = [
    acdl.ACDLClassifier(random_state=0),
    acdl.PaperACDL(init="exact", epsilon=0.9, radius=1.0),
    acdl.ACDLPlusClassifier(random_state=0),
    acdl.KSVDClassifier(random_state=0),
    acdl.DKSVDClassifier(random_state=0),
    acdl.LCKSVDClassifier(random_state=0),
    acdl.SDLClassifier(),
    acdl.FDDLClassifier(),
    acdl.COPARClassifier(),
    acdl.SRCClassifier(),
    acdl.DLSIClassifier(),
    acdl.LRSDLClassifier(),
    acdl.DPLClassifier(),
    acdl.GMLVQClassifier(random_state=0),
    acdl.ProtoNNClassifier(max_iter=100, random_state=0),
    acdl.LCCClassifier(random_state=0),
    acdl.LocalCoordinateCoding(random_state=0),
]
# They take other paths through the numerics, but the same through scikit-learn's interface.
VARIANTS = [
    acdl.LCKSVDClassifier(variant=1, random_state=0),
    acdl.FDDLClassifier(rule="local"),
    acdl.COPARClassifier(rule="local"),
    acdl.LCCClassifier(adaptor="euclidean", solver="batch", random_state=0),
]
ESTIMATORS = DEFAULTS + VARIANTS
CLASSIFIERS = list(filter(is_classifier, ESTIMATORS))
SIZED = [one for one in CLASSIFIERS if "n_components" in one.get_params()]
# These need an atom for each class.
PER_CLASS = [
    acdl.LCKSVDClassifier(),
    acdl.FDDLClassifier(),
    acdl.COPARClassifier(n_shared=0),
    acdl.DLSIClassifier(),
    acdl.LRSDLClassifier(n_shared=0),
    acdl.DPLClassifier(),
    acdl.GMLVQClassifier(),
    acdl.ProtoNNClassifier(max_iter=100),
]
ONE_ATOM_CHECKS = [
    "check_dont_overwrite_parameters",
    "check_fit2d_1feature",
    "check_fit2d_predict1d",
    "check_methods_sample_order_invariance",
    "check_methods_subset_invariance",
]


def each(estimators):
    return pytest.mark.parametrize("estimator", estimators, ids=repr)


def quick(estimator):
    """Return a copy. ACDL and ACDL+ get a size, which spares the search over sizes."""
    is_sized = getattr(estimator, "n_components", None) == "auto"
    return clone(estimator).set_params(**{"n_components": 10} if is_sized else {})


def quickest(estimator):
    """Return a copy for checks of the interface. ACDL+ then does without its many steps."""
    is_tuned = isinstance(estimator, acdl.ACDLPlusClassifier)
    return quick(estimator).set_params(**{"tune": False} if is_tuned else {})


@functools.cache
def on_blobs(estimator):
    return quick(estimator).fit(*blobs())


@pytest.fixture(scope="module")
def on_digits(digits):
    """Return a function that fits each estimator on the digits once."""
    return functools.cache(lambda estimator: quick(estimator).fit(*digits[:2]))


def expected_failures(estimator):
    failures = {}
    if isinstance(estimator, acdl.PaperACDL):
        reason = "A class of almost no weight keeps its atoms, and the rows nearest to them."
        failures["check_class_weight_classifiers"] = reason
    if not isinstance(
        estimator, (*map(type, PER_CLASS), acdl.ACDLPlusClassifier, acdl.ACDLClassifier)
    ):
        return failures
    return failures | dict.fromkeys(
        ONE_ATOM_CHECKS, "It asks for one atom, and each class needs its own."
    )


@parametrize_with_checks(
    [*map(quickest, DEFAULTS), SparsePCASelector()], expected_failed_checks=expected_failures
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@each([one for one in CLASSIFIERS if not isinstance(one, acdl.ACDLPlusClassifier)])
def test_single_precision_far_from_the_origin_gives_doubles_answer(estimator, digits):
    X, y, X_test, _ = digits
    single, double = (
        quick(estimator).fit((X + 10_000).astype(kind), y).predict((X_test + 10_000).astype(kind))
        for kind in (np.float32, np.float64)
    )
    assert np.mean(single == double) >= 0.95


@each([one for one in ESTIMATORS if "max_iter" in one.get_params()])
def test_iterative_methods_keep_their_history(estimator):
    objective = on_blobs(estimator).history_["objective"]
    assert len(objective) > 0
    assert np.isfinite(objective).all()


@pytest.mark.parametrize(
    ("estimator", "grid"),
    [
        (
            acdl.FDDLClassifier(10, standardize=False),
            {"rule": ["global", "local"], "gamma": [0.02, 0.3], "beta": [0.05, 1]},
        ),
        (acdl.FDDLClassifier(10), {"rule": ["auto", "global", "local"], "gamma": [0.02, 0.3]}),
        (
            acdl.LRSDLClassifier(12, rule="global", standardize=False),
            {"mean_weight": [0, 1], "gamma": [0.02, 0.3]},
        ),
        (
            acdl.COPARClassifier(12, standardize=False),
            {"rule": ["global", "local"], "gamma": [0.02, 0.3]},
        ),
        (acdl.SDLClassifier(12, standardize=False), {"n_nonzero": [1, 5]}),
        (RbfSVM(), {"C": [1, 10], "gamma": [1, 3], "whiten": [None, 0.5]}),
    ],
    ids=lambda value: type(value).__name__,
)
def test_sharing_work_across_a_grid_changes_no_model(estimator, grid, digits):
    X, y, X_test, _ = digits
    points = list(ParameterGrid(grid))
    for point, shared in zip(points, estimator._fit_grid(X, y, points), strict=True):
        alone = clone(estimator).set_params(**point).fit(X, y)
        assert_array_equal(shared.decision_function(X_test), alone.decision_function(X_test))


@pytest.mark.parametrize("name", [name for name in acdl.__all__ if name.endswith("Classifier")])
@pytest.mark.parametrize(
    ("data", "least"), [("wine", 0.85), ("breast_cancer", 0.85), ("iris", 0.85), ("digits", 0.88)]
)
def test_no_arguments_give_a_sensible_accuracy_on_raw_data(name, data, least):
    X, y = getattr(datasets, f"load_{data}")(return_X_y=True)
    model, scores = getattr(acdl, name)(), []
    model.set_params(**{"random_state": 0} if "random_state" in model.get_params() else {})
    for seed in range(3 if data == "iris" else 1):  # one split of 150 rows is too noisy
        order = np.random.default_rng(seed).permutation(len(X))[:900]
        train, test = order[::2], order[1::2]
        scores.append(model.fit(X[train], y[train]).score(X[test], y[test]))
    assert np.mean(scores) >= least


@each([one for one in CLASSIFIERS if isinstance(one, Baseline)])
def test_automatic_standardising_costs_pixels_little_and_mends_mixed_units(
    estimator, digits, on_digits
):
    X, y, X_test, y_test = digits
    plain = clone(estimator).set_params(standardize=False)
    raw = plain.fit(X, y).score(X_test, y_test)
    assert on_digits(estimator).score(X_test, y_test) > raw - 0.03
    for column in (np.random.default_rng(0).normal(0, 1e4, (500, 1)), np.full((500, 1), 1e9)):
        model = clone(estimator).fit(np.hstack([X, column[:200]]), y)
        assert model.score(np.hstack([X_test, column[200:]]), y_test) > 0.85


@each(CLASSIFIERS)
def test_labels_come_back_as_given(estimator):
    X, y = blobs()
    for names in (np.array(["007", "é", "NA"]), np.array([1, 5, 70])):
        assert np.mean(quickest(estimator).fit(X, names[y]).predict(X) == names[y]) > 0.9


@each(CLASSIFIERS)
def test_sorted_rows_do_as_well_as_shuffled(estimator, digits, on_digits):
    X, y, *test = digits
    order = np.argsort(y, kind="stable")
    shuffled = on_digits(estimator).score(*test)
    assert shuffled > 0.85
    model = quick(estimator).fit(X[order], y[order])
    assert model.score(*test) == pytest.approx(shuffled, abs=0.06)


@each(CLASSIFIERS)
def test_the_features_scale_changes_no_prediction(estimator, digits, on_digits):
    X, y, X_test, _ = digits
    expected = on_digits(estimator).predict(X_test)
    for scale in (100, 0.01):
        found = quick(estimator).fit(scale * X, y).predict(scale * X_test)
        assert np.mean(found == expected) >= 0.99


@each(ESTIMATORS)
def test_degenerate_rows_give_finite_results(estimator):
    X, y = blobs()
    X[:, 4], X[30:], X[0] = 7, X[:30], 0
    model = quick(estimator).fit(X, y)
    assert np.isfinite(model.components_).all()
    assert np.isfinite(model.transform(X)).all()
    if is_classifier(model):
        assert np.isfinite(model.decision_function(X)).all()
        assert model.score(X, y) > 0.85


@each(CLASSIFIERS)
@pytest.mark.parametrize("rows", [np.ones((6, 3)), np.eye(2)], ids=["identical", "one per class"])
def test_the_least_data_still_fit(estimator, rows):
    model = clone(estimator).fit(rows, np.arange(len(rows)) % 2)
    assert np.isfinite(model.decision_function(rows + 1)).all()


@each(CLASSIFIERS)
def test_any_kind_of_array_is_accepted_and_left_unchanged(estimator, tmp_path):
    X, y = blobs()
    X = (3 * X).round()
    np.save(tmp_path / "rows.npy", X)
    kinds = [np.load(tmp_path / "rows.npy", mmap_mode="r"), np.asfortranarray(X)]
    kinds += [np.repeat(X, 2, axis=1)[:, ::2], X.astype(int), X.astype(np.float32)]
    for given in [*kinds, pd.DataFrame(X, columns=list("abcdef"))]:
        assert quickest(estimator).fit(given, y).score(given, y) > 0.9
        assert_array_equal(given, X)


@each(ESTIMATORS)
def test_a_row_alone_is_coded_as_in_a_batch(estimator, digits, on_digits):
    test = digits[2]
    model = on_digits(estimator)
    alone = np.vstack([model.transform(row[None]) for row in test[:10]])
    assert_allclose(alone, model.transform(test)[:10], atol=1e-6)
    assert alone.shape[1] == model.n_components_ == len(model.components_)


@each(SIZED)
def test_one_atom_per_class_works(estimator, digits):
    X, y, *test = digits
    model = clone(estimator).set_params(n_components=5)
    if "n_nonzero" in model.get_params():
        model.set_params(n_nonzero=30)
    assert model.fit(X, y).n_components_ == 5
    assert model.score(*test) > 0.7


@each(SIZED)
def test_more_atoms_than_samples_are_capped_with_a_warning(estimator):
    X, y = blobs(5)
    with pytest.warns(UserWarning, match="capped"):
        model = clone(estimator).set_params(n_components=90).fit(X, y)
    assert model.n_components_ <= 20
    assert model.score(X, y) > 0.9


@each(PER_CLASS)
def test_a_small_class_is_named_with_both_numbers(estimator):
    X, y = blobs(20, n_classes=2)
    kept = (y == 0) | (np.arange(40) < 10)
    with pytest.warns(UserWarning, match="class 'rare' has 5 samples for 10 atoms"):
        model = clone(estimator).set_params(n_components=20)
        model.fit(X[kept], np.array(["common", "rare"])[y[kept]])
    assert model.n_components_ <= 15


@each([*PER_CLASS, acdl.ACDLPlusClassifier(), acdl.ACDLClassifier()])
def test_fewer_atoms_than_classes_is_refused_with_both_numbers(estimator):
    with pytest.raises(ValueError, match=r"n_components=2 .* 3 classes"):
        clone(estimator).set_params(n_components=2).fit(*blobs())


@each(
    [
        acdl.KSVDClassifier(8, random_state=0),
        acdl.SDLClassifier(8),
        acdl.LCCClassifier(8),
        acdl.ACDLPlusClassifier(8),
    ]
)
def test_unused_atoms_are_not_counted(estimator):
    X, y = np.tile(np.eye(3), (10, 1)), np.tile(np.arange(3), 10)
    model = clone(estimator).fit(X, y)
    assert model.n_components_ == 3
    assert model.transform(X).any(axis=0).all()


def test_transform_uses_the_models_own_penalty(digits):
    X, y, X_test, _ = digits
    units = X_test / np.linalg.norm(X_test, axis=1, keepdims=True)
    model = acdl.FDDLClassifier(gamma=0.3).fit(X, y)
    assert_allclose(model.transform(X_test), acdl.lasso_encode(units, model.components_, 0.15))
    codes = acdl.KSVDClassifier(n_nonzero=2).fit(X, y).transform(X_test)
    assert set(np.count_nonzero(codes, axis=1)) == {2}


@each(CLASSIFIERS)
def test_bad_input_names_its_cause(estimator):
    X, y = blobs()
    faults = {
        "NaN": (np.where(X > 4, np.nan, X), y),
        "infinity": (np.where(X > 4, np.inf, X), y),
        "TableEncoder": (pd.DataFrame(X).assign(site="north"), y),
        "one class": (X, 0 * y),
        "0 sample": (X[:0], y[:0]),
    }
    for cause, data in faults.items():
        with pytest.raises(ValueError, match=cause):
            clone(estimator).fit(*data)
    with pytest.raises(ValueError, match="5 features"):
        on_blobs(estimator).predict(X[:, :5])


@each(ESTIMATORS)
def test_round_trips_keep_the_model_and_nothing_is_printed(estimator, tmp_path, capfd):
    X, y = blobs()
    model = quick(estimator).fit(X, y)
    acdl.save(model, tmp_path / "model.acdl")
    joblib.dump(model, tmp_path / "model.joblib")
    loaded = acdl.load(tmp_path / "model.acdl")
    assert vars(loaded).keys() == vars(model).keys() - {"_held_out"}
    assert loaded.get_params() == model.get_params()
    for copy in (loaded, joblib.load(tmp_path / "model.joblib"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(copy.transform(X), model.transform(X))
    assert capfd.readouterr() == ("", "")


@each([*ESTIMATORS, acdl.ACDLClassifier(sum_to_one=False), acdl.SDLClassifier(normalize=False)])
def test_codes_rebuild_rows_in_their_own_units(estimator):
    X, y = datasets.load_wine(return_X_y=True)
    scaling = {"standardize": True} if isinstance(estimator, Baseline) else {}
    model = quick(estimator).set_params(**scaling).fit(X[::2], y[::2])
    others = acdl.GMLVQClassifier | acdl.ProtoNNClassifier | acdl.DPLClassifier
    if isinstance(model, others) or not getattr(model, "sum_to_one", True):
        assert not hasattr(model, "inverse_transform")
        return
    rebuilt = model.inverse_transform(model.transform(X[1::2]))
    errors = (rebuilt - X[1::2]) / X.std(axis=0)
    assert np.mean(errors**2) < 0.9  # the mean row would give 1
    with pytest.raises(ValueError, match="atoms"):
        model.inverse_transform(np.ones((1, model.n_components_ + 1)))


@each([acdl.SRCClassifier(), acdl.KSVDClassifier(random_state=0)])
def test_unit_rows_are_rebuilt_at_a_typical_length(estimator, digits):
    X, y, X_test, _ = digits
    model = clone(estimator).fit(X, y)
    rebuilt = model.inverse_transform(model.transform(X_test))
    assert np.linalg.norm(rebuilt - X_test) < 0.25 * np.linalg.norm(X_test)


WEIGHTED = [estimator for estimator in CLASSIFIERS if "class_weight" in estimator.get_params()]


@each([acdl.ACDLClassifier(), acdl.ACDLPlusClassifier()])
def test_a_third_positional_argument_is_not_taken_for_groups(estimator):
    X, y = blobs()
    with pytest.raises(TypeError, match="positional"):
        clone(estimator).fit(X, y, np.ones(len(X)))


@each(WEIGHTED)
def test_a_weight_of_two_is_a_repeated_row_and_one_of_zero_is_no_row(estimator, digits):
    X, y, X_test, _ = digits
    counts = np.random.default_rng(0).integers(0, 3, len(X)) * (1 + (y == 0))
    repeated = np.repeat(np.arange(len(X)), counts)
    if not hasattr(estimator, "fit_path"):  # those hold out blocks, which follow the rows' order
        repeated = np.random.default_rng(0).permutation(repeated)
    expected = quick(estimator).fit(X[repeated], y[repeated]).decision_function(X_test)
    model = quick(estimator).set_params(class_weight={0: 2})
    model.fit(X, y, sample_weight=counts / (1 + (y == 0)))
    assert_allclose(model.decision_function(X_test), expected, atol=1e-6)


@each([estimator for estimator in WEIGHTED if not isinstance(estimator, acdl.ACDLPlusClassifier)])
def test_a_class_with_no_weight_keeps_its_place_and_changes_no_score(estimator, digits, tmp_path):
    X, y, X_test, _ = digits
    names = np.array(list("abcde"), object)[y]
    has_weight = np.isin(names, list("bde"))
    without = quick(estimator).fit(X[has_weight], names[has_weight])
    acdl.save(quick(estimator).fit(X, names, sample_weight=has_weight), tmp_path / "model")
    model = acdl.load(tmp_path / "model")
    scores = model.decision_function(X_test)
    assert model.classes_.tolist() == list("abcde")
    assert_allclose(scores[:, [1, 3, 4]], without.decision_function(X_test), atol=1e-9)
    assert_array_equal(model.predict(X_test), without.predict(X_test))
    assert np.isfinite(scores).all()


@each(WEIGHTED)
@pytest.mark.parametrize("n_classes", [2, 3])
def test_bagging_works_where_a_bag_lacks_a_class(estimator, n_classes):
    X, y = blobs(n_classes=n_classes)
    kept = (y > 0) | (np.arange(len(X)) == 0)
    bagging = BaggingClassifier(quickest(estimator), 3, random_state=2).fit(X[kept], y[kept])
    bags = zip(bagging.estimators_, bagging.estimators_samples_, strict=True)
    lacking = [model for model, bag in bags if 0 not in bag]
    assert lacking
    assert all(0 not in model.predict(X[y > 0]) for model in lacking)
    assert bagging.decision_function(X).shape == lacking[0].decision_function(X).shape
    assert bagging.score(X[y > 0], y[y > 0]) > 0.9


def test_acdls_whole_path_and_its_held_out_scores_have_the_class_with_no_weight():
    X, y = blobs()
    estimator = acdl.ACDLClassifier(class_weight={0: 0}, random_state=0)
    for _, model in estimator.fit_path(X, y):
        held, scores = model._held_out
        assert_array_equal(model.classes_[scores.argmax(axis=1)], y[held])
        assert_array_equal(model.describe_atoms()["class"], model.classes_[model.atom_classes_])


@each([estimator for estimator in WEIGHTED if not isinstance(estimator, acdl.PaperACDL)])
def test_a_heavy_class_is_predicted_more_often(estimator):
    rng = np.random.default_rng(0)
    y = np.arange(900) % 3
    X = 3 + np.eye(8)[y] + rng.normal(size=(900, 8))
    light, heavy = (
        quick(estimator).set_params(class_weight={0: weight}).fit(X[:300], y[:300])
        for weight in (0.1, 10)
    )
    assert np.mean(heavy.predict(X[300:]) == 0) > np.mean(light.predict(X[300:]) == 0) + 0.05


def test_the_manuals_baseline_learns_and_follows_its_weights(digits):
    [code] = re.findall(r"(?s)```python\n(.*?)```", (ROOT / "docs/extending.md").read_text())
    exec(code, names := {"__name__": "manual"})
    model = names["CentresClassifier"](15, random_state=0)
    assert model.fit(*digits[:2]).score(*digits[2:]) > 0.95
    test_a_weight_of_two_is_a_repeated_row_and_one_of_zero_is_no_row(model, digits)
    test_a_heavy_class_is_predicted_more_often(model)
