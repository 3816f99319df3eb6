"""From a table with text and gaps to numbers."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_is_fitted

from acdl._checks import check_counts
from acdl._errors import UsageError, checking_input
from acdl._memory import require_memory
from acdl._messages import listed
from acdl._stored import RECORD, Storable, Stored
from acdl._types import Array

RARE, GAP = "(rare)", "(gap)"


@dataclass(frozen=True)
class EncodedColumn:
    """One column of the table that the encoder uses, and where its outputs lie."""

    name: str
    start: int
    categories: list[str] | None  # None for numbers
    rare: list[str]  # these share the code len(categories)
    has_gaps: bool
    fill: float

    @property
    def levels(self) -> list[str]:
        return [*(self.categories or ()), *[RARE] * bool(self.rare)]

    @property
    def is_switch(self) -> bool:
        """Two categories need only one indicator, that of the second."""
        return len(self.levels) == 2 and not self.has_gaps

    @property
    def outputs(self) -> list[str]:
        shown = [*self.levels[self.is_switch :], *[GAP] * self.has_gaps]
        return [self.name] * (self.categories is None) + [f"{self.name}={one}" for one in shown]

    @property
    def span(self) -> slice:
        return slice(self.start, self.start + len(self.outputs))

    @property
    def codes(self) -> dict[str, int]:
        known = dict.fromkeys(self.rare, len(self.categories or ()))
        known |= {name: code for code, name in enumerate(self.categories or ())}
        # pandas reads the code 007 as the number 7.
        return {name.lstrip("0") or "0": c for name, c in known.items() if name.isdecimal()} | known

    def expand(self, values: Array) -> Array:
        """Numbers or codes, with NaN for a gap, as this column's outputs."""
        is_gap = np.isnan(values)
        if self.categories is None:
            known = np.where(is_gap, self.fill, values)[:, None]
        elif self.is_switch:
            known = np.where(is_gap, 0.5, values)[:, None]
        else:
            known = values[:, None] == np.arange(len(self.levels))
        return np.column_stack([known, is_gap]) if self.has_gaps else known

    def restore(self, outputs: Array) -> Array:
        if self.categories is None:
            return np.where(self.has_gaps & (outputs[:, -1] > 0.5), np.nan, outputs[:, 0])
        chosen = outputs[:, 0] > 0.5 if self.is_switch else outputs.argmax(axis=1)
        return np.array([*self.levels, np.nan], object)[chosen.astype(np.intp)]


class TableEncoder(TransformerMixin, Storable, BaseEstimator):
    """Turn a table with text and gaps into finite numbers, by what its training rows hold.

    Numbers pass unchanged. A gap among them gets the median, and a column that had gaps in
    training gets an indicator of them. Text and Boolean columns become an indicator per category,
    or one in all for two categories. Categories in under 1% of the rows, and under ten rows, share
    one. Empty columns, and text that differs in nearly every row, are left out with a warning. A
    stray word in a column of numbers is an error.

    `transform` matches a data frame's columns by name. A category that training never saw counts
    as a gap, with a warning.

    Parameters
    ----------
    categorical : list of str or int, default=None
        Names or positions of columns whose numbers are codes of categories.
    max_categories : int, default=64
        The most indicators of categories that one column gets. The least frequent are pooled.

    Attributes
    ----------
    categories_ : list
        For each column, its categories, or None if it holds numbers.
    rare_categories_ : list
        For each column, the categories that were pooled.
    fills_ : ndarray of shape (n_features_in_,)
        The medians of the columns of numbers.
    has_gaps_ : ndarray of shape (n_features_in_,)
        Which columns had gaps in training.
    left_out_ : dict
        The reason for each column that is left out, by name.

    Examples
    --------
    >>> import pandas as pd
    >>> from acdl.features import TableEncoder
    >>> table = pd.DataFrame({"depth": [1, None, 3, 8], "soil": ["clay", "loam", "loam", "clay"]})
    >>> encoder = TableEncoder().fit(table)
    >>> encoder.get_feature_names_out().tolist()
    ['depth', 'depth=(gap)', 'soil=loam']
    >>> encoder.transform(table[:2]).tolist()
    [[1.0, 0.0, 0.0], [3.0, 1.0, 1.0]]
    """

    _stored = {
        "categories_": RECORD,
        "rare_categories_": RECORD,
        "fills_": Stored("features"),
        "has_gaps_": Stored("features", predicts=False),
        "left_out_": RECORD,
    }

    def __init__(
        self, categorical: Sequence[str | int] | None = None, *, max_categories: int = 64
    ) -> None:
        self.categorical = categorical
        self.max_categories = max_categories

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Learn each column's categories, or its median."""
        check_counts(2, max_categories=self.max_categories)
        table, has_names = as_frame(X)
        names = table.columns.tolist()
        numbers, found = parse_frame(table, self._named_categorical(names))
        kept: list[list[str] | None] = []
        rare: list[list[str]] = []
        fills, left_out = np.zeros(len(names)), {}
        for place, (name, values) in enumerate(zip(names, numbers.T, strict=True)):
            known = values[~np.isnan(values)]
            if name not in found:
                fills[place] = np.median(known)
                kept.append(None)
                rare.append([])
                continue
            counts = np.bincount(known.astype(np.intp), minlength=len(found[name]))
            is_kept = self._frequent(counts, len(values))
            if reason := _reason_to_leave_out(counts, is_kept, len(values)):
                left_out[name] = reason
            texts = np.array(found[name], object)
            kept.append([] if reason else texts[is_kept].tolist())
            rare.append([] if reason else texts[~is_kept].tolist())
        if len(left_out) == len(names):
            raise UsageError(f"No column can serve as a feature. Left out: {_reasons(left_out)}.")
        if left_out:
            warnings.warn(f"Left out {_reasons(left_out)}.", stacklevel=2)
        self.categories_, self.rare_categories_, self.left_out_ = kept, rare, left_out
        self.fills_, self.has_gaps_ = fills, np.isnan(numbers).any(axis=0)
        self.n_features_in_ = len(names)
        self.__dict__.pop("feature_names_in_", None)
        if has_names:
            self.feature_names_in_ = np.array(names, object)
        return self

    def transform(self, X: ArrayLike) -> Array:
        """Return finite float64 rows, whose columns `get_feature_names_out` names."""
        values, columns = self._codes(X), self._columns()
        shape = len(values), columns[-1].span.stop
        require_memory(8 * shape[0] * shape[1], "Encoding the table", "Leave out columns of text.")
        rows = np.empty(shape)
        for column, cells in zip(columns, values.T, strict=True):
            rows[:, column.span] = column.expand(cells)
        return rows

    def inverse_transform(self, X: ArrayLike) -> Any:
        """A data frame of the columns in use. A mixture of categories gives its largest part."""
        import pandas as pd

        check_is_fitted(self)
        rows = np.asarray(X, np.float64)
        return pd.DataFrame({one.name: one.restore(rows[:, one.span]) for one in self._columns()})

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> Array:
        """A column of numbers keeps its name, and an indicator is named `column=category`."""
        check_is_fitted(self)
        return np.array([name for one in self._columns() for name in one.outputs], object)

    def _summary(self) -> dict[str, list[str]]:
        """What was made of the columns, for people."""
        columns = self._columns()
        text = [one for one in columns if one.categories is not None]
        found = {
            "Numbers": [repr(one.name) for one in columns if one.categories is None],
            "Categories": [f"{one.name!r} ({len(one.levels)})" for one in text],
            "Pooled as rare": [f"{len(one.rare)} in {one.name!r}" for one in text if one.rare],
            "With gaps": [repr(one.name) for one in columns if one.has_gaps],
            "Left out": [f"{name!r} ({why})" for name, why in self.left_out_.items()],
        }
        return {kind: names for kind, names in found.items() if names}

    def _names(self) -> list[str]:
        default = (f"x{place}" for place in range(self.n_features_in_))
        return list(getattr(self, "feature_names_in_", default))

    def _columns(self) -> list[EncodedColumn]:
        facts: Any = self.categories_, self.rare_categories_, self.has_gaps_.tolist(), self.fills_
        columns: list[EncodedColumn] = []
        for name, kept, rare, has_gaps, fill in zip(self._names(), *facts, strict=True):
            if name not in self.left_out_:
                start = columns[-1].span.stop if columns else 0
                columns.append(EncodedColumn(name, start, kept, rare, has_gaps, float(fill)))
        return columns

    def _check_loaded(self) -> None:
        if not all(isinstance(level, str) for one in self._columns() for level in one.codes):
            raise ValueError("its categories are not text")

    def _codes(self, X: ArrayLike) -> Array:
        """The columns in use, as numbers and as this encoder's codes, with NaN for a gap."""
        check_is_fitted(self)
        columns = self._columns()
        text = [column.name for column in columns if column.categories is not None]
        values, found = parse_frame(self._select(X, columns), text, only_named=True)
        unseen, new_gaps = [], []
        for column, cells in zip(columns, values.T, strict=True):
            is_gap = np.isnan(cells)
            if is_gap.any() and not column.has_gaps:
                new_gaps.append(column.name)
            if column.categories is not None:
                codes, names = column.codes, found[column.name]
                if strangers := [name for name in names if name not in codes]:
                    unseen.append(f"{listed(strangers, 3)} in {column.name!r}")
                recoded = np.array([codes.get(name, np.nan) for name in names])
                cells[~is_gap] = recoded[cells[~is_gap].astype(np.intp)]
        if unseen:
            message = f"Categories that training never saw count as gaps: {'; '.join(unseen[:12])}."
            warnings.warn(message, stacklevel=3)
        if new_gaps:
            message = f"Filled gaps in {listed(new_gaps)}, which had none in training."
            warnings.warn(message, stacklevel=3)
        return values

    def _select(self, X: ArrayLike, columns: list[EncodedColumn]) -> Any:
        table, has_names = as_frame(X)
        if not (has_names and hasattr(self, "feature_names_in_")):
            if table.shape[1] != self.n_features_in_:
                raise UsageError(
                    f"X has {table.shape[1]} features, but TableEncoder is expecting "
                    f"{self.n_features_in_} features as input."
                )
            table = table.set_axis(self._names(), axis=1)
        if absent := [column.name for column in columns if column.name not in table.columns]:
            raise UsageError(f"The table has no column {listed(absent)}, which training had.")
        return table[[column.name for column in columns]]

    def _named_categorical(self, names: list[str]) -> Iterator[str]:
        given = [self.categorical] if isinstance(self.categorical, str) else self.categorical
        for one in () if given is None else given:
            if one not in (names if isinstance(one, str) else range(len(names))):
                raise UsageError(f"categorical names {one!r}, but the columns are {listed(names)}.")
            yield one if isinstance(one, str) else names[one]

    def _frequent(self, counts: Array, n_rows: int) -> Array:
        is_kept = counts >= np.clip(n_rows / 100, 2, 10)
        if (~is_kept).sum() <= 1 and len(counts) <= self.max_categories:
            return counts > 0  # pooling one category would only hide its name
        is_kept[np.argsort(-counts, kind="stable")[self.max_categories - 1 :]] = False
        return is_kept


def as_frame(X: Any) -> tuple[Any, bool]:
    """A pandas frame whose columns have names, and whether those are X's own."""
    import pandas as pd

    if hasattr(X, "to_pandas"):
        X = X.to_pandas()
    if not isinstance(X, pd.DataFrame):
        X = np.array(X, object) if isinstance(X, list | tuple) else X
        with checking_input():
            X = pd.DataFrame(check_array(X, dtype=None, ensure_all_finite=False))
    if X.size == 0:
        raise UsageError(f"The table is empty: it has {len(X)} rows and {X.shape[1]} columns.")
    if not any(isinstance(name, str) for name in X.columns):
        return X.set_axis([f"x{place}" for place in range(X.shape[1])], axis=1), False
    X = X.set_axis([str(name) for name in X.columns], axis=1)
    if X.columns.has_duplicates:
        raise UsageError(f"Several columns are named {listed(X.columns[X.columns.duplicated()])}.")
    return X, True


def parse_frame(
    table: Any, categorical: Iterator[str] | Sequence[str], only_named: bool = False
) -> tuple[Array, dict[str, list[str]]]:
    from acdl._cells import Rules, frame_column, parse

    rules = Rules(lambda index: f"Row {index + 1}", list(categorical), only_named)
    return parse([frame_column(name, series) for name, series in table.items()], rules)


def _reason_to_leave_out(counts: Array, is_kept: Array, n_rows: int) -> str | None:
    if len(counts) == 0:
        return "empty"
    if len(counts) == 1:
        return "the same in every row" if counts[0] == n_rows else None
    if len(counts) > 0.9 * counts.sum() and counts.sum() > 0.1 * n_rows:
        return "different in nearly every row"
    return None if is_kept.any() or counts.sum() < n_rows else "only rare categories"


def _reasons(left_out: dict[str, str]) -> str:
    by_reason = {why: [k for k, v in left_out.items() if v == why] for why in left_out.values()}
    return "; ".join(f"{listed(names)} ({why})" for why, names in by_reason.items())
