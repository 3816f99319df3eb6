"""The committed results of each study that has a lock file follow from today's configs."""

import pytest
from helpers import ROOT

from acdl import load_results
from acdl.experiment.config.composition import Catalogue
from acdl.experiment.records import as_json

LOCKS = {
    "pipeline": "dvc.lock",
    "paper": "paper/dvc.lock",
    "suite_development": "suite/development/dvc.lock",
    "suite_report": "suite/report/dvc.lock",
}


@pytest.mark.parametrize("name", [name for name, lock in LOCKS.items() if (ROOT / lock).exists()])
def test_a_published_table_has_the_settings_of_its_configs(name):
    catalogue = Catalogue()
    study = catalogue.study(name)
    published = load_results(ROOT / "reports/summary" / name).parts
    assert [results.name for results in published] == study.datasets
    for results in published:
        experiment = catalogue.experiment_in(study, results.name)
        for key in ("source", "features", "split", "sizes", "tuning", "seed"):
            assert results.dataset.settings[key] == as_json(getattr(experiment, key)), key
        configured = {key: own.recipe.as_config() for key, own in experiment.methods.items()}
        assert {key: own.settings for key, own in results.methods.items()} == as_json(configured)
