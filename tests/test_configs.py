import re

import pytest
import yaml
from helpers import ROOT, blobs
from hydra.core.config_store import ConfigStore

import acdl
from acdl.datasets.suite import suite_part
from acdl.experiment.config.composition import Catalogue, adapted, load_lists
from acdl.experiment.config.specs import as_method
from acdl.experiment.protocol.building import build
from acdl.experiment.protocol.extraction import extract, load_data
from acdl.experiment.protocol.training import Effort, Trainer
from acdl.experiment.protocol.tuning import thinned
from acdl.experiment.records import as_json, as_record
from acdl.experiment.spec import Experiment

CATALOGUE = Catalogue()
DATASETS = [file.stem for file in (ROOT / "conf/dataset").glob("*.yaml") if file.stem != "base"]


@pytest.mark.parametrize("name", CATALOGUE.options("method"))
def test_every_method_runs_through_the_protocol(name):
    rows, labels = blobs(n_features=3)
    results = acdl.compare([name], (abs(rows), labels), repeats=1, sizes=[6]).results
    [headline] = results[results.headline].itertuples()
    assert headline.accuracy > 0.8
    assert min(headline.bytes, headline.fit_seconds, headline.predict_seconds) > 0
    assert headline.validation > 0.8


@pytest.mark.parametrize("name", [*DATASETS, suite_part("report")[0]])
def test_every_data_set_composes_and_gives_equal_budgets(name):
    configs = CATALOGUE.compose([f"dataset={name}", "method=acdl"])
    dataset, experiment = configs.dataset, configs.as_experiment()
    assert as_record(Experiment, as_json(experiment)) == experiment
    assert all(hasattr(build(step, 0), "transform") for step in experiment.features.steps)
    named = {*dataset["controls"], *(figure["method"] for figure in dataset["published"])}
    assert named <= set(CATALOGUE.options("method"))
    assert set(dataset["settings"]) <= {
        *CATALOGUE.options("method"),
        *CATALOGUE.options("features"),
    }

    def budget(method):
        """Of settings for each size; ACDL's ε stands for its size."""
        recipe = as_method(method, adapted(CATALOGUE.option("method", method), dataset)).recipe
        first = [p for p in recipe.grid if p.get(recipe.curve) == recipe.grid[0].get(recipe.curve)]
        return len(thinned(first, experiment.tuning.candidates))

    if name != "toy":  # Fig. 1 fixes every setting
        baselines = [m for m in load_lists("paper").every() if not m.startswith("acdl")]
        assert (
            min(map(budget, baselines))
            >= budget("acdl")
            >= min(4, dataset["tuning"]["candidates"] or 4)
        )


def test_a_thinned_grid_spans_the_whole_one():
    grid = as_method("lcksvd2", CATALOGUE.option("method", "lcksvd2")).recipe.grid
    kept = thinned(grid, 2)
    assert len(kept) == 2
    assert all({point[key] for point in kept} == {point[key] for point in grid} for key in grid[0])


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
    method = CATALOGUE.compose(["method=acdl_no_nn", *overrides]).methods["acdl_no_nn"]
    assert (method["gamma"], method["nonnegative"]) == (gamma, False)


def test_composing_leaves_nothing_in_the_callers_hydra():
    before = dict(ConfigStore.instance().repo)
    assert CATALOGUE.compose(["dataset=letter"]).as_experiment().features.standardise
    assert ConfigStore.instance().repo == before


def test_the_pipelines_have_the_same_stages():
    texts = ((ROOT / name).read_text() for name in ("dvc.yaml", "paper/dvc.yaml"))
    uncached = (re.sub(r": \{cache: false\}|, cache: false", "", text) for text in texts)
    default, paper = (yaml.safe_load(text)["stages"] for text in uncached)
    del default["toy"], paper["map"]
    assert paper == default


def test_sizes_above_a_limit_get_the_first_split_only():
    overrides = ["dataset.sizes=[10,20]", "dataset.tuning.once_above=10", "method=kmeans"]
    experiment = Catalogue().compose(overrides).as_experiment()
    found = extract(load_data(experiment), experiment)
    splits = [split for division in found.divisions for split in division.splits()]
    [trained] = Trainer(experiment, found.layout, Effort()).train(splits).values()
    assert [(fit.split, fit.asked) for fit, _ in trained] == [(0, 10), (0, 20), (1, 10)]
