import numpy as np
from helpers import ROOT
from numpy.testing import assert_allclose
from scipy.special import softmax

import acdl
from acdl.models.plus.compact import compact
from acdl.models.plus.dictionary import LocalCoder


def probabilities_from_bytes(form, rows):
    """The four steps of Compact's docstring."""
    u = (rows[:, form.columns] - form.centre) * form.gain
    u = u.clip(-1e4, 1e4) if form.bend else u
    z = (u / np.sqrt(1 + form.bend * u**2)) @ form.axes * form.axis_scale + form.axis_offset
    atoms = form.atoms * form.atom_scale.astype(float)
    codes = LocalCoder(atoms @ atoms.T)(z @ atoms.T)
    votes = np.zeros((len(atoms), form.n_classes))
    if form.vote_classes.size:
        np.put_along_axis(votes, form.vote_classes.astype(int), form.votes, axis=1)
    else:
        votes[:, -form.votes.shape[1] :] = form.votes
    return softmax(codes @ votes * form.vote_scale, axis=1)


def test_a_model_of_format_1_has_an_8_bit_form():
    model = acdl.load(ROOT / "tests/models_v1/ACDLPlusClassifier.acdl")
    with np.load(ROOT / "tests/models_v1/answers.npz") as answers:
        rows = answers["rows"]
    found = probabilities_from_bytes(compact(model), rows)
    assert_allclose(found, model.predict_proba(rows), atol=0.01)
