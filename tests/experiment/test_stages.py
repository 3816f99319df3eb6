"""The stages, called as DVC calls them: no stale result, and no fit done twice."""

import importlib
import subprocess
import sys
import time
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import skops.io
from helpers import edit, write, write_table
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from sklearn.decomposition import PCA
from sklearn.ensemble import BaggingClassifier
from sklearn.pipeline import make_pipeline

from acdl import compare, load_results
from acdl._numerics.folds import Folds
from acdl._utils.files import packaged
from acdl.datasets.suite import suite_datasets
from acdl.experiment.config.composition import Catalogue
from acdl.experiment.features.feature_store import Features, entry_of
from acdl.experiment.features.split import Split
from acdl.experiment.keys import hash_extractors, training_code
from acdl.experiment.records import Interface
from acdl.experiment.schema import Recipe, Step, Study, Variant
from acdl.experiment.store import Entry, Store
from acdl.experiment.workflows.stages import planning
from acdl.experiment.workflows.stages.planning import plan_study

pytestmark = pytest.mark.slow


def accuracy(method="mine"):
    return load_results("data/results/pipeline/data").table()[method].item()


def plan(stage="baselines"):
    return Path(f"data/settings/pipeline/data/{stage}.json").read_text()


def test_an_edit_while_the_pipeline_runs_is_not_recorded_as_the_plan(study):
    study("configure")
    edit("data.csv", ",a,", ",b,")
    with pytest.raises(SystemExit, match="changed since `configure` ran"):
        study("features")
    study("configure", "features", "acdl")
    edit("mine.py", "::1", "::-1")
    study("baselines")
    edit("mine.py", "::-1", "::1")
    first = plan()
    assert study() == 1
    assert plan() != first


@pytest.mark.parametrize(
    "name",
    [
        *(f"data/{kind}/data/table.csv" for kind in ("features", "labels", "fits", "models")),
        *(f"data/{kind}/pipeline/data/table.csv" for kind in ("settings", "results")),
        "reports/data/table.csv",
    ],
)
def test_a_folder_that_holds_a_users_file_is_refused(study, name):
    write(name, table := Path("data.csv").read_text())
    with pytest.raises(SystemExit, match=f"holds {name}. It did not write"):
        study("configure")
    edit("conf/dataset/data.yaml", "path: data.csv", f"path: {name}")
    with pytest.raises(SystemExit, match="Move them to a folder of their own"):
        study("configure")
    assert Path(name).read_text() == table


@pytest.mark.usefixtures("blank_figures")
def test_a_users_files_survive_beside_a_report_and_a_dropped_data_set(study):
    study("configure", "features", "acdl", "baselines", "evaluate", "report")
    names = ["reports/data/notes.md", "reports/data/pictures/a.png", "data/curves/pipeline/a.csv"]
    for name in names:
        write(name, "mine")
    study("report")
    edit("conf/pipeline.yaml", "[data]", "[toy]")
    study("configure")
    assert [Path(name).read_text() for name in names] == ["mine"] * 3
    assert [file.name for file in Path("data/curves/pipeline").iterdir()] == ["a.csv"]
    assert not list(Path("data/results").rglob("*.parquet"))


def test_a_data_sets_name_may_hold_a_dot(study):
    Path("conf/dataset/data.yaml").rename("conf/dataset/wines_v1.2.yaml")
    edit("conf/pipeline.yaml", "[data]", "[wines_v1.2]")
    assert (study(dataset="wines_v1.2"), study(dataset="wines_v1.2")) == (2, 0)


def test_every_packaged_data_set_can_be_planned(study):
    names = Catalogue(packaged("conf")).options("dataset")
    names = [name for name in names if name not in ("data", *list(suite_datasets())[1:])]
    write("conf/pipeline.yaml", f"{{datasets: [{', '.join(names)}], overrides: [features=none]}}")
    study("configure")
    assert sorted(p.parent.name for p in Path("data").rglob("features.json")) == names


def test_configure_composes_the_configs_again_only_after_a_change(study, monkeypatch):
    calls = []
    monkeypatch.setattr(planning, "plan_study", lambda p: calls.append(p) or plan_study(p))
    counts = []
    for name in (None, None, "conf/method/lda.yaml", "test.csv", "mine.py"):
        if name:
            source = packaged(name) if name.startswith("conf") else Path(name)
            write(name, source.read_text() + "\n")
        time.sleep(0.02)  # so that the file is older than the stage
        study("configure")
        counts.append(len(calls))
    assert counts == [1, 1, 2, 3, 3]


def test_a_variant_runs_where_its_method_does():
    variants = {"twin": Variant("sdl"), "other": Variant("sdl")}
    study = Study(methods=["sdl"], variants=variants, only_on={"sdl": ["a"], "other": ["b"]})
    assert (study.methods_on("a"), study.methods_on("b")) == (["sdl", "twin"], ["other"])


def test_an_edit_trains_one_method_and_undoing_it_trains_none(study):
    assert study() == 2
    edit("mine.py", "::1", "::-1")
    assert study() == 1
    assert accuracy() < 50
    assert len(list(Path("data/fits/data/baselines").iterdir())) == 4
    edit("mine.py", "::-1", "::1")
    assert (study(), accuracy()) == (0, 100)


def test_test_labels_reach_no_stage_before_evaluate(study):
    def before_evaluate():
        files = [*Path("data/features").rglob("*"), *Path("data/fits").rglob("*")]
        return {file: file.read_bytes() for file in files if file.is_file()}

    study()
    first = before_evaluate()
    edit("test.csv", ",a,", ",b,")
    assert (study(), before_evaluate()) == (0, first)
    assert accuracy() == pytest.approx(200 / 3)


def test_a_users_model_is_kept_without_a_pickle_and_takes_raw_input(study):
    study()
    file = "data/models/data/mine/data.0.skops"
    model = skops.io.load(file, trusted=skops.io.get_untrusted_types(file=file))
    table = pd.read_csv("test.csv")
    assert model.score(table.drop(columns="kind"), table.kind) == 1


def test_a_damaged_fit_is_done_again(study, here, monkeypatch):
    study()
    monkeypatch.setenv("ACDL_CACHE", str(here / "empty"))
    file = min(Path("data/fits/data/baselines").iterdir())
    file.write_bytes(file.read_bytes().replace(b"ok", b"no"))
    assert (study(), accuracy()) == (1, 100)


def test_a_fit_that_lacked_memory_is_planned_again(study, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("acdl.experiment.fitting.fitter.memory_needed", lambda *_: 2**70)
        study()
    first = plan()
    assert (study(), accuracy()) == (2, 100)
    assert plan() != first


@pytest.mark.usefixtures("blank_figures")
def test_a_study_joins_a_stored_table_and_trains_only_its_own(study):
    compare(["lda", "nearest"], "toy", repeats=2).save("theirs")
    edit("conf/pipeline.yaml", "[data]", "[toy], against: theirs")
    assert study(dataset="toy") == 2
    joined, theirs = (
        load_results("data/results/pipeline/toy").results,
        load_results("theirs").results,
    )
    pd.testing.assert_frame_equal(joined[joined.method != "mine"], theirs)
    assert list(joined[joined.method == "mine"].status) == ["ok", "ok"]


def test_a_variant_is_its_method_with_other_settings(study):
    variant = "variants: {plain: {of: lda, set: {shrinkage: 1.0, per_column: false}}}}"
    edit("conf/pipeline.yaml", "]}", f"], {variant}")
    study()
    record = load_results("data/results/pipeline/data").parts[0].methods["plain"]
    assert (record.variant_of, record.role, record.settings["shrinkage"]) == ("lda", "ablation", 1)


@pytest.mark.filterwarnings("ignore:The new mine")
def test_against_sees_an_edit_after_a_reload(study):
    module = importlib.import_module("mine")
    first = compare(["mine"], "data")
    edit("mine.py", "::1", "::-1")
    importlib.reload(module)
    assert compare(["mine"], against=first).table().mine.item() < 50 < first.table().mine.item()


def test_the_key_covers_a_class_deep_inside_an_estimator(study):
    nested = make_pipeline(PCA(), BaggingClassifier(importlib.import_module("mine").Mine()))
    assert "mine" in training_code(Recipe(Step(nested))).sources


def test_the_key_of_features_covers_the_weights_that_they_load(here, monkeypatch):
    monkeypatch.setattr("acdl.features._backbone._require_extra", lambda: None)
    Path("weights").mkdir()
    keys = []
    for text, commit in (("1", "a"), ("1", "a"), ("2", "b")):
        Path("weights/model.safetensors").write_text(text)
        monkeypatch.setattr("acdl.features._backbone._hub_revision", lambda _, c=commit: c)
        configs = ({"_target_": "acdl.features.Backbone", "model": m} for m in ("weights", "a/b"))
        keys.append(set(map(hash_extractors, configs)))
    assert keys[0] == keys[1]
    assert not keys[0] & keys[2]


@given(st.integers(0, 2**20))
def test_any_flipped_bit_of_an_entry_is_noticed(tmp_path_factory, place):
    file = tmp_path_factory.getbasetemp() / "entry"
    content = bytearray(Entry({"a": 1}, {"x": np.arange(9), "y": b"file", "z": None}).packed())
    file.write_bytes(content)
    assert Entry.read(file).arrays["y"] == b"file"
    content[place // 8 % len(content)] ^= 1 << place % 8
    for damaged in (content, content[: place % len(content)]):
        file.write_bytes(damaged)
        assert Entry.read(file) is None


def test_training_holds_no_large_extractor_and_evaluation_still_gets_it(tmp_path):
    extractor, rows = bytes(30_000_000), np.arange(4)
    store, whole = Store(tmp_path), Split(np.eye(4), rows % 2, np.eye(4), extractor=extractor)
    store.put("key", entry_of(whole, {}))
    folds = Folds([(rows[:2], rows[2:])], rows, "random", 0)
    Features({"key": whole}, ["key"], [rows], [folds], {}, None, Interface("long")).write(store)
    assert Features.read(Store(tmp_path)).extracted["key"].extractor == extractor
    tracemalloc.start()
    features = Features.read(Store(tmp_path), for_training=True)
    held, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert_array_equal(features.splits[0].X, whole.X)
    assert held < len(extractor) / 10
    assert peak < 3.5 * len(extractor)


@pytest.mark.parametrize("left", ["work/", "work/.lock", "work/written.json"])
@pytest.mark.usefixtures("untracked", "blank_figures")
def test_compare_goes_on_from_whatever_a_kill_left(left, acdl):
    Path("out/work").mkdir(parents=True)
    Path("out", left).touch()
    assert "Shrinkage LDA" in acdl("compare toy --methods lda --repeats 1 -o out")


def test_the_next_fit_removes_what_a_killed_one_left_but_not_a_live_ones(acdl, here):
    from acdl._utils.files import atomic

    killed = (
        "import os, acdl._utils.files as f\nwith f.atomic('m.acdl') as s: s.touch(); os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", killed], check=True)
    assert len(list(here.glob(".partial-*"))) == 1
    write_table("data.csv")
    with atomic("other.acdl") as live:
        live.touch()
        acdl("fit data.csv --label kind --method lda -o m.acdl")
        assert list(here.glob(".partial-*")) == [live]


def test_a_models_bytes_do_not_depend_on_showing_progress(digits):
    runs = (
        compare(["ksvd"], digits, sizes=[5], repeats=1, verbose=shown) for shown in (True, False)
    )
    assert len({run.results.bytes.item() for run in runs}) == 1
