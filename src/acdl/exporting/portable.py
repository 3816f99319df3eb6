"""A model and its preparation, reduced to the arrays and names that an exported source holds."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.preprocessing import StandardScaler
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from acdl._cells import Schema
from acdl._errors import UsageError
from acdl._types import Array
from acdl.features._columns import MEAN, StandardColumns
from acdl.features._plain import Pixels
from acdl.features._table import EncodedColumn, TableEncoder
from acdl.models.acdl import ACDLClassifier
from acdl.models.acdl.scaling import CLIP
from acdl.models.plus.classifier import ACDLPlusClassifier
from acdl.models.plus.compact import compact, factored, to_bytes
from acdl.models.plus.dictionary import LOCALITY, RIDGE
from acdl.storage.files import steps_of

_REMAINDER_STEPS = 254
_COARSE = 1e-3  # of a column's spread: a float that rounds by more may change an answer


@dataclass(frozen=True)
class Portable:
    """`Compact` names the arrays, and says how to predict from them.

    An array that a model does not need is absent. ACDL and the ACDL+ of format 1 were not
    trained for 8 bits, so `NAME_rest` holds what rounding took from `NAME`, in 254ths.
    """

    is_plus: bool
    classes: list[Any]
    arrays: dict[str, Array]
    bend: float
    locality: float
    ridge: float
    n_inputs: int  # of the classifier
    names: list[str]  # of all the table's columns
    has_names: bool  # otherwise they are x0, x1, …
    columns: list[EncodedColumn] | None  # those that an encoder uses
    side: int | None  # of the pictures, where the rows are pixels
    schema: Schema  # how the training table wrote numbers and dates

    @property
    def needs_doubles(self) -> bool:
        """Whether a column, such as Unix time, varies only in digits that a float lacks."""
        return self.arrays["centre"].dtype == np.float64

    @property
    def is_headless(self) -> bool:
        """Whether the commands named the columns by position, for want of a header."""
        return all(re.fullmatch(r"#\d+", name) for name in self.names)

    @property
    def shift(self) -> float:
        """Added to all products of atoms, it changes no code but keeps the factor regular."""
        atoms = self.arrays["atoms"] * self.arrays["atom_scale"].astype(np.float64)
        return float(np.median(np.square(atoms).sum(axis=1))) or 1.0


def portable(model: Any, schema: Schema | None = None) -> Portable:
    *steps, classifier = (step for step in steps_of(model) if step not in (None, "passthrough"))
    _check(steps, classifier)
    first = [*steps, classifier][0]
    n_inputs, is_plus = classifier.n_features_in_, isinstance(classifier, ACDLPlusClassifier)
    locality, ridge = (LOCALITY, RIDGE) if is_plus else (0.0, 0.0)
    if is_plus and classifier.axes_ is not None:
        form = compact(classifier)
        arrays, bend, used = form.arrays, form.bend, form.columns
        arrays["centre"] = classifier.centre_[used[: len(form.centre)]]  # with all its digits
    elif not is_plus and classifier.atoms_ is not None:
        arrays, used = _path_arrays(classifier) | _votes(classifier.coef_.T), np.arange(n_inputs)
        bend = CLIP**-2 if classifier.chosen_["standardize"] else 0.0
        locality, ridge = classifier.chosen_["locality"], classifier._setting("ridge")
    else:
        arrays = (_format_1_arrays if is_plus else _acdl_arrays)(classifier)
        arrays |= _votes(classifier.coef_.T)
        bend, used = 0.0, np.arange(n_inputs)
    centre, gain = arrays["centre"].astype(np.float64), arrays["gain"].astype(np.float64)
    for step in reversed(steps):
        if (scaling := _scaling(step)) is not None:
            origin, unit = (np.broadcast_to(part, n_inputs)[used] for part in scaling)
            centre, gain = origin + unit * centre, gain / unit
    with np.errstate(over="ignore"):
        arrays |= {"centre": centre.astype(np.float32), "gain": gain.astype(np.float32)}
    if not all(np.isfinite(array).all() for array in arrays.values()):
        raise UsageError("The columns' values are too large or too small for 32-bit floats.")
    if (np.spacing(np.abs(arrays["centre"])) * np.abs(gain) > _COARSE).any():
        arrays["centre"] = centre
    own = Schema(**first.spelling_) if isinstance(first, TableEncoder) else Schema()
    names = getattr(first, "feature_names_in_", None)
    width = getattr(first, "n_features_in_", n_inputs)
    return Portable(
        is_plus,
        classifier.classes_.tolist(),
        {name: array for name, array in arrays.items() if array.size},
        bend,
        float(locality),
        float(ridge),
        n_inputs,
        [f"x{place}" for place in range(width)] if names is None else list(map(str, names)),
        names is not None,
        first._columns() if isinstance(first, TableEncoder) else None,
        first.side if isinstance(first, Pixels) else None,
        schema or own,
    )


def _check(steps: list[Any], classifier: Any) -> None:
    if not isinstance(classifier, ACDLPlusClassifier | ACDLClassifier):
        raise UsageError(
            f"Only ACDL+ and ACDL can be exported, and this is a {type(classifier).__name__}. "
            "Train with --method acdl_plus."
        )
    check_is_fitted(classifier)
    if isinstance(classifier, ACDLClassifier) and not (
        classifier.sum_to_one and classifier.nonnegative
    ):
        raise UsageError("ACDL can be exported only with sum_to_one and nonnegative on.")
    for place, step in enumerate(steps):
        reads_input = place == 0 and isinstance(step, TableEncoder | Pixels)
        if not (reads_input or isinstance(step, StandardColumns | StandardScaler)):
            takes_images = not get_tags(step).input_tags.two_d_array
            advice = "Train with --features pixels, or on" if takes_images else "Train on"
            raise UsageError(
                f"The step {type(step).__name__} cannot be exported with the model. {advice} "
                "features that your own program computes."
            )


def _scaling(step: Any) -> tuple[Any, Any] | None:
    """The origin and the unit with which the step's input is origin + unit·output."""
    if isinstance(step, StandardColumns) and step.is_applied_:
        return step.mean_ - MEAN * step.units_, step.units_
    if isinstance(step, StandardScaler):
        return step.mean_ if step.with_mean else 0.0, step.scale_ if step.with_std else 1.0
    return None


def _path_arrays(model: ACDLClassifier) -> dict[str, Array]:
    """In the units of training, where the ridge has its given value."""
    axes, atoms = model.axes_, model.atoms_
    if axes is None:
        axes = np.linalg.svd(atoms, full_matrices=False)[2].T
        atoms = atoms @ axes
    arrays = {"centre": model.centre_, "gain": model.gain_}
    arrays |= _in_two_bytes(model.scale_ * axes, "axes", "axis")
    return arrays | _in_two_bytes(model.scale_ * atoms, "atoms", "atom")


def _acdl_arrays(model: ACDLClassifier) -> dict[str, Array]:
    """The paper's codes ignore a shift, a scale, and whatever lies outside the atoms' span."""
    centre = model.components_.mean(axis=0, dtype=np.float64)
    atoms = model.components_.astype(np.float64) - centre
    gain = np.full(len(centre), 1 / (np.abs(atoms).max() or 1.0), np.float32)
    atoms *= gain
    arrays = {"centre": centre, "gain": gain}
    if len(atoms) <= len(centre):  # then working memory follows the atoms, and not the columns
        axes = np.linalg.svd(atoms - atoms.mean(axis=0), full_matrices=False)[2][:-1].T
        arrays, atoms = arrays | _axes(gain[:, None] * axes), atoms @ axes
    return arrays | _in_two_bytes(atoms, "atoms", "atom")


def _format_1_arrays(model: ACDLPlusClassifier) -> dict[str, Array]:
    axes, atoms = factored(model)
    return {"centre": model.mean_, **_axes(axes), **_in_two_bytes(atoms, "atoms", "atom")}


def _axes(axes: Array) -> dict[str, Array]:
    """Each column's size goes into its gain, so that columns of any unit keep their digits."""
    gain = np.abs(axes).max(axis=1)
    return {"gain": gain} | _in_two_bytes(
        axes / np.where(gain > 0, gain, 1)[:, None], "axes", "axis"
    )


def _votes(votes: Array) -> dict[str, Array]:
    flat = _in_two_bytes(votes.reshape(-1, 1), "votes", "vote")
    return flat | {key: flat[key].reshape(votes.shape) for key in ("votes", "votes_rest")}


def _in_two_bytes(matrix: Array, name: str, singular: str) -> dict[str, Array]:
    rounded, scale = to_bytes(matrix)
    rest = np.rint((matrix / np.where(scale > 0, scale, 1) - rounded) * _REMAINDER_STEPS)
    return {name: rounded, f"{name}_rest": rest.astype(np.int8), f"{singular}_scale": scale}
