import pytest
import yaml
from helpers import ROOT, blobs
from sklearn.base import BaseEstimator, ClassifierMixin

from acdl._files import read_json, write_json
from acdl.datasets.dataset import Dataset
from acdl.experiment.config import composition as config
from acdl.experiment.protocol.building import build_extractor
from acdl.experiment.protocol.tuning import candidates
from acdl.experiment.runners import plan
from acdl.experiment.runners.study import Study


class Threshold(ClassifierMixin, BaseEstimator):
    """A method from outside the package."""

    def __init__(self, level=0.0):
        self.level = level

    def fit(self, X, y):
        self.classes_ = sorted(set(y))
        return self

    def predict(self, X):
        return (X[:, 1] > self.level).astype(int).astype(str)


def small_study(method, folder, n_classes):
    rows, labels = blobs(n_features=n_classes, n_classes=n_classes)
    experiment = config.compose(["dataset=files", "dataset.split.repeats=1", "dataset.sizes=[6]"])
    data = Dataset(abs(rows), labels.astype(str))
    return Study(experiment | {"methods": {"it": method}}, data, folder, folder, folder)


@pytest.mark.parametrize("name", config.options("method"))
def test_every_method_runs_through_the_protocol(name, tmp_path):
    found = small_study(config.load_option("method", name), tmp_path, 3).run("it")
    [headline] = (entry for entry in found if entry.is_headline)
    assert headline.mean("accuracy") > 0.8
    assert all(headline.mean(key) > 0 for key in ("bytes", "fit_seconds", "predict_seconds"))


def test_a_new_method_is_one_class_and_one_config(tmp_path):
    method = {"_target_": f"{__name__}.Threshold", "level": [-9.0, 2.0, 9.0]}
    [entry] = small_study(method, tmp_path, 2).run("it")
    assert entry.rows[0]["settings"] == {"level": 2.0}
    assert entry.mean("accuracy") == 1


@pytest.mark.parametrize("name", config.options("dataset"))
def test_every_data_set_composes_with_its_features_and_methods(name, tmp_path):
    experiment = config.compose([f"dataset={name}", "method=acdl"])
    dataset = experiment["dataset"]
    build_extractor(experiment["features"], 0)
    named = {*dataset["controls"], *(figure["method"] for figure in dataset["published"])}
    assert named <= set(config.options("method"))
    assert set(dataset["settings"]) <= {*config.options("method"), *config.options("features")}
    write_json(tmp_path / "plan.json", plan.report_plan(experiment))
    assert read_json(tmp_path / "plan.json")["title"]


@pytest.mark.parametrize(
    ("overrides", "gamma"),
    [
        (["dataset=digits"], 20),
        (["dataset=scene15"], 5),
        (["dataset=scene15", "method.gamma=20"], 20),
        (["dataset=scene15", "dataset.settings.acdl.gamma=7"], 7),
    ],
)
def test_a_data_set_overrides_a_method_and_the_command_line_both(overrides, gamma):
    method = config.compose(["method=acdl_no_nn", *overrides])["methods"]["acdl_no_nn"]
    assert (method["gamma"], method["nonnegative"]) == (gamma, False)


def test_dictionary_methods_have_equal_tuning_budgets():
    suite = config.load_suite("paper")
    names = ["acdl", *suite["sized"], *suite["unsized"]]
    assert {len(candidates(config.load_option("method", name))) for name in names} == {4}


def test_both_pipelines_have_the_same_stages():
    default, paper = (
        yaml.safe_load((ROOT / f).read_text()) for f in ("dvc.yaml", "paper/dvc.yaml")
    )
    del default["stages"]["toy"], paper["stages"]["map"]
    assert paper["stages"] == default["stages"]
