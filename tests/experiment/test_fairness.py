"""Each claim of a fair protocol, by simulation or against an independent answer."""

import re
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import blobs
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import subspace_angles
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.dummy import DummyClassifier
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

import acdl as library
from acdl import ACDLPlusClassifier, compare
from acdl._numerics.duplicates import duplicate_rows
from acdl._numerics.folds import make_folds
from acdl.datasets.dataset import Dataset
from acdl.datasets.splits import make_partitions
from acdl.experiment.config.composition import Catalogue
from acdl.experiment.config.requests import Request, named_methods
from acdl.experiment.features.extraction import needs_labels
from acdl.experiment.features.split import Split
from acdl.experiment.features.splitting import divide
from acdl.experiment.fitting.fitter import Fitter
from acdl.experiment.fitting.scheduling import Execution
from acdl.experiment.schema import Recipe, Step, Tuning
from acdl.experiment.workflows.runner import run
from acdl.features import SparsePCASelector
from acdl.models import preprocessing
from acdl.models.preprocessing import WithinClasses
from acdl.models.sizes import SizeWarning

pytestmark = pytest.mark.slow


def noise(seed, n_rows=60, n_columns=5):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(n_rows, n_columns)), rng.permutation(n_rows) % 2


def skewed(seed=0):
    """The classes differ across a direction in which all rows vary greatly."""
    rng, labels = np.random.default_rng(seed), np.arange(240) % 3
    rows = (
        rng.normal(0, 0.3, (240, 8))
        + np.eye(8)[labels]
        + 2.5 * rng.normal(size=(240, 2)) @ rng.normal(size=(2, 8))
    )
    return rows, labels


def results_of(methods, data, *assignments, **request):
    data = Dataset.from_arrays(*data)
    asked = Request(named_methods(methods), assignments=list(assignments), **request)
    return run([divide(asked.experiment_on("data", data), data)], Execution())[0]


def test_whitening_is_the_inverse_root_of_the_shrunk_scatter():
    rows, labels = skewed()
    within = rows - np.array([rows[labels == c].mean(axis=0) for c in range(3)])[labels]
    scatter = within.T @ within
    shrunk = scatter / 2 + np.trace(scatter) / 16 * np.eye(8)
    centred, ours = rows - rows.mean(axis=0), WithinClasses().fit_transform(rows, labels)
    expected = centred @ np.linalg.solve(shrunk, centred.T)
    np.testing.assert_allclose(
        ours @ ours.T / (ours**2).sum(), expected / np.trace(expected), atol=1e-9
    )
    lda = LinearDiscriminantAnalysis(solver="eigen", shrinkage=0.5).fit(rows, labels)
    axes = WithinClasses(discriminant=True).fit(rows, labels).projection_
    assert subspace_angles(axes, (lda.coef_[1:] - lda.coef_[0]).T).max() < 1e-6


@pytest.mark.usefixtures("blank_figures")
def test_a_baseline_gets_what_acdl_gets_and_pays_for_it(here):
    given = [("tuning.also_plain", True), ("split.random_rows", True)]
    results = results_of(["acdl", "lcksvd2"], skewed(), *given, sizes=[6])
    assert results.selected.accuracy.min() > 0.85
    plain = results.plain.accuracy["lcksvd2"]
    assert plain < results.selected.accuracy["lcksvd2"] - 0.05
    assert "none" not in results.selected.preprocessing["lcksvd2"]
    library.Comparison([results]).save("out")
    assert re.search(
        rf"LC-KSVD2 \|.* {100 * plain:.1f} ± ", (here / "out/preprocessing.md").read_text()
    )
    none, whitened, standard = (
        results_of(["ksvd"], skewed(), ("tuning.preprocessing", name), sizes=[6]).fits.numbers[0]
        for name in ("none", "whiten", "standardize")
    )
    # Whitening adds the atoms' triangle of coordinates, and an offset for each of the six axes.
    assert (whitened - none, standard - none) == (6 * 7 // 2 + 6, 2 * 8)


def test_the_choice_of_preprocessing_costs_no_rule_and_no_size_its_best(digits):
    """The discriminant axes suit FDDL's first rule and few atoms, but not its other and many."""
    free, plain = (
        results_of(["fddl"], digits[:2], ("tuning.preprocessing", name), sizes=[5, 10, 40]).fits
        for name in ("auto", "none")
    )
    assert (
        free.groupby("asked").validation.mean() > plain.groupby("asked").validation.mean() - 0.01
    ).all()


def test_one_setting_fixes_the_preprocessing_of_all():
    fits = results_of(
        ["acdl", "sdl", "kmeans"], skewed(), ("tuning.preprocessing", "none"), sizes=[6]
    ).fits
    assert set(fits.preprocessing) == {"none"}


def test_a_preprocessing_that_a_method_refuses_is_passed_over():
    rows, labels = blobs()
    assert set(compare([MultinomialNB()], (abs(rows), labels)).results.preprocessing) == {"none"}


def test_the_choice_of_preprocessing_respects_the_groups():
    """Unscaled, the large column finds a row's own subject, and says nothing of a new one."""
    rng, subjects = np.random.default_rng(0), np.repeat(np.arange(40), 6)
    rows = np.column_stack(
        [1000 * rng.permutation(40)[subjects], subjects % 2 + rng.normal(0, 0.2, 240)]
    )
    results = compare([KNeighborsClassifier(1)], (rows, subjects % 2, subjects)).results
    assert results.accuracy.min() > 0.85


def test_each_folds_transform_is_fitted_once_for_all_methods(monkeypatch):
    fitted, damp = [], preprocessing.shrinkage_whitening
    monkeypatch.setattr(
        preprocessing,
        "shrinkage_whitening",
        lambda rows, *rest: fitted.append(rows.tobytes()) or damp(rows, *rest),
    )
    compare(["ksvd", "sdl", "dksvd"], skewed(), sizes=[6], repeats=1)
    assert 5 <= len(fitted) == len(set(fitted))


def test_labels_of_noise_validate_at_chance_on_wide_data():
    """Fitted once on all training rows, the discriminant axes would validate near 100%."""
    results = compare(
        {"m": (KNeighborsClassifier(), {"preprocessing": "discriminant"})}, noise(0, 200, 500)
    ).results
    assert set(results.preprocessing) == {"discriminant"}
    assert results.validation.mean() == pytest.approx(0.5, abs=0.08)


@pytest.mark.parametrize("name", ["whiten", "discriminant"])
def test_a_fixed_rotation_never_sees_the_labels_that_acdl_validates_on(name):
    methods = {"acdl": "acdl", "acdl_plus": ("acdl_plus", {"tune": False})}
    given = ("tuning.preprocessing", name)
    selected = results_of(methods, noise(0, 120, 200), given, split={"repeats": 1}).selected
    assert list(selected.preprocessing) == [name, "learned"]
    assert selected.validation.max() < 0.7


def test_a_number_of_folds_keeps_copies_together():
    rows, labels = (np.repeat(values, 3, axis=0) for values in noise(0, 80))
    assert compare([KNeighborsClassifier(1)], (rows, labels), cv=5).results.accuracy.mean() < 0.65


class Mine(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        return self


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        ("sklearn.feature_selection.SelectKBest", True),
        (f"{__name__}.Mine", True),
        ("sklearn.decomposition.PCA", False),
        ("acdl.features.SpatialPyramid", False),
    ],
)
def test_an_extractor_that_may_read_labels_counts_as_one_that_does(target, expected):
    assert needs_labels({"_target_": target}) is expected


@pytest.mark.parametrize("setting", [("tuning.preprocessing", "none"), ("tuning.candidates", 2)])
def test_results_under_other_rules_do_not_share_a_table(setting):
    plain, other = results_of(["lda"], blobs()), results_of(["logistic"], blobs(), setting)
    with pytest.raises(ValueError, match=setting[0]):
        plain.joined(other)


class FromFile(DummyClassifier):
    def __init__(self, file=None):
        self.file = file

    def fit(self, X, y):
        self.classes_, self.answer_ = np.unique(y), int(Path(self.file).read_text())
        return self

    def predict(self, X):
        return np.full(len(X), self.answer_)

    predict_proba = property()


@pytest.mark.usefixtures("untracked", "blank_figures")
def test_a_file_that_a_methods_setting_names_is_part_of_its_key(acdl):
    pd.DataFrame({"x": np.arange(60) % 7, "y": np.arange(60) % 4 // 3}).to_csv("t.csv", index=False)
    name, scores = f"{__name__}.FromFile", []
    for answer in "01":
        Path("answer").write_text(answer)
        given = f"--methods {name} --set {name}.file=answer --repeats 1 --random-rows"
        acdl(f"compare t.csv --label y {given} -o out{answer}")
        scores.append(library.load_results(f"out{answer}").results.accuracy[0])
    assert scores[0] > 0.7 > 0.3 > scores[1]


class Lucky(DummyClassifier):
    """Each setting guesses at random, but always alike for one row."""

    def __init__(self, n_components=None, luck=0):
        self.n_components, self.luck = n_components, luck

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        return self.classes_[
            (np.sin(1e3 * (X[:, 0] + 9) * (1 + self.luck + (self.n_components or 0))) > 0) * 1
        ]

    predict_proba = property()


@pytest.mark.parametrize(
    "grid",
    [
        {"n_components": list(range(1, 9))},
        {"luck": list(range(8))},
        {"luck": "interval(0.0,9.0)"},
    ],
)
def test_labels_of_noise_score_at_chance_by_every_search(grid, monkeypatch):
    """Chosen by the mean over these splits, the best of eight would score about 58%."""
    monkeypatch.setattr("acdl.experiment.fitting.unit._skops_file", lambda *_: None)
    methods = {"lucky": (Lucky(), {"n_components": [1], "preprocessing": "none"} | grid)}
    datasets = [Dataset.from_arrays(*noise(seed)) for seed in range(12)]
    request = Request(named_methods(methods), assignments=[("tuning.candidates", 8)])
    experiment = request.experiment_on("data", datasets[0])
    problems = [divide(replace(experiment, seed=seed), data) for seed, data in enumerate(datasets)]
    scores = [
        results.selected.iloc[0][["accuracy", "validation"]]
        for results in run(problems, Execution())
    ]
    for column in np.array(scores, float).T:
        assert column.mean() == pytest.approx(0.5, abs=2.5 * column.std() / len(column) ** 0.5)


@pytest.mark.usefixtures("mlflow_db", "blank_figures")
def test_a_sweeps_best_is_the_mean_of_each_splits_own_choice(acdl):
    rows, labels = noise(0)
    pd.DataFrame(rows).add_prefix("x").assign(y=labels).to_csv("noise.csv", index=False)
    data = "dataset=files dataset.source.path=noise.csv dataset.source.label=y"
    printed = acdl(f"run -m hydra.sweep.dir=out {data} method=kmeans method.n_components=2,9,20")
    runs = pd.read_csv("out/runs.csv")
    best = runs.loc[runs.groupby("split")["validation %"].idxmax()]
    assert list(runs.index[runs.best]) == sorted(best.index)
    assert re.search(rf"{best['accuracy %'].mean():.1f} ± .*the best", printed)


def test_what_fit_prints_is_chance_on_noise_however_many_settings_it_tried():
    recipe = Recipe(Step(Lucky()), [{"luck": luck} for luck in range(30)], preprocessing="none")
    scores = []
    for seed in range(30):
        rows, labels = noise(seed)
        folds = make_folds(rows, labels, np.random.RandomState(seed)).pairs
        fitter = Fitter(recipe, Split(rows, labels, rows[:0], folds=folds), Tuning(), seed)
        trial = fitter.best()
        scores.append([trial.model.score(rows, labels), trial.fit.validation])
    luckiest, printed = np.mean(scores, axis=0)
    assert luckiest > 0.6
    assert printed == pytest.approx(0.5, abs=0.03)


def test_a_budget_buys_every_method_as_many_trials_and_a_refused_one_is_no_score():
    methods = {"ksvd": "ksvd", "fddl": ("fddl", {"n_components": "range(1,7)"})}
    data = Dataset.from_arrays(*blobs())
    request = Request(
        named_methods(methods),
        assignments=[("tuning.candidates", 9)],
        sizes=[6],
        split={"repeats": 1},
    )
    execution = Execution()
    results = run([divide(request.experiment_on("data", data), data)], execution)[0]
    ksvd, fddl = (unit.fit.trials for unit in execution.fits._finished.values())
    assert (4 + len(ksvd), len(fddl)) == (9, 9)
    assert all(
        (trial["validation"] is None) == (trial["params"]["n_components"] < 3) for trial in fddl
    )
    assert results.selected["size"]["fddl"] >= 3


def test_a_row_does_not_depend_on_its_rivals(digits):
    def row(*rivals):
        results = compare(["ksvd", *rivals], digits, sizes=[2, 3], repeats=1).results
        return results.query("method == 'ksvd'").set_index("asked")[
            ["headline", "accuracy", "validation"]
        ]

    alone, beside = row(), row("acdl")
    assert beside.validation.idxmax() not in alone.index
    pd.testing.assert_frame_equal(beside.loc[alone.index], alone)


def test_a_size_at_the_end_of_its_grid_gets_a_note(digits):
    table = compare(["ksvd"], digits, sizes=[1, 2, 30], repeats=1, features="none").tabulate(
        "table"
    )
    assert "the size at an end of the grid" in repr(table)


@pytest.mark.parametrize("name", ["acdl", "acdl_plus"])
def test_acdl_validates_on_the_protocols_folds(name):
    rows, labels = blobs()
    folds = [(np.arange(9, 60), np.arange(9))]
    recipe = Catalogue().method(name, {"settings": {}}).recipe
    trial = Fitter(recipe, Split(rows, labels, rows[:0], folds=folds), Tuning(), 0).best()
    assert sorted(trial.model._held_out[0]) == list(range(9))


def test_an_extractor_that_learns_from_labels_never_sees_the_validation_rows(monkeypatch):
    seen, fit = set(), SparsePCASelector.fit
    monkeypatch.setattr(
        SparsePCASelector, "fit", lambda self, X, y: seen.update(X[:, 0]) or fit(self, X, y)
    )
    rows, labels = blobs()
    data = Dataset.from_arrays(rows := abs(rows), labels)
    request = Request(named_methods(["lda"]), features="sparse_pca", split={"repeats": 1})
    problem = divide(request.experiment_on("data", data), data)
    [(train, held)], values = (
        problem.features().splits[0].folds,
        rows[problem.partitions[0].train, 0],
    )
    assert seen == set(values[train])
    assert len(held)


@pytest.mark.parametrize("sample", [None, 80, 10])
def test_repeats_on_one_training_set_leave_an_extractor_most_of_it(sample, monkeypatch):
    seen, fit = [], SparsePCASelector.fit
    monkeypatch.setattr(
        SparsePCASelector, "fit", lambda self, X, y: seen.append(len(X)) or fit(self, X, y)
    )
    rows, labels = np.random.default_rng(0).random((140, 6)), np.arange(140) % 2
    data = Dataset(rows, labels, is_test=np.arange(140) >= 100)
    split = {"repeats": 5, "sample": sample}
    request = Request(named_methods(["lda"]), features="sparse_pca", split=split)
    assert len(divide(request.experiment_on("data", data), data).features().splits) == 5
    assert min(seen) >= 80
    assert len(seen) == (1 if sample == 10 else 5)


@pytest.mark.parametrize("name", ["FDDL", "DLSI", "LRSDL", "COPAR", "DPL"])
def test_no_residual_rule_falls_below_the_majority_class(name, here):
    rng = np.random.default_rng(0)
    labels = (rng.random(1600) < 0.15) * 1
    rows = rng.normal(size=(1600, 9)) + 0.4 * labels[:, None]
    kind, majority = getattr(library, f"{name}Classifier"), 1 - labels[600:].mean()
    plain, ours = (kind(priors=on).fit(rows[:600], labels[:600]) for on in (False, True))
    assert plain.score(rows[600:], labels[600:]) < majority - 0.1
    library.save(ours, "model")
    assert library.load("model").score(rows[600:], labels[600:]) > majority - 0.01


def test_a_few_training_errors_do_not_decide_the_priors():
    """Each rare class's atom lies on its own rows, whose margins new rows will not have."""
    rng = np.random.default_rng(0)
    labels = np.tile(np.repeat(range(30), [60] + [6] * 29), 2)
    rows = 0.3 * rng.normal(size=(30, 300))[labels] + rng.normal(size=(468, 300))
    rows[:3] = 0.5 * rows[:3] + 0.5 * rows[[60, 66, 72]]
    plain, ours = (
        library.FDDLClassifier(30, priors=on, standardize=False).fit(rows[:234], labels[:234])
        for on in (False, True)
    )
    assert plain.score(rows[:234], labels[:234]) < 1
    assert ours.score(rows[234:], labels[234:]) >= plain.score(rows[234:], labels[234:])


def few_kinds(seed, n_rows):
    rng = np.random.default_rng(seed)
    kinds = rng.integers(0, [4, 3], (n_rows, 2))
    is_yes = np.random.default_rng(0).random((4, 3)) < 0.4
    return kinds, is_yes[*kinds.T] ^ (rng.random(n_rows) < 0.1)


def test_rows_that_are_equal_by_nature_are_learned_as_a_tree_learns_them():
    (train, labels), (test, truth) = few_kinds(1, 500), few_kinds(2, 2000)
    train, test = (np.hstack([np.eye(4)[X[:, 0]], np.eye(3)[X[:, 1]]]) for X in (train, test))
    tree = DecisionTreeClassifier().fit(train, labels).score(test, truth)
    assert ACDLPlusClassifier(random_state=0).fit(train, labels).score(test, truth) > tree - 0.01
    assert (duplicate_rows(train, train[:, 0].astype(int)) == np.arange(500)).all()


@given(st.lists(st.integers(0, 29), min_size=40, max_size=90))
def test_copies_stay_on_one_side_of_every_split_and_fold(sources):
    sources = np.array([*range(30), *sources])
    rows, labels = (values[sources] for values in noise(0, 30))
    splits = make_partitions(Dataset.from_arrays(rows, labels), 0)
    folds = make_folds(rows, labels, np.random.RandomState(0)).pairs
    for train, held in [*folds, *((split.train, split.test) for split in splits)]:
        assert len(train) + len(held) == len(sources)
        assert not set(sources[train]) & set(sources[held])


def test_near_copies_of_pictures_can_be_counted_per_class_or_split_at_random():
    groups = np.arange(60) // 3
    data = Dataset(
        np.arange(60).astype(str),
        (groups % 2).astype(str),
        groups=groups.astype(str),
        found_groups="near copies",
    )
    [counted], [free] = (make_partitions(data, 0, train=4, random_rows=on) for on in (False, True))
    assert (len(counted.train), len(set(groups[counted.train])), len(free.train)) == (24, 8, 8)


class Erratic(KNeighborsClassifier):
    """It learns shifted labels from every start whose seed is below `least_seed`."""

    def __init__(self, least_seed=0, random_state=None):
        super().__init__(1)
        self.least_seed, self.random_state = least_seed, random_state

    def fit(self, X, y):
        return super().fit(X, y if self.random_state >= self.least_seed else np.roll(y, 1))


def fitted(recipe, rows, labels):
    folds = make_folds(rows, labels, np.random.RandomState(0), np.arange(len(labels))).pairs
    return Fitter(recipe, Split(rows, labels, rows, folds=folds), Tuning(), 0).best()


@pytest.mark.parametrize(("least_seed", "kept_seed"), [(0, 0), (1, 1000)])
def test_a_poor_start_gives_way_to_a_better_one(least_seed, kept_seed):
    trial = fitted(Recipe(Step(Erratic(least_seed)), preprocessing="none"), *blobs(80))
    assert trial.model.random_state == kept_seed
    assert trial.model.score(*blobs(seed=1)) == 1


@pytest.mark.parametrize(("n_each", "n_more", "chosen"), [(120, 1, 0), (120, 2, 1), (20, 1, 1)])
def test_a_later_setting_must_win_by_more_than_one_of_many_rows(n_each, n_more, chosen):
    labels = np.repeat([0, 1], [n_each, n_each + n_more])
    grid = [{"constant": 0}, {"constant": 1}]
    recipe = Recipe(Step(DummyClassifier(strategy="constant")), grid, preprocessing="none")
    assert fitted(recipe, noise(0, len(labels))[0], labels).fit.settings == {"constant": chosen}


class ErraticOnAllRows(Erratic):
    """Its final fits learn `n_wrong` wrong labels or more, unless the columns are standardised."""

    def __init__(self, n_wrong=0, random_state=None):
        super().__init__(random_state=random_state)
        self.n_wrong = n_wrong

    def fit(self, X, y):
        is_right = len(X) < 240 or np.allclose(X.std(axis=0), 1, atol=0.01)
        n_wrong = 0 if is_right else self.n_wrong + self.random_state // 100
        return KNeighborsClassifier.fit(self, X, np.r_[y[:n_wrong] + 1, y[n_wrong:]] % 3)


def test_an_erratic_method_also_tries_the_preprocessing_that_validated_alike():
    trial = fitted(Recipe(Step(ErraticOnAllRows(5))), *blobs(80))
    assert trial.fit.preprocessing == "standardize"


@pytest.mark.parametrize(("n_wrong", "n_kept_rows"), [(5, 240), (60, 192)])
def test_a_folds_model_replaces_final_fits_that_all_collapse(n_wrong, n_kept_rows):
    trial = fitted(Recipe(Step(ErraticOnAllRows(n_wrong)), preprocessing="none"), *blobs(80))
    assert trial.model.n_samples_fit_ == n_kept_rows
    assert ("first fold's model" in trial.fit.note) == (n_kept_rows < 240)


class SaysItsRows(ErraticOnAllRows):
    def fit(self, X, y):
        warnings.warn(f"Capped at {len(X)}.", SizeWarning, stacklevel=2)
        return super().fit(X, y)


@pytest.mark.parametrize(("n_wrong", "n_kept_rows"), [(5, 240), (60, 192)])
def test_a_note_describes_only_the_model_that_is_kept(n_wrong, n_kept_rows):
    trial = fitted(Recipe(Step(SaysItsRows(n_wrong)), preprocessing="none"), *blobs(80))
    assert re.findall(r"Capped at (\d+)", trial.fit.note) == [str(n_kept_rows)]
