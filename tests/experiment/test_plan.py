"""`acdl plan`, `acdl verify` and `acdl regenerate`."""

import re
import subprocess
from pathlib import Path

import pandas as pd
import pytest
from helpers import edit, write
from sklearn.datasets import make_blobs

from acdl import load_results

WHOLE = ("configure", "features", "acdl", "baselines", "evaluate", "report", "summary")


def rows(printed):
    return [re.split(r"\s{2,}", line) for line in printed.splitlines()[1:-1]]


def test_a_plan_lists_what_is_stored_and_what_changed_and_trains_nothing(study, acdl):
    edit("conf/pipeline.yaml", "lda]", "lda, sdl]")
    edit("conf/dataset/data.yaml", "controls", "sizes: [3], controls")
    assert rows(printed := acdl("plan"))[2] == ["data", "sdl", "3", "0 of 1", "new"]
    assert "3 fits would be trained." in printed
    assert study() == 3
    assert "nothing would be trained" in acdl("plan")
    edit("mine.py", "::1", "::-1")
    study("configure")  # which forgets the imported module
    edit("conf/dataset/data.yaml", "[3],", "[3, 6], settings: {lda: {shrinkage: 0.3}},")
    mine, lda, small, large = rows(printed := acdl("plan"))
    assert (mine[2], mine[-1]) == ("0 of 1", "changed: mine.py")
    assert lda[-1] == "changed: shrinkage"
    assert small == ["data", "sdl", "3", "1 of 1"]
    assert large[-1] == "new size"
    assert re.search(r"3 fits would be trained. By earlier timings, they take .* s on", printed)
    assert study() == 3


@pytest.mark.usefixtures("mlflow_db", "blank_figures")
@pytest.mark.slow
def test_the_plan_of_a_sweep_counts_the_fits_that_the_sweep_trains(study, acdl):
    sweep = "dataset=data method=sdl method.n_components=3,6 method.purity=0.5"
    acdl(f"run -m {sweep}")
    planned = rows(acdl(f"plan -m {sweep},1"))
    stored = {(row[0].split()[1], row[2]): row[3] for row in planned}
    assert stored == {
        (f"purity={purity}", size): f"{int(purity == '0.5')} of 1"
        for purity in ("0.5", "1")
        for size in "36"
    }


def test_a_plan_runs_no_extractor(study, acdl, here, monkeypatch):
    monkeypatch.setattr("acdl.experiment.features.splitting.extract", None)
    assert "1 fits would be trained" in acdl("plan dataset=data method=lda features=nystroem")


@pytest.mark.usefixtures("blank_figures")
def test_verify_names_the_changed_method_and_regenerate_merges_it_alone(study, acdl, capsys):
    git = ["git", "-c", "user.name=A", "-c", "user.email=a@localhost"]
    for command in (["init"], ["commit", "--allow-empty", "-m", "First"]):
        subprocess.run([*git, *command], check=True, capture_output=True)
    edit("conf/pipeline.yaml", "lda]", "lda, fddl]")
    study(*WHOLE)
    before = load_results("reports/summary/pipeline")
    commit = subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()
    assert {method.commit for method in before.parts[0].methods.values()} == {commit}
    assert "3 of 3 results stand" in acdl("verify")
    edit("mine.py", "::1", "::-1")
    study("configure")
    with pytest.raises(SystemExit, match="1"):
        acdl("verify")
    [command] = re.findall(r"acdl (regenerate.*)", capsys.readouterr().out)
    assert command == "regenerate pipeline --methods mine --datasets data"
    assert "Trained 1 new fits" in acdl(command)
    for folder in ("reports/summary/pipeline", "reports/data"):
        after = load_results(folder)
        assert after.table().mine.item() < 50
        kept = (results.select(methods=["lda", "fddl"]).results for results in (before, after))
        pd.testing.assert_frame_equal(*kept)
    assert f"{after.table().mine.item():.1f}" in Path("reports/data/README.md").read_text()
    assert "Every published result stands" in acdl("verify")


@pytest.mark.usefixtures("blank_figures")
@pytest.mark.slow
def test_regenerating_one_method_leaves_the_table_without_preprocessing_whole(study, acdl, capsys):
    def plain_sizes():
        return load_results("reports/data").parts[0].plain.asked.to_dict()

    methods = "acdl, acdl_plus, sdl], overrides: [dataset.tuning.also_plain=true]"
    edit("conf/pipeline.yaml", "mine, lda]", methods)
    study(*WHOLE)
    whole = plain_sizes()
    assert whole.keys() == {"acdl", "sdl"}
    for method in ("sdl", "acdl_plus", "acdl"):
        printed = acdl(f"regenerate --methods {method}") + capsys.readouterr().err
        assert plain_sizes() == whole
        assert "now has" not in printed


AMPLIFIER = """
import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin

class Amplifier(TransformerMixin, BaseEstimator):
    def __init__(self, rate=1.0):
        self.rate = rate

    def fit(self, X, y=None):
        self.seed_ = hash(self.rate * 1.0)
        return self

    def transform(self, X):
        return X + np.random.default_rng(self.seed_).normal(0, 0.3, X.shape)
"""


@pytest.mark.usefixtures("blank_figures")
def test_verify_allows_for_an_extractor_that_amplifies_rounding(study, acdl):
    X, y = make_blobs(600, centers=[[0, 0], [2, 0]], random_state=0)
    table = pd.DataFrame(X, columns=["a", "b"]).assign(kind=y)
    table[:200].to_csv("data.csv", index=False)
    table[200:].to_csv("test.csv", index=False)
    write("amplifier.py", AMPLIFIER)
    write("conf/features/amplifier.yaml", "{_target_: amplifier.Amplifier, rate: 0.1}")
    edit("conf/pipeline.yaml", "lda]", "lda], overrides: [features=amplifier]")
    study(*WHOLE)
    edit("amplifier.py", "* 1.0", "* 1.0000001")
    study("configure")
    assert re.search(r"lda: \d\d of 400 predictions differ, which rounding", acdl("verify"))
    edit("mine.py", "::1", "::-1")
    study("configure")
    with pytest.raises(SystemExit, match="1"):
        acdl("verify")


@pytest.mark.usefixtures("blank_figures")
@pytest.mark.slow
def test_no_method_is_merged_into_results_on_other_data(study, acdl):
    study(*WHOLE)
    edit("test.csv", ",a,", ",b,")
    with pytest.raises(SystemExit, match=r"other labels.*Regenerate all of its methods"):
        acdl("regenerate --methods lda")
    acdl("regenerate")
    assert load_results("reports/data").table().lda.item() == pytest.approx(200 / 3)
