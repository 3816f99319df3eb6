"""An edit that changes a method's predictions fails here, under that method's name.

If the change is meant, run `make predictions`. `make verify` then names the results to regenerate.
"""

import json

import pytest
from stored_predictions import FILE, METHODS, predictions

from acdl.experiment.workflows.published import is_rounding

STORED = json.loads(FILE.read_text())


def test_every_method_config_has_stored_predictions():
    assert list(STORED) == METHODS


@pytest.mark.parametrize("method", METHODS)
def test_a_method_predicts_as_stored(method):
    n_changed = sum(a != b for a, b in zip(predictions(method), STORED[method], strict=True))
    assert is_rounding(n_changed, len(STORED[method])), f"{n_changed} predictions differ"
