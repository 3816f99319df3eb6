"""The accuracy that `fit` prints comes true, also where a file keeps related rows together."""

import re

import numpy as np
import pandas as pd
import pytest
from helpers import blobs
from numpy.testing import assert_array_equal
from scipy.stats import binomtest

from acdl import ACDLPlusClassifier, read_data
from acdl._numerics.folds import related_rows
from acdl.cli.summaries import interval

pytestmark = pytest.mark.slow


def log(seed=0, n_rows=600):
    """Five drifting sensors, and a state that lasts. Neither says anything about the other."""
    rng = np.random.default_rng(seed)
    return rng.normal(size=(n_rows, 5)).cumsum(axis=0), np.arange(n_rows) // 20 % 2


def takes(seed=0):
    """Several takes of each subject, whose class has nothing to do with its values."""
    rng = np.random.default_rng(seed)
    subjects = np.repeat(np.arange(60), rng.integers(3, 8, 60))
    rows = rng.normal(size=(60, 6))[subjects] + rng.normal(0, 0.1, (len(subjects), 6))
    return rows, rng.integers(0, 2, 60)[subjects], subjects


def write(name, rows, labels, **more):
    pd.DataFrame(rows).add_prefix("x").assign(y=labels, **more).to_csv(name, index=False)


def figure(title, printed):
    return float(re.search(rf"{title} accuracy: ([\d.]+)%", printed)[1])


@pytest.mark.parametrize("seed", range(5))
def test_stretches_never_cut_a_subject(seed):
    rows, labels, subjects = takes(seed)
    groups = pd.Series(related_rows(rows, labels))
    assert groups.nunique() == 5
    assert (groups.groupby(subjects).nunique() == 1).all()


def test_one_drifting_column_among_many_relates_the_rows():
    rows, labels = log()
    noise = np.random.default_rng(1).normal(size=(len(rows), 30))
    noise[::7, 3] = np.nan
    groups = related_rows(np.column_stack([noise, rows[:, 0]]), labels.astype(str))
    assert (np.diff(groups) >= 0).all()


def test_every_stretch_of_a_file_sorted_by_class_has_every_class():
    rows, labels = log()[0], np.arange(600) // 200
    assert pd.crosstab(related_rows(rows, labels), labels).to_numpy().min() > 10


@pytest.mark.parametrize("keys", [[], ["y"], [0], ["y", 0]])
def test_independent_rows_stay_random_however_they_are_sorted(keys):
    rows, labels = blobs(200)
    rows[:, 1:] += 3 * rows[:, :1]
    table = pd.DataFrame(rows).assign(y=labels).sort_values(keys)
    assert related_rows(table.drop(columns="y").to_numpy(), table.y.to_numpy()) is None


def test_acdl_plus_validates_on_stretches_unless_given_groups():
    rows, labels, _ = takes()
    model = ACDLPlusClassifier(tune=False, random_state=0)
    assert model.fit(rows, labels).validation_accuracy_ < 0.75
    assert model.fit(rows, labels, groups=np.arange(len(rows))).validation_accuracy_ > 0.9


def test_a_group_for_each_row_changes_nothing_on_independent_rows():
    rows, labels = blobs()
    first, second = (
        ACDLPlusClassifier(tune=False, random_state=0).fit(rows, labels, groups=groups).atoms_
        for groups in (None, np.arange(len(rows)))
    )
    assert_array_equal(first, second)


@pytest.mark.parametrize("method", ["nearest", "acdl_plus --set tune=false"])
def test_a_log_is_promised_what_later_rows_get(method, acdl):
    rows, labels = log(n_rows=1200)
    write("log.csv", rows[:600], labels[:600])
    write("later.csv", rows[600:], labels[600:])
    line = f"fit log.csv --label y --test later.csv --method {method} -o model.acdl"
    printed = acdl(line)
    assert "on 600 samples" in printed
    assert "Held out: 600 rows, in stretches" in printed
    assert figure("Validation", printed) < figure("Test", printed) + 15
    predicted = acdl("predict model.acdl later.csv -o out.csv")
    assert f"Accuracy: {figure('Test', printed)}%" in predicted
    printed = acdl(f"{line} --random-rows")
    assert "rows, at random" in printed
    assert figure("Validation", printed) > figure("Test", printed) + 15


@pytest.mark.parametrize("method", ["acdl", "acdl_plus --set tune=false"])
def test_random_rows_reach_the_fits_behind_the_printed_figure(method, acdl, monkeypatch):
    monkeypatch.setattr("acdl.cli.fit._FEW_ROWS", 5000)
    rng = np.random.default_rng(1)
    labels = np.repeat(rng.integers(0, 2, 25), 40)
    drifting = rng.normal(0, 0.3, (len(labels), 5)).cumsum(axis=0)
    # In stretches only the last sensor helps, so they would choose a smaller model.
    rows = np.column_stack([drifting, rng.normal(labels)])
    order = rng.permutation(len(rows))
    write("log.csv", rows, labels)
    write("shuffled.csv", rows[order], labels[order])
    ordered, shuffled = (
        figure("Validation", acdl(f"fit {given} --label y --method {method} -o model.acdl"))
        for given in ("log.csv --random-rows", "shuffled.csv")
    )
    assert ordered == pytest.approx(shuffled, abs=5)


def test_time_orders_the_rows_and_is_no_feature(acdl):
    rows, labels = log()
    order = np.random.default_rng(0).permutation(len(rows))
    days = pd.date_range("2023-12-25", periods=len(rows))
    write("log.csv", rows[order], labels[order], day=days[order], fold=order % 3)
    data = read_data("log.csv", "y", time="day", fold_column="fold")
    assert_array_equal(data.inputs, rows)
    assert data.folds.tolist() == [*"012"] * 200
    printed = acdl("fit log.csv --label y --time day --ignore fold --method lda -o model.acdl")
    assert "in stretches of 'day'" in printed


@pytest.mark.parametrize("n_right", [0, 17, 40])
def test_the_interval_of_independent_rows_is_wilsons(n_right):
    expected = binomtest(n_right, 40).proportion_ci(method="wilson")
    assert interval(np.arange(40) < n_right) == pytest.approx(tuple(expected))


def test_the_interval_of_grouped_rows_covers_the_truth():
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(8), 50)
    samples = (rng.random(400) < rng.beta(3, 2, 8)[groups] for _ in range(300))
    bounds = np.array([interval(is_right, groups) for is_right in samples])
    assert 0.91 < np.mean((bounds[:, 0] < 0.6) & (bounds[:, 1] > 0.6)) < 0.99


def test_a_method_whose_settings_are_all_fixed_is_still_validated(acdl):
    write("data.csv", *blobs())
    printed = acdl("fit data.csv --label y --method logistic --set C=1 --set per_column=true -o m")
    assert figure("Validation", printed) == 100
